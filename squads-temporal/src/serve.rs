//! The worker's side: hands each call to `squads worker`, and beats for it until it has an answer.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use temporalio_client::{ActivityHandle, Client};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::Result;
use crate::line::{Order, Word};
use crate::pipe::{Orders, say};

/// How often a call is said to be alive, which is also how soon a cancel arrives.
pub const BEAT: Duration = Duration::from_secs(1);
/// How long the server gets to hear that calls have failed, once `squads worker` has ended.
const FAREWELL: Duration = Duration::from_secs(5);

/// Where the orders about each running call go. There is no map once `squads worker` has ended.
type Running = Option<HashMap<String, UnboundedSender<Order>>>;

/// One call, as a coordinator holds it.
pub type Call = ActivityHandle<Client, calls::Call>;

#[derive(Clone)]
pub struct Calls(Arc<Mutex<Running>>);

#[activities]
impl Calls {
    #[activity(name = "squads.call")]
    pub async fn call(self: Arc<Self>, context: ActivityContext, parcel: Value) -> Result<Value, ActivityError> {
        let id = context.info().activity_id.clone();
        let (sender, mut orders) = mpsc::unbounded_channel();
        self.running().as_mut().map(|running| running.insert(id.clone(), sender));
        say(&Word::Start { id: id.clone(), parcel });
        let (mut beat, mut latest) = (tokio::time::interval(BEAT), Value::Null);
        let ended = loop {
            tokio::select! {
                order = orders.recv() => match order {
                    Some(Order::Report { news, .. }) => latest = news,
                    Some(Order::Finish { parcel, .. }) => break Ok(parcel),
                    _ => break Err(io::Error::other("its worker was stopped").into()),
                },
                _ = beat.tick() => drop(context.record_heartbeat(latest.clone()).await),
                () = context.cancelled() => {
                    say(&Word::Stop { id: id.clone() });
                    break Err(ActivityError::cancelled());
                }
            }
        };
        self.running().as_mut().map(|running| running.remove(&id));
        ended
    }
}

impl Calls {
    fn running(&self) -> MutexGuard<'_, Running> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands each order to its call, and fails the calls that are left when the orders end.
    async fn deliver(&self, mut orders: Orders) {
        while let Some(order) = orders.next().await {
            if let Order::Report { id, .. } | Order::Finish { id, .. } = &order
                && let Some(call) = self.running().as_ref().and_then(|running| running.get(id))
            {
                call.send(order).ok();
            }
        }
        self.running().take();
    }
}

pub async fn serve(client: Client, queue: String, slots: usize, orders: Orders) -> Result<()> {
    let calls = Calls(Arc::new(Mutex::new(Some(HashMap::new()))));
    let slots = || FixedSizeSlotSupplier::new(slots);
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots())
        .workflow_task_slot_supplier(slots())
        .local_activity_task_slot_supplier(slots())
        .nexus_task_slot_supplier(slots());
    let options = WorkerOptions::new(queue)
        // The default is a hash of this whole program, which takes a while.
        .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
        .max_cached_workflows(0)
        .max_heartbeat_throttle_interval(BEAT)
        .tuner(tuner.build())
        .register_activities(calls.clone())
        .build();
    let runtime = Runtime::from_current_tokio(RuntimeOptions::default())?;
    let mut worker = Worker::new(&runtime, client, options)?;
    let shut_down = worker.shutdown_handle();
    let until_abandoned = async {
        calls.deliver(orders).await;
        shut_down();
        tokio::time::sleep(FAREWELL).await;
    };
    tokio::select! {
        ended = worker.run() => Ok(ended?),
        () = until_abandoned => Ok(()),
    }
}
