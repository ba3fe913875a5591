//! A model that says what it is told to.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use async_trait::async_trait;

use crate::error::Error;
use crate::provider::{Billing, Failure, Progress, Provider, Reply, Request, Update};
use crate::threads::locked;

type Script = dyn Fn(&Request) -> Result<Reply, Failure> + Send + Sync;

/// A provider for rehearsals and tests. It costs nothing, and keeps the requests that it gets.
///
/// ```
/// use squads_core::providers::Scripted;
///
/// let model = Scripted::always("Nothing to add.").then("research/analyst", "Prices fell by 4%.");
/// assert!(model.requests().is_empty());
/// ```
#[derive(Default)]
pub struct Scripted {
    queued: Mutex<HashMap<String, VecDeque<Result<Reply, Failure>>>>,
    otherwise: Option<Box<Script>>,
    requests: Mutex<Vec<Request>>,
    is_priced: bool,
}

impl Scripted {
    /// One with no lines yet. A call for which it has none fails.
    pub fn new() -> Self {
        Self::default()
    }

    /// One that gives the same reply whenever it has no other.
    pub fn always(reply: impl Into<Reply>) -> Self {
        let reply = reply.into();
        Self::from_fn(move |_| Ok(reply.clone()))
    }

    /// One that asks `script` whenever it has no other reply.
    pub fn from_fn(script: impl Fn(&Request) -> Result<Reply, Failure> + Send + Sync + 'static) -> Self {
        Self { otherwise: Some(Box::new(script)), ..Self::default() }
    }

    /// Adds the next reply for `agent`, given as `squad/agent`.
    #[must_use]
    pub fn then(self, agent: &str, reply: impl Into<Reply>) -> Self {
        self.queue(agent, Ok(reply.into()))
    }

    /// Makes the next call of `agent` fail.
    #[must_use]
    pub fn then_fail(self, agent: &str, failure: impl Into<Failure>) -> Self {
        self.queue(agent, Err(failure.into()))
    }

    /// Has its calls priced as the model that they name, to try a budget.
    #[must_use]
    pub fn priced(self) -> Self {
        Self { is_priced: true, ..self }
    }

    /// What it has been asked, in order.
    pub fn requests(&self) -> Vec<Request> {
        locked(&self.requests).clone()
    }

    fn queue(self, agent: &str, line: Result<Reply, Failure>) -> Self {
        locked(&self.queued).entry(agent.to_owned()).or_default().push_back(line);
        self
    }
}

#[async_trait]
impl Provider for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn billing(&self) -> Billing {
        if self.is_priced { Billing::PerCall } else { Billing::Free }
    }

    fn calls_any_model(&self) -> bool {
        true
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        locked(&self.requests).push(request.clone());
        let queued = locked(&self.queued).get_mut(&request.agent).and_then(VecDeque::pop_front);
        let reply = queued.or_else(|| Some(self.otherwise.as_ref()?(request)));
        let reply = reply.ok_or_else(|| Error::failed(format!("the script has no reply for {}", request.agent)))??;
        progress(Update::Text(&reply.text));
        Ok(reply)
    }
}
