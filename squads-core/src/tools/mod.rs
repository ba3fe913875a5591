//! The built-in tools, and the set of all that one agent may call in one step.
//!
//! Each call is judged by the policy here, whatever the model was offered. A call that fails or
//! is denied gives text for the model, never an error for the run, and no text holds a known secret.
//! A call that holds a key is refused, since it could be made only with that key or with altered arguments.

#[cfg(feature = "http")]
mod addresses;
mod allowed;
mod edit;
#[cfg(feature = "http")]
mod fetch;
mod files;
mod grep;
mod list;
pub mod mcp;
mod nearest;
pub mod numbered;
mod operations;
mod passed_over;
mod read;
mod read_again;
mod read_skill;
pub mod relay;
#[cfg(feature = "http")]
mod search;
mod seen;
mod shell;
mod text;
mod walk;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use files::HALF_WRITTEN;
use operations::{OperationTool, SquadsTool};
pub use operations::{Operations, operation_in};
pub use read_again::{CutMessage, ReadAgain};
pub use read_skill::ReadSkill;
pub use seen::{Seen, SeenLines};
pub use shell::{LoneShell, Shell};

use crate::error::{Error, Result};
use crate::model::{Secrets, Settings, value_of};
use crate::policy::Capability;
use crate::provider::ToolSpec;
use crate::threads::sleep_while_awake;
use crate::tool::{Access, AnyTool, CallPlan, ResultNotes, ToolContext, ToolError, Tools};

/// Each with the capability that an agent needs for it, in the order in which they are offered.
static BUILT_IN: LazyLock<Vec<(Capability, Arc<dyn AnyTool>)>> = LazyLock::new(|| {
    vec![
        (Capability::Read, Arc::new(files::FileRead)),
        (Capability::List, Arc::new(files::FileList)),
        (Capability::Grep, Arc::new(files::FileGrep)),
        (Capability::Write, Arc::new(files::FileWrite)),
        (Capability::Edit, Arc::new(files::FileEdit)),
        (Capability::Write, Arc::new(files::FileMove)),
        (Capability::Write, Arc::new(files::FileDelete)),
        (Capability::Run, Arc::new(Shell)),
        #[cfg(feature = "http")]
        (Capability::WebSearch, Arc::new(search::WebSearch)),
        #[cfg(feature = "http")]
        (Capability::WebFetch, Arc::new(fetch::WebFetch)),
        (Capability::Workspace, Arc::new(SquadsTool)),
    ]
});
pub const LONGEST_NAME: usize = 64;

/// The names of the built-in tools.
pub fn names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(_, tool)| tool.name()).chain([ReadAgain::NAME, ReadSkill::NAME])
}

/// Whether this workspace and this build have the built-in tool.
pub fn is_set_up(settings: &Settings, capability: Capability) -> bool {
    BUILT_IN.iter().any(|(other, _)| *other == capability)
        && (capability != Capability::WebSearch || settings.web_search.is_some())
}

/// Refuses a program's tools if a service would reject one's name, or if that name is among the `taken` or the built-in ones.
pub fn check_names<'a>(own: &Tools, taken: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut taken: BTreeSet<String> = taken.chain(names().map(|name| name as &str)).map(str::to_owned).collect();
    for name in own.names() {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
            return Err(Error::usage(format!("`{name}` cannot be a tool's name"))
                .with_hint(format!("use up to {LONGEST_NAME} letters, digits, `_` and `-`")));
        }
        if !taken.insert(name.clone()) {
            return Err(Error::usage(format!("two tools are named `{name}`")).with_hint("give yours another name"));
        }
    }
    Ok(())
}

/// The tools of one agent in one step.
pub struct Toolbox<'a> {
    pub own: &'a Tools,
    /// Those that show more of the step's own prompt or conversation, and so need no right.
    pub of_step: Tools,
    pub context: ToolContext,
}

/// What a tool gave back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolOutput {
    /// What the model is told.
    pub text: String,
    /// Whether the call failed or was denied.
    pub is_error: bool,
}

