//! `squads results`.

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, Produced};

use crate::follow::cost;
use crate::{App, Exit};

#[derive(Args)]
pub struct Results {
    /// Only the runs that this squad took part in
    squad: Option<String>,
    /// Only the runs of the last so many days [default: 7]
    #[arg(short, long, value_name = "N")]
    days: Option<u32>,
}

impl Results {
    pub fn run(self, app: &App) -> Result<Exit> {
        let results = app.workspace()?.call(ops::Results { squad: self.squad, days: self.days })?;
        app.console.show(&results, |results| match &results.runs[..] {
            [] => "No run has produced anything in this time.".to_owned(),
            runs => runs.iter().map(described).collect::<Vec<_>>().join("\n\n"),
        })
    }
}

fn described(Produced { run, files, commits, issues, pull_requests, gaps, .. }: &Produced) -> String {
    let kinds = [("file", files), ("commit", commits), ("issue", issues), ("pull request", pull_requests)];
    let lines = kinds.iter().flat_map(|(kind, all)| all.iter().map(move |one| format!("\n  {kind:12}  {one}")));
    let lines = lines.chain(gaps.iter().map(|gap| format!("\n  {:12}  {gap}", "note")));
    format!("{}  {}: {}, cost {}{}", run.id, run.target, run.status, cost(run.cost), lines.collect::<String>())
}
