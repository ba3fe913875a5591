//! Compiles an agent's prompt for the model that will read it, and remembers it until a file changes.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::civil::Date;

use super::situation::ToldFolder;
use crate::context::{Context, Layer};
use crate::model::{Agent, Squad};
use crate::providers::{self, Wanted, catalog};
use crate::store::Store;
use crate::store::wiki::Recall;

/// For a model that neither the catalog nor its server can tell us about.
pub const ASSUMED_WINDOW: usize = 32_000;
/// What no prompt takes from the answer.
pub const LEAST_ROOM_TO_ANSWER: usize = 8_192;
/// Models reason out of their output limit, and OpenAI advises 25,000 tokens for that.
const ROOM_TO_THINK: usize = 32_000;
/// What a chat template adds around the two messages of a prompt, generously.
pub const FRAMING_TOKENS: usize = 64;

/// All that a prompt depends on besides files.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PromptSpec {
    pub agent: String,
    /// With its reply format, unless it `adds_solo_format`.
    pub task: String,
    /// Whether the format of a solo run goes before the task. It depends on the agent's file, so it is found on compiling.
    pub adds_solo_format: bool,
    pub recall: Recall,
    pub layers: Vec<Layer<'static>>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub max_tokens: Option<usize>,
    pub workdir: Option<PathBuf>,
    /// The most that the model can take, where the caller knows better than the catalog.
    pub ceiling: Option<usize>,
    pub thin: bool,
    /// Whether its flow has taken all tools from the step, so that nothing is offered to be read.
    pub has_no_tools: bool,
    /// Whether the model has had an earlier prompt, and is told only what differs.
    pub follows_thread: bool,
    /// The date that the task tells.
    pub today: Option<Date>,
    pub told_folder: ToldFolder,
}

pub type Prompt = Arc<Context>;

impl PromptSpec {
    pub(super) fn wanted<'a>(&'a self, store: &'a Store, squad: &'a Squad, agent: &'a Agent) -> Wanted<'a> {
        let files = Wanted::by(&store.settings, squad, agent);
        // `--model gpt-5.5` also beats a file's `provider: anthropic`.
        let can_serve =
            |provider: &&str| self.model.as_deref().is_none_or(|model| providers::serves(store, provider, model));
        Wanted {
            provider: self.provider.as_deref().or(files.provider.filter(can_serve)),
            model: self.model.as_deref().or(files.model),
            ..files
        }
    }
}

/// The largest prompt that leaves room for the answer, for which the user may have set a `limit`.
pub fn prompt_ceiling(limit: Option<usize>, window: usize) -> usize {
    window.saturating_sub(kept_for_answer(limit, window) + FRAMING_TOKENS)
}

fn kept_for_answer(limit: Option<usize>, window: usize) -> usize {
    limit.map_or(LEAST_ROOM_TO_ANSWER.min(window / 4), |tokens| tokens.min(window / 2))
}

/// The most that a model may write in one call.
pub struct OutputLimits {
    pub usual: usize,
    /// For a reply that the usual limit has cut off.
    pub highest: usize,
}

impl OutputLimits {
    /// After a prompt of `prompt_tokens`. A `limit` of the user's is never passed.
    pub fn of(store: &Store, limit: Option<usize>, model: &str, window: usize, prompt_tokens: usize) -> Self {
        let kept = kept_for_answer(limit, window);
        if limit.is_some() {
            return Self { usual: kept, highest: kept };
        }
        // A server may count the prompt as longer than squads does.
        let left = window.saturating_sub(prompt_tokens + prompt_tokens / 4).max(kept);
        let most = left.min(catalog::size(store, model).output.unwrap_or(usize::MAX));
        Self { usual: most.min(ROOM_TO_THINK).min(window / 4), highest: most.min(2 * ROOM_TO_THINK) }
    }
}
