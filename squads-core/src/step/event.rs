//! What a run says while it is under way.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::journal::{RunResult, StepSummary};
use crate::model::Money;

/// News from a run. `key` tells apart steps that run at the same time.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A run has started, or has been taken up again.
    #[non_exhaustive]
    RunStarted {
        /// The name to resume or stop it by.
        id: String,
        /// What is run.
        target: String,
    },
    /// An agent's prompt is ready, and its model is about to be called.
    #[non_exhaustive]
    StepStarted {
        /// The step.
        key: String,
        /// The agent, as `squad/agent`.
        agent: String,
        /// The provider.
        provider: String,
        /// The model.
        model: String,
        /// The size of the prompt.
        prompt_tokens: usize,
    },
    /// The next piece of an answer.
    #[non_exhaustive]
    Text {
        /// The step.
        key: String,
        /// The piece.
        text: String,
    },
    /// An agent is using a tool.
    #[non_exhaustive]
    Tool {
        /// The step.
        key: String,
        /// Tells apart calls that run at the same time. Empty for a vendor command's own tools.
        call: String,
        /// The tool.
        name: String,
        /// What it was given. Null for a vendor command's own tools.
        arguments: Value,
    },
    /// A call of a tool has ended. A vendor command does not tell this of its own tools.
    #[non_exhaustive]
    ToolFinished {
        /// The step.
        key: String,
        /// The call.
        call: String,
        /// The tool.
        name: String,
        /// What it was given.
        arguments: Value,
        /// What the model is told.
        result: String,
        /// Whether the call failed or was denied.
        is_error: bool,
        /// How long it took, without any wait for a person.
        seconds: f64,
    },
    /// A call failed and will be made again. The text that it streamed does not count.
    #[non_exhaustive]
    Retry {
        /// The step.
        key: String,
        /// What went wrong.
        reason: String,
        /// How long until the next try.
        seconds: f64,
    },
    /// An agent's turn is over.
    #[non_exhaustive]
    StepFinished {
        /// How it went.
        step: StepSummary,
    },
    /// One more piece of a long job has ended, such as a row of a batch.
    #[non_exhaustive]
    Progress {
        /// The scope of the job. Empty if it is the whole run.
        key: String,
        /// How many pieces have ended.
        finished: usize,
        /// How many of those did not succeed.
        failed: usize,
        /// How many there are.
        total: usize,
        /// What those that have ended cost, in dollars. Absent if a model's price is unknown.
        cost: Option<Money>,
        /// All that, as one line for a person.
        text: String,
    },
    /// Something that the user should know.
    #[non_exhaustive]
    Notice {
        /// What it is.
        message: String,
    },
    /// The run waits for an answer, which goes to its handle's `reply`.
    #[non_exhaustive]
    Question {
        /// The name to answer it by.
        key: String,
        /// What is asked.
        text: String,
    },
    /// A question needs no answer any more, as when its request was approved elsewhere.
    #[non_exhaustive]
    QuestionWithdrawn {
        /// The question.
        key: String,
    },
    /// An autopilot has ended a cycle. One that had work was a run, with that run's events.
    #[non_exhaustive]
    CycleFinished {
        /// Which of this autopilot's cycles it was, from 1.
        number: u64,
        /// Whether it called no model, and so left no run behind.
        idle: bool,
        /// What each squad did, or why it did nothing.
        report: String,
    },
    /// A run has ended.
    #[non_exhaustive]
    RunFinished {
        /// What it came to.
        result: Box<RunResult>,
    },
}
