//! `squads watch`.

use clap::Args;
use squads_core::flows::WatchInboxes;
use squads_core::{Event, Result};

use crate::console::printable;
use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

#[derive(Args)]
pub struct Watch {
    /// End as soon as nothing is left to do
    #[arg(long)]
    once: bool,
    /// The most wake-ups that may follow from each other [default: 12]
    #[arg(long, value_name = "N")]
    max_chain: Option<usize>,
    /// How many agents may run at once [default: 4]
    #[arg(long, value_name = "N")]
    max_parallel: Option<usize>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Watch {
    pub fn run(self, app: &App) -> Result<Exit> {
        let (Self { once, max_chain, max_parallel, flags }, workspace) = (self, app.workspace()?);
        let options = flags.options(app)?;
        let run = workspace.watch(WatchInboxes { once, max_chain, max_parallel }, options.clone()).untyped();
        if options.dry_run {
            return follow::to_the_end(app, &run, &options);
        }
        if !once && !options.rehearse {
            app.console.note("Watching for mail and tasks. Ctrl-C ends it.");
        }
        let result = follow::events(app, &run, true, |event| {
            if let Event::RunFinished { result, .. } = event
                && !app.console.json
            {
                let text = format!("{}: {} ({})\n{}\n\n", result.target, result.status, result.id, result.output);
                app.console.verbatim(&printable(&text)).ok();
            }
        })?;
        app.console.show(&result, |it| format!("{} In all, {}.", it.output, follow::spending(&it.usage, it.cost)))?;
        Ok(follow::exit_of_service(&result))
    }
}
