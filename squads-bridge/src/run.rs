//! A run as one stream of signals: its events, the calls of the host's provider, and its end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use serde::Serialize;
use serde_json::Value;
use squads_core::provider::{Billing, Failure, Reply, Request, Spent};
use squads_core::{Error, Event, Result, RunHandle, RunOptions, RunResult, RunStatus, Workspace};

use crate::provider::HostProvider;
use crate::{error_json, from_json, methods, to_json};

#[derive(Serialize)]
#[serde(tag = "signal", rename_all = "snake_case")]
pub(crate) enum Signal {
    Event {
        event: Box<Event>,
    },
    Call {
        call: u32,
        request: Box<Request>,
    },
    Abandon {
        call: u32,
    },
    Result {
        result: Box<RunResult>,
    },
    /// The run has ended by what the host's provider raised, which the host has kept.
    Raised,
}

/// A run that is under way. Dropping it cancels the run.
pub struct Run {
    handle: RunHandle,
    provider: Arc<HostProvider>,
    calls: flume::Receiver<Signal>,
    has_raised: AtomicBool,
}

impl Run {
    /// Starts one of the [`flows`](crate::flows).
    ///
    /// `provider_is_free` is given if the host answers the calls, and says whether they go unpriced.
    pub fn start(
        workspace: &Workspace,
        name: &str,
        parameters: &str,
        options: &str,
        provider_is_free: Option<bool>,
    ) -> Result<Self> {
        let (signals, calls) = flume::unbounded();
        let billing = if provider_is_free == Some(true) { Billing::Free } else { Billing::PerCall };
        let provider = Arc::new(HostProvider::new(billing, signals));
        let own_provider = provider_is_free.map(|_| Arc::clone(&provider) as _);
        let options = RunOptions { own_provider, ..from_json(name, options)? };
        Ok(Self {
            handle: methods::start(workspace, name, parameters, options)?,
            provider,
            calls,
            has_raised: false.into(),
        })
    }

    /// Blocks for the next signal, and says whether it is the last, which is `result`, `raised` or `error`.
    pub fn next_signal(&self) -> (String, bool) {
        let next = futures::executor::block_on(async {
            futures::select_biased! {
                call = self.calls.recv_async() => call.ok(),
                event = self.handle.next_event().fuse() => {
                    event.map(|event| Signal::Event { event: Box::new(event) }).or_else(|| self.calls.try_recv().ok())
                }
            }
        });
        let signal = next.map_or_else(|| self.last_signal(), Ok);
        match signal
            .and_then(|signal| Ok((to_json(&signal)?, matches!(signal, Signal::Result { .. } | Signal::Raised))))
        {
            Ok(written) => written,
            Err(error) => {
                self.cancel();
                (format!(r#"{{"signal":"error","error":{}}}"#, error_json(&error)), true)
            }
        }
    }

    /// An autopilot or a watch outlives an exception, and may then finish or be cancelled like any other.
    fn last_signal(&self) -> Result<Signal> {
        let ended = self.handle.wait();
        let has_outlived = ended.as_ref().is_ok_and(|it| matches!(it.status, RunStatus::Done | RunStatus::Cancelled));
        if self.has_raised.load(Ordering::SeqCst) && !has_outlived {
            return Ok(Signal::Raised);
        }
        ended.map(|result| Signal::Result { result: result.into() })
    }

    /// Gives a call its reply: a JSON string, or a [`Reply`]. Anything else ends the run, and is returned as an error.
    pub fn answer(&self, call: u32, reply: &str) -> Result<()> {
        const WHAT: &str = "the provider's reply";
        let read = from_json(WHAT, reply).and_then(|value| match value {
            Value::String(text) => Ok(Reply::from(text)),
            Value::Object(_) => from_json(WHAT, reply),
            _ => Err(Error::usage(format!("{WHAT} is neither text nor a mapping"))),
        });
        let read = read.map_err(|error| error.with_hint("return text, or a mapping with `text` and perhaps `usage`"));
        let error = read.as_ref().err().cloned();
        self.provider.answer(call, read.map_err(|error| Failure::from(error).having_spent(Spent::Unknown)));
        error.map_or(Ok(()), Err)
    }

    /// Says that the host's provider raised an exception. The run ends, and can be resumed.
    pub fn fail(&self, call: u32, exception: &str) {
        self.has_raised.store(true, Ordering::SeqCst);
        self.provider.answer(call, Err(Error::usage(format!("the provider raised {exception}")).into()));
    }

    /// Answers a `question` event.
    pub fn reply(&self, key: &str, answer: Option<String>) -> Result<()> {
        self.handle.reply(key, answer)
    }

    /// Ends the run and its child processes.
    pub fn cancel(&self) {
        self.handle.cancel();
    }
}
