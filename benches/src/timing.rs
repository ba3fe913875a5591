//! Timing, in a way that a busy machine disturbs as little as can be.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// The times that one contestant took. Contestants take turns, so that they meet the same noise.
#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    /// Times `work` once.
    pub fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = black_box(work());
        self.0.push(began.elapsed());
        result
    }

    /// Adds a time that was taken elsewhere.
    pub fn add(&mut self, time: Duration) {
        self.0.push(time);
    }

    /// The median, in milliseconds.
    pub fn median(&self) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_unstable();
        sorted[sorted.len() / 2].as_secs_f64() * 1e3
    }
}

/// The word for a figure against its target.
pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
