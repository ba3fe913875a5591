//! `squads worker`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use squads_core::{Result, WorkerOptions};

use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Worker {
    /// The queue to take calls from [default: squads]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// How many calls to make at once [default: 2]
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// A clone of another repository that agents work in. May be repeated
    #[arg(long = "clone", value_name = "DIR")]
    clones: Vec<PathBuf>,
}

impl Worker {
    pub fn run(self, app: &App) -> Result<Exit> {
        let clones = self.clones.iter().map(|clone| app.absolute(clone)).collect::<Result<_>>()?;
        let (workspace, options) = (app.workspace()?, WorkerOptions { queue: self.queue, slots: self.slots, clones });
        follow::runtime()?.block_on(async {
            tokio::select! {
                biased;
                () = follow::interrupt() => Ok(Exit::Done),
                Err(error) = workspace.work(options, |line| app.console.note(format_args!("{line}"))) => Err(error),
            }
        })
    }
}
