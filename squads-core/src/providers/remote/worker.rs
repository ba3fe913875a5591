//! A worker: makes the calls that it is sent, with its own keys and in its own clones.
//!
//! It keeps no ledger and never retries. To stop a call it drops its future, which ends its child processes.

use std::collections::HashMap;
use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::abortable;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::sync::{Mutex, Notify};

use super::carrier::{self, Orders};
use super::checkout::Checkout;
use super::line::{Order, Word};
use super::parcel::{self, Call, News, RemoteJob, RemoteOutcome};
use super::{DEFAULT_QUEUE, exchange};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Usage, value_of};
use crate::provider::{Billing, Failure, McpServer, Provider, Reply, Request, Session, Spent, Update};
use crate::providers::{Route, catalog, connect};
use crate::store::Store;
use crate::threads::locked;
use crate::tools::LoneShell;
use crate::tools::relay::{Relay, RelayRequest};

const DEFAULT_SLOTS: usize = 2;

/// What a worker takes on.
#[derive(Debug, Clone, Default)]
pub struct WorkerOptions {
    /// The queue to take calls from. The default is the `queue` setting, or else `squads`.
    pub queue: Option<String>,
    /// How many calls it makes at once. The default is two.
    pub slots: Option<NonZeroUsize>,
    /// Clones of the repositories that agents work in, besides the workspace's own.
    pub clones: Vec<PathBuf>,
}

struct Worker<'a> {
    store: &'a Arc<Store>,
    /// What starts the `squads` command, through which a vendor's command gets its shell.
    squads: Option<McpServer>,
    clones: Mutex<Vec<PathBuf>>,
    orders: Orders,
}

/// Takes calls until the future is dropped, and says to `tell` what it does.
pub async fn serve(
    store: &Arc<Store>,
    squads: Option<McpServer>,
    options: WorkerOptions,
    tell: impl Fn(&str),
) -> Result<Infallible> {
    let queue = options.queue.or_else(|| store.settings.queue.clone()).unwrap_or_else(|| DEFAULT_QUEUE.to_owned());
    let slots = options.slots.map_or(DEFAULT_SLOTS, NonZeroUsize::get);
    if let Some(missing) = options.clones.iter().find(|clone| !clone.join(".git").exists()) {
        return Err(Error::usage("this is not a git clone").in_file(missing));
    }
    let (orders, mut words) = carrier::start(&store.env, &Order::Serve { queue: queue.clone(), slots })?;
    let worker =
        Worker { store, squads, clones: Mutex::new([vec![store.root().into()], options.clones].concat()), orders };
    let (mut running, mut brakes) = (FuturesUnordered::new(), HashMap::new());
    loop {
        tokio::select! {
            word = words.next() => match word? {
                Word::Ready { .. } => tell(&format!("taking calls from the queue `{queue}`, {slots} at a time")),
                Word::Start { id, parcel } => {
                    tell(&format!("started {id}"));
                    let (job, brake) = abortable(worker.take(id.clone(), parcel));
                    running.push(job);
                    brakes.insert(id, brake);
                }
                Word::Stop { id } => if let Some(brake) = brakes.remove(&id) {
                    brake.abort();
                    tell(&format!("stopped {id}"));
                },
                other => return Err(carrier::unexpected(other)),
            },
            Some(ended) = running.next() => if let Ok((id, problem)) = ended {
                brakes.remove(&id);
                tell(&problem.map_or(format!("finished {id}"), |problem| format!("failed {id}: {problem}")));
            },
        }
    }
}

