//! Flows and supervisors with their types erased, for callers that speak JSON.

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::{Flow, Playable, Player};
use crate::error::Result;
use crate::journal::RunResult;
use crate::ops::from_json;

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
    pub(crate) replay: Option<Playable<'static>>,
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
