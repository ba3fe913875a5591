//! `squads list`.

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, ListedAgent, ListedSquad};

use crate::console::table;
use crate::{App, Exit};

pub const NO_SQUADS: &str = "There are no squads yet. `squads init` adds four to start from.";

/// Flags that existing scripts pass to `list` and `status`, which always show everything.
#[derive(Args, Default)]
pub struct ShowAll {
    #[arg(short, long, short_alias = 'v', alias = "verbose", hide = true, overrides_with = "all")]
    all: bool,
}

#[derive(Args, Default)]
pub struct List {
    #[command(flatten)]
    _all: ShowAll,
}

impl List {
    pub fn run(self, app: &App) -> Result<Exit> {
        let listing = app.workspace()?.call(ops::List {})?;
        app.console.skipped(&listing.problems);
        app.console.show(&listing, |listing| match &listing.squads[..] {
            [] if listing.problems.is_empty() => NO_SQUADS.to_owned(),
            squads => agents(squads),
        })
    }
}

pub fn agents(squads: &[ListedSquad]) -> String {
    let rows = squads.iter().flat_map(|squad| {
        let nobody = [format!("{}/", squad.id), "(no agents)".to_owned(), String::new(), String::new()];
        let row = |agent: &ListedAgent| {
            let model = agent.model.as_deref().unwrap_or("default").to_owned();
            [format!("{}/{}", squad.id, agent.id), agent.role.to_string(), model, tools(agent)]
        };
        squad.agents.iter().map(row).chain(squad.agents.is_empty().then_some(nobody))
    });
    table(["AGENT", "ROLE", "MODEL", "TOOLS"], rows)
}

fn tools(agent: &ListedAgent) -> String {
    let allowed = match agent.tools.as_deref() {
        None => "default".to_owned(),
        Some([]) => "none".to_owned(),
        Some(tools) => tools.join(", "),
    };
    match &agent.disallowed_tools[..] {
        [] => allowed,
        forbidden => format!("{allowed}; never {}", forbidden.join(", ")),
    }
}
