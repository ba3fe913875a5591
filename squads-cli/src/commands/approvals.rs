//! `squads approvals`, `squads approve` and `squads deny`.

use std::io::{self, IsTerminal};

use clap::Args;
use squads_core::ops::{self, Answered, Approval};
use squads_core::{Result, RunOptions, RunStatus};

use super::runs;
use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Approve {
    /// The request, as `squads approvals` names it
    id: String,
    #[command(flatten)]
    resuming: Resuming,
}

#[derive(Args)]
pub struct Deny {
    /// The request, as `squads approvals` names it
    id: String,
    /// Why, which the agent is told
    #[arg(short, long)]
    reason: Option<String>,
    #[command(flatten)]
    resuming: Resuming,
}

#[derive(Args)]
struct Resuming {
    /// Resume the run here if nothing else will, without asking
    #[arg(long)]
    resume: bool,
    /// Do not offer to resume the run
    #[arg(long, conflicts_with = "resume")]
    no_resume: bool,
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
        self.resuming.follow(app, "may", &app.workspace()?.call(ops::Approve { id: self.id, seen: None })?)
    }
}

impl Deny {
    pub fn run(self, app: &App) -> Result<Exit> {
        self.resuming.follow(app, "may not", &app.workspace()?.call(ops::Deny { id: self.id, reason: self.reason })?)
    }
}

impl Resuming {
    /// Says what becomes of the run, and resumes it if nothing else will and the person wants that.
    fn follow(&self, app: &App, verb: &str, answered: &Answered) -> Result<Exit> {
        let Answered { approval: Approval { agent, action, run, .. }, message, next, .. } = answered;
        let (workspace, said) = (app.workspace()?, format!("{agent} {verb} {action}."));
        let is_going =
            || workspace.call(ops::RunShow { id: run.clone() }).is_ok_and(|it| it.status == RunStatus::Running);
        let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal() && !app.console.json;
        if next.is_some() && (self.resume || can_ask && !self.no_resume) && !is_going() {
            app.console.note(&said);
            if self.resume || agrees(app) {
                return runs::resume(app, run, RunOptions { interactive: can_ask, ..RunOptions::default() });
            }
            return app
                .console
                .show(answered, |_| format!("Resume it later with `{}`.", next.as_deref().unwrap_or_default()));
        }
        let next = next.as_ref().map(|next| format!("\nNext: {next}")).unwrap_or_default();
        app.console.show(answered, |_| format!("{said} {message}{next}"))
    }
}

fn agrees(app: &App) -> bool {
    app.console.note("Resume its run now? [Y/n]");
    follow::read_answer().is_some_and(|answer| matches!(&*answer.to_lowercase(), "" | "y" | "yes"))
}