/// The result of a call, before it is fitted.
#[derive(Debug, Default)]
pub struct ToolOutcome {
    pub output: ToolOutput,
    /// Whether it was refused, which the user should hear too.
    pub is_denied: bool,
    pub notes: ResultNotes,
}

impl Toolbox<'_> {
    /// The tools that are worth their tokens: those that the agent may use and that are set up.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let ToolContext { policy, store, .. } = &self.context;
        let built_in = BUILT_IN.iter().filter(|(it, tool)| {
            policy.allows(*it) && !policy.refuses_tool(tool.name()) && is_set_up(&store.settings, *it)
        });
        built_in.map(|(_, tool)| tool.spec(&self.context)).chain(self.own_specs()).collect()
    }

    /// Those of the program's own tools that the agent may use.
    pub fn own_specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.own.offered().filter(|tool| self.may_use(&***tool)).map(|tool| tool.spec(&self.context))
    }

    /// Whether `name` is an operation or one of the program's own tools.
    pub fn is_operation_or_own(&self, name: &str) -> bool {
        self.context.operations.iter().any(|entry| entry.name == name) || self.own_tool(name).is_some()
    }

    /// What a call would do. One that will be refused does nothing.
    pub fn plan(&self, name: &str, arguments: &Value) -> CallPlan {
        let planned = self.find(name).ok().and_then(|tool| tool.plan(arguments, &self.context).ok());
        let is_allowed = |plan: &CallPlan| self.own_tool(name).is_none() || self.may_do(plan.access);
        planned.filter(is_allowed).unwrap_or(CallPlan { access: Access::Reads, command: None })
    }

    /// Makes the call that is journaled under `key`. The caller has taken the care that `planned` needs, such as consent.
    pub async fn call(&self, key: &str, name: &str, arguments: &Value, planned: Access) -> ToolOutcome {
        let context = ToolContext { call: key.to_owned(), notes: Arc::default(), ..self.context.clone() };
        let secrets = &context.store.secrets;
        if let Some(refusal) = ToolOutcome::refusing_keys(name, &secrets.keys_in_json(arguments)) {
            return refusal;
        }
        let call = async {
            let tool = self.find(name)?;
            if self.own_tool(name).is_none() {
                return tool.call(arguments, &context).await;
            }
            match tool.plan(arguments, &context)?.access {
                access if !self.may_do(access) => return Err(changes_nothing(name)),
                access if access > planned => {
                    return Err(ToolError::new("nothing was done, since things changed; call it again"));
                }
                _ => {}
            }
            tokio::select! {
                biased;
                called = tool.call(arguments, &context) => called,
                () = sleep_while_awake(context.timeout) => Err(match planned {
                    Access::Reads => ToolError::new("the call ran out of time, and was ended"),
                    _ => ToolError::new(ToolOutput::unknown("time ran out").text),
                }),
            }
        };
        let called = call.await;
        ToolOutcome::of(called, std::mem::take(&mut context.notes()), secrets)
    }

    /// Whether the program's tool `name` wants a person to see this call, or else what comes of it.
    pub async fn asks_approval(&self, key: &str, name: &str, arguments: &Value) -> Result<bool, ToolOutcome> {
        let Some(tool) = self.own_tool(name) else { return Ok(true) };
        let context = ToolContext { call: key.to_owned(), notes: Arc::default(), ..self.context.clone() };
        let asks = tokio::select! {
            biased;
            asks = tool.asks_approval(arguments, &context) => asks,
            () = sleep_while_awake(context.timeout) => Err(ToolError::new("time ran out, and nothing was done")),
        };
        asks.map_err(|error| ToolOutcome::of(Err(error), std::mem::take(&mut context.notes()), &context.store.secrets))
    }

    pub fn is_own(&self, name: &str) -> bool {
        self.own_tool(name).is_some()
    }

    fn own_tool(&self, name: &str) -> Option<&Arc<dyn AnyTool>> {
        self.own.0.iter().find(|tool| tool.name() == name)
    }

    fn may_use(&self, own: &dyn AnyTool) -> bool {
        self.context.policy.allows_tool(own.name()) && self.may_do(own.access())
    }

    fn may_do(&self, access: Access) -> bool {
        access == Access::Reads || !self.context.policy.is_read_only()
    }

    /// The tool `name`, if the agent may use it.
    fn find(&self, name: &str) -> Result<Arc<dyn AnyTool>, ToolError> {
        if let Some(tool) = self.of_step.0.iter().find(|tool| tool.name() == name) {
            return Ok(Arc::clone(tool));
        }
        let ToolContext { policy, store, agent, operations, .. } = &self.context;
        let operation = || {
            let entry = operations.iter().find(|entry| entry.name == name)?;
            Some((Capability::Workspace, Arc::new(OperationTool(entry)) as Arc<dyn AnyTool>))
        };
        let built_in = BUILT_IN.iter().find(|(_, tool)| tool.name() == name).cloned().or_else(operation);
        let (tool, is_allowed, listed_as) = match (built_in, self.own_tool(name)) {
            (Some((capability, tool)), _) => {
                let listed_as = if capability == Capability::Workspace { SquadsTool.name() } else { name };
                (tool, policy.allows(capability), listed_as)
            }
            (None, Some(tool)) => (Arc::clone(tool), self.may_use(&**tool), name),
            (None, None) => return Err(Error::unknown("tool", name, self.specs().into_iter().map(|it| it.name)).into()),
        };
        match () {
            () if policy.refuses_tool(name) && self.own_tool(name).is_none() => {
                Err(ToolError::denied(format!("`{name}`: {} disallows it", store.shown(&agent.path))))
            }
            () if is_allowed => Ok(tool),
            () if !self.may_do(tool.access()) => Err(changes_nothing(name)),
            () => Err(ToolError::denied(format!(
                "`{name}`; to allow it, put `{listed_as}` among the `tools` of {}",
                store.shown(&agent.path)
            ))),
        }
    }
}

