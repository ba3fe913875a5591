//! The shape that every operation has.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::Agent;
use crate::store::Store;

/// One thing that can be done to a workspace.
///
/// The type's fields are its parameters, and its doc comments are what Python, Node and models are
/// told. It refuses unknown fields, and its output is an object.
pub trait Operation: DeserializeOwned + JsonSchema {
    /// Its name in Python, in MCP and among an agent's tools, such as `goal_set`.
    const NAME: &'static str;
    /// Who may call it.
    const ACCESS: Access = Access::People;
    /// What it returns.
    type Output: Serialize + JsonSchema;

    /// Does it. Programs call [`Workspace::call`](crate::Workspace::call) instead.
    fn apply(self, scope: &Scope<'_>) -> Result<Self::Output>;

    /// An id for the thing that it makes, if it makes one. A run journals that first, so that a repeat finds the thing.
    fn new_id(_scope: &Scope<'_>) -> Result<Option<String>> {
        Ok(None)
    }
}

/// Who may call an operation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// People and their programs only.
    People,
    /// Agents too; it changes nothing.
    AgentsRead,
    /// Agents that may write, too.
    AgentsWrite,
}

/// Where an operation runs, and for whom.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub(crate) store: &'a Store,
    /// The agent that calls, which may act only as itself. Absent for people and their programs.
    pub(crate) caller: Option<&'a Agent>,
    /// The run that the agent calls from. Its claims end with that run.
    pub(crate) run: Option<&'a str>,
    /// The id of what the operation makes, if a run has chosen it beforehand. Doing it again then changes nothing.
    pub(crate) id: Option<&'a str>,
}

impl<'a> Scope<'a> {
    /// For a person or their program.
    pub(crate) fn of(store: &'a Store) -> Self {
        Self { store, caller: None, run: None, id: None }
    }

    /// The workspace's files.
    pub fn store(&self) -> &'a Store {
        self.store
    }
}

/// An operation with its types erased, for callers that speak JSON.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    /// [`Operation::NAME`].
    pub name: &'static str,
    /// [`Operation::ACCESS`].
    pub access: Access,
    /// The schema of its parameters, with its description.
    pub parameters: fn(&mut SchemaGenerator) -> Schema,
    /// The schema of what it returns.
    pub output: fn(&mut SchemaGenerator) -> Schema,
    pub(crate) apply: fn(&Scope<'_>, Value) -> Result<Value>,
}

impl Entry {
    pub(crate) fn of<T: Operation>() -> Self {
        Self {
            name: T::NAME,
            access: T::ACCESS,
            parameters: T::json_schema,
            output: SchemaGenerator::subschema_for::<T::Output>,
            apply: |scope, parameters| to_json(&from_json::<T>(T::NAME, parameters)?.apply(scope)?),
        }
    }
}

/// Reads the parameters that a caller gave to `what`.
pub fn from_json<T: DeserializeOwned>(what: &str, parameters: Value) -> Result<T> {
    serde_path_to_error::deserialize(parameters).map_err(|error| Error::usage(format!("{what}: {error}")))
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| Error::failed(error.to_string()))
}
