//! One file a command, each with its arguments and a `run` that converts.

mod doctor;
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
    /// Check files, skills, providers, keys and git, and say how to fix what is wrong
    Doctor(doctor::Doctor),
}

impl Command {
    pub fn run(self, app: &App) -> Result<Exit> {
        match self {
            Self::Doctor(command) => command.run(app),
            Self::Init(command) => command.run(app),
            Self::List(command) => command.run(app),
            Self::Status(command) => command.run(app),
        }
    }
}
