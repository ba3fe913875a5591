//! `squads task`.

use clap::{Args, Subcommand};
use squads_core::Result;
use squads_core::model;
use squads_core::ops::{TaskAdd, TaskBlock, TaskClaim, TaskDone, TaskList, TaskRelease};

use crate::console::table;
use crate::{App, Exit};

#[derive(Args)]
pub struct Task {
    /// Who does this [default: human]
    #[arg(long = "as", global = true, value_name = "AGENT")]
    by: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Put a task on the board
    Add {
        /// What is to be done, in a line
        title: String,
        /// The details
        text: Option<String>,
        /// The agent or squad that it is for
        #[arg(long, alias = "for")]
        to: Option<String>,
        /// The tasks that must be done first
        #[arg(long, alias = "after", value_name = "ID", value_delimiter = ',')]
        depends_on: Vec<String>,
    },
    /// Take an open task. Of several who try at once, exactly one succeeds
    Claim {
        /// The task, as `squads task list` names it
        id: String,
        /// How long the claim lasts [default: 30m]
        #[arg(long, value_name = "TIME")]
        lease: Option<String>,
        /// Extend a claim of your own
        #[arg(long)]
        renew: bool,
    },
    /// Say that a task cannot go on, and why
    Block {
        /// The task, as `squads task list` names it
        id: String,
        /// What stands in the way
        reason: String,
    },
    /// Mark a task as finished
    Done {
        /// The task, as `squads task list` names it
        id: String,
        /// What came of it
        note: Option<String>,
    },
    /// Open a claimed or blocked task again
    #[command(alias = "unblock")]
    Release {
        /// The task, as `squads task list` names it
        id: String,
        /// Why
        note: Option<String>,
    },
    /// List the tasks that are not done
    List {
        /// Only those for this agent or squad
        #[arg(long, alias = "for")]
        to: Option<String>,
        /// Finished tasks too
        #[arg(short, long)]
        all: bool,
        /// Who did what when
        #[arg(long)]
        history: bool,
    },
}

impl Task {
    pub fn run(self, app: &App) -> Result<Exit> {
        let (workspace, by) = (app.workspace()?, self.by);
        let task = match self.action {
            Action::Add { title, text, to, depends_on } => {
                workspace.call(TaskAdd { title, text: text.unwrap_or_default(), to, depends_on, by })?
            }
            Action::Claim { id, lease, renew } => workspace.call(TaskClaim { id, by, lease, renew })?,
            Action::Block { id, reason } => workspace.call(TaskBlock { id, reason, by })?,
            Action::Done { id, note } => workspace.call(TaskDone { id, note, by })?,
            Action::Release { id, note } => workspace.call(TaskRelease { id, note, by })?,
            Action::List { to, all, history } => {
                let board = workspace.call(TaskList { to, all })?;
                app.console.skipped(&board.problems);
                return app.console.show(&board, |board| match &board.tasks[..] {
                    [] => "There are no tasks. `squads task add TITLE` adds one.".to_owned(),
                    tasks if history => changes(tasks),
                    tasks => table(["ID", "STATUS", "FOR", "TITLE"], tasks.iter().map(row)),
                });
            }
        };
        app.console.show(&task, |task| format!("task {} is {}", task.id, standing(task)))
    }
}

fn row(task: &model::Task) -> [String; 4] {
    [task.id.clone(), standing(task), task.to.clone().unwrap_or_else(|| "anybody".into()), task.title.clone()]
}

fn standing(task: &model::Task) -> String {
    match (&task.claim, &task.reason) {
        (Some(claim), _) => {
            format!("claimed by {}{}", claim.by, claim.until.map(|at| format!(" until {at:.0}")).unwrap_or_default())
        }
        (_, Some(reason)) => format!("blocked: {reason}"),
        _ => task.status.to_string(),
    }
}

fn changes(tasks: &[model::Task]) -> String {
    let rows = tasks.iter().flat_map(|task| {
        task.history.iter().map(|change| {
            let note = change.note.as_ref().unwrap_or(&task.title).clone();
            [task.id.clone(), format!("{:.0}", change.at), change.by.clone(), change.status.to_string(), note]
        })
    });
    table(["ID", "WHEN", "WHO", "STATUS", "NOTE"], rows)
}
