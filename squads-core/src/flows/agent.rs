//! One agent, one turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::remember::MEMORY_FORMAT;
use super::{Flow, Outcome, Recall, Run, Step};
use crate::error::Result;
use crate::parse::markers::{self, TurnEnd};

const DEFAULT_TASK: &str =
    "Do the most valuable next piece of work for your role, given the priorities and your memory.";
/// Spelled so that a model which copies it out has set no marker.
pub const STATUS_FORMAT: &str =
    "End with a line `## STATUS: ` and DONE, or CONTINUE if work remains, or BLOCKED and the reason.";

/// Runs an agent on a task, and adds what it learned to its memory.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunAgent {
    /// The agent, as `squad/agent`.
    pub target: String,
    /// What to do. Without it, the agent works on its priorities.
    pub task: Option<String>,
}

impl Flow for RunAgent {
    const NAME: &'static str = "run";

    fn target(&self) -> String {
        self.target.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let (agent, task) = (&self.target, self.task.as_deref().filter(|task| !task.trim().is_empty()));
        let rehearsal = format!(
            "This is where {agent} would answer.\n\n## MEMORY\nThis would be added to its state.md.\n\n## STATUS: DONE"
        );
        let step = Step::new(agent, agent, solo_task(task));
        let answer = run.step(Step { recall: Recall::of(task), rehearsal: Some(rehearsal), ..step }).await?;
        run.remember(&answer, task.unwrap_or("Work on priorities")).await?;
        Ok(match markers::turn_end(&answer.text) {
            Some(TurnEnd::Blocked(reason)) => Outcome::blocked(answer.text, agent, &reason),
            end => Outcome {
                details: json!({ "continues": end == Some(TurnEnd::Continue) }),
                ..Outcome::done(answer.text)
            },
        })
    }
}

/// The task layer of an agent that runs alone.
pub fn solo_task(task: Option<&str>) -> String {
    let task = task.map(str::trim).filter(|task| !task.is_empty()).unwrap_or(DEFAULT_TASK);
    ["Reply with your result. ", MEMORY_FORMAT, " ", STATUS_FORMAT, "\n\n", task].concat()
}
