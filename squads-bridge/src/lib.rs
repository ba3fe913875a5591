//! What the Python and Node packages share: the core, spoken to in JSON text.
//!
//! Nothing here calls into an interpreter. The host pulls what a run has to say, calls of its
//! functions included, so no thread of ours can outlive or deadlock it.

mod calls;
mod functions;
mod hints;
mod methods;
mod run;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use serde::{Deserialize, Serialize};
use squads_core::model::{Agent, Env, McpServerConfig, Memory, Settings};
use squads_core::{Error, Keep, OpenOptions, Result, Workspace};

pub use hints::Spelling;
pub use methods::{Method, call, flows, operations};
pub use run::Run;

/// What a program can give in code when it opens a workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceOptions {
    /// Agents besides those of the files. With any, the folder may be empty or missing.
    #[serde(default)]
    agents: Vec<Agent>,
    /// MCP servers by name, besides those of `.mcp.json`. An agent gets only those that it names.
    #[serde(default)]
    mcp_servers: BTreeMap<String, McpServerConfig>,
    /// The memory of every prompt, operation and run that does not choose its own.
    memory: Option<Memory>,
    /// Settings to use in place of `.squads/config.yml`.
    settings: Option<Settings>,
    /// Variables to use in place of this process's own.
    env: Option<BTreeMap<String, String>>,
    /// The person whose keys and tool logins are used, in place of those of the process and the workspace.
    user: Option<String>,
}

/// Opens a workspace with [`WorkspaceOptions`]. `command` is how this host starts the `squads` command.
pub fn open(folder: &Path, options: &str, command: Vec<OsString>) -> Result<Workspace> {
    let WorkspaceOptions { agents, mcp_servers, memory, settings, env, user } = from_json("open", options)?;
    // A file may hold other tools' keys, but in code an unknown key is a slip that could lose a cap.
    if let Some(key) = settings.iter().flat_map(|settings| settings.extra.keys()).next() {
        let known = serde_json::json!(Settings::default());
        return Err(Error::unknown("setting", key, known.as_object().into_iter().flat_map(|known| known.keys())));
    }
    let options = OpenOptions {
        agents,
        mcp_servers,
        memory,
        settings,
        env: env.map(Env::from_iter),
        user,
        command: as_text(command),
    };
    guarded(|| Workspace::open_with(folder, options))
}

/// Vendors' commands are given it in JSON, so a path that is not Unicode is of no use.
fn as_text(command: Vec<OsString>) -> Option<Vec<String>> {
    command.into_iter().map(|word| word.into_string().ok()).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
}

/// Writes a starter workspace, and says what it wrote.
pub fn init(folder: &Path, options: &str) -> Result<String> {
    guarded(|| to_json(&Workspace::init(folder, &from_json("init", options)?)?))
}

/// Runs the `squads` command and gives its exit code. `command` is how this host starts it again.
pub fn main(arguments: Vec<OsString>, command: Vec<OsString>) -> u8 {
    const PANICKED: u8 = 101;
    panic::catch_unwind(|| squads_cli::main_as(as_text(command), arguments)).unwrap_or(PANICKED)
}

/// Fits a list of messages, with [`squads_core::MessageOptions`].
pub fn fit_messages(messages: &str, max_tokens: f64, model: &str, options: &str) -> Result<String> {
    let (messages, options) = (from_json("the messages", messages)?, from_json("fit_messages", options)?);
    to_json(&squads_core::fit_messages(messages, limit(max_tokens)?, model, &options)?)
}

/// Reads a layer's `keep`.
pub fn keep(name: &str) -> Result<Keep> {
    Keep::deserialize(name.into_deserializer()).map_err(|error: value::Error| Error::usage(format!("keep: {error}")))
}

/// Reads a token limit, which hosts give as any number.
pub fn limit(tokens: f64) -> Result<usize> {
    let is_whole = tokens >= 0.0 && tokens.fract() == 0.0;
    is_whole.then_some(tokens as usize).ok_or_else(|| Error::usage(format!("{tokens} is not a number of tokens")))
}

/// Does `work`, turning a panic into an error that the host can catch like any other.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::failed("squads panicked").with_hint("this is a bug; please report it")))
}

/// Reads what the host gave to `what`.
pub fn from_json<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    // By way of a value, so that the message names no line of a text that the user never saw.
    let value = serde_json::from_str(json).or_else(|_| serde_json::from_str(&without_lone_surrogates(json)));
    squads_core::ops::from_json(what, value.map_err(|error| Error::usage(format!("{what}: {error}")))?)
}

/// `json` with U+FFFD for each half of a character, which a host's string holds if it was cut inside an emoji.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut whole, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(at) = rest.find('\\') {
        let escape = &rest[at..];
        let (length, is_lone) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, false),
            (Some(unit), _) => (6, (0xD800..=0xDFFF).contains(&unit)),
            (None, _) => (escape.ceil_char_boundary(2), false),
        };
        whole.extend([&rest[..at], if is_lone { "\u{FFFD}" } else { &escape[..length] }]);
        rest = &escape[length..];
    }
    whole + rest
}

/// Writes a value for the host.
pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Error::failed(error.to_string()))
}

/// Writes an error for the host. One whose path is not Unicode keeps the path in its message.
pub fn error_json(error: Error, spelling: Spelling) -> String {
    let error = spelling.of_hint(error);
    to_json(&error).or_else(|_| to_json(&Error::new(error.kind(), error.to_string()))).unwrap_or_default()
}
