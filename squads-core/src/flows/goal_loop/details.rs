//! What a loop tells programs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::check::Setback;
use super::words::headline;
use crate::worktree::Remains;

/// What a loop came to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LoopDetails {
    /// How far the whole came.
    #[serde(flatten)]
    pub progress: LoopProgress,
    /// The branch of an earlier run that passed and is not merged yet.
    pub earlier_branch: Option<String>,
    /// The parts of a long task.
    pub parts: Vec<LoopPart>,
}

/// How far a loop, or one of its parts, came.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LoopProgress {
    /// The agents' turns, in order.
    pub attempts: Vec<Attempt>,
    /// Why it did not pass at the last look.
    pub setback: Option<Setback>,
    #[serde(skip)]
    pub(super) is_checked: bool,
    /// Its branch and its folder.
    #[serde(flatten)]
    pub remains: Remains,
}

/// One turn of an agent in a loop.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Attempt {
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// Its answer, which nothing has checked.
    pub said: String,
    /// What the checks then found.
    pub result: String,
}

/// One part of a long task.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LoopPart {
    /// Its name in the plan.
    pub name: String,
    /// `merged`, or else why not.
    pub status: String,
    /// How far it came.
    #[serde(flatten)]
    pub progress: LoopProgress,
}

impl LoopProgress {
    /// A line for each attempt.
    pub(super) fn tried(&self) -> String {
        let line = |(attempt, number): (&Attempt, usize)| {
            format!("{number}. {} → {}\n", headline(&attempt.said), attempt.result)
        };
        self.attempts.iter().zip(1..).map(line).collect()
    }
}
