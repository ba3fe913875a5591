//! `squads run`.

use clap::Args;
use squads_core::Result;
use squads_core::flows::RunAgent;

use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Run {
    /// What to run: squad/agent
    target: String,
    /// The agent, if the target is only its squad
    agent: Option<String>,
    #[arg(short = 'a', long = "agent", hide = true, conflicts_with = "agent")]
    named_agent: Option<String>,
    /// What to do. Without it, the work follows the priorities
    #[arg(long, allow_hyphen_values = true)]
    task: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Run {
    pub fn run(self, app: &App) -> Result<Exit> {
        let target = match self.agent.or(self.named_agent) {
            Some(agent) => format!("{}/{agent}", self.target),
            None => self.target,
        };
        let (workspace, options) = (app.workspace()?, self.flags.options(app)?);
        follow::to_the_end(app, &workspace.start(RunAgent { target, task: self.task }, options.clone()), &options)
    }
}
