//! `squads run`.

use std::path::{Path, PathBuf};

use clap::Args;
use squads_core::flows::{Cycle, CycleScope, RunTarget};
use squads_core::ops::from_json;
use squads_core::store::files;
use squads_core::{Error, Result};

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
    /// A JSON Schema that the answer must fit. The output is then only that JSON
    #[arg(long, value_name = "FILE", requires = "target")]
    output_schema: Option<PathBuf>,
    /// What was said before the task: a JSON file with the `messages` of an earlier run's --json
    #[arg(long, value_name = "FILE", requires = "task")]
    history: Option<PathBuf>,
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
        let output_schema = self.output_schema.map(|file| json_in(app, &file)).transpose()?;
        let history = self.history.map(|file| from_json("--history", json_in(app, &file)?)).transpose()?;
        let history = history.unwrap_or_default();
        let flow = RunTarget { target, task, history, output_schema, parallel, lead_only, verify, max_turns, force };
        follow::play(app, flow, self.flags.options(app)?)
    }
}

pub fn text_in(app: &App, file: &Path) -> Result<String> {
    files::read_text(&app.absolute(file)?)?.ok_or_else(|| Error::usage("there is no such file").in_file(file))
}

pub fn json_in(app: &App, file: &Path) -> Result<serde_json::Value> {
    serde_json::from_str(&text_in(app, file)?).map_err(|error| {
        Error::file(error.to_string()).in_file(file).at_line(error.line()).with_hint("write it as JSON")
    })
}
