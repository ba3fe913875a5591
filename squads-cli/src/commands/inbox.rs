//! `squads inbox`.

use clap::{Args, Subcommand};
use squads_core::{Result, ops};

use crate::{App, Exit};

#[derive(Args)]
pub struct Inbox {
    /// How far back to look for what was done and spent, such as 3d [default: 24h]
    #[arg(short, long, value_name = "TIME")]
    since: Option<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Take an item that needs you off the list, and change nothing else
    Dismiss {
        /// The item, as `squads inbox` names it in brackets
        id: String,
    },
}

impl Inbox {
    pub fn run(self, app: &App) -> Result<Exit> {
        let workspace = app.workspace()?;
        match self.action {
            None => app.console.show(&workspace.call(ops::Inbox { since: self.since })?, |view| view.text.clone()),
            Some(Action::Dismiss { id }) => app
                .console
                .show(&workspace.call(ops::InboxDismiss { id })?, |item| format!("Dismissed: {}", item.title)),
        }
    }
}