impl Worker<'_> {
    /// Does a job and answers it. Gives back its id, with what went wrong.
    async fn take(&self, id: String, parcel: Value) -> (String, Option<String>) {
        let secrets = &self.store.secrets;
        let mut outcome = self.outcome(&id, &parcel).await.unwrap_or_else(|error| Err(error.into()).into());
        let parcel = parcel::wrap(&outcome, secrets).or_else(|error| {
            outcome = self.withheld(&id, &outcome, &error);
            parcel::wrap(&outcome, secrets)
        });
        self.orders.give(&Order::Finish { id: id.clone(), parcel: parcel.unwrap_or_default() });
        (id, outcome.answer.err().map(|failure| secrets.redact(failure.error.message()).into_owned()))
    }

    /// An error means that no model was called.
    async fn outcome(&self, id: &str, parcel: &Value) -> Result<RemoteOutcome> {
        let provider_of = |provider, model: &str| {
            let route = Route { provider, model: model.to_owned(), notices: Vec::new() };
            connect(self.store, &route).map_err(|error| error.map_message(|why| format!("on a worker: {why}")))
        };
        let Call { provider, mut request, policy, allowance, spares_memory, files } = match parcel::open(parcel)? {
            RemoteJob::Complete(call) => *call,
            RemoteJob::Window { provider, model } => {
                let window = provider_of(provider, &model)?.window(&model).await;
                return Ok(RemoteOutcome { window, ..Ok(Reply::default()).into() });
            }
        };
        let provider = provider_of(provider, &request.model)?;
        if files.is_some() != (provider.billing() == Billing::Session) {
            return Err(Error::usage(format!("`{}` is a command on only one of two machines", provider.name()))
                .with_hint("define it alike for the coordinator and its workers"));
        }
        let Some(files) = files else { return Ok(self.answer(id, &*provider, &request).await.into()) };
        let checkout = Checkout::of(self.store, &policy, &self.clones, &files).await?;
        let (Checkout { index, start, root, workdir, .. }, policy) = (&checkout, policy.clone());
        request.session = Session {
            root: root.clone(),
            workdir: workdir.clone(),
            policy,
            allowance,
            spares_memory,
            ..Session::default()
        };

        let mut outcome = RemoteOutcome::from(self.answer_with_shell(id, &*provider, request).await);
        let packed = async {
            let end = index.snapshot().await?;
            outcome.patch = index.patch(start, &end).await?;
            index.clear_for_travel(&outcome.patch, start, &end).await
        };
        Ok(match packed.await {
            Ok(()) => outcome,
            Err(error) => self.withheld(id, &outcome, &error),
        })
    }

    async fn answer_with_shell(
        &self,
        id: &str,
        provider: &dyn Provider,
        mut request: Request,
    ) -> Result<Reply, Failure> {
        let Some((shell, squads)) = LoneShell::of(self.store, &request.session).zip(self.squads.clone()) else {
            return self.answer(id, provider, &request).await;
        };
        let relay = Relay::open().await?;
        request.session.mcp = Some(relay.server(squads));
        let answer = async |asked| match asked {
            RelayRequest::List => Ok(json!([shell.spec()])),
            RelayRequest::Call { arguments, .. } => shell.call(arguments).await.map(|output| json!(output)),
        };
        tokio::select! {
            answer = self.answer(id, provider, &request) => answer,
            fatal = relay.serve(answer) => Err(Failure::from(fatal).having_spent(Spent::Unknown)),
        }
    }

    /// Holds a session to its allowance here too, since its coordinator may be dead.
    async fn answer(&self, id: &str, provider: &dyn Provider, request: &Request) -> Result<Reply, Failure> {
        let limit = request.session.allowance.and_then(|it| Some((it, catalog::price(self.store, &request.model)?)));
        let is_over =
            |used: &Usage| limit.as_ref().is_some_and(|(allowance, price)| price.of_session(used) > *allowance);
        let (news, overspent) = (std::sync::Mutex::new(News::default()), Notify::new());
        let progress = |update: Update<'_>| {
            let mut news = locked(&news);
            match update {
                Update::Text(_) | Update::Notice(_) | Update::Session(_) => return,
                Update::Tool(name) => news.tool = Some((news.tool.as_ref().map_or(1, |it| it.0 + 1), name.to_owned())),
                Update::Used(used) => news.used = Some(used),
            }
            if news.used.as_ref().is_some_and(is_over) {
                overspent.notify_one();
            } else if let Ok(news) = parcel::wrap(&*news, &self.store.secrets) {
                self.orders.give(&Order::Report { id: id.to_owned(), news });
            }
        };
        tokio::select! {
            biased;
            answer = provider.complete(request, &progress) => self.unless_it_holds_a_key(answer),
            () = overspent.notified() => {
                let usage = locked(&news).used.unwrap_or_default();
                let error = Error::overspent(&request.agent, request.session.allowance);
                Err(Failure::from(error).having_spent(Spent::Known { usage, cost: None }))
            }
        }
    }

    /// A key cannot travel, and a reply is not to be altered.
    fn unless_it_holds_a_key(&self, answer: Result<Reply, Failure>) -> Result<Reply, Failure> {
        let keys = self.store.secrets.keys_in_json(&json!(answer.as_ref().ok()));
        let refusal = Error::failed(format!("the reply was refused, since it holds {} on its worker", value_of(&keys)));
        if keys.is_empty() { answer } else { Err(Failure::from(refusal).having_spent(Spent::on(&answer))) }
    }

    /// Keeps here an outcome that cannot travel, and gives a failure that says where it is.
    fn withheld(&self, id: &str, outcome: &RemoteOutcome, why: &Error) -> RemoteOutcome {
        let text = outcome.answer.as_ref().ok().map(|reply| reply.text.as_str());
        let hint = match exchange::keep(self.store, id, &outcome.patch, text) {
            Ok(path) => format!("the worker whose log names {id} has it in {}", path.display()),
            Err(error) => format!("nor could it be saved: {}", error.message()),
        };
        let error = Error::new(ErrorKind::Failed, format!("a worker's result cannot be sent back: {}", why.message()));
        Err(Failure::from(error.with_hint(hint)).having_spent(Spent::on(&outcome.answer))).into()
    }
}
