//! The seam between squads and a model.
//!
//! A provider makes one call and says truthfully how it ended. Retries, time-outs, budgets and
//! the journal belong to the step. To cancel a call, the step drops its future.

mod session;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use session::{EarlierSession, KeptSession, Patience, Retried};

use crate::error::{Error, ErrorCode, ErrorKind};
pub use crate::model::Attachment;
use crate::model::{Money, Usage};
use crate::policy::Policy;

/// Anything that can answer a prompt.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The name that runs are recorded under.
    fn name(&self) -> &str;

    /// Answers one request, passing text to `progress` as it arrives.
    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure>;

    /// How its calls are paid for.
    fn billing(&self) -> Billing {
        Billing::PerCall
    }

    /// Whether it calls the model of each request, even one that squads picked. If not, only a model that was named is priced.
    fn calls_any_model(&self) -> bool {
        false
    }

    /// Whether its calls go on when this process dies. If so it gets a [`Ticket`], and keeps the time limit itself.
    fn is_remote(&self) -> bool {
        false
    }

    /// The window of a model that squads does not know, if the server can tell.
    async fn window(&self, _model: &str) -> Option<usize> {
        None
    }

    /// The most that it lets a model write, once its server has named a limit of its own.
    fn output_limit(&self) -> Option<usize> {
        None
    }

    /// Says why not, if `model` cannot be given `file`. It is asked before any money is spent on that file.
    async fn accept(&self, _model: &str, _file: &Attachment) -> Result<(), Error> {
        Ok(())
    }
}

/// Hears of a call while it is under way.
pub type Progress<'a> = dyn Fn(Update<'_>) + Send + Sync + 'a;

/// News from a call that is under way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update<'a> {
    /// The next piece of the answer.
    Text(&'a str),
    /// The model is using this tool.
    Tool(&'a str),
    /// All that the call has used so far. The step ends a session that passes its allowance.
    Used(Usage),
    /// Something that the user should hear, even if the call is dropped before it ends.
    Notice(&'a str),
    /// The id of the session that the call runs in, by which a later call can go on in it.
    Session(&'a str),
}

/// How a provider's calls are paid for, which decides what the ledger reserves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Billing {
    /// One request at the model's price, so its worst case is known.
    PerCall,
    /// A program that runs its own tools for many turns, within an allowance.
    Session,
    /// Nothing is paid, as with a rehearsal or Ollama.
    Free,
}

/// What a provider is asked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// The agent that asks, as `squad/agent`.
    pub agent: String,
    /// The text that stays the same from run to run, which is worth caching.
    pub system: String,
    /// The conversation, starting with the agent's memory and task.
    pub messages: Vec<Message>,
    /// The model's id.
    pub model: String,
    /// The most that the model may write.
    pub max_output_tokens: usize,
    /// How many tokens squads takes the model to hold, prompt and answer together.
    #[serde(default)]
    pub window: usize,
    /// The tools that the model may call.
    pub tools: Arc<[ToolSpec]>,
    /// A JSON Schema that the answer must fit. A provider may hold its model to it, and squads checks in any case.
    #[serde(default)]
    pub output_schema: Option<serde_json::Value>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// How hard the model should think: `low`, `medium` or `high`.
    pub effort: Option<String>,
    /// What a provider that runs its own tools needs to know.
    #[serde(skip)]
    pub session: Session,
}

/// The bounds of a provider that runs its own tools.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Session {
    /// The workspace's root.
    pub root: PathBuf,
    /// The folder to work in.
    pub workdir: PathBuf,
    /// What the agent may do.
    pub policy: Policy,
    /// Whether the workspace's memory must stay as it is.
    pub spares_memory: bool,
    /// The most that the session should spend, if its model has a price.
    pub allowance: Option<Money>,
    /// The server that gives the agent the workspace's own operations.
    pub mcp: Option<McpServer>,
    /// Which attempt this is, if the provider is remote.
    pub ticket: Option<Ticket>,
    /// How far it may retry by itself.
    pub patience: Patience,
    /// Whether a later call may go on in its session, and whether this one does.
    pub kept: Option<KeptSession>,
}

/// One attempt at a call that is made elsewhere. Each has money of its own set aside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ticket {
    /// Its name, which a resumed run gives it again.
    pub id: String,
    /// How long it may run.
    pub limit: Duration,
    /// Whether an earlier process has sent it, so that it must be found and not made again.
    pub is_sent: bool,
}

/// A program that serves MCP on its standard input and output.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct McpServer {
    /// Its path.
    pub program: PathBuf,
    /// Its arguments.
    pub args: Vec<String>,
}

/// One turn of a conversation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Who speaks.
    pub role: Speaker,
    /// What is said.
    pub content: String,
    /// The tools that the assistant called in this turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    /// The call that a tool's message answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// The files that come with the user's words, or with a tool's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// The assistant's turn as its provider gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_turn: Option<ProviderTurn>,
}

