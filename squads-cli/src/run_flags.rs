//! The flags of every command that calls a model.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use squads_core::model::{Memory, Money};
use squads_core::{Result, RunOptions};

use crate::App;

#[derive(Args)]
#[command(next_help_heading = "Model and money")]
pub struct RunFlags {
    /// A name of your own for the run. Given again, the run goes on or shows its stored result
    #[arg(long = "id", value_name = "ID")]
    given_id: Option<String>,
    /// The provider, such as anthropic, openai-api, claude-cli or ollama
    #[arg(long)]
    provider: Option<String>,
    /// The model: an id, or a tier such as sonnet or cheap
    #[arg(long)]
    model: Option<String>,
    /// How hard the model should think
    #[arg(long, value_parser = ["low", "medium", "high"])]
    effort: Option<String>,
    /// The most that a run or cycle may spend, such as 5usd or 50c. A bare number is cents [default: 5usd]
    #[arg(long, value_name = "AMOUNT")]
    budget: Option<String>,
    #[arg(long, hide = true, conflicts_with = "budget")]
    cost_ceiling: Option<f64>,
    /// The most that the workspace may spend today [default: 25usd]
    #[arg(long, value_name = "AMOUNT")]
    daily_budget: Option<String>,
    /// The limit for each prompt
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// The most that a model may write in one call
    #[arg(long, value_name = "N")]
    max_output_tokens: Option<NonZeroUsize>,
    /// The sampling temperature, for models that take one
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// How long one call may take [default: 15]
    #[arg(short, long, value_name = "MINUTES")]
    timeout: Option<f64>,
    /// The folder that agents work in
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Work in a worktree and commit on a new branch, leaving the checkout as it is
    #[arg(long)]
    branch: bool,
    /// The same from the last commit on origin, then push the work and open a draft pull request
    #[arg(long)]
    pr: bool,
    /// An image or a PDF to go with every prompt. It can be given several times
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// Send the calls to `squads worker` processes, through Temporal
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    temporal: Option<bool>,
    /// Leave memory as it is
    #[arg(long)]
    no_remember: bool,
    /// Neither read nor write memory
    #[arg(long)]
    no_memory: bool,
    /// A label of your own, by which `runs` finds it. It can be given several times
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    metadata: Vec<(String, String)>,
    /// Play it on a scratch copy with a scripted model. No key is needed
    #[arg(long)]
    rehearse: bool,
    /// Show the order, each prompt's size and the most it could cost, and call no model
    #[arg(short, long, conflicts_with = "rehearse")]
    dry_run: bool,
}

pub fn key_and_value(entry: &str) -> Result<(String, String), &'static str> {
    entry.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

impl RunFlags {
    pub fn options(self, app: &App) -> Result<RunOptions> {
        let amount = |what: &str, spelled: String| -> Result<Money> {
            let amount = spelled.parse()?;
            app.console.note(format_args!("{what}: {amount}"));
            Ok(amount)
        };
        let budget = self.budget.or(self.cost_ceiling.map(|dollars| format!("{dollars}usd")));
        Ok(RunOptions {
            id: self.given_id,
            provider: self.provider,
            model: self.model,
            effort: self.effort,
            max_tokens: self.max_tokens,
            max_output_tokens: self.max_output_tokens,
            temperature: self.temperature,
            budget: budget.map(|spelled| amount("budget", spelled)).transpose()?,
            daily_budget: self.daily_budget.map(|spelled| amount("daily budget", spelled)).transpose()?,
            timeout_seconds: self.timeout.map(|minutes| minutes * 60.0),
            workdir: self.workdir.map(|folder| app.absolute(&folder)).transpose()?,
            branch: self.branch,
            pr: self.pr,
            attachments: self.attach.iter().map(|file| app.absolute(file)).collect::<Result<_>>()?,
            memory: self.no_memory.then_some(Memory::Off),
            remember: self.no_remember.then_some(false),
            metadata: self.metadata.into_iter().collect(),
            temporal: self.temporal,
            rehearse: self.rehearse,
            dry_run: self.dry_run,
            interactive: io::stdin().is_terminal(),
            ..RunOptions::default()
        })
    }
}
