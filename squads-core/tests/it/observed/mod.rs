//! What can be seen of runs: their metadata and their spans, and what is left after pruning.

mod metadata;
mod prune;
mod spans;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use squads_core::flows::RunTarget;
use squads_core::providers::Scripted;
use squads_core::tool::{Access, Tool, ToolContext, ToolError, Tools};
use squads_core::{Error, ErrorKind, RunOptions, RunResult};

use crate::support::{Fixture, calling};

const HELPER: &str = "shop/helper";
const KEY: &str = "sk-proj-0123456789abcdefghijklmnop";

fn shop() -> Fixture {
    Fixture::new().agent(HELPER, "---\nmodel: gpt-4o\n---\nYou help shoppers.").var("OPENAI_API_KEY", KEY)
}

fn with(model: Scripted) -> RunOptions {
    RunOptions::with_provider(Arc::new(model.priced()))
}

fn answering() -> RunOptions {
    with(Scripted::always("Here."))
}

fn out_of_quota() -> RunOptions {
    with(Scripted::new().then_fail(HELPER, Error::new(ErrorKind::Quota, "no more")))
}

/// Finds an order.
#[derive(Deserialize, JsonSchema)]
struct Order {
    id: String,
}

struct LookUp(Access);

impl Tool for LookUp {
    type Args = Order;
    type Output = String;

    fn name(&self) -> &str {
        "look_up"
    }

    fn access(&self) -> Access {
        self.0
    }

    async fn call(&self, Order { id }: Order, _: &ToolContext) -> Result<String, ToolError> {
        squads_core::flow::run_blocking(|| drop(tracing::info_span!("query"))).await?;
        match &*id {
            "A7" => Ok(format!("In Lyon. {KEY}")),
            "slow" => std::future::pending().await,
            _ => Err(ToolError::new(format!("no order {id}"))),
        }
    }
}

fn with_tool(access: Access, model: Scripted) -> RunOptions {
    RunOptions { tools: Tools::new().with(LookUp(access)), ..with(model) }
}

fn looking_up(needs_approval: bool) -> RunOptions {
    let model = Scripted::always("Here.").then(HELPER, calling("look_up", json!({"id": "A7"})));
    with_tool(if needs_approval { Access::NeedsApproval } else { Access::Reads }, model)
}

fn run(fixture: &Fixture, task: &str, options: RunOptions) -> RunResult {
    fixture.open().start(RunTarget::new(HELPER, Some(task)), options).untyped().wait().unwrap()
}
