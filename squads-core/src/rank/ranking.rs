//! Scores the blocks of some logs against a query.
//!
//! A block's own score is BM25. But an answer often lacks the words of its question, which stand in the
//! heading or a few lines away, so a block also gets a share of the scores around it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::blocks::LOWEST_HEADING;
use super::bm25::Bm25;
use super::cohesion::Cohesion;
use super::segment::Hit;
use super::{Index, Query};

/// The usual weight of length for separate notes, and less where blocks go on from one another and short ones only link.
const LENGTH_WEIGHTS: [f32; 2] = [0.75, 0.5];
/// What a single Chinese character counts, where a pair counts 1.
const CHARACTER: f32 = 0.3;
/// The shares of the best block one away, and of the best two away.
const NEIGHBOURS: [f32; 2] = [0.5, 0.4];
/// The shares of the entry's best block, and of the best use of each term in the entry.
const ENTRY_BEST: f32 = 0.3;
const ENTRY_TERMS: f32 = 0.2;
/// A block that opens with a word of the query is about it, as `Acme: wants a refund` is about Acme.
const SUBJECT: f32 = 1.5;
/// An entry's first block tends to sum it up, and gets so much more.
const OPENING: f32 = 0.25;

/// A block of one of the logs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub log: usize,
    pub block: usize,
}

pub struct Ranking<'a> {
    logs: Vec<Scores<'a>>,
}

struct Scores<'a> {
    index: &'a Index,
    /// What the weights of a block's surroundings are multiplied by.
    trust: f32,
    /// Each block's BM25.
    own: Vec<f32>,
    marks: Vec<Marks>,
    entries: Vec<Entry>,
    hits: Vec<Hit>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The score of its heading, and in the end also of those above that.
    heading: f32,
    /// The sum of each term's best score in its other blocks.
    terms: f32,
    /// The score of its best block.
    best: f32,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    has_word: bool,
    is_subject: bool,
}

impl<'a> Ranking<'a> {
    /// The logs count as one collection, so that their scores can be compared.
    pub fn new(query: &Query, indexes: impl IntoIterator<Item = &'a Index>) -> Self {
        let indexes = Vec::from_iter(indexes);
        let cohesion: Cohesion = indexes.iter().flat_map(|index| index.segments()).map(|it| it.cohesion).sum();
        let mut logs = Vec::from_iter(indexes.into_iter().map(|index| Scores::new(index, cohesion.trust())));
        let blocks = logs.iter().map(|log| log.index.blocks()).sum();
        let length_weight = LENGTH_WEIGHTS[usize::from(cohesion.trust() == 1.0)];
        let bm25 = Bm25::new(blocks, logs.iter().map(|log| log.index.words).sum(), length_weight);
        for (term, is_word) in query.words().map(|it| (it, true)).chain(query.characters().map(|it| (it, false))) {
            logs.iter_mut().for_each(|log| log.index.find(term, &mut log.hits));
            let worth =
                bm25.rarity(logs.iter().map(|log| log.hits.len()).sum()) * if is_word { 1.0 } else { CHARACTER };
            logs.iter_mut().for_each(|log| log.credit(&bm25, worth, is_word));
        }
        logs.iter_mut().for_each(Scores::inherit_headings);
        Self { logs }
    }

    /// Whether the block itself has a word of the query.
    pub fn has_word(&self, place: Place) -> bool {
        self.logs[place.log].marks[place.block].has_word
    }

