//! A provider whose requests go out to the host as signals, and whose replies come back by number.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use futures::channel::oneshot;
use squads_core::Error;
use squads_core::provider::{Billing, Failure, Progress, Provider, Reply, Request};

use crate::run::Signal;

type Answer = Result<Reply, Failure>;

pub struct HostProvider {
    billing: Billing,
    signals: flume::Sender<Signal>,
    calls_made: AtomicU32,
    open_calls: Mutex<HashMap<u32, oneshot::Sender<Answer>>>,
}

impl HostProvider {
    pub fn new(billing: Billing, signals: flume::Sender<Signal>) -> Self {
        Self { billing, signals, calls_made: AtomicU32::new(0), open_calls: Mutex::default() }
    }

    /// Ends a call, unless the run has given up on it.
    pub fn answer(&self, call: u32, answer: Answer) {
        if let Some(caller) = self.open_calls().remove(&call) {
            caller.send(answer).ok();
        }
    }

    fn open_calls(&self) -> MutexGuard<'_, HashMap<u32, oneshot::Sender<Answer>>> {
        self.open_calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Provider for HostProvider {
    fn name(&self) -> &str {
        "function"
    }

    fn billing(&self) -> Billing {
        self.billing
    }

    async fn complete(&self, request: &Request, _: &Progress<'_>) -> Answer {
        let (caller, answer) = oneshot::channel();
        let call = self.calls_made.fetch_add(1, Ordering::Relaxed);
        self.open_calls().insert(call, caller);
        let _open = OpenCall { provider: self, call };
        self.signals.send(Signal::Call { call, request: Box::new(request.clone()) }).ok();
        answer.await.unwrap_or_else(|_| Err(Error::failed("the provider gave no answer").into()))
    }
}

/// Tells the host when a time-out or a cancel drops a call, so that it can stop its own work.
struct OpenCall<'a> {
    provider: &'a HostProvider,
    call: u32,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.provider.open_calls().remove(&self.call).is_some() {
            self.provider.signals.send(Signal::Abandon { call: self.call }).ok();
        }
    }
}
