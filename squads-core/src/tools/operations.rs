//! The workspace's operations as tools. An operation joins by its [`ops::Access`] alone.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{ToolOutcome, ToolOutput};
use crate::error::Error;
use crate::ops::memory::{FactKeep, FactRetire, Learn, MemoryQuery, MemoryRead, MemoryWrite};
use crate::ops::wiki::WikiSearch;
use crate::ops::{self, Entry, Operation, Scope};
use crate::provider::{ToolCall, ToolSpec};
use crate::threads::run_blocking;
use crate::tool::{Access, ResultNotes, Tool, ToolContext, ToolError, as_object};

const SQUADS: &str = "squads";
/// The operations that keep to the memory of their store's key.
const OF_A_KEY: [&str; 6] =
    [MemoryRead::NAME, MemoryQuery::NAME, MemoryWrite::NAME, Learn::NAME, FactKeep::NAME, FactRetire::NAME];

/// The operations that a model may reach. Those for people, such as `approve`, never are.
pub struct Operations<'a> {
    pub scope: Scope<'a>,
    pub entries: &'a [Entry],
    pub may_write: bool,
}

impl<'a> Operations<'a> {
    /// Those of the agent that calls.
    pub fn of(context: &'a ToolContext) -> Self {
        let scope = Scope { caller: Some(context.agent()), run: Some(context.run()), ..Scope::of(context.store()) };
        Self { scope, entries: context.operations, may_write: context.remembers && !context.policy().is_read_only() }
    }

    /// A tool for each, with its whole schema.
    pub fn specs(&self) -> Vec<ToolSpec> {
        self.offered().map(spec).collect()
    }

    /// Makes a call outside any step.
    pub fn call(&self, name: &str, arguments: &Value) -> ToolOutput {
        let secrets = &self.scope.store.secrets;
        let made = || ToolOutcome::of(self.apply(name, arguments), ResultNotes::default(), secrets);
        ToolOutcome::refusing_keys(name, &secrets.keys_in_json(arguments)).unwrap_or_else(made).output
    }

    fn apply(&self, name: &str, arguments: &Value) -> Result<String, ToolError> {
        let entry = self.entries.iter().find(|entry| entry.name == name);
        let entry = entry.ok_or_else(|| Error::unknown("operation", name, self.offered().map(|entry| entry.name)))?;
        match entry.access {
            _ if !self.is_within_memory(name) => {
                return Err(ToolError::denied(format!("`{name}`: this agent does not have the team's memory")));
            }
            ops::Access::People => return Err(ToolError::denied(format!("`{name}`: only a person may do this"))),
            ops::Access::AgentsWrite if !self.may_write => {
                return Err(ToolError::denied(format!("`{name}`: this step may not change the team's memory")));
            }
            ops::Access::AgentsWrite | ops::Access::AgentsRead => {}
        }
        // The model has seen only the signature, so a wrong call earns it the schema.
        let explained = |error: Error| match error.hint() {
            None => error.with_hint(format!("its arguments are {}", spec(entry).parameters)),
            Some(_) => error,
        };
        Ok((entry.apply)(&self.scope, as_object(arguments)).map_err(explained)?.to_string())
    }

    fn offered(&self) -> impl Iterator<Item = &Entry> {
        let is_offered = |it| it == ops::Access::AgentsRead || it == ops::Access::AgentsWrite && self.may_write;
        self.entries.iter().filter(move |entry| is_offered(entry.access) && self.is_within_memory(entry.name))
    }

    /// Mail, tasks and goals would carry words from one key's runs to another's.
    fn is_within_memory(&self, name: &str) -> bool {
        let has_memory = self.scope.caller.is_none_or(|agent| agent.memory);
        name == WikiSearch::NAME || has_memory && (self.scope.store.shares_memory() || OF_A_KEY.contains(&name))
    }
}

fn spec(entry: &Entry) -> ToolSpec {
    ToolSpec::of_schema(entry.name, entry.parameters)
}

/// Off the run's thread, since an operation may wait for a lock.
async fn apply(name: String, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
    let context = context.clone();
    run_blocking(move || Operations::of(&context).apply(&name, &arguments)).await?
}

/// One operation, as a tool of its own.
pub struct OperationTool(pub &'static Entry);

impl Tool for OperationTool {
    type Args = Value;
    type Output = String;

    fn name(&self) -> &str {
        self.0.name
    }

    fn access(&self) -> Access {
        if self.0.access == ops::Access::AgentsRead { Access::Reads } else { Access::Writes }
    }

    fn spec(&self, _: &ToolContext) -> ToolSpec {
        spec(self.0)
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        apply(self.0.name.to_owned(), arguments, context).await
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SquadsArgs {
    operation: String,
    #[schemars(schema_with = "any_object", default)]
    arguments: Option<Value>,
    // Models also put the arguments beside the name.
    #[serde(flatten)]
    #[schemars(skip)]
    beside: Map<String, Value>,
}

fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": "object" })
}

/// All operations as one tool, which costs a tenth of a schema for each.
pub struct SquadsTool;

impl Tool for SquadsTool {
    type Args = SquadsArgs;
    type Output = String;

    fn name(&self) -> &str {
        SQUADS
    }

    fn access(&self) -> Access {
        Access::Writes
    }

    fn access_of(&self, args: &SquadsArgs, context: &ToolContext) -> Access {
        let entry = context.operations.iter().find(|entry| entry.name == args.operation);
        entry.map_or(Access::Reads, |entry| OperationTool(entry).access())
    }

    fn spec(&self, context: &ToolContext) -> ToolSpec {
        let signatures = Operations::of(context).specs().into_iter().map(signature).collect::<Vec<_>>().join(" ");
        ToolSpec { description: format!("The team's operations: {signatures}"), ..ToolSpec::of::<SquadsArgs>(SQUADS) }
    }

    async fn call(&self, args: SquadsArgs, context: &ToolContext) -> Result<String, ToolError> {
        if let Some(name) = args.beside.keys().next().filter(|_| args.arguments.is_some()) {
            return Err(Error::usage(format!("`{name}` stands beside `arguments`")).with_hint("put it inside").into());
        }
        apply(args.operation, args.arguments.unwrap_or(Value::Object(args.beside)), context).await
    }
}

/// As in `learn(text, squad?)`.
fn signature(ToolSpec { name, parameters, .. }: ToolSpec) -> String {
    let is_required = |name: &str| parameters["required"].as_array().is_some_and(|all| all.contains(&name.into()));
    let names = parameters["properties"].as_object().into_iter().flat_map(Map::keys);
    let names: Vec<String> =
        names.map(|name| [name.as_str(), if is_required(name) { "" } else { "?" }].concat()).collect();
    format!("{name}({})", names.join(", "))
}

/// The operation that `call` asks for, or else its tool's name.
pub fn operation_in(call: &ToolCall) -> &str {
    call.arguments["operation"]
        .as_str()
        .filter(|_| call.name == SQUADS)
        .or(super::mcp::tool_in(call))
        .unwrap_or(&call.name)
}
