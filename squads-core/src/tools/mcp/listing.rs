//! The tools that one agent gets from its servers in one step: which, by what names, and how they are offered.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::directory::{CALL, Call, SEARCH, Search};
use super::{McpTool, Servers, schema};
use crate::error::{Error, ErrorKind, Result};
use crate::policy::mcp::{McpGrants, Names, full_name, is_about, short_name, spellings};
use crate::store::{KnownServer, Store};
use crate::tool::{Access, Tool, Tools};

/// What a model can take.
pub struct Room<F> {
    pub longest_name: usize,
    /// What the tools that are offered one by one may take together.
    pub tokens: usize,
    pub count: F,
}

pub struct Listing {
    /// Those of each server.
    tools: Vec<Vec<McpTool>>,
    /// What the agent asks for and does not get.
    pub notices: Vec<String>,
}

impl Listing {
    /// Starts the servers that are not running yet. If any cannot be had, that is an error.
    pub async fn of(
        servers: &Arc<Servers>,
        store: &Store,
        grants: &McpGrants<'_>,
        only_reads: bool,
        limit: Duration,
    ) -> Result<Self> {
        let list = async |name: &String| {
            let server = store.mcp.get(name)?;
            let connection = servers.connection(store, server, limit).await?;
            let listed = tokio::time::timeout(limit, connection.tools()).await;
            let listed = listed.unwrap_or_else(|_| Err(Error::failed("it did not list its tools in time")));
            let listed = listed.map_err(|error| server.blamed(error).with_kind(ErrorKind::Usage))?;
            Ok::<_, Error>((server, listed))
        };
        let mut all = Vec::new();
        for (server, listed) in futures::future::try_join_all(grants.servers.keys().map(list)).await? {
            let tools = listed.iter().map(|tool| tool_of(servers, store, server, tool));
            all.push((server.name.as_str(), with_approvals(server, tools.collect::<Result<_>>()?)?));
        }
        check_limits(&grants.limits, &all)?;
        let unknown =
            grants.loose.iter().filter(|entry| !all.iter().any(|(server, tools)| concerns(entry, server, tools)));
        let notices =
            unknown.map(|entry| format!("lists `{entry}`, which neither squads nor its servers have")).collect();
        let mut listing = Self { tools: Vec::new(), notices };
        all.into_iter().for_each(|(server, tools)| listing.add(server, tools, grants, only_reads));
        Ok(listing)
    }

    /// An agent has all of a server's tools only if no entry of its `tools` is about that server.
    fn add(&mut self, server: &str, mut tools: Vec<McpTool>, grants: &McpGrants<'_>, only_reads: bool) {
        let loose = grants.loose.iter().filter(|entry| concerns(entry, server, &tools));
        let wanted = &Vec::from_iter(grants.servers[server].iter().chain(loose).copied());
        let unmet = unmatched(wanted, &tools).map(|name| format!("lists `{name}`, which `{server}` does not have"));
        self.notices.extend(unmet);
        let listed = Names::new(wanted);
        tools.retain(|tool| (wanted.is_empty() || listed.has(&tool.spellings())) && !grants.refuses(&tool.spellings()));
        // Servers need not keep to one order, and providers' caches do.
        tools.sort_by(|a, b| a.own_name.cmp(&b.own_name));
        tools.dedup_by(|a, b| a.own_name == b.own_name);
        let had_any = !tools.is_empty();
        tools.retain(|tool| !only_reads || tool.access == Access::Reads);
        if tools.is_empty() {
            let why = if had_any { ", since it may change nothing and none is marked as only reading" } else { "" };
            self.notices.push(format!("gets no tool of the MCP server `{server}`{why}"));
        }
        self.tools.push(tools);
    }

