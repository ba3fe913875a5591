//! The inverted index of one stretch of a log. It holds none of the text.

use std::sync::{Arc, LazyLock};

use memchr::{memchr, memchr_iter};
use xxhash_rust::xxh3::xxh3_128;

use super::blocks::{LOWEST_HEADING, blocks};
use super::cohesion::Cohesion;
use super::terms::{self, Term};
use super::{Recent, varint};
use crate::parse::dates::{EntryDate, heading_date, item_date};
use crate::parse::has_worded_conflict;
use crate::parse::words::Word;

/// By the hash of their text.
static RECENT: LazyLock<Recent<Arc<Segment>>> = LazyLock::new(|| Recent::new(32 << 20));

pub struct Segment {
    hash: u128,
    pub(super) lines: u32,
    pub(super) has_conflict: bool,
    pub(super) cohesion: Cohesion,
    pub(super) blocks: Vec<Block>,
    /// Sorted: half of each term's hash, and where its postings end.
    terms: Vec<[u32; 2]>,
    /// For each use of a term: twice the blocks skipped since the last, plus one unless it opens its block.
    postings: Vec<u8>,
}

#[derive(Clone, Copy)]
pub(super) struct Block {
    pub start: u32,
    pub line: u32,
    pub words: u16,
    pub level: u8,
}

/// A block that has a term.
pub(super) struct Hit {
    pub block: u32,
    pub times: u16,
    pub opens_block: bool,
}

impl Segment {
    /// The index of `text`, which is built only if this process has not seen it lately.
    pub fn of(text: &str) -> Arc<Self> {
        let hash = xxh3_128(text.as_bytes());
        RECENT.get(hash).unwrap_or_else(|| Self::build(text, hash).remembered())
    }

    fn remembered(self) -> Arc<Self> {
        let segment = Arc::new(self);
        RECENT.insert(segment.hash, Arc::clone(&segment), segment.size());
        segment
    }

