//! Ratings and remarks on a squad's work, which its agents read in their next run.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::memory::{self, Passage, Written};
use super::{Access, Operation, Scope};
use crate::error::{Error, Result};

const FILE: &str = "feedback.md";
const USUAL_LIMIT: usize = 5;

/// Rates a squad's latest work, and says what to keep or change.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedbackAdd {
    /// The squad's id.
    pub squad: String,
    /// From 1 (poor) to 5 (excellent).
    pub rating: u8,
    /// What was good, and what should change.
    pub text: String,
    /// Lessons to add to the squad's learnings as well.
    #[serde(default)]
    pub learnings: Vec<String>,
}

impl Operation for FeedbackAdd {
    const NAME: &'static str = "feedback_add";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Written;

    fn apply(self, scope: &Scope<'_>) -> Result<Written> {
        scope.require_member_of(&self.squad)?;
        let squad = scope.store.definitions().squad(&self.squad)?;
        if !(1..=5).contains(&self.rating) {
            return Err(Error::usage(format!("{} is not a rating", self.rating)).with_hint("give 1 to 5"));
        }
        let text = scope.saveable("feedback", &self.text)?;
        let learnings = self.learnings.iter().map(|learning| scope.saveable("a learning", learning));
        let learnings = learnings.collect::<Result<Vec<_>>>()?;
        let by = scope.caller.map(|caller| format!(" by {}", caller.address())).unwrap_or_default();
        let written = memory::write(scope, &[&squad.id, FILE], &format!("Rated {}/5{by}", self.rating), &text)?;
        for text in learnings {
            memory::Learn { text, squad: Some(squad.id.clone()), ..memory::Learn::default() }.apply(scope)?;
        }
        Ok(written)
    }
}

/// Shows the latest feedback for one squad or for all, with the average rating.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedbackShow {
    /// Only this squad.
    pub squad: Option<String>,
    /// The most entries to give for a squad. The default is 5.
    pub limit: Option<usize>,
}

/// Feedback by squad.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Feedback {
    /// The squads that were asked for.
    pub squads: Vec<SquadFeedback>,
    /// What is wrong with the squads that are missing.
    pub problems: Vec<Error>,
}

/// The feedback in a squad's file and in its agents' files.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SquadFeedback {
    /// The squad's id.
    pub squad: String,
    /// How many entries have a rating.
    pub ratings: usize,
    /// The mean of those ratings.
    pub average: Option<f64>,
    /// The latest entries, newest first.
    pub entries: Vec<Passage>,
}

impl Operation for FeedbackShow {
    const NAME: &'static str = "feedback_show";
    type Output = Feedback;

    fn apply(self, scope: &Scope<'_>) -> Result<Feedback> {
        let (squads, problems) = scope.each_squad(self.squad.as_deref(), |squad| {
            let mut entries = memory::newest_passages(scope, &squad.id, |name| name.eq_ignore_ascii_case(FILE))?;
            let ratings: Vec<f64> = entries.iter().filter_map(|entry| rating(&entry.text)).collect();
            let average = (!ratings.is_empty()).then(|| ratings.iter().sum::<f64>() / ratings.len() as f64);
            entries.truncate(self.limit.unwrap_or(USUAL_LIMIT));
            Ok(SquadFeedback { squad: squad.id.clone(), ratings: ratings.len(), average, entries })
        })?;
        Ok(Feedback { squads, problems })
    }
}

fn rating(entry: &str) -> Option<f64> {
    static RATING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\brat(?:ed|ing)[*_: ]+([1-5]) ?/ ?5\b").expect("a valid pattern"));
    RATING.captures(entry)?[1].parse().ok()
}
