//! `squads goal`.

use clap::Subcommand;
use squads_core::Result;
use squads_core::model;
use squads_core::ops::{GoalComplete, GoalList, GoalProgress, GoalSet, SquadGoals};

use crate::{App, Exit};

#[derive(Subcommand)]
pub enum Goal {
    /// Add a goal to a squad
    #[command(alias = "add")]
    Set {
        /// The squad's id
        squad: String,
        /// What is to be achieved
        text: String,
        /// What it is measured by
        #[arg(short, long = "metric", value_name = "METRIC", num_args = 1..)]
        metrics: Vec<String>,
    },
    /// List the open goals, with their numbers
    List {
        /// Only this squad
        squad: Option<String>,
        /// Finished goals too
        #[arg(short, long)]
        all: bool,
    },
    /// Say how far a goal has come
    Progress {
        /// The squad's id
        squad: String,
        /// The goal, as `squads goal list` numbers it
        number: usize,
        /// How far it has come
        text: String,
    },
    /// Mark a goal as achieved
    Complete {
        /// The squad's id
        squad: String,
        /// The goal, as `squads goal list` numbers it
        number: usize,
    },
}

impl Goal {
    pub fn run(self, app: &App) -> Result<Exit> {
        let workspace = app.workspace()?;
        let goal = match self {
            Self::Set { squad, text, metrics } => workspace.call(GoalSet { squad, text, metrics })?,
            Self::Progress { squad, number, text } => workspace.call(GoalProgress { squad, number, text })?,
            Self::Complete { squad, number } => workspace.call(GoalComplete { squad, number })?,
            Self::List { squad, all } => {
                let goals = workspace.call(GoalList { squad, all })?;
                app.console.skipped(&goals.problems);
                return app.console.show(&goals, |goals| by_squad(&goals.squads));
            }
        };
        app.console.show(&goal, line)
    }
}

pub fn line(goal: &model::Goal) -> String {
    let progress = goal.progress.as_ref().map(|progress| format!(" ({progress})")).unwrap_or_default();
    format!("{}. [{}] {}{progress}", goal.number, if goal.done { 'x' } else { ' ' }, goal.text)
}

pub fn by_squad(squads: &[SquadGoals]) -> String {
    let mut lines = Vec::new();
    for SquadGoals { squad, goals, .. } in squads.iter().filter(|squad| !squad.goals.is_empty()) {
        lines.push(squad.clone());
        lines.extend(goals.iter().map(|goal| format!("  {}", line(goal))));
    }
    if lines.is_empty() {
        "There are no open goals. `squads goal set SQUAD TEXT` adds one.".into()
    } else {
        lines.join("\n")
    }
}
