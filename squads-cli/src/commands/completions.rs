//! `squads completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use squads_core::Result;

use crate::{App, Arguments, Exit};

#[derive(Args)]
pub struct Completions {
    /// The shell that is to read it
    shell: Shell,
}

impl Completions {
    pub fn run(self, app: &App) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "squads", &mut script);
        app.console.show(&serde_json::json!({ "script": String::from_utf8_lossy(&script) }), |_| {
            String::from_utf8_lossy(&script)
        })
    }
}