    /// The blocks that score at all. Of equals, those of an earlier log come first, and then the newer.
    pub fn best_first(&self) -> impl Iterator<Item = Place> {
        // Positive floats sort as their bits do. An entry's blocks are scored only once one of them may be next.
        let ceilings = self.logs.iter().zip(0_u32..).flat_map(|(scores, log)| {
            let scoring = scores.entries.iter().zip(0_u32..).filter(|(entry, _)| entry.heading + entry.best > 0.0);
            scoring.map(move |(entry, number)| (scores.ceiling(entry).to_bits(), log, number))
        });
        let (mut entries, mut blocks) = (BinaryHeap::from_iter(ceilings), BinaryHeap::new());
        std::iter::from_fn(move || {
            while let Some(&(ceiling, log, entry)) = entries.peek()
                && blocks.peek().is_none_or(|(score, _)| ceiling >= *score)
            {
                entries.pop();
                let scores = &self.logs[log as usize];
                let key =
                    |(block, score): (_, f32)| (score.to_bits(), Reverse((log, scores.index.by_age(block) as u32)));
                blocks.extend(scores.of_entry(entry as usize).map(key));
            }
            let (_, Reverse((log, age))) = blocks.pop()?;
            Some(Place { log: log as usize, block: self.logs[log as usize].index.by_age(age as usize) })
        })
    }
}

impl<'a> Scores<'a> {
    fn new(index: &'a Index, trust: f32) -> Self {
        let (own, marks) = (vec![0.0; index.blocks()], vec![Marks::default(); index.blocks()]);
        Self { index, trust, own, marks, entries: vec![Entry::default(); index.entries.len() - 1], hits: Vec::new() }
    }

    /// Adds the scores of the term that `hits` are of.
    fn credit(&mut self, bm25: &Bm25, worth: f32, is_word: bool) {
        let (mut entry, mut best) = (u32::MAX, 0.0);
        for hit in &self.hits {
            let (block, node) = (hit.block as usize, &self.index.outline[hit.block as usize]);
            let score = worth * bm25.share(hit.times.into(), node.words.into());
            let totals = &mut self.entries[node.entry as usize];
            self.marks[block].has_word |= is_word;
            if node.level <= LOWEST_HEADING {
                totals.heading += score;
                continue;
            }
            self.own[block] += score;
            totals.best = totals.best.max(self.own[block]);
            self.marks[block].is_subject |= is_word && hit.opens_block;
            if std::mem::replace(&mut entry, node.entry) != node.entry {
                best = 0.0;
            }
            totals.terms += (score - best).max(0.0);
            best = score.max(best);
        }
    }

    fn inherit_headings(&mut self) {
        for entry in 0..self.entries.len() {
            if let Some(parent) = self.index.with_parents(self.index.entries[entry] as usize).nth(1) {
                self.entries[entry].heading += self.entries[self.index.outline[parent].entry as usize].heading;
            }
        }
    }

    /// A block's score, from its BM25 and that of the best block one away and two away.
    fn score(&self, [own, near, far]: [f32; 3], entry: &Entry, is_subject: bool, is_opening: bool) -> f32 {
        let around = NEIGHBOURS[0] * near + NEIGHBOURS[1] * far + ENTRY_BEST * entry.best + ENTRY_TERMS * entry.terms;
        let subject = if is_subject { SUBJECT } else { 1.0 };
        let opening = if is_opening { 1.0 + self.trust * OPENING } else { 1.0 };
        (own + entry.heading + self.trust * around) * subject * opening
    }

    /// What no block of `entry` scores more than.
    fn ceiling(&self, entry: &Entry) -> f32 {
        self.score([entry.best; 3], entry, true, true)
    }

    /// The blocks of an entry that say something by themselves, with their scores.
    fn of_entry(&self, entry: usize) -> impl Iterator<Item = (usize, f32)> {
        let (start, end) = (self.index.entries[entry] as usize, self.index.entries[entry + 1] as usize);
        let start = start + usize::from(!self.index.stands_alone(start));
        let (own, totals) = (&self.own[start..end], &self.entries[entry]);
        let score_at = |at: usize| own.get(at).copied().unwrap_or(0.0);
        self.marks[start..end].iter().enumerate().map(move |(at, marks)| {
            let around = [0, 1, 2].map(|away| score_at(at.wrapping_sub(away)).max(score_at(at + away)));
            (start + at, self.score(around, totals, marks.is_subject, at == 0))
        })
    }
}
