//! One file a command, each with its arguments and a `run` that converts.

use clap::Subcommand;
use squads_core::Result;

use crate::{App, Exit};

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, app: &App) -> Result<Exit> {
        match self {}
    }
}
