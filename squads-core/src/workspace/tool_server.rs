//! The workspace's operations as tools, for a model that squads does not run itself. `squads mcp` serves them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{CompileOptions, Workspace, operations};
use crate::error::{Error, Result};
use crate::model::Agent;
use crate::ops::{Scope, from_json};
use crate::policy::{Capability, Policy};
use crate::provider::ToolSpec;
use crate::tools::relay::{self, RelayRequest};
use crate::tools::{Operations, ToolOutput};

const CONTEXT: &str = "context";

/// Lists and calls tools. Operations for people alone, such as `approve`, are never among them.
#[derive(Debug, Clone)]
pub struct ToolServer(Source);

#[derive(Debug, Clone)]
enum Source {
    Workspace { workspace: Workspace, agent: Option<String> },
    Run { ticket: PathBuf },
}

/// The prompt of an agent, given as `squad/agent`: its rules, goals and memory.
#[derive(Deserialize, JsonSchema)]
struct Compiling {
    agent: Option<String>,
    task: Option<String>,
    max_tokens: Option<usize>,
}

impl ToolServer {
    /// Serves `workspace`. With an `agent`, given as `squad/agent`, each call is made as that agent and with its rights.
    pub fn new(workspace: Workspace, agent: Option<&str>) -> Result<Self> {
        let find = |name| workspace.host.store.definitions().agent(name).map(|(_, agent)| agent.address());
        let agent = agent.map(find).transpose()?;
        Ok(Self(Source::Workspace { workspace, agent }))
    }

    /// Passes everything on to the step that wrote `ticket` for the vendor's command that it started.
    pub fn of_run(ticket: PathBuf) -> Self {
        Self(Source::Run { ticket })
    }

    /// The tools, each with its whole schema.
    pub fn tools(&self) -> Result<Vec<ToolSpec>> {
        match &self.0 {
            Source::Run { ticket } => relay::ask(ticket, &RelayRequest::List),
            Source::Workspace { workspace, agent } => workspace.as_agent(agent.as_deref(), |operations| {
                Ok([ToolSpec::of::<Compiling>(CONTEXT)].into_iter().chain(operations.specs()).collect())
            }),
        }
    }

    /// Makes a call, and blocks until it has ended.
    pub fn call(&self, name: &str, arguments: Value) -> ToolOutput {
        let called = match &self.0 {
            Source::Run { ticket } => relay::ask(ticket, &RelayRequest::Call { name: name.to_owned(), arguments }),
            Source::Workspace { workspace, agent } => workspace.as_agent(agent.as_deref(), |operations| match name {
                CONTEXT => workspace.context_for(operations.scope.caller, from_json(CONTEXT, arguments)?),
                _ => Ok(operations.call(name, &arguments)),
            }),
        };
        called.unwrap_or_else(ToolOutput::from)
    }
}

impl Workspace {
    /// The server for a vendor's interactive program, which works as `agent`.
    pub(super) fn serving(&self, agent: &str) -> ToolServer {
        ToolServer(Source::Workspace { workspace: self.clone(), agent: Some(agent.to_owned()) })
    }

    /// Reads the agent's file each time, so that a server follows edits to its rights.
    fn as_agent<T>(&self, agent: Option<&str>, act: impl FnOnce(Operations<'_>) -> Result<T>) -> Result<T> {
        let store = &self.host.store;
        let found = agent.map(|agent| store.definitions().agent(agent)).transpose()?;
        let policy = found.as_ref().map(|(squad, agent)| Policy::of(&store.settings, squad, agent));
        act(Operations {
            scope: Scope { caller: found.as_ref().map(|(_, agent)| &**agent), ..Scope::of(store) },
            entries: if policy.as_ref().is_none_or(|it| it.allows(Capability::Workspace)) { operations() } else { &[] },
            may_write: !policy.is_some_and(|policy| policy.is_read_only()),
        })
    }

    fn context_for(&self, caller: Option<&Agent>, wanted: Compiling) -> Result<ToolOutput> {
        let agent = match (caller.map(Agent::address), wanted.agent) {
            (Some(own), Some(other)) if own != other => Err(Error::usage(format!("{own} may see only its own prompt"))),
            (own, named) => own.or(named).ok_or_else(|| Error::usage("name an `agent`, as `squad/agent`")),
        }?;
        let options = CompileOptions { task: wanted.task, max_tokens: wanted.max_tokens, ..CompileOptions::default() };
        Ok(ToolOutput { text: self.compile(&agent, options)?.text.clone(), is_error: false })
    }
}
