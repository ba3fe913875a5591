//! Tells whether the blocks of a log go on from one another, as in a report, or are a list of separate notes.
//!
//! Where they go on, a rare word comes back within two blocks about four times as often as chance has it.
//! Where they do not, a match says nothing of its neighbours, and they would only take the room of other matches.

use std::iter::Sum;

/// A word is rare if no more than one in so many blocks has it.
const RARE: usize = 16;
/// What is assumed before anything is counted, so that a short log passes for cohesive.
const PRIOR: Cohesion = Cohesion { returns: 30.0, by_chance: 10.0 };

#[derive(Clone, Copy, Default)]
pub struct Cohesion {
    /// How often a rare word came back within two blocks.
    pub returns: f32,
    pub by_chance: f32,
}

impl Cohesion {
    /// Counts one term, from the block of each of its uses, in order, among so many `blocks`.
    pub fn add(&mut self, uses: impl Iterator<Item = u32> + Clone, blocks: usize) {
        let steps = uses.clone().zip(uses.skip(1)).map(|(last, next)| next - last).filter(|step| *step > 0);
        let (repeats, returns) = steps.fold((0, 0), |(all, near), step| (all + 1, near + usize::from(step <= 2)));
        if (repeats + 1) * RARE <= blocks {
            self.returns += returns as f32;
            self.by_chance += (2 * repeats * (repeats + 1)) as f32 / blocks as f32;
        }
    }

    /// How far a block's surroundings are to be trusted, up to 1. It moves in steps, so one more entry seldom changes it.
    pub fn trust(self) -> f32 {
        match (self.returns + PRIOR.returns) / (self.by_chance + PRIOR.by_chance) {
            ..1.5 => 0.1,
            1.5..2.2 => 0.5,
            _ => 1.0,
        }
    }
}

impl Sum for Cohesion {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |a, b| Self { returns: a.returns + b.returns, by_chance: a.by_chance + b.by_chance })
    }
}
