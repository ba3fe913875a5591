//! What an agent may call: files, programs, the web and the workspace's own operations.
//!
//! Each call is judged by the [`Policy`] here, whatever the model was offered. A call that fails or
//! is denied gives text for the model, never an error for the run, and no text holds a known secret.
//! A call that holds a key is refused, since it could be made only with that key or with altered arguments.

#[cfg(feature = "http")]
mod addresses;
mod allowed;
mod edit;
#[cfg(feature = "http")]
mod fetch;
mod files;
pub mod history;
mod operations;
pub mod relay;
#[cfg(feature = "http")]
mod search;
mod seen;
mod shell;
mod specs;
mod walk;

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use files::HALF_WRITTEN;
pub use operations::Operations;
pub use seen::{Seen, SeenLines};
pub use shell::program;
pub use specs::{SHELL, names, spec};

use crate::context::Keep;
use crate::error::Error;
use crate::model::{Agent, Secrets, value_of};
use crate::ops::{Entry, Scope};
use crate::policy::{Capability, Policy};
use crate::provider::ToolSpec;
use crate::store::Store;
use crate::threads::run_blocking;

/// The tools of one agent in one step.
pub struct Toolbox<'a> {
    pub store: &'a Store,
    pub entries: &'a [Entry],
    /// The run's id.
    pub run: &'a str,
    pub agent: &'a Agent,
    pub policy: &'a Policy,
    pub workdir: &'a Path,
    pub seen: &'a Seen,
    /// Whether memory may change.
    pub remembers: bool,
    /// How long a program may run.
    pub timeout: Duration,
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
    /// The end that matters most.
    pub keep: Keep,
    /// The number of its first line, if the tool takes an `offset` to go on from.
    pub first_line: Option<usize>,
    /// What the model now knows of a file.
    pub seen_lines: Option<SeenLines>,
    /// The variables whose values were taken out of it.
    pub masked: BTreeSet<String>,
    /// A full disk, which no model can mend.
    pub out_of_room: Option<Error>,
}

/// Why a call has no result.
enum Trouble {
    Denied(String),
    Failed(Error),
}

type Called = Result<ToolOutcome, Trouble>;

impl Toolbox<'_> {
    /// The tools that are worth their tokens: those that the agent may use and that are set up.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let is_usable = |capability: &Capability| self.policy.allows(*capability) && self.is_set_up(*capability);
        Capability::ALL.into_iter().filter(is_usable).map(|capability| specs::of(capability, self)).collect()
    }

    /// Whether this workspace and this build have the tool.
    pub fn is_set_up(&self, capability: Capability) -> bool {
        match capability {
            Capability::WebSearch => cfg!(feature = "http") && self.store.settings.web_search.is_some(),
            Capability::WebFetch => cfg!(feature = "http"),
            _ => true,
        }
    }

    /// The workspace's operations, as this agent.
    pub fn operations(&self) -> Operations<'_> {
        let scope = Scope { store: self.store, caller: Some(self.agent), run: Some(self.run) };
        Operations { scope, entries: self.entries, may_write: self.remembers && !self.policy.is_read_only() }
    }

    /// Makes a call. The caller first gets a person's consent to one that [`needs_approval`](Self::needs_approval).
    pub async fn call(&self, name: &str, arguments: &Value) -> ToolOutcome {
        match ToolOutcome::refusing_keys(name, &self.store.secrets.keys_in_json(arguments)) {
            Some(refusal) => refusal,
            None => ToolOutcome::of(self.dispatch(name, arguments).await, &self.store.secrets),
        }
    }

    async fn dispatch(&self, name: &str, arguments: &Value) -> Called {
        let is_operation = || self.entries.iter().any(|entry| entry.name == name).then_some(Capability::Workspace);
        let Some(capability) = specs::capability(name).or_else(is_operation) else {
            return Err(Error::unknown("tool", name, self.specs().into_iter().map(|spec| spec.name)).into());
        };
        if !self.policy.allows(capability) {
            let is_write = matches!(capability, Capability::Write | Capability::Edit);
            return Err(Trouble::Denied(match is_write && self.policy.is_read_only() {
                true => format!("`{name}`: this agent changes nothing in this step"),
                false => format!(
                    "`{name}`; to allow it, put `{}` among the `tools` of {}",
                    specs::name(capability),
                    self.store.shown(&self.agent.path)
                ),
            }));
        }
        match capability {
            Capability::Run => self.shell(arguments).await,
            Capability::Workspace => self.operations().dispatch(name, arguments),
            #[cfg(feature = "http")]
            Capability::WebFetch => fetch::page(self.store, arguments).await,
            #[cfg(feature = "http")]
            Capability::WebSearch => search::search(self.store, arguments).await,
            #[cfg(not(feature = "http"))]
            Capability::WebFetch | Capability::WebSearch => Err(Error::usage("this build cannot reach the web").into()),
            on_files => {
                let (files, arguments) = (files::Files::of(self), arguments.clone());
                run_blocking(move || files?.dispatch(on_files, &arguments)).await?
            }
        }
    }
}

/// Whether a call of the tool `name` changes nothing, whatever its arguments.
pub fn only_looks(name: &str) -> bool {
    use Capability::{Grep, List, Read, WebFetch, WebSearch};
    matches!(specs::capability(name), Some(Read | List | Grep | WebSearch | WebFetch))
}

impl ToolOutcome {
    fn of(called: Called, secrets: &Secrets) -> Self {
        let mut outcome = called.unwrap_or_else(|trouble| match trouble {
            Trouble::Denied(what) => Self::denied(&what),
            Trouble::Failed(error) => {
                let out_of_room = crate::store::files::is_out_of_room(&error).then(|| error.clone());
                Self { output: error.into(), out_of_room, ..Self::default() }
            }
        });
        outcome.masked.extend(secrets.masked_in(&outcome.output.text));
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

    /// Services reject an empty result, so there is always a word.
    fn text(text: impl Into<String>) -> Self {
        let text = Some(text.into()).filter(|text| !text.trim().is_empty()).unwrap_or_else(|| "(nothing)".to_owned());
        Self { output: ToolOutput { text, is_error: false }, ..Self::default() }
    }

    /// `text` from the line `offset`, counted from 1.
    fn from_line(text: &str, offset: Option<usize>) -> Self {
        let first = offset.unwrap_or(1).max(1);
        Self { first_line: Some(first), ..Self::text(text.split_inclusive('\n').skip(first - 1).collect::<String>()) }
    }
}

impl From<Error> for ToolOutput {
    fn from(error: Error) -> Self {
        Self { text: format!("error: {error}"), is_error: true }
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

fn read_arguments<T: serde::de::DeserializeOwned>(arguments: &Value) -> Result<T, Error> {
    crate::ops::from_json("the arguments", as_object(arguments))
}

/// Models also send nothing, or an object in a string.
fn as_object(arguments: &Value) -> Value {
    match arguments {
        Value::Null => Value::Object(serde_json::Map::new()),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| arguments.clone()),
        other => other.clone(),
    }
}
