//! An application's own agents: defined in code, with typed results, conversations and a memory for each customer.

mod agents;
mod batches;
mod conversations;
mod driven;
mod ids;
mod keys;
mod results;

use std::sync::{Arc, Mutex};

use squads_core::flows::RunTarget;
use squads_core::model::{Agent, Env};
use squads_core::provider::{Failure, Progress, Provider, Reply, Request};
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

type Answering = dyn Fn(&str) -> squads_core::Result<Reply> + Send + Sync;

/// A paid model that answers by what it is sent, and keeps that.
struct Model {
    answer: Box<Answering>,
    heard: Mutex<Vec<String>>,
}

impl Model {
    fn new(answer: impl Fn(&str) -> squads_core::Result<Reply> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { answer: Box::new(answer), heard: Mutex::default() })
    }

    fn options(self: &Arc<Self>) -> RunOptions {
        RunOptions::with_provider(Arc::clone(self) as _)
    }

    fn named(self: &Arc<Self>, id: &str) -> RunOptions {
        RunOptions { id: Some(id.to_owned()), ..self.options() }
    }

    fn calls(&self) -> usize {
        self.heard.lock().unwrap().len()
    }
}

#[squads_core::async_trait]
impl Provider for Model {
    fn name(&self) -> &str {
        "model"
    }

    async fn complete(&self, request: &Request, _: &Progress<'_>) -> Result<Reply, Failure> {
        let sent = sent(request);
        self.heard.lock().unwrap().push(sent.clone());
        // Real answers overtake each other.
        tokio::time::sleep(std::time::Duration::from_millis(sent.len() as u64 % 3)).await;
        Ok((self.answer)(&sent)?)
    }
}
