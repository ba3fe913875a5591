//! What an agent is told when it works by itself.

use crate::flow::{Recall, Step};

const DEFAULT_TASK: &str =
    "Do the most valuable next piece of work for your role, given the priorities and your memory.";
pub const MEMORY_FORMAT: &str = "Under `## MEMORY`, note briefly where the work stands. A rule or preference that stays \
    true is a fact instead: a line `## FACT: ` and one sentence in your last reply puts it in all your later prompts, \
    and a line `## FORGET: ` and its words retires it.";
/// Spelled so that a model which copies it out has set no marker.
pub const STATUS_FORMAT: &str =
    "End with a line `## STATUS: ` and DONE, or CONTINUE if work remains, or BLOCKED and the reason.";

/// The task layer of an agent that runs alone.
pub fn solo_task(task: Option<&str>) -> String {
    let task = task.map(str::trim).filter(|task| !task.is_empty()).unwrap_or(DEFAULT_TASK);
    ["Reply with your result. ", MEMORY_FORMAT, " ", STATUS_FORMAT, "\n\n", task].concat()
}

pub fn solo_step(agent: &str, task: Option<&str>) -> Step {
    let rehearsal = format!(
        "This is where {agent} would answer.\n\n## MEMORY\nThis would be added to its state.md.\n\n## STATUS: DONE"
    );
    let step = Step::new(agent, agent, solo_task(task));
    Step { recall: Recall::of(task), reads_status: true, rehearsal: Some(rehearsal), ..step }
}
