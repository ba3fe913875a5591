//! Calls of the host's functions. Each goes out as a signal, and its answer comes back by number.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::channel::oneshot;
use serde::Serialize;
use serde_json::{Map, Value};
use squads_core::provider::Request;
use squads_core::spans::{self, SpanEvent};
use squads_core::{Error, Result};

use crate::run::Signal;

/// Which of its functions the host is to call, and with what.
#[derive(Serialize)]
#[serde(tag = "of", rename_all = "snake_case")]
pub enum Call {
    Provider {
        request: Box<Request>,
    },
    Tool(ToolCall),
    /// Whether a person has to see this call of a tool.
    Approval(ToolCall),
    /// The check of an answer against `output_type`.
    Value {
        json: String,
    },
}

#[derive(Serialize)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Map<String, Value>,
    pub context: Caller,
}

/// What a tool is told of its call.
#[derive(Serialize)]
pub struct Caller {
    pub run: String,
    pub agent: String,
    pub user: Option<String>,
    pub memory: Option<String>,
    pub call_key: String,
}

/// Why a call has no answer.
pub enum Fault {
    /// The host's function raised this.
    Raised(String),
    /// It returned something of another shape.
    Unreadable(Error),
}

/// Hands a call its answer as JSON, or what was raised, and says whether that could be read.
type Finish = Box<dyn FnOnce(Result<&str, &str>) -> Result<()> + Send>;

struct Open {
    finish: Finish,
    pieces: flume::Sender<String>,
}

pub struct Calls {
    signals: flume::Sender<Signal>,
    made: AtomicU32,
    open: Mutex<HashMap<u32, Open>>,
}

impl Calls {
    pub fn new(signals: flume::Sender<Signal>) -> Self {
        Self { signals, made: AtomicU32::new(0), open: Mutex::default() }
    }

    /// Has the host make a call, and gives what `read` makes of its answer.
    pub async fn make<T: Send + 'static>(&self, what: Call, read: fn(&str) -> Result<T>) -> Result<T, Fault> {
        self.make_streamed(what, read, |_| {}).await
    }

    /// The same, where `hear` gets each piece of text that comes before the answer.
    pub async fn make_streamed<T: Send + 'static>(
        &self,
        what: Call,
        read: fn(&str) -> Result<T>,
        mut hear: impl FnMut(&str),
    ) -> Result<T, Fault> {
        let ((caller, answer), (pieces, heard)) = (oneshot::channel(), flume::unbounded());
        let finish = move |said: Result<&str, &str>| {
            let answer = said.map(read).map_err(|exception| Fault::Raised(exception.to_owned()));
            let unreadable = answer.as_ref().ok().and_then(|read| read.as_ref().err()).cloned();
            caller.send(answer.and_then(|read| read.map_err(Fault::Unreadable))).ok();
            unreadable.map_or(Ok(()), Err)
        };
        let call = self.made.fetch_add(1, Ordering::Relaxed);
        self.open().insert(call, Open { finish: Box::new(finish), pieces });
        let _open = OpenCall { calls: self, call };
        self.signals.send(Signal::Call { call, span: spans::current(), what: Box::new(what) }).ok();
        // The end of the call drops the sender.
        while let Ok(piece) = heard.recv_async().await {
            hear(&piece);
        }
        answer.await.unwrap_or_else(|_| Err(Fault::Unreadable(Error::failed("the program gave no answer"))))
    }

    /// Tells the host that a span has started or ended.
    pub fn tell(&self, span: SpanEvent) {
        self.signals.send(Signal::Span { span: Box::new(span) }).ok();
    }

    /// Ends a call, unless the run has given up on it.
    pub fn finish(&self, call: u32, said: Result<&str, &str>) -> Result<()> {
        let open = self.open().remove(&call);
        open.map_or(Ok(()), |open| (open.finish)(said))
    }

    /// Passes on a piece of a call's text, and says whether the run still waits for that call.
    pub fn stream(&self, call: u32, piece: String) -> bool {
        self.open().get(&call).is_some_and(|open| open.pieces.send(piece).is_ok())
    }

    fn open(&self) -> MutexGuard<'_, HashMap<u32, Open>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Fault {
    /// The error that ends the run, where `function` is at fault.
    pub fn of(self, function: &str) -> Error {
        match self {
            Self::Raised(exception) => Error::usage(format!("{function} raised {exception}")),
            Self::Unreadable(error) => error,
        }
    }
}

/// Tells the host when a time-out or a cancel drops a call, so that it can stop its own work.
struct OpenCall<'a> {
    calls: &'a Calls,
    call: u32,
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if self.calls.open().remove(&self.call).is_some() {
            self.calls.signals.send(Signal::Abandon { call: self.call }).ok();
        }
    }
}
