//! `squads prune`.

use clap::Args;
use squads_core::{KeptBecause, Pruned, Result};

use crate::{App, Exit};

#[derive(Args)]
pub struct Prune {
    /// How long ago a run must have last done anything, such as 30d, 12h or 10min
    #[arg(long, value_name = "AGE")]
    older_than: String,
    /// Also delete the runs that wait for a person, can be resumed or cannot be read
    #[arg(long)]
    unfinished: bool,
    /// Only say what it would do
    #[arg(short, long)]
    dry_run: bool,
}

impl Prune {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self { older_than, unfinished, dry_run } = self;
        let pruned = app.workspace()?.call(squads_core::Prune { older_than, unfinished, dry_run })?;
        app.console.show(&pruned, |Pruned { deleted, bytes, kept, .. }| {
            let (verb, noun) =
                (if dry_run { "Would delete" } else { "Deleted" }, if deleted.len() == 1 { "run" } else { "runs" });
            let mut lines = vec![format!("{verb} {} {noun}, {:.1} MB.", deleted.len(), *bytes as f64 / 1e6)];
            lines.extend(kept.iter().map(|run| format!("{} stays: {}", run.id, run.message)));
            let is_unfinished = [KeptBecause::Waiting, KeptBecause::Resumable, KeptBecause::Unreadable];
            if kept.iter().any(|run| is_unfinished.contains(&run.reason)) {
                lines.push("--unfinished deletes those that wait, can be resumed or cannot be read.".to_owned());
            }
            lines.join("\n")
        })
    }
}
