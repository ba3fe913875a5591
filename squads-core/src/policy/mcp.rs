//! Which MCP servers an agent names, and which of their tools it may use.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobSet};

use super::tools::{Meaning, meaning};
use crate::error::{Error, Result};
use crate::model::Agent;

const PREFIX: &str = "mcp__";
/// The server of the workspace's operations, which an agent has as a capability.
const OURS: &str = "squads";

/// The servers of one agent, and its limits on their tools.
pub struct McpGrants<'a> {
    /// By server, the entries of the agent's `tools` that name it.
    pub servers: BTreeMap<String, Vec<&'a str>>,
    /// The other entries that may be for a server's tools, such as `mcp__*__read_*` or a bare name.
    pub loose: Vec<&'a str>,
    /// The entries of its `disallowed_tools` that can be for nothing but these servers' tools.
    pub limits: Vec<&'a str>,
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
        let mut loose = Vec::new();
        for tool in agent.tools.iter().flatten().filter(|tool| !own.contains(tool)) {
            match server_of(tool, agent, known) {
                Some(server) => servers.entry(server.to_owned()).or_default().push(tool.as_str()),
                None => loose.extend(is_loose(tool, agent).then_some(tool.as_str())),
            }
        }
        // A tool of a server cannot be turned off in part.
        let disallowed = agent.disallowed_tools.iter().filter_map(|name| name.split('(').next());
        let refused = Names::new(disallowed.clone());
        // What fits a tool with no name fits them all, so that server need not start.
        servers.retain(|name, _| name != OURS && !refused.has(&spellings(name, "")));
        let is_a_limit = |name: &&str| match server_of(name, agent, known) {
            Some(server) => servers.contains_key(server) || !known.contains(&server),
            // One for any server is a precaution, which need fit nothing.
            None => !name.starts_with(PREFIX) && is_foreign(name) && !own.iter().any(|tool| tool == name),
        };
        let limits = disallowed.filter(is_a_limit).collect();
        Ok(Self { servers, loose, limits, refused })
    }

    /// Whether the agent disallows the tool that has these [`spellings`].
    pub fn refuses(&self, spellings: &[String]) -> bool {
        self.refused.has(spellings)
    }
}

/// Whether an entry of the agent's `tools` that names no server may still be for one of its `mcp_servers`.
pub fn is_loose(entry: &str, agent: &Agent) -> bool {
    !agent.mcp_servers.is_empty() && is_foreign(entry) && !entry.starts_with(&format!("{PREFIX}{OURS}__"))
}

/// Whether it is no tool of ours, nor one of a vendor's such as `TodoWrite`.
fn is_foreign(entry: &str) -> bool {
    matches!(meaning(entry), Meaning::Unknown) && !entry.starts_with(char::is_uppercase)
}

/// Whether `entry` is about `server`, which has these `tools`, even if it is misspelt.
pub fn is_about(entry: &str, server: &str, tools: &[&str]) -> bool {
    let is_like = |written: &str, names: &[&str]| {
        Names::new([written]).has(&Vec::from_iter(names.iter().map(|name| (*name).to_owned())))
            || Error::nearest(written, names).is_some()
    };
    match entry.strip_prefix(PREFIX) {
        Some(rest) => starts_with_server(rest, server) || is_like(rest.split("__").next().unwrap_or(rest), &[server]),
        None => plain(entry).starts_with(&plain(&format!("{server}_"))) || is_like(entry, tools),
    }
}

fn starts_with_server(rest: &str, server: &str) -> bool {
    plain(rest).strip_prefix(&plain(server)).is_some_and(|after| after.is_empty() || after.starts_with("__"))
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
    let starts = |name: &&str| starts_with_server(rest, name);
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

/// What a list may call that tool: as Claude Code, Copilot, opencode and its server do, or by its whole server.
pub fn spellings(server: &str, tool: &str) -> Vec<String> {
    let written = [format!("{PREFIX}{server}__{tool}"), format!("{PREFIX}{server}"), format!("{server}_{tool}")];
    written
        .into_iter()
        .flat_map(|name| [plain(&name), name])
        .chain([format!("{server}/{tool}"), short_name(server, tool), tool.to_owned()])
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