    /// The memory that it takes, in bytes.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.blocks) + size_of_val(&*self.terms) + self.postings.len()
    }

    pub fn is_of(&self, text: &str) -> bool {
        self.hash == xxh3_128(text.as_bytes())
    }

    fn build(text: &str, hash: u128) -> Self {
        let starts = blocks(text);
        let ends = starts.iter().skip(1).map(|next| next.at).chain([text.len()]);
        // Each use of a term, as one number that sorts by term and then by place.
        let mut uses: Vec<u64> = Vec::with_capacity(text.len() / 8);
        let mut blocks = Vec::with_capacity(starts.len());
        for ((start, end), number) in starts.iter().zip(ends).zip(0_u64..) {
            let (block, mut words) = (&text[start.at..end], 0_u16);
            let mut add = |term: Term, word: Word<'_>| {
                uses.push(term >> 32 << 32 | number << 1 | u64::from(words > 0));
                words = words.saturating_add(matches!(word, Word::Whole(_)).into());
            };
            terms::split(block, &mut add);
            let first_line = &block[..memchr(b'\n', block.as_bytes()).unwrap_or(block.len())];
            let date = if start.level <= LOWEST_HEADING { heading_date(first_line) } else { item_date(first_line) };
            // As people say it, so that "on 8 May" finds `2027-05-08`.
            date.into_iter().flat_map(EntryDate::spoken).for_each(|day| terms::split(&day, &mut add));
            blocks.push(Block { start: start.at as u32, line: start.line as u32, words, level: start.level });
        }
        uses.sort_unstable();
        let (mut terms, mut postings) = (Vec::new(), Vec::with_capacity(uses.len() * 5 / 4));
        let mut cohesion = Cohesion::default();
        for uses in uses.chunk_by(|a, b| a >> 32 == b >> 32) {
            cohesion.add(uses.iter().map(|used| *used as u32 >> 1), blocks.len());
            let mut last_block = 0;
            for place in uses.iter().map(|used| *used as u32) {
                varint::push(&mut postings, (place - std::mem::replace(&mut last_block, place & !1)).into());
            }
            terms.push([(uses[0] >> 32) as u32, postings.len() as u32]);
        }
        let lines = memchr_iter(b'\n', text.as_bytes()).count() as u32;
        Self { hash, lines, has_conflict: has_worded_conflict(text), cohesion, blocks, terms, postings }
    }

    /// Adds the blocks that have `term` to `hits`, numbered from `first_block`.
    pub(super) fn find(&self, term: Term, first_block: u32, hits: &mut Vec<Hit>) {
        let Some(at) = self.place_of((term >> 32) as u32) else { return };
        let start = at.checked_sub(1).map_or(0, |before| self.terms[before][1]);
        let (mut postings, mut block) = (&self.postings[start as usize..self.terms[at][1] as usize], first_block);
        while let Some(step) = varint::take(&mut postings) {
            block += (step >> 1) as u32;
            match hits.last_mut() {
                Some(hit) if hit.block == block => hit.times = hit.times.saturating_add(1),
                _ => hits.push(Hit { block, times: 1, opens_block: step & 1 == 0 }),
            }
        }
    }

    /// Hashes are spread evenly, so a term lies near its share of the way. That touches less memory than bisecting does.
    fn place_of(&self, wanted: u32) -> Option<usize> {
        let guess = ((u64::from(wanted) * self.terms.len() as u64) >> 32) as usize;
        let (before, after) = self.terms.split_at(guess);
        let lower = after.iter().take_while(|[term, _]| *term < wanted).count();
        let at = guess + lower - before.iter().rev().take_while(|[term, _]| *term >= wanted).count();
        self.terms.get(at).filter(|[term, _]| *term == wanted).map(|_| at)
    }

    pub fn save(&self, bytes: &mut Vec<u8>) {
        let packed = |block: &Block| [block.start, block.line, u32::from(block.words) << 8 | u32::from(block.level)];
        let sizes = [self.blocks.len(), self.terms.len(), self.postings.len()].map(|size| size as u32);
        let Cohesion { returns, by_chance } = self.cohesion;
        let head =
            [self.lines, self.has_conflict.into(), returns.to_bits(), by_chance.to_bits()].into_iter().chain(sizes);
        bytes.extend(self.hash.to_le_bytes());
        bytes.extend(head.chain(self.blocks.iter().flat_map(packed)).flat_map(u32::to_le_bytes));
        bytes.extend(self.terms.as_flattened().iter().flat_map(|number| number.to_le_bytes()));
        bytes.extend(&self.postings);
    }

    /// Takes what [`save`](Self::save) wrote from the start of `bytes`, whose checksum has been checked.
    pub fn load(bytes: &mut &[u8]) -> Option<Arc<Self>> {
        fn rows<const N: usize>(bytes: &mut &[u8], count: u32) -> Option<Vec<[u32; N]>> {
            let numbers = bytes.split_off(..count as usize * N * 4)?.as_chunks().0;
            Some(numbers.as_chunks().0.iter().map(|row: &[_; N]| row.map(u32::from_le_bytes)).collect())
        }
        let hash = u128::from_le_bytes(bytes.split_off(..16)?.try_into().ok()?);
        let [lines, has_conflict, returns, by_chance, blocks, terms, postings] = rows(bytes, 1)?.pop()?;
        let cohesion = Cohesion { returns: f32::from_bits(returns), by_chance: f32::from_bits(by_chance) };
        let unpacked =
            |[start, line, rest]: [u32; 3]| Block { start, line, words: (rest >> 8) as u16, level: rest as u8 };
        let blocks = rows(bytes, blocks)?.into_iter().map(unpacked).collect();
        let (terms, postings) = (rows(bytes, terms)?, bytes.split_off(..postings as usize)?.to_vec());
        Some(Self { hash, lines, has_conflict: has_conflict == 1, cohesion, blocks, terms, postings }.remembered())
    }
}
