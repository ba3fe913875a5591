//! `squads plan`.

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, Phases};

use super::list::NO_SQUADS;
use crate::console::table;
use crate::{App, Exit};

#[derive(Args)]
pub struct Plan {
    /// Print a Mermaid flowchart
    #[arg(long)]
    mermaid: bool,
}

impl Plan {
    pub fn run(self, app: &App) -> Result<Exit> {
        let plan = app.workspace()?.call(ops::Plan {})?;
        app.console.skipped(&plan.problems);
        plan.conflicts.iter().for_each(|conflict| app.console.note(format_args!("warning: {conflict}")));
        app.console.show(&plan, |plan| if self.mermaid { plan.mermaid.clone() } else { phases(plan) })
    }
}

fn phases(plan: &Phases) -> String {
    if plan.phases.is_empty() {
        return NO_SQUADS.to_owned();
    }
    let name = |id: &String| if plan.paused.contains(id) { format!("{id} (paused)") } else { id.clone() };
    let row = |(number, ids): (usize, &Vec<_>)| [number.to_string(), Vec::from_iter(ids.iter().map(name)).join(", ")];
    table(["PHASE", "SQUADS"], (1..).zip(&plan.phases).map(row))
}
