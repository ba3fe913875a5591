//! One agent, one turn.

use serde_json::json;

use super::remember::MEMORY_FORMAT;
use super::{Outcome, Recall, Run, Step};
use crate::error::Result;
use crate::parse::markers;

const DEFAULT_TASK: &str =
    "Do the most valuable next piece of work for your role, given the priorities and your memory.";
/// Spelled so that a model which copies it out has set no marker.
pub const STATUS_FORMAT: &str =
    "End with a line `## STATUS: ` and DONE, or CONTINUE if work remains, or BLOCKED and the reason.";

/// Runs `agent` on `task`, and adds what it learned to its memory.
pub(super) async fn alone(run: &Run, agent: &str, task: Option<&str>) -> Result<Outcome> {
    let rehearsal = format!(
        "This is where {agent} would answer.\n\n## MEMORY\nThis would be added to its state.md.\n\n## STATUS: DONE"
    );
    let answer = run
        .step(Step {
            recall: Recall::of(task),
            answers_mail: task == Some(super::watch::TASK),
            // Nobody would resume a wake-up.
            fails_at_max_turns: task == Some(super::watch::TASK),
            reads_status: true,
            rehearsal: Some(rehearsal),
            ..Step::new(agent, agent, solo_task(task))
        })
        .await?;
    run.remember(&answer, task.unwrap_or("Work on priorities")).await?;
    Ok(match Outcome::by_status(&answer.text, agent) {
        done @ Outcome { error: None, .. } => {
            Outcome { details: json!({ "continues": markers::leaves_work(&answer.text) }), ..done }
        }
        short => short,
    })
}

/// The task layer of an agent that runs alone.
pub fn solo_task(task: Option<&str>) -> String {
    let task = task.map(str::trim).filter(|task| !task.is_empty()).unwrap_or(DEFAULT_TASK);
    ["Reply with your result. ", MEMORY_FORMAT, " ", STATUS_FORMAT, "\n\n", task].concat()
}
