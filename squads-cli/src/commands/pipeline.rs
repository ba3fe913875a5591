//! `squads pipeline`.

use clap::Subcommand;
use squads_core::Result;
use squads_core::flows::RunPipeline;
use squads_core::ops::{ListedPipeline, PipelineList};

use crate::console::table;
use crate::run_flags::RunFlags;
use crate::{App, Exit, follow};

#[derive(Subcommand)]
pub enum Pipeline {
    /// Run the stages whose inputs or definition have changed
    Run {
        /// A name under `tasks` in agency.md, or squad/name
        name: Option<String>,
        /// What is wanted. Without a name, a dispatcher picks the stages for it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        request: Option<String>,
        /// Run every stage again
        #[arg(long)]
        force: bool,
        /// Run this stage again, and those that depend on it
        #[arg(long, value_name = "STAGE")]
        from: Option<String>,
        #[command(flatten)]
        flags: Box<RunFlags>,
    },
    /// List the pipelines with their stages in order
    List,
}

impl Pipeline {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self::Run { name, request, force, from, flags } = self else {
            let listing = app.workspace()?.call(PipelineList {})?;
            app.console.skipped(&listing.problems);
            return app.console.show(&listing, |listing| match &listing.pipelines[..] {
                [] => "There are no pipelines. `squads init --template blog` adds one to start from.".to_owned(),
                pipelines => table(["NAME", "SQUAD", "STAGES"], pipelines.iter().map(row)),
            });
        };
        follow::play(app, RunPipeline { name, request, force, from_stage: from }, flags.options(app)?)
    }
}

fn row(ListedPipeline { name, squad, phases, .. }: &ListedPipeline) -> [String; 3] {
    [name.clone(), squad.clone(), phases.iter().map(|stages| stages.join(" + ")).collect::<Vec<_>>().join(" → ")]
}
