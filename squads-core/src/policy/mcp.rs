//! Which MCP servers an agent names, and which of their tools it may use.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobSet};

use crate::error::{Error, Result};
use crate::model::Agent;

const PREFIX: &str = "mcp__";
/// The server of the workspace's operations, which an agent has as a capability.
const OURS: &str = "squads";

/// By server, the patterns in the agent's `tools` that are for it. With none, it has all of that server's tools.
pub struct McpGrants<'a> {
    pub servers: BTreeMap<String, Vec<&'a str>>,
    refused: Names,
}

impl<'a> McpGrants<'a> {
    /// `known` has the workspace's servers, and `own` the names of the program's tools, which mean no server.
    pub fn of(agent: &'a Agent, known: &[&str], own: &[String]) -> Result<Self> {
        if agent.extra.keys().any(|key| key.replace(['_', '-'], "").eq_ignore_ascii_case("mcpservers")) {
            return Err(Error::file("squads starts no MCP server that an agent's own file defines")
                .with_hint("move the definition to .mcp.json, and list its name here: `mcp_servers: [NAME]`"));
        }
        let mut servers = BTreeMap::from_iter(agent.mcp_servers.iter().map(|name| (name.clone(), Vec::new())));
        for tool in agent.tools.iter().flatten().filter(|tool| !own.contains(tool)) {
            if let Some(server) = server_of(tool, agent, known) {
                servers.entry(server.to_owned()).or_default().push(tool.as_str());
            }
        }
        // A tool of a server cannot be turned off in part.
        let refused = Names::new(agent.disallowed_tools.iter().filter_map(|name| name.split('(').next()));
        // What fits a tool with no name fits them all, so that server need not start.
        servers.retain(|name, _| name != OURS && !refused.has(&spellings(name, "")));
        Ok(Self { servers, refused })
    }

    /// Whether the agent disallows the tool that has these [`spellings`].
    pub fn refuses(&self, spellings: &[String]) -> bool {
        self.refused.has(spellings)
    }
}

/// The server that an entry of the agent's `tools` is for. Its name may hold `__` itself, so the `known` ones come first.
pub fn server_of<'a>(tool: &'a str, agent: &Agent, known: &[&'a str]) -> Option<&'a str> {
    let Some(rest) = tool.strip_prefix(PREFIX) else {
        // Copilot's `server/tool` is also how it names tools of its own.
        return tool
            .split_once('/')
            .map(|(server, _)| server)
            .filter(|it| agent.mcp_servers.iter().any(|name| name == it));
    };
    let starts = |name: &&str| {
        plain(rest).strip_prefix(&plain(name)).is_some_and(|after| after.is_empty() || after.starts_with("__"))
    };
    let longest = known.iter().copied().filter(starts).max_by_key(|name| (name.len(), rest.starts_with(name)));
    longest.or(rest.split("__").next()).filter(|name| !name.is_empty() && *name != OURS && !name.contains('*'))
}

/// A server's tool as Claude Code names it, with only the characters that every service takes.
pub fn full_name(server: &str, tool: &str) -> String {
    plain(&format!("{PREFIX}{server}__{tool}"))
}

/// Its name where the full one is too long, or is another's too. It has room for a vendor's prefix.
pub fn short_name(server: &str, tool: &str) -> String {
    let (full, hash) = (full_name(server, tool), blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex());
    format!("{}_{}", &full[..full.len().min(42)], &hash[..8])
}

/// What a list may call that tool: as Claude Code, Copilot and opencode do, or by its whole server.
pub fn spellings(server: &str, tool: &str) -> Vec<String> {
    let written = [format!("{PREFIX}{server}__{tool}"), format!("{PREFIX}{server}"), format!("{server}_{tool}")];
    written
        .into_iter()
        .flat_map(|name| [plain(&name), name])
        .chain([format!("{server}/{tool}"), short_name(server, tool)])
        .collect()
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Names of tools in any letter case, in which `*` and `?` are wildcards.
pub struct Names(GlobSet);

impl Names {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let glob = |pattern: &str| {
            let escaped = globset::escape(pattern.trim()).replace("[*]", "*").replace("[?]", "?");
            GlobBuilder::new(&escaped).case_insensitive(true).backslash_escape(false).build().ok()
        };
        Self(GlobSet::new(patterns.into_iter().filter_map(|pattern| glob(pattern.as_ref()))).unwrap_or_default())
    }

    pub fn has(&self, spellings: &[String]) -> bool {
        spellings.iter().any(|name| self.0.is_match(name))
    }
}
