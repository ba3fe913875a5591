//! What an agent would see if it ran now.

use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::context::{Context, ContextDiff, Layer};
use crate::error::{Error, Result};
use crate::flows::{Recall, solo_task};
use crate::journal::last_prompt;
use crate::step::{PromptSpec, RunOptions};

/// What a caller can choose when it compiles a prompt.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CompileOptions {
    /// The limit for the whole prompt. Without it, the agent's role and its model's window decide.
    pub max_tokens: Option<usize>,
    /// The model to count for, as an id or a tier.
    pub model: Option<String>,
    /// The provider, which decides what model a tier means.
    pub provider: Option<String>,
    /// What the agent is to do.
    pub task: Option<String>,
    /// The folder that the agent works in, relative to the workspace's root.
    pub workdir: Option<PathBuf>,
    /// More text for the prompt. A layer named after one of the table's joins it, and any other ranks with `handoff`.
    pub layers: Vec<Layer<'static>>,
}

/// How an agent's prompt has changed since it last ran.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SinceLastRun {
    /// The run that it is compared with.
    pub run: String,
    /// What has changed.
    #[serde(flatten)]
    pub changes: ContextDiff,
}

impl Workspace {
    /// The prompt that `agent`, given as `squad/agent`, would get if it ran now.
    pub fn compile(&self, agent: &str, options: CompileOptions) -> Result<Arc<Context>> {
        let CompileOptions { max_tokens, model, provider, task, workdir, layers } = options;
        let choices = RunOptions { layers, provider, model, max_tokens, workdir, ..RunOptions::default() };
        let (recall, task) = (Recall::of(task.as_deref()), solo_task(task.as_deref()).to_owned());
        self.host.compile(&PromptSpec { task, recall, adds_solo_format: true, ..choices.prompt_for(agent.to_owned()) })
    }

    /// How that prompt differs from the one that `agent` last got. It is counted for the same model, unless another is named.
    pub fn diff(&self, agent: &str, options: CompileOptions) -> Result<SinceLastRun> {
        let address = self.host.store.definitions().agent(agent)?.1.address();
        let (run, before) = last_prompt(&self.host.store, &address)?.ok_or_else(|| {
            Error::usage(format!("{address} has not run yet, so there is nothing to compare with"))
                .with_hint(format!("run it with `squads run {address}`"))
        })?;
        let model = options.model.or_else(|| Some(before.model.clone()));
        Ok(SinceLastRun { run, changes: self.compile(agent, CompileOptions { model, ..options })?.since(&before) })
    }
}
