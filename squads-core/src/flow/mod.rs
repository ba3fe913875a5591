//! What a flow is, and what it is written with. The built-in [`flows`](crate::flows) use nothing that is not public.
//!
//! A flow is an async function on a [`Run`]. Resuming a run is playing its flow again.

mod announce;
mod asked;
mod child;
pub(crate) mod driven;
mod entry;
mod play;
mod playable;
mod resume;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::child::{ChildOptions, Finished};
pub use self::entry::FlowEntry;
pub(crate) use self::play::Player;
pub(crate) use self::playable::Playable;
use crate::error::{Error, Result};
pub use crate::journal::Bookmark;
use crate::journal::RunStatus;
pub use crate::ops::ApprovalRequest;
pub use crate::parse::markers::ReplyFormat;
use crate::parse::markers::{self, TurnEnd};
pub use crate::policy::ToolUse;
use crate::provider::Message;
pub use crate::step::{Answer, Run, Step, Thread};
pub use crate::store::wiki::Recall;
pub use crate::threads::{run_blocking, sleep_while_awake};
pub(crate) use announce::announce_inbox;

/// Something that can be run, or be the child of another flow, and be resumed after a crash.
///
/// The type's fields are its parameters, and its doc comments are what Python and Node users read.
pub trait Flow: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// Its name in the journal, and as a method in Python and Node.
    const NAME: &'static str;
    /// Whether the workspace's webhook is told how a run of it ends.
    const IS_ANNOUNCED: bool = true;
    /// The parameters that change only how fast it goes. They may differ when a run is asked for again by its id.
    const PACING: &'static [&'static str] = &[];
    /// What it has to say to programs, beside its text. That is the `details` of its result.
    type Output: Serialize + DeserializeOwned + JsonSchema;

    /// What it runs, for lists of runs.
    fn target(&self) -> String {
        Self::NAME.to_owned()
    }

    /// Takes its steps. It is played on a thread of its own, so the future need not be `Send`.
    fn play(&self, run: &Run) -> impl Future<Output = Result<Outcome<Self::Output>>>;
}

/// What a flow came to.
#[derive(Debug, Clone)]
pub struct Outcome<T = ()> {
    /// `Done`, unless there is an `error`.
    pub status: RunStatus,
    /// Its answer.
    pub output: String,
    /// The JSON of its answer, if that was held to a schema.
    pub value: Value,
    /// The conversation that it ended, if it had one.
    pub messages: Vec<Message>,
    /// Why it is not done.
    pub error: Option<Error>,
    /// What else it has to say, for programs.
    pub details: Option<T>,
}

impl<T> Default for Outcome<T> {
    fn default() -> Self {
        Self::done("")
    }
}

impl<T> Outcome<T> {
    /// A success.
    pub fn done(output: impl Into<String>) -> Self {
        let (value, messages, error, details) = Default::default();
        Self { status: RunStatus::Done, output: output.into(), value, messages, error, details }
    }

    /// An agent said that it cannot go on.
    pub fn blocked(output: impl Into<String>, agent: &str, reason: &str) -> Self {
        let reason = if reason.is_empty() { "it gave no reason" } else { reason };
        let error = Some(Error::failed(format!("{agent} is blocked: {reason}")));
        Self { status: RunStatus::Blocked, error, ..Self::done(output) }
    }

    /// What an agent's `answer` comes to by its `## STATUS`: blocked, failed, or else done.
    pub fn by_status(answer: &str, agent: &str) -> Self {
        match markers::turn_end(answer) {
            Some(TurnEnd::Blocked(reason)) => Self::blocked(answer, agent, &reason),
            Some(TurnEnd::Failed(status) | TurnEnd::Unknown(status)) => Self {
                output: answer.to_owned(),
                ..Error::failed(format!("{agent} ended with the status {status}")).into()
            },
            _ => Self::done(answer),
        }
    }

    /// The same, with `details`.
    #[must_use]
    pub fn with(self, details: T) -> Self {
        Self { details: Some(details), ..self }
    }

    /// The same, with other details made from these.
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Outcome<U> {
        let Self { status, output, value, messages, error, details } = self;
        Outcome { status, output, value, messages, error, details: details.map(change) }
    }
}

impl<T> From<Error> for Outcome<T> {
    fn from(error: Error) -> Self {
        let output = error.unfinished().unwrap_or_default().to_owned();
        Self { status: error.kind().into(), error: Some(error), ..Self::done(output) }
    }
}
