//! Reads a stream of events, and gives up on a server that sends without end and never finishes one.
//!
//! genai gathers an error's body, and each line, whole, and tells nothing of the bytes meanwhile. So the work
//! between two events stands in for them: a read brings at most 400 KB, and a long line is searched again each time.
//! That needs the stream to be read on the thread of its connection, where the two take turns.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::{Stream, StreamExt};
use tokio::sync::mpsc;

use crate::error::Result;
use crate::runtime;

/// One event of several megabytes takes less.
const MOST_WORK: Duration = Duration::from_secs(2);
/// Before the first frame, what comes may be an error's body, which costs memory and hardly any time.
const MOST_FIRST_READS: usize = 128;
/// A server that sends a few bytes at a time has many reads too, but they take less than this together.
const LEAST_FIRST_WORK: Duration = Duration::from_millis(25);
/// A longer read was held up by a stop or a sleep, and counts as this long.
const LONGEST_READ: Duration = Duration::from_millis(500);
/// A connection can be used again only if the last bytes of its response are read, which may follow the last event.
const LINGER: Duration = Duration::from_secs(1);
const MOST_QUEUED: usize = 256;

pub struct Flood;

/// The events of `stream`, up to the one that `is_last`. `frames` counts the whole frames that have come.
///
/// Dropping the receiver before then closes the connection.
pub fn events<S: Stream<Item: Send> + Unpin + Send + 'static>(
    mut stream: S,
    frames: Arc<AtomicUsize>,
    is_last: fn(&S::Item) -> bool,
) -> Result<mpsc::Receiver<Result<S::Item, Flood>>> {
    let (sender, receiver) = mpsc::channel(MOST_QUEUED);
    runtime::handle()?.spawn(async move {
        loop {
            let event = tokio::select! {
                biased;
                () = sender.closed() => return,
                event = next(&mut stream, &frames) => event,
            };
            let Some(event) = event else { return };
            let (is_flood, has_ended) = (event.is_err(), event.as_ref().is_ok_and(is_last));
            if sender.send(event).await.is_err() || is_flood {
                return;
            }
            if has_ended {
                return tokio::time::sleep(LINGER).await;
            }
        }
    });
    Ok(receiver)
}

async fn next<S: Stream + Unpin>(stream: &mut S, frames: &AtomicUsize) -> Option<Result<S::Item, Flood>> {
    let (mut reads, mut work) = (0, Duration::ZERO);
    poll_fn(|context| {
        let began = Instant::now();
        let polled = stream.poll_next_unpin(context);
        let took = began.elapsed().min(LONGEST_READ);
        // A poll that found nothing to read is over in microseconds.
        if took > Duration::from_micros(20) {
            (reads, work) = (reads + 1, work + took);
        }
        let is_first = frames.load(Ordering::Relaxed) == 0;
        match polled {
            Poll::Pending if work > MOST_WORK || is_first && reads > MOST_FIRST_READS && work > LEAST_FIRST_WORK => {
                Poll::Ready(Some(Err(Flood)))
            }
            polled => polled.map(|event| event.map(Ok)),
        }
    })
    .await
}
