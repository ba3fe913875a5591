//! The public front: everything a program does starts from a [`Workspace`].

mod admission;
mod compile;
mod definitions;
pub mod doctor;
mod driver;
mod handle;
mod models;
mod prune;
mod registry;
mod start;
mod tool_server;
mod why;
mod worker;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub use compile::{CompileOptions, SinceLastRun};
pub use definitions::InitOptions;
pub use driver::Driver;
pub use handle::RunHandle;
pub use prune::{KeptBecause, KeptRun, Prune, Pruned};
pub use registry::{flow_entries, operations};
pub use tool_server::ToolServer;
pub use why::{TextPlace, Why};

use crate::error::{Error, Result};
use crate::model::{Agent, Env, McpServerConfig, Memory, Settings};
use crate::ops::{Operation, Scope};
use crate::step::Host;
use crate::store::{GivenAgents, Store};

/// A folder of squads. It sees edits to their files as they happen, and is cheap to clone and share.
#[derive(Clone)]
pub struct Workspace {
    host: Arc<Host>,
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace").field("root", &self.root()).finish_non_exhaustive()
    }
}

/// What a program can give in code when it opens a workspace.
#[derive(Debug, Clone, Default)]
pub struct OpenOptions {
    /// Agents besides those of the files, as [`Agent::new`] makes them. With any, the folder may be empty or missing.
    pub agents: Vec<Agent>,
    /// MCP servers by name, besides those of `.mcp.json`. An agent gets only those that it names.
    pub mcp_servers: BTreeMap<String, McpServerConfig>,
    /// The memory of every prompt, operation and run that does not choose its own.
    pub memory: Option<Memory>,
    /// Settings to use in place of `.squads/config.yml`.
    pub settings: Option<Settings>,
    /// Variables to use in place of this process's own.
    pub env: Option<Env>,
    /// The person whose keys and tool logins are used, in place of those of the process and the workspace.
    pub user: Option<String>,
    /// The program and first arguments that start the `squads` command, which serves vendors' commands their tools.
    /// Without it, `squads` is looked for on `PATH`.
    pub command: Option<Vec<String>>,
}

impl Workspace {
    /// Opens the workspace that holds `folder`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, OpenOptions::default())
    }

    /// Opens the workspace that holds `folder`, with settings or variables given in code.
    pub fn open_with(folder: impl AsRef<Path>, options: OpenOptions) -> Result<Self> {
        let env = options.env.unwrap_or_else(Env::of_process);
        let agents = GivenAgents::new(options.agents)?;
        let mut store = Store::open(folder.as_ref(), agents, options.mcp_servers, options.settings, env, options.user)?;
        if let Some(memory) = options.memory {
            store = store.with_memory(memory)?;
        }
        Ok(Self { host: Host::new(store, operations(), options.command) })
    }

    /// The folder that holds `.agents`.
    pub fn root(&self) -> &Path {
        self.host.store.root()
    }

    /// Does one of the operations in [`ops`](crate::ops).
    pub fn call<T: Operation>(&self, operation: T) -> Result<T::Output> {
        operation.apply(&self.scope()).map_err(|error| self.host.store.located(error))
    }

    /// Does the operation called `name`, with its parameters and its result as JSON.
    pub fn call_json(&self, name: &str, parameters: Value) -> Result<Value> {
        let names = || operations().iter().map(|entry| entry.name);
        let entry = operations().iter().find(|entry| entry.name == name);
        let apply = entry.ok_or_else(|| Error::unknown("operation", name, names()))?.apply;
        apply(&self.scope(), parameters).map_err(|error| self.host.store.located(error))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::of(&self.host.store)
    }
}
