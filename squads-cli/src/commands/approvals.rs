//! `squads approvals`, `squads approve` and `squads deny`.

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, Approval};

use crate::console::table;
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
    app.console.show(&app.workspace()?.call(ops::Approvals {})?, |list| {
        let row = |it: &Approval| [&it.id, &it.agent, &it.action, &it.folder, &it.run].map(String::clone);
        match &list.approvals[..] {
            [] => "Nothing waits for you.".to_owned(),
            waiting => table(["ID", "AGENT", "ASKS TO", "IN", "RUN"], waiting.iter().map(row)),
        }
    })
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
