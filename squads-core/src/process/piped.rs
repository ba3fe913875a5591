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
    last_errors: Arc<Mutex<VecDeque<u8>>>,
    exit: watch::Receiver<Option<Exit>>,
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

    /// The end of its standard error so far.
    pub fn last_errors(&self) -> String {
        plain(&String::from_utf8_lossy(locked(&self.last_errors).make_contiguous()))
    }
}

async fn keep_end(mut pipe: ChildStderr, kept: Arc<Mutex<VecDeque<u8>>>) {
    let mut buffer = vec![0; KEPT_BYTES];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        let mut kept = locked(&kept);
        kept.extend(&buffer[..length]);
        let excess = kept.len().saturating_sub(KEPT_BYTES);
        kept.drain(..excess);
    }
}
