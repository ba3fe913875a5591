//! `squads add` and `squads pause`.

use clap::Args;
use squads_core::Result;
use squads_core::ops::{SquadAdd, SquadPause};

use crate::{App, Exit};

#[derive(Args)]
pub struct Add {
    /// The squad's name
    name: String,
    /// What it is for
    #[arg(short = 'd', long, visible_alias = "description")]
    mission: Option<String>,
    /// Its first goal
    #[arg(short, long)]
    goal: Option<String>,
    /// The model or tier for its agents
    #[arg(short, long)]
    model: Option<String>,
    /// Replace a squad of this name, keeping a copy of each file that changes
    #[arg(short, long)]
    force: bool,
    #[arg(short = 'y', long = "yes", hide = true)]
    _yes: bool,
}

impl Add {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self { name, mission, goal, model, force, .. } = self;
        app.console.show(&app.workspace()?.call(SquadAdd { name, mission, goal, model, force })?, |added| {
            let written = added.files.iter().map(|file| format!("Wrote {file}\n"));
            let kept = added.backups.iter().map(|file| format!("Kept the old text in {file}\n"));
            written.chain(kept).collect::<String>()
        })
    }
}

#[derive(Args)]
pub struct Pause {
    /// The squad's id
    squad: String,
    /// Why, for whoever wonders later
    #[arg(short, long)]
    reason: Option<String>,
}

impl Pause {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self { squad, reason } = self;
        let paused = app.workspace().and_then(|workspace| workspace.call(SquadPause { squad, reason }));
        app.console
            .envelope("pause", paused, |state| format!("Paused {0}. `squads resume {0}` ends that.", state.squad))
    }
}
