//! What one step saw and said.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::context::{Context, ContextDiff};
use crate::error::{Error, Result};
use crate::journal::{History, Record, StepSummary, candidates, run_ids};

/// How many earlier runs are searched for the agent's step before.
const LOOK_BACK: usize = 200;

/// Shows a finished step's prompt, receipt and answer, and how the prompt differs from that agent's step before.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StepShow {
    /// The run.
    pub run: String,
    /// The step's key.
    pub key: String,
}

/// What one step saw and said.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StepDetail {
    /// Its run.
    pub run: String,
    /// How it went.
    pub step: StepSummary,
    /// What it was shown. It is empty if the step failed before that, as after a failed `before` command.
    pub prompt: Arc<Context>,
    /// What it answered.
    pub answer: String,
    /// What had changed since the agent's step before, if a recent run holds one.
    pub changes: Option<ContextDiff>,
}

impl Operation for StepShow {
    const NAME: &'static str = "step_show";
    type Output = StepDetail;

    fn apply(self, Scope { store, .. }: &Scope<'_>) -> Result<StepDetail> {
        let history = History::of(store, &self.run)?;
        let ended = history.records.iter().find_map(|record| match record {
            Record::Step { summary, answer } if summary.key == self.key => Some((summary.clone(), answer.clone())),
            _ => None,
        });
        let (step, answer) = ended.ok_or_else(|| {
            Error::unknown("finished step", &self.key, history.result().steps.iter().map(|step| &step.key))
        })?;
        let mut shown = history.prompts().rev().skip_while(|shown| shown.key != self.key);
        let Some(prompt) = shown.next() else {
            return Ok(StepDetail { run: self.run, step, prompt: Arc::default(), answer, changes: None });
        };
        let in_this_run = shown.find(|shown| shown.agent == step.agent && shown.key != self.key);
        let earlier = run_ids(store)?.filter(|id| *id < self.run).take(LOOK_BACK);
        let before = in_this_run.map(|shown| Arc::clone(shown.context)).or_else(|| {
            let runs = candidates(store, earlier, |run| run.involves(&step.agent));
            runs.filter_map(|id| History::of(store, &id).ok()).find_map(|run| run.last_prompt_of(&step.agent))
        });
        let changes = before.map(|before| prompt.context.since(&before));
        Ok(StepDetail { run: self.run, prompt: Arc::clone(prompt.context), step, answer, changes })
    }
}
