//! A child that is talked to over its standard input and output, for as long as it is held.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tokio::time::timeout;

use super::tree::Tree;
use super::{Command, Exit, LAST_OUTPUT, plain};
use crate::error::{AtPath, Error, Result};
use crate::threads::locked;

const KEPT_BYTES: usize = 16 << 10;
/// How long a child that is let go has to notice that its input has closed.
const TIME_TO_LEAVE: Duration = Duration::from_millis(500);

/// The child ends, with all that it started, once this is dropped.
pub struct Piped {
    last_errors: Arc<Mutex<Tail>>,
    exit: watch::Receiver<Option<Exit>>,
}

/// The end of a stream, and the length of all of it.
#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    total: usize,
}

impl Command {
    /// Starts it, and gives its output and its input. This needs the runtime.
    pub(crate) fn start_piped(self) -> Result<(Piped, ChildStdout, ChildStdin)> {
        let mut tree = Tree::start(self.prepare()?).at(&self.program)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = tree.pipes() else {
            return Err(Error::io(&self.program, io::ErrorKind::BrokenPipe.into()));
        };
        let (last_errors, (ended, exit)) = (Arc::default(), watch::channel(None));
        let reading = tokio::spawn(keep_end(stderr, Arc::clone(&last_errors)));
        tokio::spawn(async move {
            let status = tokio::select! {
                status = tree.wait() => status.ok(),
                () = ended.closed() => timeout(TIME_TO_LEAVE, tree.wait()).await.ok().and_then(Result::ok),
            };
            tree.end().await;
            timeout(LAST_OUTPUT, reading).await.ok();
            ended.send_replace(Some(status.and_then(|status| status.code()).map_or(Exit::Signal, Exit::Code)));
        });
        Ok((Piped { last_errors, exit }, stdout, stdin))
    }
}

impl Piped {
    /// How it ended, if it has or does so in a moment.
    pub async fn exit(&self) -> Option<Exit> {
        *timeout(LAST_OUTPUT, self.exit.clone().wait_for(Option::is_some)).await.ok()?.ok()?
    }

    /// How many bytes it has written to its standard error.
    pub fn errors_written(&self) -> usize {
        locked(&self.last_errors).total
    }

    /// The end of what it has written there after so many `bytes`.
    pub fn errors_after(&self, bytes: usize) -> String {
        let mut tail = locked(&self.last_errors);
        let older = tail.bytes.len().saturating_sub(tail.total - bytes);
        plain(&String::from_utf8_lossy(&tail.bytes.make_contiguous()[older..]))
    }
}

async fn keep_end(mut pipe: ChildStderr, tail: Arc<Mutex<Tail>>) {
    let mut buffer = vec![0; KEPT_BYTES];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        let Tail { bytes, total } = &mut *locked(&tail);
        bytes.extend(&buffer[..length]);
        bytes.drain(..bytes.len().saturating_sub(KEPT_BYTES));
        *total += length;
    }
}
