//! `squads issues`.

use clap::Args;
use squads_core::{Result, flows};

use crate::follow::play;
use crate::run_flags::RunFlags;
use crate::{App, Exit};

#[derive(Args)]
pub struct Issues {
    /// The squad
    squad: String,
    /// The label that marks the issues [default: that of the squad's routine, with its other keys]
    #[arg(long, requires = "verify")]
    label: Option<String>,
    /// A shell line that must exit with 0. Several run in order
    #[arg(long, value_name = "CMD")]
    verify: Vec<String>,
    /// An agent that takes part [default: all of the squad]
    #[arg(long, value_name = "NAME")]
    agent: Vec<String>,
    /// The most that one issue, or one follow-up, may cost [default: 2usd]
    #[arg(long, value_name = "AMOUNT")]
    budget_each: Option<String>,
    /// How many issues are taken [default: 10]
    #[arg(long, value_name = "N")]
    max_issues: Option<usize>,
    /// How many are at work at once [default: 2]
    #[arg(long, value_name = "N")]
    max_parallel: Option<usize>,
    /// How many turns the fixer gets to make the checks pass [default: 5]
    #[arg(long, value_name = "N")]
    attempts: Option<u32>,
    /// How long one issue may take [default: 120]
    #[arg(long, value_name = "N")]
    minutes: Option<f64>,
    /// How long one check may take [default: 30]
    #[arg(long, value_name = "N")]
    check_minutes: Option<f64>,
    /// Also seal the paths that match
    #[arg(long, value_name = "PATTERN")]
    seal: Vec<String>,
    /// Let the fixer change the paths that match
    #[arg(long, value_name = "PATTERN")]
    unseal: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Issues {
    pub fn run(self, app: &App) -> Result<Exit> {
        let flow = flows::Issues {
            squad: self.squad,
            label: self.label,
            verify: self.verify,
            agents: self.agent,
            budget_each: self.budget_each.map(|amount| amount.parse()).transpose()?,
            max_issues: self.max_issues,
            max_parallel: self.max_parallel,
            attempts: self.attempts,
            minutes: self.minutes,
            check_minutes: self.check_minutes,
            seal: self.seal,
            unseal: self.unseal,
        };
        play(app, flow, self.flags.options(app)?)
    }
}
