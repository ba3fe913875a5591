//! Gives the blocks of some logs in the order of their scores, and does no more work than those taken need.
//!
//! An entry's blocks are scored only once its ceiling says that one of them may be next. They are then kept in batches,
//! of which only the best block waits in the queue, since most are never asked for.

use std::collections::BinaryHeap;

use super::Place;
use super::ranking::{Scores, higher};
use crate::parse::dates::End;

pub const BATCH: usize = 32;
/// Room is made for so many at the start.
const USUAL_BATCHES: usize = 128;

pub struct BestFirst<'a> {
    logs: &'a [Scores<'a>],
    /// The entries that have not been scored yet, by their ceilings.
    entries: BinaryHeap<Key>,
    /// The best block that is left of each batch.
    blocks: BinaryHeap<Key>,
    batches: Vec<Batch>,
}

struct Batch {
    first: Place,
    /// Zero for a block that has been given.
    scores: [f32; BATCH],
}

/// Sorts by score, then the earlier log and then the lower age, in one comparison. Positive floats sort as their bits do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    /// `number` is that of the entry or the batch.
    fn new(score: f32, log: usize, age: usize, number: usize) -> Self {
        let parts = [score.to_bits(), !(log as u32), !(age as u32), number as u32];
        Self(parts.into_iter().fold(0, |key, part| key << 32 | u128::from(part)))
    }

    /// The log, the age and the number.
    fn parts(self) -> [usize; 3] {
        [!(self.0 >> 64) as u32, !(self.0 >> 32) as u32, self.0 as u32].map(|part| part as usize)
    }
}

impl<'a> BestFirst<'a> {
    pub fn new(logs: &'a [Scores<'a>]) -> Self {
        let mut entries = Vec::with_capacity(logs.iter().map(|log| log.index.entries.len()).sum());
        for (log, scores) in logs.iter().enumerate() {
            entries.extend(scores.ceilings().map(|(entry, ceiling)| Key::new(ceiling, log, 0, entry)));
        }
        let (blocks, batches) = (BinaryHeap::with_capacity(USUAL_BATCHES), Vec::with_capacity(USUAL_BATCHES));
        Self { logs, entries: entries.into(), blocks, batches }
    }

    fn queue_best_of(&mut self, number: usize) {
        let Batch { first, scores } = &self.batches[number];
        let index = self.logs[first.log].index;
        // Four at a time, as the processor compares them.
        let in_fours = |a: [f32; 4], b: &[f32; 4]| std::array::from_fn(|at| higher(a[at], b[at]));
        let best = scores.as_chunks().0.iter().fold([0.0; 4], in_fours).into_iter().fold(0.0, higher);
        let equals = scores.iter().rfold(0_u32, |mask, score| mask << 1 | u32::from(*score == best));
        let newest = if index.newest == End::Head { equals.trailing_zeros() } else { equals.ilog2() };
        if best > 0.0 {
            self.blocks.push(Key::new(best, first.log, index.by_age(first.block + newest as usize), number));
        }
    }
}

impl Iterator for BestFirst<'_> {
    type Item = Place;

    fn next(&mut self) -> Option<Place> {
        while self.entries.peek() > self.blocks.peek() {
            let [log, _, entry] = self.entries.pop()?.parts();
            for block in self.logs[log].blocks_of(entry).step_by(BATCH) {
                self.batches.push(Batch { first: Place { log, block }, scores: self.logs[log].batch(entry, block) });
                self.queue_best_of(self.batches.len() - 1);
            }
        }
        let [log, age, number] = self.blocks.pop()?.parts();
        let (block, batch) = (self.logs[log].index.by_age(age), &mut self.batches[number]);
        batch.scores[block - batch.first.block] = 0.0;
        self.queue_best_of(number);
        Some(Place { log, block })
    }
}
