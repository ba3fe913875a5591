//! How to reach an MCP server.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One entry of `.mcp.json`: a `command` or a `url`. Its texts may hold `${NAME}` and `${NAME:-default}`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpServerConfig {
    /// `stdio` or `http`. Without it, a `url` means `http`.
    pub r#type: Option<String>,
    /// The program that serves on its standard input and output.
    pub command: Option<String>,
    /// That program's arguments.
    pub args: Vec<String>,
    /// The variables that it gets, besides harmless ones such as `PATH`.
    pub env: BTreeMap<String, String>,
    /// Where it runs, from the workspace's root.
    pub cwd: Option<String>,
    /// The address of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// What is sent with each request to that address.
    pub headers: BTreeMap<String, String>,
    /// How long one call may take, in milliseconds. The step's time-out holds too.
    pub timeout: Option<u64>,
    /// The tools whose calls wait for a person, by the server's own names. `*` stands for any letters.
    pub approval: Vec<String>,
}

impl McpServerConfig {
    /// A server that squads starts.
    pub fn stdio(command: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: Some(command.into()), args: args.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// A server that speaks streamable HTTP.
    pub fn http(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// Each text that may hold variables.
    pub(crate) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let single = [&mut self.command, &mut self.cwd, &mut self.url].into_iter().flatten();
        single.chain(&mut self.args).chain(self.env.values_mut()).chain(self.headers.values_mut())
    }
}

/// Shows only the program, since all else may hold a key.
impl fmt::Debug for McpServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServerConfig").field("command", &self.command).finish_non_exhaustive()
    }
}