fn changes_nothing(tool: &str) -> ToolError {
    ToolError::denied(format!("`{tool}`: this agent changes nothing in this step"))
}

impl ToolOutcome {
    fn of(called: Result<String, ToolError>, notes: ResultNotes, secrets: &Secrets) -> Self {
        let mut outcome = match called {
            Ok(text) => {
                // Services reject an empty result.
                let text = if text.trim().is_empty() { "(nothing)".to_owned() } else { text };
                Self { output: ToolOutput { text, is_error: notes.is_failure }, notes, ..Self::default() }
            }
            Err(ToolError { error, is_denial: true }) => Self::denied(error.message()),
            Err(ToolError { error, .. }) => {
                let fatal = notes.fatal.or_else(|| crate::store::files::is_out_of_room(&error).then(|| error.clone()));
                let notes = ResultNotes { masked: notes.masked, fatal, ..ResultNotes::default() };
                Self { output: error.into(), notes, ..Self::default() }
            }
        };
        outcome.notes.masked.extend(secrets.masked_in(&outcome.output.text));
        outcome.output.text = secrets.mask(outcome.output.text).into_owned();
        outcome
    }

    /// The refusal of a call of the tool `name`, if its arguments hold the `keys` of any variables.
    pub fn refusing_keys(name: &str, keys: &BTreeSet<String>) -> Option<Self> {
        let advice = "nothing was done, so name the variable in place of its value";
        (!keys.is_empty())
            .then(|| Self::denied(&format!("`{name}`: it holds {}, which is a secret; {advice}", value_of(keys))))
    }

    /// A refusal of `what`, which goes on to say why.
    pub fn denied(what: &str) -> Self {
        Self {
            output: ToolOutput { text: format!("denied {what}"), is_error: true },
            is_denied: true,
            ..Self::default()
        }
    }
}

impl ToolOutput {
    /// For a call that may change something, and was ended because of `what`.
    pub fn unknown(what: &str) -> Self {
        let text = format!(
            "The outcome is unknown: {what} during this call, which may have taken effect in whole, in part or not at \
             all. Look before you repeat it."
        );
        Self { text, is_error: true }
    }
}

impl From<Error> for ToolOutput {
    fn from(error: Error) -> Self {
        Self { text: format!("error: {error}"), is_error: true }
    }
}
