//! Gives a step the tools of the MCP servers that its agent names.

use super::turn::Turn;
use crate::error::Result;
use crate::providers::Route;
use crate::tools::LONGEST_NAME;
use crate::tools::mcp::{self, Listing, Room};

/// The servers' tools take at most this many tokens, or a tenth of the window. Any more are searched for.
const MOST_TOKENS: usize = 10_000;
/// The longest of what vendors' commands put before the name of a tool that we serve them.
const VENDORS_PREFIX: &str = "mcp__squads__";

impl Turn<'_> {
    /// The tools stay the same for the whole step, whichever model takes over.
    pub async fn add_servers_tools(&mut self, route: &Route, window: usize) -> Result<()> {
        let (run, store, agent) = (self.run, self.run.store(), &self.agent);
        let own = run.options.tools.names();
        let named = store.mcp.grants(agent, &own).and_then(|grants| {
            let check = |name: &String| store.mcp.get(name).and_then(|server| mcp::check(store, server));
            grants.servers.keys().try_for_each(check).map(|()| grants)
        });
        let grants = match named.map_err(|error| error.in_file(&agent.path)) {
            Err(error) if run.options.rehearse => {
                run.notice(error.to_string());
                return Ok(());
            }
            grants => grants?,
        };
        if grants.servers.is_empty() {
            return Ok(());
        }
        if run.is_rehearsal() {
            run.notice(format!("{}: its MCP servers are not started, so their tools are not counted", self.spec.agent));
            return Ok(());
        }
        self.request.model.clone_from(&route.model);
        let only_reads = self.request.session.policy.is_read_only();
        let listing = Listing::of(&run.host.servers, store, &grants, only_reads, self.timeout).await;
        let listing = listing.map_err(|error| error.in_file(&agent.path))?;
        listing.notices.iter().for_each(|notice| run.notice(format!("{} {notice}", self.spec.agent)));
        let longest_name = LONGEST_NAME - if self.is_session() { VENDORS_PREFIX.len() } else { 0 };
        let room = Room { longest_name, tokens: MOST_TOKENS.min(window / 10), count: |text: &str| self.count(text) };
        let tools = listing.added_to(run.options.tools.clone(), &room)?;
        self.request.session.policy.allow_tools(tools.names().into_iter().skip(own.len()));
        self.tools = tools;
        Ok(())
    }
}
