//! Flows and supervisors with their types erased, for callers that speak JSON.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::{Flow, Outcome, Player, Run};
use crate::error::Result;
use crate::journal::RunResult;
use crate::ops::{from_json, to_json};

/// Something that can be started by name: a flow, or a supervisor that starts runs of flows.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct FlowEntry {
    /// [`Flow::NAME`].
    pub name: &'static str,
    /// The schema of its parameters, with its description.
    pub parameters: fn(&mut SchemaGenerator) -> Schema,
    /// The schema of its result's `details`.
    pub details: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) start: for<'a> fn(&'a Player, Value) -> LocalBoxFuture<'a, Result<RunResult>>,
    /// Absent for a supervisor, which is no run and so cannot be resumed.
    pub(crate) replay: Option<Playable>,
}

#[derive(Clone, Copy)]
pub(crate) struct Playable {
    pub is_announced: bool,
    pub play: fn(&Run, Value) -> LocalBoxFuture<'_, Result<Outcome<Value>>>,
}

impl Playable {
    pub fn of<F: Flow>() -> Self {
        async fn play<F: Flow>(run: &Run, parameters: Value) -> Result<Outcome<Value>> {
            let Outcome { status, output, error, details } = from_json::<F>(F::NAME, parameters)?.play(run).await?;
            Ok(Outcome { status, output, error, details: Some(to_json(&details)?) })
        }
        Self { is_announced: F::IS_ANNOUNCED, play: |run, parameters| play::<F>(run, parameters).boxed_local() }
    }
}

impl FlowEntry {
    pub(crate) fn of<F: Flow>() -> Self {
        Self {
            name: F::NAME,
            parameters: F::json_schema,
            details: SchemaGenerator::subschema_for::<Option<F::Output>>,
            start: |player, parameters| {
                async move { player.play(&from_json::<F>(F::NAME, parameters)?).await }.boxed_local()
            },
            replay: Some(Playable::of::<F>()),
        }
    }
}
