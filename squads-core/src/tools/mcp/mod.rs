//! The tools of MCP servers.
//!
//! Each is a [`Tool`] like a program's own, so the step approves, journals, masks and cuts its calls.

mod connection;
mod directory;
#[cfg(feature = "http")]
mod http;
mod listing;
mod result;
mod schema;
mod server;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::CallToolRequestParams;
use serde_json::{Map, Value};

pub use connection::check;
pub use directory::tool_in;
pub use listing::{Listing, Room};
pub use server::Servers;

use super::ToolOutput;
use crate::github::AgentsCall;
use crate::provider::ToolSpec;
use crate::tool::{Access, Tool, ToolContext, ToolError};
use connection::CallFailure;

/// One tool of one server.
#[derive(Clone)]
struct McpTool {
    servers: Arc<Servers>,
    server: String,
    /// What the server calls it.
    own_name: String,
    spec: ToolSpec,
    access: Access,
}

impl Tool for McpTool {
    type Args = Map<String, Value>;
    type Output = String;

    fn name(&self) -> &str {
        &self.spec.name
    }

    fn access(&self) -> Access {
        self.access
    }

    fn spec(&self, _: &ToolContext) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, arguments: Self::Args, context: &ToolContext) -> Result<String, ToolError> {
        let (store, server) = (context.store(), context.store.mcp.get(&self.server)?);
        let connection = self.servers.connection(store, server, context.timeout).await?;
        // A server for GitHub acts with a person's login too.
        let is_for_issues = |text: &str| ["github", "issue", "label", "review"].iter().any(|word| text.contains(word));
        let may_vouch = self.access != Access::Reads && is_for_issues(&self.spec.name.to_lowercase());
        let _noted = may_vouch.then(|| AgentsCall::begin(store)).transpose()?;
        let request = CallToolRequestParams::new(self.own_name.clone()).with_arguments(arguments);
        let limit = server.config.timeout.map_or(Duration::MAX, Duration::from_millis);
        let named = |why: &str| format!("the MCP server `{}`: {why}", self.server);
        match connection.call(request, limit, &store.secrets).await {
            Ok(answer) => Ok(result::text(&serde_json::to_value(answer)?, context)),
            Err(CallFailure::Lost(why)) if self.access != Access::Reads => {
                Err(ToolError::new(format!("{}\n{}", ToolOutput::unknown("the server failed").text, named(&why))))
            }
            Err(CallFailure::Refused(why) | CallFailure::Lost(why)) => Err(ToolError::new(named(&why))),
        }
    }
}
