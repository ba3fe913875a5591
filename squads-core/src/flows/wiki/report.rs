//! What an eval found.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::interval::interval;
use crate::model::Money;

/// The `details` of a [`WikiEval`](super::WikiEval) run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EvalReport {
    /// In the order of the file.
    pub cases: Vec<EvalCase>,
    /// How many passed only with the wiki.
    pub helped: u32,
    /// How many passed only without it.
    pub hurt: u32,
    /// The 95% interval for what the wiki adds to the pass rate, in percentage points.
    pub interval: [i32; 2],
}

/// One case, tried with and without the wiki.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct EvalCase {
    /// What was asked.
    pub task: String,
    /// The pages that were in the prompt, or that the agent found with its search tool.
    pub consulted: Vec<String>,
    /// Whether those include every page that the case names. Absent if it names none.
    pub right_pages: Option<bool>,
    /// With the wiki.
    pub with_wiki: EvalTurn,
    /// Without it.
    pub without_wiki: EvalTurn,
}

/// One try at a case.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct EvalTurn {
    /// Why it did not pass. Absent if it did.
    pub fault: Option<String>,
    /// Whether there was an answer to grade.
    pub answered: bool,
    /// The tokens that it used.
    pub tokens: u64,
    /// What it cost, in dollars. Absent if the model's price is unknown.
    pub cost: Option<Money>,
}

impl EvalCase {
    fn passes(&self) -> (bool, bool) {
        (self.with_wiki.fault.is_none(), self.without_wiki.fault.is_none())
    }
}

impl EvalReport {
    pub(super) fn of(cases: Vec<EvalCase>) -> Self {
        let count = |passes| cases.iter().filter(|case| case.passes() == passes).count() as u32;
        let (helped, hurt) = (count((true, false)), count((false, true)));
        Self { interval: interval(helped, hurt, cases.len() as u32), cases, helped, hurt }
    }

    fn total(&self, turn: fn(&EvalCase) -> &EvalTurn) -> String {
        let turns = || self.cases.iter().map(turn);
        let passed = turns().filter(|turn| turn.fault.is_none()).count();
        let unanswered = match turns().filter(|turn| !turn.answered).count() {
            0 => String::new(),
            count => format!(" ({count} gave no whole answer)"),
        };
        let spent = spent(turns().map(|turn| turn.tokens).sum(), turns().map(|turn| turn.cost).sum());
        format!("{passed} of {} passed{unanswered}, for {spent}", self.cases.len())
    }
}

fn spent(tokens: u64, cost: Option<Money>) -> String {
    cost.map_or_else(|| format!("{tokens} tokens"), |cost| format!("{tokens} tokens, {cost}"))
}

impl fmt::Display for EvalTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let grade = self.fault.as_ref().map_or("passed".to_owned(), |fault| format!("failed: {fault}"));
        write!(f, "{grade} ({})", spent(self.tokens, self.cost))
    }
}

impl fmt::Display for EvalReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (case, number) in self.cases.iter().zip(1..) {
            let change = match case.passes() {
                (true, false) => "helped",
                (false, true) => "hurt",
                _ => "same",
            };
            let pages = if case.consulted.is_empty() { "none".to_owned() } else { case.consulted.join(", ") };
            let judged =
                case.right_pages.map_or("", |is_right| if is_right { " (right)" } else { " (one is missing)" });
            writeln!(f, "{number}. {change}: {}", case.task.lines().next().unwrap_or_default())?;
            writeln!(
                f,
                "   pages    {pages}{judged}\n   with     {}\n   without  {}",
                case.with_wiki, case.without_wiki
            )?;
        }
        let Self { cases, helped, hurt, interval: [low, high] } = self;
        let consulted = cases.iter().filter(|case| !case.consulted.is_empty()).count();
        let judged: Vec<bool> = cases.iter().filter_map(|case| case.right_pages).collect();
        let right = judged.iter().filter(|is_right| **is_right).count();
        let points = 100.0 * (f64::from(*helped) - f64::from(*hurt)) / cases.len() as f64;
        writeln!(
            f,
            "\nConsulted in {consulted} of {} cases; the right pages in {right} of {}.",
            cases.len(),
            judged.len()
        )?;
        writeln!(f, "With the wiki: {}.", self.total(|case| &case.with_wiki))?;
        writeln!(f, "Without it: {}.", self.total(|case| &case.without_wiki))?;
        writeln!(
            f,
            "It helped {helped} and hurt {hurt}: {points:+.0} points, with a 95% interval of {low:+} to {high:+}."
        )?;
        f.write_str(match (low, high) {
            (1.., _) => "The wiki helps on cases like these.",
            (_, ..0) => "The wiki hurts on cases like these.",
            _ => "These cases cannot tell whether the wiki helps.",
        })
    }
}