    /// `own` with these added. The servers that fit into the `room`, the smallest first, have their tools offered one by one.
    pub fn added_to(mut self, mut own: Tools, room: &Room<impl Fn(&str) -> usize>) -> Result<Tools> {
        let taken = own.names();
        self.make_names_unique(&taken, room.longest_name);
        let cost =
            |tools: &[McpTool]| (room.count)(&json!(Vec::from_iter(tools.iter().map(|it| &it.spec))).to_string());
        let mut servers = Vec::from_iter(self.tools.into_iter().map(|tools| (cost(&tools), tools)));
        servers.sort_by_key(|(tokens, _)| *tokens);
        let (mut spent, mut unoffered) = (0, Vec::new());
        for (tokens, tools) in servers {
            spent += tokens;
            for tool in tools {
                own = match spent <= room.tokens && schema::is_portable(&tool.spec) {
                    true => own.with(tool),
                    false => {
                        unoffered.push(tool.clone());
                        own.with_unoffered(tool)
                    }
                };
            }
        }
        if unoffered.is_empty() {
            return Ok(own);
        }
        if let Some(name) = [SEARCH, CALL].iter().find(|name| taken.iter().any(|other| other == *name)) {
            return Err(Error::usage(format!("two tools are named `{name}`")).with_hint("give yours another name"));
        }
        let unoffered: Arc<[McpTool]> = unoffered.into();
        Ok(own.with(Search(Arc::clone(&unoffered))).with(Call(unoffered)))
    }

    fn make_names_unique(&mut self, taken: &[String], longest: usize) {
        let mut uses = HashMap::<String, usize>::new();
        for name in self.tools.iter().flatten().map(Tool::name).chain(taken.iter().map(String::as_str)) {
            *uses.entry(name.to_owned()).or_default() += 1;
        }
        for McpTool { spec, server, own_name, .. } in self.tools.iter_mut().flatten() {
            if spec.name.len() > longest || uses[&spec.name] > 1 {
                spec.name = short_name(server, own_name);
            }
        }
    }
}

impl McpTool {
    fn spellings(&self) -> Vec<String> {
        spellings(&self.server, &self.own_name)
    }
}

fn tool_of(servers: &Arc<Servers>, store: &Store, server: &KnownServer, tool: &rmcp::model::Tool) -> Result<McpTool> {
    let parameters = store.secrets.redact_json(&tool.input_schema)?.as_object().cloned().unwrap_or_default();
    let mut spec = schema::spec(&store.secrets.redact(tool.description.as_deref().unwrap_or_default()), parameters);
    spec.name = full_name(&server.name, &tool.name);
    let reads = tool.annotations.as_ref().is_some_and(|marks| marks.read_only_hint == Some(true));
    let access = if reads { Access::Reads } else { Access::Writes };
    let (server, own_name) = (server.name.clone(), tool.name.to_string());
    Ok(McpTool { servers: Arc::clone(servers), server, own_name, spec, access })
}

/// A name under `approval` that fits no tool is refused, since the tool that was meant would need no person.
fn with_approvals(server: &KnownServer, mut tools: Vec<McpTool>) -> Result<Vec<McpTool>> {
    let own_names = Vec::from_iter(tools.iter().map(|tool| tool.own_name.clone()));
    for name in &server.config.approval {
        let (pattern, mut fits_any) = (Names::new([name]), false);
        for tool in &mut tools {
            if pattern.has(&[tool.own_name.clone(), tool.spec.name.clone()]) {
                (tool.access, fits_any) = (Access::NeedsApproval, true);
            }
        }
        if !fits_any {
            let unknown = Error::unknown("tool", name, &own_names);
            return Err(server.blamed(unknown.map_message(|why| format!("`approval` would not hold, since {why}"))));
        }
    }
    Ok(tools)
}

/// So is one under `disallowed_tools`, since the agent would have the tool that was meant.
fn check_limits(limits: &[&str], servers: &[(&str, Vec<McpTool>)]) -> Result<()> {
    for limit in unmatched(limits, servers.iter().flat_map(|(_, tools)| tools)) {
        if let Some((_, tools)) = servers.iter().find(|(server, tools)| concerns(limit, server, tools)) {
            let unknown = Error::unknown("tool", limit, tools.iter().map(Tool::name));
            return Err(unknown.map_message(|why| format!("`disallowed_tools` would not hold, since {why}")));
        }
    }
    Ok(())
}

fn concerns(entry: &str, server: &str, tools: &[McpTool]) -> bool {
    is_about(entry, server, &Vec::from_iter(tools.iter().map(|tool| tool.own_name.as_str())))
}

fn unmatched<'a, 'b, T>(patterns: &'a [&str], tools: T) -> impl Iterator<Item = &'a str>
where
    T: IntoIterator<Item = &'b McpTool>,
{
    let all = Vec::from_iter(tools.into_iter().flat_map(McpTool::spellings));
    patterns.iter().copied().filter(move |pattern| !Names::new([pattern]).has(&all))
}
