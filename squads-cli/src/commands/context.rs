//! `squads context`.

use std::path::PathBuf;

use clap::Args;
use squads_core::{CompileOptions, Context, Error, LayerChange, LayerReceipt, Result, SinceLastRun, TextPlace, Why};

use crate::console::table;
use crate::{App, Exit};

const BAR_WIDTH: usize = 16;

#[derive(Args)]
pub struct ShowContext {
    /// The agent, as squad/agent. Without one, this shows where the squads stand
    agent: Option<String>,
    /// The limit for the whole prompt
    #[arg(long, value_name = "N")]
    max_tokens: Option<usize>,
    /// The model to count for: an id or a tier
    #[arg(long)]
    model: Option<String>,
    /// The provider, which decides what model a tier means
    #[arg(long)]
    provider: Option<String>,
    /// What the agent is to do
    #[arg(long, allow_hyphen_values = true)]
    task: Option<String>,
    /// The folder that the agent works in
    #[arg(long, value_name = "DIR")]
    workdir: Option<PathBuf>,
    /// Show what became of each layer instead of the prompt
    #[arg(long)]
    explain: bool,
    /// Show what has changed since the agent last ran
    #[arg(long, conflicts_with = "explain")]
    diff: bool,
    /// Show where this text is, and why it is or is not in the prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["explain", "diff"])]
    why: Option<String>,
    #[command(flatten)]
    hooks: super::feed::Flags,
}

impl ShowContext {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self { agent, max_tokens, model, provider, task, workdir, explain, diff, why, hooks } = self;
        let is_of_a_prompt =
            explain || diff || why.is_some() || max_tokens.is_some() || task.is_some() || model.is_some();
        let explain = explain || agent.is_none();
        let agent = match agent.or_else(|| hooks.agent()) {
            Some(agent) => agent,
            None if is_of_a_prompt => {
                return Err(Error::usage("these options are for one agent's prompt")
                    .with_hint("name the agent as squad/agent; `squads list` shows them"));
            }
            None => return hooks.run(app),
        };
        let workdir = workdir.map(|folder| app.absolute(&folder)).transpose()?;
        let (workspace, options) =
            (app.workspace()?, CompileOptions { max_tokens, model, provider, task, workdir, layers: Vec::new() });
        if diff {
            return app.console.show(&workspace.diff(&agent, options)?, changes);
        }
        if let Some(text) = why {
            return app.console.show(&workspace.why(&agent, &text, options)?, places);
        }
        let context = workspace.compile(&agent, options)?;
        if explain || app.console.json {
            app.console.show(&*context, receipt)
        } else {
            app.console.verbatim(&context.text)
        }
    }
}

fn receipt(context: &Context) -> String {
    let largest = context.layers.iter().map(|layer| layer.tokens).max().unwrap_or(0).max(1);
    let row = |layer: &LayerReceipt| {
        let bar = "█".repeat((layer.tokens * BAR_WIDTH).div_ceil(largest));
        let tokens = if layer.tokens == 0 { String::new() } else { format!("{:>6}", layer.tokens) };
        let path = layer.path.as_deref().unwrap_or_default();
        let path = path.strip_prefix(".agents/").unwrap_or(path).to_owned();
        [layer.name.clone(), layer.status.to_string(), tokens, bar, path, layer.reason.clone()]
    };
    let Context { tokens, max_tokens, model, tokenizer, .. } = context;
    let counted = if context.exact {
        format!("counted exactly with {tokenizer}")
    } else {
        format!("a high estimate from {tokenizer}")
    };
    let rows = table(["LAYER", "STATUS", "TOKENS", "", "FILE", "WHY"], context.layers.iter().map(row));
    format!("{rows}\n\n{tokens} of {max_tokens} tokens for {model}, {counted}")
}

fn places(why: &Why) -> String {
    let verdict = match (why.in_prompt, why.places.is_empty()) {
        (true, true) => return "It is in the prompt, and comes from no file.".into(),
        (false, true) => {
            return "It is not in the prompt, in the files of its layers, in memory or in the wiki.".into();
        }
        (true, false) => "It is in the prompt.",
        (false, false) => "It is not in the prompt.",
    };
    let row = |place: &TextPlace| {
        let (layer, shown) = (place.layer.clone().unwrap_or_default(), if place.in_prompt { "yes" } else { "no" });
        [format!("{}:{}", place.path, place.line), layer, shown.to_owned(), place.reason.clone()]
    };
    format!("{verdict}\n\n{}", table(["WHERE", "LAYER", "SHOWN", "WHY"], why.places.iter().map(row)))
}

fn changes(since: &SinceLastRun) -> String {
    if since.changes.diff.is_empty() {
        return format!("The prompt is the same as in run {}.", since.run);
    }
    let row = |layer: &LayerChange| {
        let (before, now) =
            (format!("{} {}", layer.status_before, layer.tokens_before), format!("{} {}", layer.status, layer.tokens));
        [layer.name.clone(), before, now, layer.path.clone().unwrap_or_default()]
    };
    let rows = table(["LAYER", "BEFORE", "NOW", "FILE"], since.changes.layers.iter().map(row));
    format!("Since run {}:\n\n{rows}\n\n{}", since.run, since.changes.diff)
}
