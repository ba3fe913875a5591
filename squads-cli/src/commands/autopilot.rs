//! `squads autopilot`.

use clap::Args;
use jiff::ZonedDateTime;
use squads_core::{Event, Result, RunHandle, RunOptions, flows};

use crate::console::printable;
use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Autopilot {
    /// Have a squad's members work at the same time. With a number, it is --max-parallel
    #[arg(short, long, value_name = "N", conflicts_with = "max_parallel")]
    parallel: Option<Option<usize>>,
    #[command(flatten)]
    cycle: CycleFlags,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Cycles")]
pub struct CycleFlags {
    /// The time between cycles [default: 30]
    #[arg(short, long, value_name = "MINUTES")]
    interval: Option<f64>,
    /// End after one cycle
    #[arg(long)]
    once: bool,
    /// End after so many cycles
    #[arg(long, value_name = "N", conflicts_with = "once", value_parser = clap::value_parser!(u64).range(1..))]
    cycles: Option<u64>,
    /// How many squads may run at once [default: 2]
    #[arg(long, value_name = "N")]
    max_parallel: Option<usize>,
    /// Leave out the verifiers
    #[arg(long)]
    no_verify: bool,
    /// Leave out the evaluation
    #[arg(long)]
    no_eval: bool,
}

impl CycleFlags {
    pub fn is_looping(&self) -> bool {
        self.once || self.interval.is_some() || self.cycles.is_some()
    }

    pub fn autopilot(&self, parallel: bool) -> flows::Autopilot {
        flows::Autopilot {
            interval_minutes: self.interval,
            once: self.once,
            cycles: self.cycles,
            max_parallel: self.max_parallel,
            parallel,
            verify: self.no_verify.then_some(false),
            evaluate: self.no_eval.then_some(false),
        }
    }
}

impl Autopilot {
    pub fn run(self, app: &App) -> Result<Exit> {
        let mut autopilot = self.cycle.autopilot(self.parallel == Some(None));
        autopilot.max_parallel = autopilot.max_parallel.or(self.parallel.flatten());
        fly(app, autopilot, self.flags)
    }
}

pub fn fly(app: &App, autopilot: flows::Autopilot, flags: RunFlags) -> Result<Exit> {
    let options = flags.options(app)?;
    let is_single = autopilot.once || options.dry_run || options.rehearse && autopilot.cycles.is_none();
    // Nobody sits by a loop to answer it, and a question would hold up every later cycle.
    let options = RunOptions { interactive: options.interactive && is_single, ..options };
    let run = app.workspace()?.autopilot(autopilot, options.clone()).untyped();
    if is_single {
        return follow_cycle(app, &run, &options);
    }
    let mut last_report = String::new();
    let result = follow::events(app, &run, !options.rehearse, |event| {
        if let Event::CycleFinished { number, idle, report, .. } = event
            && !(*idle && *report == last_report)
        {
            last_report.clone_from(report);
            let text = format!("Cycle {number}, {}\n\n{report}\n\n", ZonedDateTime::now().strftime("%F %R"));
            if app.console.json { app.console.note(text) } else { drop(app.console.verbatim(&printable(&text))) }
        }
    })?;
    app.console.show(&result, |_| "")?;
    let spending = follow::spending(&result.usage, result.cost);
    app.console.note(format_args!("The autopilot has ended: {spending}."));
    Ok(follow::exit_of_service(&result))
}

/// Follows one cycle. Its report has every turn of a rehearsal, so those are not shown as they go by.
pub fn follow_cycle(app: &App, run: &RunHandle, options: &RunOptions) -> Result<Exit> {
    if !options.rehearse {
        return follow::to_the_end(app, run, options);
    }
    let result = follow::events(app, run, false, |_| {})?;
    app.console.note("");
    app.console.show(&result, |result| result.output.clone())?;
    app.console.note("\nWith --dry-run in place of --rehearse, you see the most that this could cost.");
    Ok(follow::conclude(app, &result))
}
