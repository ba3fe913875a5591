//! Calls that are made on other machines, by `squads worker`.
//!
//! Queues, heartbeats and kept results are Temporal's, reached through the optional `squads-temporal` program,
//! so this crate links none of it. One attempt of a step is one call there, under the id of its [`Ticket`].

mod carrier;
mod checkout;
mod exchange;
mod index;
mod line;
mod parcel;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use self::line::{Loss, Order, Word};
use self::parcel::{Call, News, RemoteJob, RemoteOutcome};
pub use self::worker::{WorkerOptions, serve};
use super::Route;
use super::connect::billing;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Agent, Settings, Squad};
use crate::provider::{Billing, Failure, Progress, Provider, Reply, Request, Spent, Ticket, Update};
use crate::runtime::wait_for;
use crate::store::Store;

const DEFAULT_QUEUE: &str = "squads";
/// A model's window is worth this long a wait for a free worker.
const WINDOW_WITHIN: Duration = Duration::from_secs(60);

/// The queue of the workers that take this agent's calls.
pub fn queue_of<'a>(settings: &'a Settings, squad: &'a Squad, agent: &'a Agent) -> &'a str {
    let own = [&agent.extra, &squad.extra].into_iter().find_map(|extra| extra.get("queue")?.as_str());
    own.or(settings.queue.as_deref()).unwrap_or(DEFAULT_QUEUE)
}

/// A provider as the workers of one queue have it.
pub struct Remote {
    store: Arc<Store>,
    queue: String,
    name: String,
    billing: Billing,
}

impl Remote {
    /// Makes sure that the server answers, and tells `notice` if no worker is there yet.
    pub async fn connect(store: &Store, route: &Route, queue: &str, notice: impl FnOnce(String)) -> Result<Self> {
        let (_orders, mut words) = carrier::start(&store.env, &Order::Check { queue: queue.to_owned() })?;
        match words.next().await? {
            Word::Ready { workers: 0 } => notice(format!("no worker is on the queue `{queue}`: {}", start_one(queue))),
            Word::Ready { .. } => {}
            other => return Err(carrier::unexpected(other)),
        }
        Ok(Self {
            store: Arc::new(Store::new(store.root().into(), store.settings.clone(), store.env.clone())),
            queue: queue.to_owned(),
            name: route.provider.clone(),
            billing: billing(store, &route.provider),
        })
    }

    async fn order(&self, request: &Request, ticket: &Ticket) -> Result<Order> {
        let (Ticket { id, limit, is_sent }, session) = (ticket.clone(), request.session.clone());
        if is_sent {
            return Ok(Order::Rejoin { id, limit });
        }
        let (policy, allowance, spares_memory) = (session.policy.clone(), session.allowance, session.spares_memory);
        let files = match self.billing {
            Billing::Session => {
                Some(self.undisturbed(move |store| wait_for(exchange::outgoing(store, &session))).await?)
            }
            Billing::PerCall | Billing::Free => None,
        };
        let call =
            Call { provider: self.name.clone(), request: request.clone(), policy, allowance, spares_memory, files };
        let parcel =
            parcel::wrap(&RemoteJob::Complete(Box::new(call)), &self.store.secrets).map_err(exchange::cannot_send)?;
        Ok(Order::Send { queue: self.queue.clone(), id, limit, parcel })
    }

    async fn follow(&self, order: &Order, progress: &Progress<'_>) -> Result<Result<RemoteOutcome, Loss>, Failure> {
        let unknown = |error: Error| Failure::from(error).having_spent(Spent::Unknown);
        let before_start =
            |error: Error| if matches!(order, Order::Send { .. }) { error.into() } else { unknown(error) };
        let (_cancels_when_dropped, mut words) = carrier::start(&self.store.env, order).map_err(before_start)?;
        let mut last_tool = None;
        loop {
            match words.next().await.map_err(unknown)? {
                Word::News { news } => {
                    let News { used, tool } = parcel::open(&news).unwrap_or_default();
                    used.into_iter().for_each(|used| progress(Update::Used(used)));
                    tool.iter().filter(|_| tool != last_tool).for_each(|(_, name)| progress(Update::Tool(name)));
                    last_tool = tool;
                }
                Word::Done { parcel } => return parcel::open(&parcel).map(Ok).map_err(unknown),
                Word::Lost { how } => return Ok(Err(how)),
                other => return Err(before_start(carrier::unexpected(other))),
            }
        }
    }

    fn failure(&self, loss: Loss, agent: &str, limit: Duration) -> Failure {
        let (queue, seconds) = (&self.queue, limit.as_secs_f64());
        match loss {
            Loss::Unclaimed => {
                let problem = format!("no worker on the queue `{queue}` took the call of {agent} in {seconds} seconds");
                Error::new(ErrorKind::Waiting, problem).with_hint(start_one(queue)).into()
            }
            Loss::TimedOut => Failure::from(Error::too_slow(agent, limit)).having_spent(Spent::Unknown),
            Loss::Interrupted { why, may_have_run } => {
                let failure = Failure::retryable(format!("the call of {agent} was lost: {why}"), None);
                failure.having_spent(if may_have_run { Spent::Unknown } else { Spent::Nothing })
            }
        }
    }

    /// Runs `work` to its end even if the run is cancelled, while squads edits no file.
    async fn undisturbed<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = Arc::clone(&self.store);
        let done = tokio::task::spawn_blocking(move || store.lock_edits().and_then(|_lock| work(&store))).await;
        done.map_err(|problem| Error::failed(problem.to_string()))?
    }
}

#[async_trait]
impl Provider for Remote {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let ticket = request.session.ticket.as_ref().ok_or_else(|| Error::usage("a remote call needs a ticket"))?;
        let ended = self.follow(&self.order(request, ticket).await?, progress).await?;
        let RemoteOutcome { answer, patch, .. } =
            ended.map_err(|loss| self.failure(loss, &request.agent, ticket.limit))?;
        if patch.is_empty() {
            return answer;
        }
        let (spent, request, id) = (Spent::on(&answer), request.clone(), ticket.id.clone());
        let landed = self.undisturbed(move |store| exchange::land(store, &request, &id, answer, &patch)).await;
        landed.map_err(|error| Failure::from(error).having_spent(spent))?
    }

    fn billing(&self) -> Billing {
        self.billing
    }

    fn is_remote(&self) -> bool {
        true
    }

    async fn window(&self, model: &str) -> Option<usize> {
        let job = RemoteJob::Window { provider: self.name.clone(), model: model.to_owned() };
        let parcel = parcel::wrap(&job, &self.store.secrets).ok().filter(|_| self.billing != Billing::Session)?;
        let id = format!("window/{model}/{:016x}", fastrand::u64(..));
        let order = Order::Send { queue: self.queue.clone(), id, limit: WINDOW_WITHIN, parcel };
        self.follow(&order, &|_| {}).await.ok()?.ok()?.window
    }
}

fn start_one(queue: &str) -> String {
    format!("start one with `squads worker --queue {queue}`")
}
