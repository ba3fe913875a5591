//! What a caller can choose for any run.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PromptSpec, ValueCheck};
use crate::context::Layer;
use crate::error::{Error, Result};
use crate::ledger::date_of;
use crate::model::{Agent, Memory, Metadata, Money, Settings, Squad, spelled};
use crate::provider::Provider;
use crate::spans;
use crate::tool::Tools;

/// What a caller can choose for any run. A choice here beats the agent's file, which beats its squad's.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    /// A name of your own for the run. Asked for again, the run goes on where it was, or gives its stored result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The name of a provider.
    pub provider: Option<String>,
    /// A provider of the caller's own, which takes the place of any other.
    #[serde(skip)]
    pub own_provider: Option<Arc<dyn Provider>>,
    /// Tools of the caller's own. An agent gets them unless its `tools` leave them out. A resumed run needs them again.
    #[serde(skip)]
    pub tools: Tools,
    /// Looks at the JSON of an answer that fits its `output_schema`. A resumed run needs it again.
    #[serde(skip)]
    pub value_check: Option<Arc<dyn ValueCheck>>,
    /// Hears of the run's spans, beside any `tracing` subscriber.
    #[serde(skip)]
    pub span_listener: Option<spans::Listener>,
    /// A model's id, or a tier such as `sonnet` or `cheap`.
    pub model: Option<String>,
    /// How hard the model should think: `low`, `medium` or `high`.
    pub effort: Option<String>,
    /// The limit for each prompt.
    pub max_tokens: Option<usize>,
    /// The most that a model may write in one call, its reasoning included. The default is the setting of this name.
    pub max_output_tokens: Option<NonZeroUsize>,
    /// The sampling temperature, for models that take one.
    pub temperature: Option<f64>,
    /// The most that the run may spend, such as `$1` or `50c`. A bare whole number is cents.
    #[serde(with = "spelled")]
    #[schemars(with = "Option<String>")]
    pub budget: Option<Money>,
    /// The most that the workspace may spend in this UTC day, in the same forms.
    #[serde(with = "spelled")]
    #[schemars(with = "Option<String>")]
    pub daily_budget: Option<Money>,
    /// How long one call may take.
    pub timeout_seconds: Option<f64>,
    /// The folder that agents work in, relative to the workspace's root.
    pub workdir: Option<PathBuf>,
    /// Whether agents work in a worktree and commit on a new branch, which leaves the checkout as it is.
    pub branch: bool,
    /// The same from the last commit on `origin`. When the run is done, squads pushes it and opens a draft pull request.
    pub pr: bool,
    /// More text for every prompt. A layer named after one of the table's joins it, and any other ranks with `handoff`.
    pub layers: Vec<Layer<'static>>,
    /// Images and PDFs that go with every prompt, by their paths.
    pub attachments: Vec<PathBuf>,
    /// A key whose facts and logs no other key sees, or false for no memory, or true for the team's. Else each agent decides.
    pub memory: Option<Memory>,
    /// Whether the run may change memory. It may, unless this is false.
    pub remember: Option<bool>,
    /// Your own labels for the run, by which `runs` finds it: up to 32 texts of 1,024 bytes. No model sees them.
    pub metadata: Metadata,
    /// Whether calls are sent to workers through Temporal. The default is the `temporal` setting.
    pub temporal: Option<bool>,
    /// Plays the run on a scratch copy with a scripted model, which needs no key.
    pub rehearse: bool,
    /// Rehearses the run only to report its steps, their sizes and the most they could cost.
    pub dry_run: bool,
    /// Whether someone answers `question` events. If not, a run that needs an answer stops and waits.
    pub interactive: bool,
    /// Whether another run waits for this one, so that it must not queue. Inside a provider or a tool it is set for you.
    pub nested: bool,
}

impl RunOptions {
    /// The defaults, with a provider of the caller's own.
    pub fn with_provider(provider: Arc<dyn Provider>) -> Self {
        Self { own_provider: Some(provider), ..Self::default() }
    }

    pub(crate) fn is_rehearsal(&self) -> bool {
        self.rehearse || self.dry_run
    }

    pub(crate) fn uses_workers(&self, settings: &Settings) -> bool {
        self.temporal.or(settings.temporal) == Some(true)
    }

    pub(crate) fn run_cap(&self, settings: &Settings) -> Money {
        self.budget.unwrap_or(settings.run_cap())
    }

    pub(crate) fn daily_cap(&self, settings: &Settings) -> Money {
        self.daily_budget.unwrap_or(settings.daily_cap())
    }

    /// What these choices say of any prompt of `agent`.
    pub(crate) fn prompt_for(&self, agent: String) -> PromptSpec {
        let Self { layers, provider, model, max_tokens, workdir, .. } = self.clone();
        PromptSpec {
            agent,
            layers,
            provider,
            model,
            max_tokens,
            workdir,
            today: Some(date_of(Timestamp::now())),
            ..PromptSpec::default()
        }
    }

    pub(super) fn effort_of(&self, squad: &Squad, agent: &Agent) -> Option<String> {
        [&self.effort, &agent.effort, &squad.effort].into_iter().find_map(Clone::clone)
    }

    /// These choices, with the ones that a run was started with wherever they make none.
    pub(crate) fn or(self, first: Self) -> Self {
        Self {
            id: first.id,
            provider: self.provider.or(first.provider),
            model: self.model.or(first.model),
            effort: self.effort.or(first.effort),
            max_tokens: self.max_tokens.or(first.max_tokens),
            max_output_tokens: self.max_output_tokens.or(first.max_output_tokens),
            temperature: self.temperature.or(first.temperature),
            budget: self.budget.or(first.budget),
            daily_budget: self.daily_budget.or(first.daily_budget),
            timeout_seconds: self.timeout_seconds.or(first.timeout_seconds),
            workdir: self.workdir.or(first.workdir),
            layers: if self.layers.is_empty() { first.layers } else { self.layers },
            attachments: first.attachments,
            branch: first.branch,
            pr: first.pr,
            temporal: self.temporal.or(first.temporal),
            memory: first.memory,
            metadata: first.metadata,
            remember: self.remember.or(first.remember),
            ..self
        }
    }

    /// These choices for a part of a run that has those of the `whole`. The caps stay the whole's.
    pub(crate) fn within(self, whole: &Self) -> Result<Self> {
        let of_the_whole = [
            ("id", self.id.is_some()),
            ("daily_budget", self.daily_budget.is_some()),
            ("metadata", !self.metadata.is_empty()),
            ("branch", self.branch),
            ("pr", self.pr),
            ("rehearse", self.rehearse),
            ("dry_run", self.dry_run),
        ];
        if let Some((name, _)) = of_the_whole.iter().find(|(_, is_given)| *is_given) {
            return Err(Error::usage(format!("a step cannot choose `{name}`")).with_hint("give it to the whole flow"));
        }
        Ok(Self {
            own_provider: self.own_provider.clone().or(whole.own_provider.clone().filter(|_| self.provider.is_none())),
            tools: if self.tools.0.is_empty() { &whole.tools } else { &self.tools }.clone(),
            attachments: if self.attachments.is_empty() { &whole.attachments } else { &self.attachments }.clone(),
            memory: self.memory.clone().or(whole.memory.clone()),
            interactive: self.interactive || whole.interactive,
            budget: whole.budget,
            rehearse: whole.rehearse,
            dry_run: whole.dry_run,
            ..self.or(whole.clone())
        })
    }
}

impl fmt::Debug for RunOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RunOptions {}", serde_json::to_value(self).map_err(|_| fmt::Error)?)
    }
}
