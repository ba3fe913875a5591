//! `squads import`.

use std::path::PathBuf;

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, Imported};

use crate::{App, Exit};

#[derive(Args)]
pub struct Import {
    /// A persona's Markdown file, or a folder of them
    path: PathBuf,
    /// The squad, which is made if it is new
    #[arg(long, value_name = "SQUAD")]
    into: String,
}

impl Import {
    pub fn run(self, app: &App) -> Result<Exit> {
        let done = app.workspace()?.call(ops::Import { path: app.absolute(&self.path)?, into: self.into.clone() })?;
        app.console.skipped(&done.problems);
        app.console.show(&done, |done| describe(done, &self.into))?;
        Ok(if done.problems.is_empty() { Exit::Done } else { Exit::BadInput })
    }
}

fn describe(Imported { agents, skipped, problems, .. }: &Imported, squad: &str) -> String {
    let new = || agents.iter().filter(|agent| !agent.unchanged);
    let line = |agent: &ops::ImportedAgent| match agent.renamed {
        true => format!("{squad}/{}, since the name of {} was taken\n", agent.id, agent.source.display()),
        false => format!("{squad}/{}\n", agent.id),
    };
    format!(
        "{}Imported: {}. There already: {}. Not personas: {}. Unreadable: {}.",
        new().map(line).collect::<String>(),
        new().count(),
        agents.len() - new().count(),
        skipped.len(),
        problems.len()
    )
}
