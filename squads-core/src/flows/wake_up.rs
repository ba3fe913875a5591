//! One turn of an agent on its inbox, as a watch starts it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent::{outcome_of, solo_step};
use super::mail::step_that_replies;
use crate::flow::{Flow, Outcome, Recall, ReplyFormat, Run, Step};
use crate::{Result, RunStatus};

const TASK: &str = "Deal with what is in your inbox. Do your own part, and hand the rest to whoever's job it is.";

/// Has an agent deal with its mail and its tasks. A person who wrote to it gets its answer.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WakeUp {
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// The keys of the open tasks that it has been told of, which will not wake it again.
    #[serde(default)]
    pub tasks: Vec<String>,
}

impl Flow for WakeUp {
    const NAME: &'static str = "wake_up";
    type Output = ();

    fn target(&self) -> String {
        self.agent.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let (_, agent) = run.store().definitions().agent(&self.agent)?;
        let format = ReplyFormat::solo(&agent, run.remembers());
        // Nobody would resume it with a higher limit.
        let answer = step_that_replies(
            run,
            Step { fails_at_max_turns: true, recall: Recall::Priorities, ..solo_step(&self.agent, Some(TASK), format) },
        )
        .await?;
        run.remember(&answer, TASK).await?;
        let outcome = outcome_of(&answer.text, &self.agent, format.read_for(&agent));
        if outcome.status != RunStatus::Failed && !self.tasks.is_empty() {
            run.local_effect("#seen", async || run.store().task_board().mark_seen(&self.agent, self.tasks.clone()))
                .await?;
        }
        Ok(outcome)
    }
}
