//! `squads approvals`, `squads approve` and `squads deny`.

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, Approval};

use crate::{App, Exit};

#[derive(Args)]
pub struct Approve {
    /// The request, as `squads approvals` names it
    id: String,
}

#[derive(Args)]
pub struct Deny {
    /// The request, as `squads approvals` names it
    id: String,
    /// Why, which the agent is told
    #[arg(short, long)]
    reason: Option<String>,
}

pub fn list(app: &App) -> Result<Exit> {
    app.console.show(&app.workspace()?.call(ops::Approvals {})?, |list| match &list.approvals[..] {
        [] => "Nothing waits for you.".to_owned(),
        waiting => waiting.iter().map(in_full).collect::<Vec<_>>().join("\n\n"),
    })
}

fn in_full(Approval { id, agent, action, folder, branch, run, diff, .. }: &Approval) -> String {
    let branch = branch.as_ref().map(|branch| format!("\n  branch: {branch}")).unwrap_or_default();
    let diff: String =
        diff.iter().flat_map(|diff| [""].into_iter().chain(diff.lines())).flat_map(|line| ["\n    ", line]).collect();
    format!("{id}: {agent} asks to {action}\n  folder: {folder}{branch}\n  run:    {run}{diff}")
}

impl Approve {
    pub fn run(self, app: &App) -> Result<Exit> {
        confirm(app, "may", &app.workspace()?.call(ops::Approve { id: self.id })?)
    }
}

impl Deny {
    pub fn run(self, app: &App) -> Result<Exit> {
        confirm(app, "may not", &app.workspace()?.call(ops::Deny { id: self.id, reason: self.reason })?)
    }
}

fn confirm(app: &App, verb: &str, approval: &Approval) -> Result<Exit> {
    app.console.show(approval, |Approval { agent, action, run, .. }| {
        format!("{agent} {verb} {action}. If its run has ended, go on with `squads resume {run}`.")
    })
}
