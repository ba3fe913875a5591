//! Compiles an agent's prompt for the model that will read it, and remembers it until a file changes.

use std::path::PathBuf;
use std::sync::Arc;

use super::Host;
use crate::context::{self, Context, Layer, Limit, table};
use crate::error::{Error, Result};
use crate::model::{Agent, Role, Settings, Squad};
use crate::ops;
use crate::providers::{self, Wanted, catalog};
use crate::store::wiki::Recall;
use crate::store::{FileDeps, Store, Subject};
use crate::tokens::Tokenizer;

/// For a model that neither the catalog nor its server can tell us about.
pub const ASSUMED_WINDOW: usize = 32_000;
const DEFAULT_OUTPUT_TOKENS: usize = 8_192;
/// What a chat template adds around the two messages of a prompt, generously.
pub const FRAMING_TOKENS: usize = 64;

/// All that a prompt depends on besides files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PromptSpec {
    pub agent: String,
    /// With its reply format.
    pub task: String,
    pub recall: Recall,
    pub layers: Vec<Layer<'static>>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub max_tokens: Option<usize>,
    pub workdir: Option<PathBuf>,
    /// The most that the model can take, where the caller knows better than the catalog.
    pub ceiling: Option<usize>,
    pub thin: bool,
}

pub type Prompt = Arc<Context>;

impl PromptSpec {
    pub(super) fn wanted<'a>(&'a self, store: &'a Store, squad: &'a Squad, agent: &'a Agent) -> Wanted<'a> {
        let files = Wanted::by(&store.settings, squad, agent);
        // `--model gpt-4o` also beats a file's `provider: anthropic`.
        let can_serve =
            |provider: &&str| self.model.as_deref().is_none_or(|model| providers::serves(store, provider, model));
        Wanted {
            provider: self.provider.as_deref().or(files.provider.filter(can_serve)),
            model: self.model.as_deref().or(files.model),
            ..files
        }
    }
}

/// The most that a model with this window may write in one call.
pub fn output_limit(settings: &Settings, window: usize) -> usize {
    settings.max_output_tokens.map_or(DEFAULT_OUTPUT_TOKENS.min(window / 4), |tokens| tokens.min(window / 2))
}

/// The largest prompt that leaves room for the answer.
pub fn prompt_ceiling(settings: &Settings, window: usize) -> usize {
    window.saturating_sub(output_limit(settings, window) + FRAMING_TOKENS)
}

impl Host {
    pub fn compile(&self, spec: &PromptSpec) -> Result<Prompt> {
        self.prompts
            .get(spec, |deps| self.compile_afresh(deps, spec).map(Arc::new))
            .map_err(|it| self.store.located(it))
    }

    /// For a step, whose prompt is hardly ever asked for again.
    pub(super) fn compile_once(&self, spec: &PromptSpec) -> Result<Prompt> {
        self.compile_afresh(&mut FileDeps::default(), spec).map(Arc::new).map_err(|it| self.store.located(it))
    }

    /// The folder that the agents of `squad` work in.
    pub fn workdir(&self, spec: &PromptSpec, squad: &Squad) -> Result<PathBuf> {
        let Some(named) = spec.workdir.as_ref().or(squad.workdir.as_ref()) else { return Ok(self.store.root().into()) };
        let found = self.store.origin().join(named).canonicalize().ok().filter(|folder| folder.is_dir());
        found.ok_or_else(|| {
            Error::usage(format!("the working folder {} does not exist", named.display()))
                .with_hint("create it, or correct `workdir`, which is relative to the workspace's root")
        })
    }

    fn compile_afresh(&self, deps: &mut FileDeps, spec: &PromptSpec) -> Result<Context> {
        let store = &self.store;
        let (squad, agent) = store.definitions().agent_with(deps, &spec.agent)?;
        let model = providers::model_for(store, &spec.wanted(store, &squad, &agent));
        let limit = match spec.max_tokens.or(agent.max_context_tokens) {
            Some(tokens) => Limit::Exactly(tokens.min(spec.ceiling.unwrap_or(tokens))),
            None => {
                let of_catalog =
                    || prompt_ceiling(&store.settings, catalog::window(store, &model).unwrap_or(ASSUMED_WINDOW));
                Limit::Standing {
                    allowance: table::allowance(agent.role),
                    ceiling: spec.ceiling.unwrap_or_else(of_catalog),
                }
            }
        };
        let workdir = self.workdir(spec, &squad)?;
        let kpis = (agent.role == Role::Evaluator).then(|| ops::kpi_layer(store, deps)).transpose()?.flatten();
        let layers: Vec<&Layer<'_>> = spec.layers.iter().chain(&kpis).collect();
        let task = super::checks::requirements(store, deps, &agent)? + &spec.task;
        let subject = Subject {
            squad: &squad,
            agent: &agent,
            workdir: &workdir,
            task: &task,
            recall: &spec.recall,
            layers: &layers,
            thin: spec.thin,
        };
        context::compile(
            store.parts(deps, &subject)?,
            limit,
            &model,
            store.counts().counter(Tokenizer::for_model(&model)),
        )
    }
}
