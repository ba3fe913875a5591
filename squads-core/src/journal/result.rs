//! What a run came to.

use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::github::PullRequest;
use crate::model::{Metadata, Money, Usage};
use crate::provider::Message;

/// Where a run stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunStatus {
    /// It finished, and succeeded.
    #[default]
    Done,
    /// An agent said that it cannot go on.
    Blocked,
    /// It finished without success.
    Failed,
    /// A budget, a limit on turns, a quota, a rejected key or an outage stopped it. It can be resumed.
    Stopped,
    /// It waits for a person, and can be resumed when they have answered.
    Waiting,
    /// Someone cancelled it. It can be resumed.
    Cancelled,
    /// Its process died. It can be resumed.
    Interrupted,
    /// A process is playing it now.
    Running,
}

impl RunStatus {
    /// Whether resuming it would change nothing.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::Blocked | Self::Failed)
    }
}

impl From<ErrorKind> for RunStatus {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Failed => Self::Failed,
            ErrorKind::Waiting => Self::Waiting,
            ErrorKind::Cancelled => Self::Cancelled,
            // A full disk or a broken file can be mended, and the run taken up again.
            ErrorKind::Io | ErrorKind::File | ErrorKind::Usage => Self::Interrupted,
            ErrorKind::Budget | ErrorKind::Quota | ErrorKind::Auth | ErrorKind::Unavailable => Self::Stopped,
        }
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a run came to.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RunResult")]
#[non_exhaustive]
pub struct RunResult<Details = Value> {
    /// The name to resume or inspect it by.
    pub id: String,
    /// The `id` that its caller gave it, which serves as well.
    #[serde(default)]
    pub given_id: Option<String>,
    /// The kind of run.
    pub flow: String,
    /// What was run, such as `research/analyst`.
    pub target: String,
    /// When it started, in RFC 3339.
    pub started: String,
    /// Where it stands. Only `done` is a success.
    pub status: RunStatus,
    /// Its answer, without the markers that were meant for squads.
    pub output: String,
    /// The JSON of its answer, if that was held to a schema and the run is done.
    #[serde(default)]
    pub value: Value,
    /// All that has been said, to give as the `history` of the next run. Only the run of one agent has any.
    #[serde(default)]
    pub messages: Vec<Message>,
    /// The key of its memory, if it was given one.
    #[serde(default)]
    pub memory: Option<String>,
    /// The labels that it was started with.
    #[serde(default)]
    pub metadata: Metadata,
    /// Why it is not done.
    pub error: Option<Error>,
    /// What it cost, in dollars. Absent if a model's price is unknown.
    pub cost: Option<Money>,
    /// The tokens that it used.
    pub usage: Usage,
    /// Its finished steps, in order.
    pub steps: Vec<StepSummary>,
    /// What the user should know, such as a layer that was dropped.
    pub notices: Vec<String>,
    /// The folder with its prompts, receipts and answers, relative to the workspace's root. A rehearsal has none.
    pub path: Option<String>,
    /// The branch that holds its commits, if it worked on one and changed anything.
    #[serde(default)]
    pub branch: Option<String>,
    /// The draft pull request that it opened.
    #[serde(default)]
    pub pull_request: Option<PullRequest>,
    /// Whether it was played on a scratch copy with a scripted model.
    pub rehearsal: bool,
    /// What else its flow has to say.
    pub details: Details,
}

impl<Details> RunResult<Details> {
    /// Its `value` as a `T`, or why the run is not done.
    pub fn value_as<T: DeserializeOwned>(&self) -> Result<T> {
        self.error.clone().map_or(Ok(()), Err)?;
        T::deserialize(&self.value)
            .map_err(|error| Error::failed(format!("the run's value is of another type: {error}")))
    }
}

impl RunResult {
    /// The same with typed details. Those of another shape, as an earlier release may have stored, are left out.
    pub(crate) fn typed<Details: DeserializeOwned + Default>(self) -> RunResult<Details> {
        let Self {
            id,
            given_id,
            flow,
            target,
            started,
            status,
            output,
            value,
            messages,
            memory,
            metadata,
            error,
            cost,
            usage,
            steps,
            notices,
            path,
            branch,
            pull_request,
            rehearsal,
            details,
        } = self;
        let details = serde_json::from_value(details).unwrap_or_default();
        RunResult {
            id,
            given_id,
            flow,
            target,
            started,
            status,
            output,
            value,
            messages,
            memory,
            metadata,
            error,
            cost,
            usage,
            steps,
            notices,
            path,
            branch,
            pull_request,
            rehearsal,
            details,
        }
    }
}

/// One agent's turn.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StepSummary {
    /// Its place in the flow.
    pub key: String,
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// What it does, in a few words, if its flow says.
    #[serde(default)]
    pub title: String,
    /// The provider that was called.
    pub provider: String,
    /// The model that was called.
    pub model: String,
    /// The size of its prompt.
    pub prompt_tokens: usize,
    /// The tokens that its calls used.
    pub usage: Usage,
    /// What its calls cost, in dollars. Absent if the model's price is unknown.
    pub cost: Option<Money>,
    /// The most that its first call could have cost, in dollars. Absent if the model's price is unknown.
    pub worst_case: Option<Money>,
    /// The tools and operations that it called with success, but for a vendor command's.
    #[serde(default)]
    pub tools: Vec<String>,
    /// How long it took.
    pub seconds: f64,
    /// Why it failed.
    pub error: Option<Error>,
}
