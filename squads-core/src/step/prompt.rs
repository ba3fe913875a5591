//! Compiles an agent's prompt for the model that will read it, and remembers it until a file changes.

use std::path::PathBuf;
use std::sync::Arc;

use crate::context::{Context, Layer};
use crate::model::{Agent, Settings, Squad};
use crate::providers::{self, Wanted};
use crate::store::Store;
use crate::store::wiki::Recall;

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
