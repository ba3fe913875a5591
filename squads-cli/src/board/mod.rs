//! `squads board`: one page, built into the binary, from which a person follows the agents and answers them.

mod calls;
mod export;
mod page;
mod plays;
mod server;

use std::fs;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use squads_core::{Error, Result};

use crate::{App, Exit};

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
        let Some(file) = self.export else { return server::serve(app, self.port) };
        let path = app.absolute(&file)?;
        fs::write(&path, export::static_copy(&workspace)?).map_err(|error| Error::io(&path, error))?;
        app.console.show(&json!({ "path": path }), |_| {
            format!("Wrote {}, with the latest prompts and answers.", file.display())
        })
    }
}
