//! Gives up on a server that sends without end and never finishes an event.
//!
//! genai gathers an error's body, and each line, whole, and tells nothing of the bytes meanwhile. So the work
//! between two events stands in for them: a read brings at most 400 KB, and a long line is searched again each time.

use std::future::poll_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::stream::SelectAll;
use futures::{Stream, StreamExt};

/// One event of several megabytes takes less.
const MOST_WORK: Duration = Duration::from_secs(2);
/// Before the first frame, what comes may be an error's body, which costs memory and hardly any time.
const MOST_FIRST_READS: usize = 128;
/// A server that sends a few bytes at a time has many reads too, but they take less than this together.
const LEAST_FIRST_WORK: Duration = Duration::from_millis(25);
/// A longer read was held up by a stop or a sleep, and counts as this long.
const LONGEST_READ: Duration = Duration::from_millis(500);

pub struct Flood;

pub struct Bounded<'a, S> {
    /// Polls the stream only when it has something, and not whenever another step of the run wakes.
    stream: SelectAll<S>,
    frames: &'a AtomicUsize,
}

impl<'a, S: Stream + Unpin> Bounded<'a, S> {
    /// `frames` counts the whole frames that have come.
    pub fn new(stream: S, frames: &'a AtomicUsize) -> Self {
        Self { stream: futures::stream::select_all([stream]), frames }
    }

    pub async fn next(&mut self) -> Option<Result<S::Item, Flood>> {
        let (mut reads, mut work) = (0, Duration::ZERO);
        poll_fn(|context| {
            let began = Instant::now();
            let polled = self.stream.poll_next_unpin(context);
            let took = began.elapsed().min(LONGEST_READ);
            // A poll that found nothing to read is over in microseconds.
            if took > Duration::from_micros(20) {
                (reads, work) = (reads + 1, work + took);
            }
            let is_first = self.frames.load(Ordering::Relaxed) == 0;
            match polled {
                Poll::Pending
                    if work > MOST_WORK || is_first && reads > MOST_FIRST_READS && work > LEAST_FIRST_WORK =>
                {
                    Poll::Ready(Some(Err(Flood)))
                }
                polled => polled.map(|event| event.map(Ok)),
            }
        })
        .await
    }
}