/// A model's turn in its provider's own form: its reasoning, its signatures and the order of its blocks.
///
/// squads journals it and hands it back untouched with the rest of the conversation. It is left out only if it holds a
/// secret, or if a call in the reply had no id of its own, so that squads had to give it one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProviderTurn {
    /// Whose form it is. A provider passes over one that is not its own, as after a fallback.
    pub source: String,
    /// Whatever that provider needs.
    pub turn: serde_json::Value,
    /// How many tokens the model wrote for it, which squads fills in.
    pub tokens: u64,
}

impl Message {
    /// Plain text from `role`.
    pub fn new(role: Speaker, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }
}

/// Who speaks in a [`Message`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// The person, or squads on their behalf.
    #[default]
    User,
    /// The model.
    Assistant,
    /// A tool that the model called.
    Tool,
}

/// A tool as the model is told of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolSpec {
    /// The name to call it by.
    pub name: String,
    /// What it does.
    pub description: String,
    /// A JSON Schema for its arguments.
    pub parameters: serde_json::Value,
}

/// A model's call of a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// Ties the tool's answer to this call.
    #[serde(default)]
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// Its arguments.
    #[serde(default)]
    pub arguments: serde_json::Value,
}

/// What a provider answered.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// The answer.
    pub text: String,
    /// The tokens used. Without it, or without a count of the prompt's, squads counts them.
    pub usage: Option<Usage>,
    /// What the call cost, in dollars. Without it, squads prices the tokens.
    pub cost: Option<Money>,
    /// The tools that the model wants to use before it goes on.
    pub tool_calls: Vec<ToolCall>,
    /// Whether the model was stopped by the output limit before it had finished.
    pub cut_off: bool,
    /// The model that answered, as its service names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Things the user should hear, such as a tool call that was denied.
    pub notices: Vec<String>,
    /// This turn in the provider's own form, if it has to come back with more than its text and its calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_turn: Option<ProviderTurn>,
}

impl<T: Into<String>> From<T> for Reply {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// A call that gave no answer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong. The kinds `Auth` and `Quota` say that no call to this provider can succeed.
    pub error: Error,
    /// What the step may do about it.
    pub remedy: Remedy,
    /// What the call cost all the same.
    pub spent: Spent,
    /// How often the provider has tried again already.
    #[serde(default)]
    pub retried: Retried,
}

/// What may be done about a [`Failure`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// Nothing: the step fails.
    None,
    /// Try again later.
    Retry {
        /// How long the server asked us to wait.
        after: Option<Duration>,
    },
    /// The same for a server that was not reached, unless the run never has: then its address is likely wrong.
    Reconnect,
    /// Send a shorter prompt.
    Shorten {
        /// The model's window, if the server named it.
        window: Option<usize>,
    },
}

/// What a failed call cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spent {
    /// Nothing: it was refused before the model ran.
    Nothing,
    /// The provider said what it used.
    Known {
        /// The tokens used.
        usage: Usage,
        /// The cost, if the provider gave one.
        cost: Option<Money>,
    },
    /// The model may have run, as when a stream breaks off.
    Unknown,
}

impl Spent {
    /// What a call cost, however it ended.
    pub(crate) fn on(ended: &Result<Reply, Failure>) -> Self {
        match ended {
            Ok(reply) => reply.usage.map_or(Self::Unknown, |usage| Self::Known { usage, cost: reply.cost }),
            Err(failure) => failure.spent,
        }
    }
}

/// The two ways in which squads itself ends a call, here or on a worker.
impl Error {
    pub(crate) fn too_slow(agent: &str, limit: Duration) -> Self {
        Self::failed(format!("{agent} gave no answer within {} seconds", limit.as_secs_f64()))
            .with_hint("raise --timeout, or `timeout` in the agent's file")
            .with_code(ErrorCode::TimedOut)
    }

    pub(crate) fn overspent(agent: &str, allowance: Option<Money>) -> Self {
        let allowance = allowance.map_or("tokens".to_owned(), |money| money.to_string());
        Self::new(ErrorKind::Budget, format!("{agent} was stopped when it passed its allowance of {allowance}"))
            .with_hint("resume the run to go on, or give it a smaller task; an allowance is half of --budget, up to $2")
            .with_code(ErrorCode::Allowance)
    }
}

impl Failure {
    /// A refusal that may pass, such as a rate limit.
    pub fn retryable(message: impl Into<String>, after: Option<Duration>) -> Self {
        Self { remedy: Remedy::Retry { after }, ..Error::new(ErrorKind::Failed, message).into() }
    }

    /// A refused connection, or a host that is not known.
    pub fn unreachable(message: impl Into<String>) -> Self {
        let error = Error::failed(message).with_hint("check the address, the network, and that the server runs");
        Self { remedy: Remedy::Reconnect, ..error.into() }
    }

    /// A refusal of a prompt that does not fit the model's window.
    pub fn too_long(message: impl Into<String>, window: Option<usize>) -> Self {
        Self { remedy: Remedy::Shorten { window }, ..Error::new(ErrorKind::Failed, message).into() }
    }

    /// Says what the call cost.
    #[must_use]
    pub fn having_spent(self, spent: Spent) -> Self {
        Self { spent, ..self }
    }
}

/// A final failure that cost nothing.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, remedy: Remedy::None, spent: Spent::Nothing, retried: Retried::default() }
    }
}
