//! One file a command, each with its arguments and a `run` that converts.

mod init;
mod list;
mod status;

use clap::Subcommand;
use squads_core::Result;

use crate::{App, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Start a workspace here, with four squads. No file is replaced
    Init(init::Init),
    /// List the squads and their agents
    List(list::List),
    /// Show each squad's agents, goals and memory
    Status(status::Status),
}

impl Command {
    pub fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Init(command) => command.run(app),
            Self::List(command) => command.run(app),
            Self::Status(command) => command.run(app),
        }
    }
}
