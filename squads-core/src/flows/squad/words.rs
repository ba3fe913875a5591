//! What each turn of a squad's run is told. No marker stands on a line of its own, so copying one out sets none.

use super::roster::{Colleague, Roster};
use crate::model::Role;
use crate::parse::entries::one_line;

const USUAL_TASK: &str = "Do the most valuable next piece of work, given the priorities, the goals and the feedback.";
const PLAN_FORMAT: &str = "Give each task a line of its own in a ```plan fence, in the form `- worker: NAME | task: WHAT TO DO`. \
     For a simple task, put `tier: cheap |` before `task:`.";

pub fn plan(roster: &Roster, task: Option<&str>) -> String {
    let member = |Colleague { id, role, purpose, has_mail }: &Colleague| {
        let remark = if *role == Role::Verifier { ", checks the work without being asked" } else { "" };
        let mail = if *has_mail { ", has unread mail" } else { "" };
        format!("- {id} ({role}{remark}{mail}){}\n", purpose.as_ref().map(|it| format!(": {it}")).unwrap_or_default())
    };
    format!(
        "Write a short brief for your squad, and assign the work. {PLAN_FORMAT} Assign nothing that is already in \
         progress. If nothing needs assigning, give the squad's result yourself, and end with a line `## STATUS: ` and \
         DONE, or BLOCKED and the reason.\n\nYour members:\n\n{}\n{}",
        roster.members.iter().map(member).collect::<String>(),
        task.unwrap_or(USUAL_TASK)
    )
}

pub fn plan_again(plan: &str) -> String {
    format!(
        "Your last reply, which is handed to you, assigned no task to any of your members. Try once more.\n\n{plan}"
    )
}

pub fn verify(task: Option<&str>, focus: &str) -> String {
    format!(
        "Check the work that is handed to you against what was asked. Name each fault, and what would mend it. \
         End with a line `## VERDICT: ` and APPROVED, or REJECTED.{}{}",
        asked(task),
        if focus.is_empty() { String::new() } else { format!("\n\nYour lead adds: {focus}") }
    )
}

pub fn verdict_again(verify: &str) -> String {
    format!(
        "Your last reply, which is handed to you, has no verdict that is plainly yes or no. Give one, with no other \
         word on its line.\n\n{verify}"
    )
}

/// A verifier's `last` reply after its `first`, which is quoted so that it steers nothing.
pub fn with_findings(first: &str, last: &str) -> String {
    first.lines().flat_map(|line| ["> ", line, "\n"]).chain(["\n", last]).collect()
}

/// What a lead may still assign when it reviews.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leeway {
    MoreTasks,
    Repair,
    Nothing,
}

pub fn review(task: Option<&str>, leeway: Leeway) -> String {
    const RESULT: &str = "Review the reports that are handed to you, and write the squad's result for readers who have \
                          not seen them. Say what was not done.";
    let what = match leeway {
        Leeway::Repair => format!("The work was rejected. Assign at most two tasks that mend it. {PLAN_FORMAT}"),
        Leeway::MoreTasks => format!("{RESULT} Only if it cannot stand without more work, assign that. {PLAN_FORMAT}"),
        Leeway::Nothing => format!("{RESULT} No more tasks can be assigned in this run."),
    };
    what + &asked(task)
}

fn asked(task: Option<&str>) -> String {
    task.map(|task| format!("\n\nThe squad was asked: {task}")).unwrap_or_default()
}

pub fn rehearsed_plan(roster: &Roster) -> String {
    let workers = roster.members.iter().filter(|member| member.role != Role::Verifier);
    let line = |member: &Colleague| format!("- worker: {} | task: {}\n", member.id, member.usual_work());
    let lines: String = workers.map(line).collect();
    format!("This is where the lead would brief its squad.\n\n```plan\n{lines}```\n\n## STATUS: DONE")
}

pub fn rehearsed(agent: &str, does: &str, marker: &str) -> String {
    format!("This is where {agent} would {does}.\n\n## MEMORY\nThis would be added to its state.md.\n\n## {marker}")
}

impl Colleague {
    pub fn usual_work(&self) -> String {
        self.purpose.as_deref().map_or("Works on the priorities".to_owned(), one_line)
    }
}
