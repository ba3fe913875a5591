//! The shape that every flow has.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::journal::{RunResult, RunStatus};
use crate::ops::from_json;
use crate::parse::markers::{self, TurnEnd};
use crate::step::{Host, Link, Run, RunOptions};

/// Something that can be run, and resumed after a crash.
///
/// The type's fields are its parameters, and its doc comments are what Python and Node users read.
pub trait Flow: Serialize + DeserializeOwned + JsonSchema + 'static {
    /// Its name in the journal, and as a method in Python and Node.
    const NAME: &'static str;

    /// What it runs, for lists of runs.
    fn target(&self) -> String;

    /// Takes its steps. It is played on a thread of its own, so the future need not be `Send`.
    fn play(&self, run: &Run) -> impl Future<Output = Result<Outcome>>;
}

/// What a flow came to.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// `Done`, unless there is an `error`.
    pub status: RunStatus,
    /// Its answer.
    pub output: String,
    /// Why it is not done.
    pub error: Option<Error>,
    /// What else it has to say, for programs.
    pub details: Value,
}

impl Outcome {
    /// A success.
    pub fn done(output: impl Into<String>) -> Self {
        Self { output: output.into(), ..Self::default() }
    }

    /// An agent said that it cannot go on.
    pub fn blocked(output: impl Into<String>, agent: &str, reason: &str) -> Self {
        let reason = if reason.is_empty() { "it gave no reason" } else { reason };
        let error = Some(Error::failed(format!("{agent} is blocked: {reason}")));
        Self { status: RunStatus::Blocked, error, ..Self::done(output) }
    }

    /// What an agent's `answer` comes to by its status: blocked, failed, or else done.
    pub(crate) fn by_status(answer: &str, agent: &str) -> Self {
        match markers::turn_end(answer) {
            Some(TurnEnd::Blocked(reason)) => Self::blocked(answer, agent, &reason),
            Some(TurnEnd::Failed(status) | TurnEnd::Unknown(status)) => Self {
                output: answer.to_owned(),
                ..Error::failed(format!("{agent} ended with the status {status}")).into()
            },
            _ => Self::done(answer),
        }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        let output = error.unfinished().unwrap_or_default().to_owned();
        Self { status: error.kind().into(), output, error: Some(error), ..Self::default() }
    }
}

/// A flow with its type erased, for callers that speak JSON.
#[derive(Clone, Copy)]
pub struct FlowEntry {
    /// [`Flow::NAME`].
    pub name: &'static str,
    /// The schema of its parameters, with its description.
    pub parameters: fn(&mut SchemaGenerator) -> Schema,
    pub(super) target: fn(&Value) -> Result<String>,
    pub(super) play: fn(&Run, Value) -> LocalBoxFuture<'_, Result<Outcome>>,
    /// For what is no run itself, and starts runs as it goes. It takes the place of `play`.
    pub(super) drive: Option<Drive>,
}

type Drive = for<'a> fn(Arc<Host>, &'a Link, Value, RunOptions) -> LocalBoxFuture<'a, Result<RunResult>>;

impl FlowEntry {
    pub(crate) fn of<T: Flow>() -> Self {
        Self {
            name: T::NAME,
            parameters: T::json_schema,
            target: |parameters| Ok(from_json::<T>(T::NAME, parameters.clone())?.target()),
            play: |run, parameters| async move { from_json::<T>(T::NAME, parameters)?.play(run).await }.boxed_local(),
            drive: None,
        }
    }
}
