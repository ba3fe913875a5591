//! `squads run`.

use clap::Args;
use squads_core::Result;
use squads_core::flows::{Cycle, CycleScope, RunTarget};

use super::autopilot::{self, CycleFlags};
use super::list::List;
use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Run {
    /// A squad, or squad/agent. Without it, the squads are listed
    #[arg(conflicts_with_all = ["org", "interval", "once", "cycles", "max_parallel"])]
    target: Option<String>,
    /// The agent, if the target is only its squad
    agent: Option<String>,
    #[arg(short = 'a', long = "agent", hide = true, conflicts_with = "agent", requires = "target")]
    named_agent: Option<String>,
    /// What to do. Without it, the work follows the priorities
    #[arg(long, allow_hyphen_values = true, requires = "target")]
    task: Option<String>,
    /// Have a squad's members work at the same time
    #[arg(short, long)]
    parallel: bool,
    /// Run only the squad's lead
    #[arg(short, long, requires = "target")]
    lead: bool,
    /// The most turns that a squad may take
    #[arg(long, value_name = "N", requires = "target")]
    max_turns: Option<usize>,
    /// Run even if the squad is paused
    #[arg(long)]
    force: bool,
    /// Run every squad once, in order, and evaluate the results
    #[arg(long, conflicts_with_all = ["interval", "cycles"])]
    org: bool,
    /// Existing scripts pass these, and what they ask for is always done.
    #[arg(long, short = 'y', short_alias = 'v', aliases = ["yes", "verbose", "phased", "resume", "wait-for-quota"])]
    #[arg(hide = true, action = clap::ArgAction::Count)]
    execute: u8,
    #[arg(long, hide = true)]
    trigger: Option<String>,
    #[command(flatten)]
    cycle: CycleFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Run {
    pub fn run(self, app: &App) -> Result<Exit> {
        let (is_looping, autopilot) = (self.cycle.is_looping(), self.cycle.autopilot(self.parallel));
        let (parallel, verify) = (self.parallel, autopilot.verify);
        let target = match (self.target, self.agent.or(self.named_agent)) {
            (Some(squad), Some(agent)) => format!("{squad}/{agent}"),
            (Some(target), None) => target,
            (None, _) if self.org => {
                let (max_parallel, evaluate) = (autopilot.max_parallel, autopilot.evaluate);
                let cycle = Cycle { scope: CycleScope::All, max_parallel, parallel, verify, evaluate };
                let options = self.flags.options(app)?;
                return autopilot::follow_cycle(
                    app,
                    &app.workspace()?.start(cycle, options.clone()).untyped(),
                    &options,
                );
            }
            (None, _) if is_looping => return autopilot::fly(app, autopilot, self.flags),
            (None, _) => {
                app.console.note("Name a squad or squad/agent to run it, or give --org to run all once.");
                return List::default().run(app);
            }
        };
        let (task, lead_only, max_turns, force) = (self.task, self.lead, self.max_turns, self.force);
        let flow = RunTarget { target, task, parallel, lead_only, verify, max_turns, force };
        follow::play(app, flow, self.flags.options(app)?)
    }
}
