//! Whether the MCP servers that agents name could be reached. None is started or called.

use std::collections::BTreeSet;

use super::{Area, count};
use crate::error::{Error, Result};
use crate::store::{KnownServer, Store, Team};
use crate::tools::mcp;

const SCRIPTS: [&str; 6] = [".py", ".js", ".mjs", ".cjs", ".ts", ".sh"];

pub fn check(area: &mut Area, store: &Store, teams: &[Team]) -> Result<()> {
    let mut named = BTreeSet::new();
    for agent in teams.iter().flat_map(|team| &team.agents) {
        let names = store.mcp.grants(agent, &[]).map(|grants| grants.servers.into_keys());
        for name in names.map_err(|problem| area.error(problem.in_file(&agent.path))).into_iter().flatten() {
            match store.mcp.get(&name).and_then(|server| mcp::check(store, server).map(|()| server)) {
                Ok(server) => missing_script(server).into_iter().for_each(|problem| area.warn(problem)),
                Err(problem) => area.error(problem.in_file(&agent.path)),
            }
            named.insert(name);
        }
    }
    if area.findings.is_empty() && !named.is_empty() {
        area.ok(format!("{} in use", count(named.len(), "MCP server")));
    }
    // Entries that no agent names may be for other clients, but none can use a broken file.
    store.mcp.problem.iter().for_each(|problem| area.warn(problem.clone()));
    Ok(())
}

fn missing_script(server: &KnownServer) -> Option<Error> {
    let script = server.config.args.first().filter(|word| SCRIPTS.iter().any(|ending| word.ends_with(ending)))?;
    let problem = Error::file(format!("there is no {script}")).with_hint("its path starts at `cwd`, or at the root");
    (!server.folder.join(script).exists()).then(|| server.blamed(problem))
}
