//! A run that is under way, as its caller sees it.
//!
//! Each run has a thread and a runtime of its own. So it needs no runtime from its caller, its
//! syncs never stall the caller's executor, and a forked process inherits no pool of dead threads.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use flume::{Receiver, RecvTimeoutError};

use crate::error::{Error, Result};
use crate::journal::RunResult;
use crate::step::{Event, Link};

/// Flows nest futures deeply, and unoptimised builds keep them all on the stack.
const STACK_BYTES: usize = 16 << 20;

/// A run that is under way. Dropping it cancels the run.
///
/// A run that ends in failure still gives a [`RunResult`], whose `status` says so. An [`Error`] means
/// that it could not start.
pub struct RunHandle {
    link: Link,
    /// Closes once the result is in, since the run's thread holds the only sender.
    events: Receiver<Event>,
    result: Arc<OnceLock<Result<RunResult>>>,
}

impl RunHandle {
    pub(super) fn spawn(work: impl AsyncFnOnce(Link) -> Result<RunResult> + Send + 'static) -> Self {
        let (sender, events) = flume::unbounded();
        let while_running = sender.downgrade();
        let link = Link::new(move |event| {
            while_running.upgrade().and_then(|sender| sender.send(event).ok());
        });
        let handle = Self { link: link.clone(), events, result: Arc::default() };
        let result = Arc::clone(&handle.result);
        let started = thread::Builder::new().name("squads-run".into()).stack_size(STACK_BYTES).spawn(move || {
            let played = panic::catch_unwind(AssertUnwindSafe(|| {
                let runtime =
                    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_start)?;
                let played = runtime.block_on(work(link));
                // A name lookup that hangs must not hold up the result.
                runtime.shutdown_background();
                played
            }));
            result.get_or_init(|| played.unwrap_or_else(|_| Err(Error::failed("the run panicked"))));
            drop(sender);
        });
        if let Err(error) = started {
            handle.result.get_or_init(|| Err(cannot_start(error)));
        }
        handle
    }

    /// The next event, or nothing once the run has ended.
    pub async fn next_event(&self) -> Option<Event> {
        self.events.recv_async().await.ok()
    }

    /// Blocks for the next event, for at most `patience`. `Ready(None)` means that the run has ended.
    pub fn poll_event(&self, patience: Duration) -> Poll<Option<Event>> {
        match self.events.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => Poll::Pending,
            event => Poll::Ready(event.ok()),
        }
    }

    /// Answers the [`Event::Question`] with this key. With no `answer`, the run stops and waits to be resumed.
    pub fn reply(&self, key: &str, answer: Option<String>) -> Result<()> {
        self.link.reply(key, answer)
    }

    /// Ends the run and its child processes. It can be resumed.
    pub fn cancel(&self) {
        self.link.cancel.cancel();
    }

    /// Waits for the result, passing over events that have not been taken.
    pub async fn finish(&self) -> Result<RunResult> {
        while self.next_event().await.is_some() {}
        self.result.wait().clone()
    }

    /// Blocks until the result is in, passing over events that have not been taken.
    pub fn wait(&self) -> Result<RunResult> {
        self.events.iter().for_each(drop);
        self.result.wait().clone()
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        self.cancel();
    }
}

fn cannot_start(error: std::io::Error) -> Error {
    Error::failed(format!("the run could not start: {error}"))
}
