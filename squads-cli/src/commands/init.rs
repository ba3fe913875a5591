//! `squads init`.

use clap::Args;
use squads_core::{InitOptions, Initialised, Result, Workspace};

use crate::{App, Exit};

const NEXT_STEPS: &str = "\
Next:
  1. Describe your business in .agents/BUSINESS_BRIEF.md
  2. squads run research/analyst --rehearse   tries a run, with no key and at no cost
  3. squads doctor                            says what a real run still needs";

const AFTER_ENGINEERING: &str = "\
Next:
  1. gh auth login && gh label create squads   then give that label to an issue or two
  2. squads doctor                             says what a real run still needs
  3. squads autopilot                          takes them, and goes on all night
  4. squads inbox                              says in the morning what needs you";

const AFTER_BLOG: &str = "\
Next:
  1. Put your topic in workspace/topic.md
  2. squads pipeline run blog_production --rehearse   tries a run, with no key and at no cost
  3. squads doctor                                    says what a real run still needs";

const AFTER_TEAM: &str = "\
Next:
  1. Describe your product in .agents/BUSINESS_BRIEF.md
  2. squads mail send --to manager --subject \"Login fails\" \"What happened, and what should have\"
  3. squads watch   wakes each member when there is mail for it";

#[derive(Args)]
pub struct Init {
    /// The provider for agents that name none
    #[arg(short, long)]
    provider: Option<String>,
    /// company (four squads), engineering (issues to pull requests), blog (a pipeline) or team (four agents who talk by mail) [default: company]
    #[arg(short, long)]
    template: Option<String>,
    // Existing scripts pass these. There are no questions to skip, and no file is ever replaced.
    #[arg(short, long, short_alias = 'q', aliases = ["quick", "skip-infra", "force"], hide = true, overrides_with = "yes")]
    yes: bool,
}

impl Init {
    pub fn run(self, app: &App) -> Result<Exit> {
        let options = InitOptions { provider: self.provider.clone(), template: self.template.clone() };
        let done = Workspace::init(&app.folder, &options)?;
        if let Some(provider) = self.provider
            && let Some(config) = done.skipped.iter().find(|path| path.ends_with("config.yml"))
        {
            app.console.note(format_args!("{config} exists and was left alone: set `provider: {provider}` in it"));
        }
        let next_steps = match self.template.as_deref() {
            Some("blog") => AFTER_BLOG,
            Some("engineering") => AFTER_ENGINEERING,
            Some("team") => AFTER_TEAM,
            _ => NEXT_STEPS,
        };
        app.console.show(&done, |done| format!("{}\n\n{next_steps}", describe(done)))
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
    lines.extend(done.notes.iter().map(|note| format!("\n{note}")));
    lines.join("\n")
}
