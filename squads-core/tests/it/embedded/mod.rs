//! An application's own agents: defined in code, with typed results, conversations and a memory for each customer.

mod agents;
mod conversations;
mod keys;
mod results;

use std::sync::Arc;

use squads_core::flows::RunTarget;
use squads_core::model::{Agent, Env};
use squads_core::provider::{Reply, Request};
use squads_core::providers::Scripted;
use squads_core::{OpenOptions, RunOptions, RunResult, Workspace};

use crate::support::Fixture;

const HELPER: &str = "shop/helper";

fn helper() -> Agent {
    Agent { model: Some("gpt-4o".into()), ..Agent::new(HELPER, "You help shoppers.") }
}

fn options_with(agents: Vec<Agent>) -> OpenOptions {
    OpenOptions { agents, env: Some(Env::default()), ..OpenOptions::default() }
}

fn open(fixture: &Fixture, agents: impl Into<Vec<Agent>>) -> Workspace {
    Workspace::open_with(fixture.root(), options_with(agents.into())).unwrap()
}

fn saying(replies: impl IntoIterator<Item = impl Into<Reply>>) -> Arc<Scripted> {
    Arc::new(replies.into_iter().fold(Scripted::new(), |model, reply| model.then(HELPER, reply)))
}

fn asking(task: &str) -> RunTarget {
    RunTarget::new(HELPER, Some(task))
}

fn with(model: &Arc<Scripted>) -> RunOptions {
    RunOptions::with_provider(Arc::clone(model) as _)
}

fn run(workspace: &Workspace, flow: RunTarget, options: RunOptions) -> RunResult {
    workspace.start(flow, options).untyped().wait().unwrap()
}

/// All the text that a model was sent.
fn sent(request: &Request) -> String {
    request.messages.iter().fold(request.system.clone(), |text, message| text + &message.content)
}
