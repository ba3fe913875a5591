//! `squads mcp`. Standard output carries the protocol, so nothing else is printed there.

use std::path::PathBuf;

use clap::Args;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use squads_core::provider::ToolSpec;
use squads_core::{Error, Result, ToolServer};

use crate::{App, Exit};

#[derive(Args)]
pub struct Mcp {
    /// Make every call as this agent, with its rights: squad/agent
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
    /// Given by a run to the server of a vendor's command
    #[arg(long, hide = true, conflicts_with = "agent")]
    ticket: Option<PathBuf>,
}

impl Mcp {
    pub fn run(self, app: &App) -> Result<Exit> {
        let server = Server(match self.ticket {
            Some(ticket) => ToolServer::of_run(ticket),
            None => ToolServer::new(app.workspace()?, self.agent.as_deref())?,
        });
        let failed = |problem: &dyn std::error::Error| Error::failed(format!("the MCP connection failed: {problem}"));
        let runtime = crate::follow::runtime()?;
        let served = runtime.block_on(async {
            let service = server.serve((tokio::io::stdin(), tokio::io::stdout())).await.map_err(|it| failed(&it))?;
            service.waiting().await.map(|_| Exit::Done).map_err(|it| failed(&it))
        });
        // A read of standard input may still be waiting.
        runtime.shutdown_background();
        served
    }
}

struct Server(ToolServer);

impl Server {
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ToolServer) -> T + Send + 'static,
    ) -> Result<T, ErrorData> {
        let tools = self.0.clone();
        tokio::task::spawn_blocking(move || work(&tools)).await.map_err(internal)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("squads", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = |ToolSpec { name, description, parameters }| {
            Tool::new(name, description, parameters.as_object().cloned().unwrap_or_default())
        };
        let specs = self.blocking(ToolServer::tools).await?.map_err(internal)?;
        Ok(ListToolsResult::with_all_items(specs.into_iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = request.arguments.unwrap_or_default().into();
        let output = self.blocking(move |tools| tools.call(&request.name, arguments)).await?;
        let result = if output.is_error { CallToolResult::error } else { CallToolResult::success };
        Ok(result(vec![ContentBlock::text(output.text)]).into())
    }
}

fn internal(problem: impl ToString) -> ErrorData {
    ErrorData::internal_error(problem.to_string(), None)
}
