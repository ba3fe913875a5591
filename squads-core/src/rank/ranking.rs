//! Scores the blocks of some logs against a query.
//!
//! A block's own score is BM25. But an answer often lacks the words of its question, which stand in the
//! heading or a few lines away, so a block also gets a share of the scores around it.

use std::cmp::Reverse;
use std::ops::Range;

use super::best_first::{BATCH, BestFirst};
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
/// A word is rare if no more blocks have it than this, and no more than one in so many.
const RARE: [usize; 2] = [24, 64];

/// A block of one of the logs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub log: usize,
    pub block: usize,
}

pub struct Ranking<'a> {
    logs: Vec<Scores<'a>>,
    /// Each use of a rare word, with the number of blocks that have that word.
    rare: Vec<(usize, Place)>,
}

/// Those of one log.
pub(super) struct Scores<'a> {
    pub index: &'a Index,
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
    has_subject: bool,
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
        let mut rare = Vec::new();
        for (term, is_word) in query.words().map(|it| (it, true)).chain(query.characters().map(|it| (it, false))) {
            logs.iter_mut().for_each(|log| log.index.find(term, &mut log.hits));
            let having: usize = logs.iter().map(|log| log.hits.len()).sum();
            let worth = bm25.rarity(having) * if is_word { 1.0 } else { CHARACTER };
            logs.iter_mut().for_each(|log| log.credit(&bm25, worth, is_word));
            if is_word && having <= RARE[0].min(blocks.div_ceil(RARE[1])) {
                for (log, scores) in logs.iter().enumerate() {
                    rare.extend(scores.hits.iter().map(|hit| (having, Place { log, block: hit.block as usize })));
                }
            }
        }
        logs.iter_mut().for_each(Scores::inherit_headings);
        Self { logs, rare }
    }

    /// Whether the block itself has a word of the query.
    pub fn has_word(&self, place: Place) -> bool {
        self.logs[place.log].marks[place.block].has_word
    }

    /// The blocks that score at all. Of equals, those of an earlier log come first, and then the newer.
    pub fn best_first(&self) -> impl Iterator<Item = Place> {
        BestFirst::new(&self.logs)
    }

    /// The blocks that have a rare word of the query, the rarest first. For a heading it is the block under it.
    ///
    /// In a long query, a name that one block has is outscored by all the blocks that share several everyday words.
    pub fn rarest_first(&self) -> impl Iterator<Item = Place> {
        let mut uses = Vec::from_iter(self.rare.iter().map(|&(having, Place { log, block })| {
            let Scores { index, own, .. } = &self.logs[log];
            let block = (block..index.blocks()).find(|block| index.stands_alone(*block)).unwrap_or(block);
            (having, Reverse(own[block].to_bits()), log, index.by_age(block), block)
        }));
        uses.sort_unstable();
        uses.into_iter().map(|(_, _, log, _, block)| Place { log, block })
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
            totals.best = higher(totals.best, self.own[block]);
            self.marks[block].is_subject |= is_word & hit.opens_block;
            totals.has_subject |= is_word & hit.opens_block;
            best *= f32::from(std::mem::replace(&mut entry, node.entry) == node.entry);
            totals.terms += higher(score - best, 0.0);
            best = higher(score, best);
        }
    }

    fn inherit_headings(&mut self) {
        if self.entries.iter().all(|entry| entry.heading == 0.0) {
            return;
        }
        for entry in 0..self.entries.len() {
            if let Some(parent) = self.index.with_parents(self.index.entries[entry] as usize).nth(1) {
                self.entries[entry].heading += self.entries[self.index.outline[parent].entry as usize].heading;
            }
        }
    }

    /// A block's score before any boost, from its BM25 and that of the best block one away and two away.
    fn plain_score(&self, [own, near, far]: [f32; 3], entry: &Entry) -> f32 {
        let around = NEIGHBOURS[0] * near + NEIGHBOURS[1] * far + (ENTRY_BEST * entry.best + ENTRY_TERMS * entry.terms);
        own + entry.heading + self.trust * around
    }

    fn opening_boost(&self) -> f32 {
        1.0 + self.trust * OPENING
    }

    /// Each entry that scores at all, with what none of its blocks scores more than.
    pub fn ceilings(&self) -> impl Iterator<Item = (usize, f32)> {
        let scoring = self.entries.iter().enumerate().filter(|(_, entry)| entry.heading + entry.best > 0.0);
        scoring.map(|(number, entry)| {
            let most = |own, is_subject| self.plain_score([own, entry.best, entry.best], entry) * boost(is_subject);
            // Its opening is its first block, or the one after its heading.
            let first = self.index.entries[number] as usize;
            let openings = self.own[first..].iter().zip(&self.marks[first..]).take(2);
            let openings = openings.map(|(own, marks)| most(*own, marks.is_subject) * self.opening_boost());
            (number, openings.fold(most(entry.best, entry.has_subject), higher))
        })
    }

    /// The blocks of an entry that say something by themselves.
    pub fn blocks_of(&self, entry: usize) -> Range<usize> {
        let (start, end) = (self.index.entries[entry] as usize, self.index.entries[entry + 1] as usize);
        start + usize::from(!self.index.stands_alone(start))..end
    }

    /// The scores of up to [`BATCH`] blocks of an entry from `first` on, and then zeros.
    pub fn batch(&self, entry: usize, first: usize) -> [f32; BATCH] {
        let (all, totals) = (self.blocks_of(entry), &self.entries[entry]);
        // With two more at each end, so that no block needs a test for the entry's edge.
        let mut own = [0.0; BATCH + 4];
        let known = first.saturating_sub(2).max(all.start)..all.end.min(first + BATCH + 2);
        own[known.start + 2 - first..known.end + 2 - first].copy_from_slice(&self.own[known]);
        let mut scores = [0.0; BATCH];
        scores.iter_mut().zip(&self.marks[first..all.end]).for_each(|(score, marks)| *score = boost(marks.is_subject));
        for (score, own) in scores.iter_mut().zip(own.windows(5)) {
            *score *= self.plain_score([own[2], higher(own[1], own[3]), higher(own[0], own[4])], totals);
        }
        scores[0] *= if first == all.start { self.opening_boost() } else { 1.0 };
        scores
    }
}

fn boost(is_subject: bool) -> f32 {
    1.0 + (SUBJECT - 1.0) * f32::from(is_subject)
}

/// No score is NaN, and `f32::max` spends most of its time on that case.
pub(super) fn higher(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
