//! `squads init`.

use clap::Args;
use squads_core::{InitOptions, Initialised, Result, Workspace};

use crate::{App, Exit};

const NEXT_STEPS: &str = "\
Next:
  1. Describe your business in .agents/BUSINESS_BRIEF.md
  2. squads run research/analyst --rehearse   tries a run, with no key and at no cost
  3. squads doctor                            says what a real run still needs";

#[derive(Args)]
pub struct Init {
    /// The provider for agents that name none
    #[arg(short, long)]
    provider: Option<String>,
    // Existing scripts pass these. There are no questions to skip, and no file is ever replaced.
    #[arg(short, long, short_alias = 'q', aliases = ["quick", "skip-infra", "force"], hide = true, overrides_with = "yes")]
    yes: bool,
}

impl Init {
    pub fn run(self, app: &App) -> Result<Exit> {
        let done = Workspace::init(&app.folder, &InitOptions { provider: self.provider.clone() })?;
        if let Some(provider) = self.provider
            && let Some(config) = done.skipped.iter().find(|path| path.ends_with("config.yml"))
        {
            app.console.note(format_args!("{config} exists and was left alone: set `provider: {provider}` in it"));
        }
        app.console.show(&done, describe)
    }
}

fn describe(done: &Initialised) -> String {
    let mut lines: Vec<String> = done.created.iter().map(|path| format!("created  {path}")).collect();
    if !done.ignored.is_empty() {
        lines.push(format!("added    {} to .gitignore", done.ignored.join(" and ")));
    }
    if !done.skipped.is_empty() {
        lines.push(format!("skipped  {} files, since this folder has its own", done.skipped.len()));
    }
    format!("{}\n\n{NEXT_STEPS}", lines.join("\n"))
}
