//! `squads board`: one page, built into the binary, that shows what the agents are doing.

mod page;
mod server;

use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use squads_core::{Error, Result, Workspace, ops};

use crate::{App, Exit};

/// Each step carries its whole prompt, so this keeps a copy small enough to mail.
const EXPORTED_STEPS: usize = 50;

#[derive(Args)]
pub struct Board {
    /// The port to listen on, on this machine only [default: any free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Write a static copy instead. It holds the latest prompts and answers
    #[arg(long, value_name = "FILE", conflicts_with = "port")]
    export: Option<PathBuf>,
}

impl Board {
    pub fn run(self, app: &App) -> Result<Exit> {
        let workspace = app.workspace()?;
        let Some(file) = self.export else { return server::serve(app, workspace, self.port) };
        let path = app.absolute(&file)?;
        fs::write(&path, static_copy(&workspace)?).map_err(|error| Error::io(&path, error))?;
        app.console.show(&json!({ "path": path }), |_| {
            format!("Wrote {}, with the latest prompts and answers.", file.display())
        })
    }
}

fn static_copy(workspace: &Workspace) -> Result<String> {
    let board = workspace.call(ops::Board {})?;
    let latest =
        board.runs.iter().flat_map(|run| run.steps.iter().rev().map(|step| (run.id.clone(), step.key.clone())));
    let steps = latest.take(EXPORTED_STEPS).map(|(run, key)| workspace.call(ops::StepShow { run, key }));
    page::render(&json!({ "steps": steps.collect::<Result<Vec<_>>>()?, "board": board }))
}
