//! Some blocks of one log, and how they stand on the page: in their order, under their headings, with gaps marked.

use std::collections::BTreeMap;

use super::cut::{Frame, Section, end_with};
use super::{BlockReason, TakenBlock};
use crate::parse::fences::missing_closer;
use crate::rank::{Index, Indexed};
use crate::tokens::Counter;

const GAP: &str = "…\n";
const CONFLICT: &str = "[It holds an unresolved merge conflict, so its parts may disagree. Take none as settled.]\n\n";

pub struct Selection<'a> {
    log: &'a dyn Indexed,
    counter: Counter<'a>,
    /// What stands above the blocks.
    top: String,
    gap_tokens: usize,
    taken: BTreeMap<usize, Taken<'a>>,
}

struct Taken<'a> {
    text: &'a str,
    tokens: usize,
    reason: BlockReason,
}

/// A block with those above it that are not taken yet.
pub struct Offer<'a> {
    blocks: Vec<(usize, Taken<'a>)>,
    /// About how much the page would grow. Only [`Selection::section`] is exact.
    pub tokens: usize,
}

impl<'a> Selection<'a> {
    pub fn new(log: &'a dyn Indexed, frame: &Frame<'_>, counter: Counter<'a>) -> Self {
        let mut top = String::new();
        frame.push_heading(&mut top);
        frame.push_marker(&mut top, "Text at each …");
        top.extend(log.index().has_conflict().then_some(CONFLICT));
        Self { log, counter, top, gap_tokens: counter.count_piece(GAP), taken: BTreeMap::new() }
    }

    pub fn index(&self) -> &'a Index {
        self.log.index()
    }

    pub fn has(&self, block: usize) -> bool {
        self.taken.contains_key(&block)
    }

    pub fn bytes_of(&self, block: usize) -> Option<usize> {
        self.log.block(block).map(str::len)
    }

    /// What it would take to show `block`, or nothing if the log has changed since it was indexed.
    pub fn offer(&self, block: usize, reason: BlockReason) -> Option<Offer<'a>> {
        let mut tokens = if self.taken.is_empty() { self.counter.count(&self.top) + self.gap_tokens } else { 0 };
        let (mut blocks, mut gaps) = (Vec::<(usize, _)>::new(), 0_isize);
        for number in self.index().with_parents(block).take_while(|number| !self.has(*number)) {
            let (text, reason) = (self.log.block(number)?, if number == block { reason } else { BlockReason::Heading });
            let follows = number == 0 || self.has(number - 1);
            let leads = number + 1 == self.index().blocks()
                || self.has(number + 1)
                || blocks.last().is_some_and(|(child, _)| *child == number + 1);
            // It parts a gap in two, shortens one or closes one.
            gaps += 1 - isize::from(follows) - isize::from(leads);
            let taken = Taken { text, tokens: self.counter.count_piece(text), reason };
            tokens += taken.tokens;
            blocks.push((number, taken));
        }
        Some(Offer { blocks, tokens: tokens.saturating_add_signed(gaps * self.gap_tokens as isize) })
    }

    /// Gives the numbers of the blocks that came with it.
    pub fn take(&mut self, offer: Offer<'a>) -> impl Iterator<Item = usize> {
        offer.blocks.into_iter().map(|(number, taken)| {
            self.taken.insert(number, taken);
            number
        })
    }

    /// Gives the tokens that it took.
    pub fn give_up(&mut self, block: usize) -> usize {
        self.taken.remove(&block).map_or(0, |taken| taken.tokens)
    }

    /// Whether `block` was taken only for the sake of another.
    pub fn is_only_heading(&self, block: usize) -> bool {
        self.taken.get(&block).is_some_and(|taken| taken.reason == BlockReason::Heading)
    }

    /// The page with its exact count, which is mostly the sum of counts that are known.
    pub fn section(&self) -> Section {
        if self.taken.is_empty() {
            return Section::default();
        }
        let mut page = Page { text: self.top.clone(), joins: Vec::new(), outside_fences: self.top.len() };
        page.text.reserve(self.taken.values().map(|taken| taken.text.len() + GAP.len()).sum());
        let mut next = 0;
        for (&number, taken) in &self.taken {
            let is_code = self.index().is_inside_fence(number);
            if !is_code && (number > next || page.text.ends_with('\n')) {
                page.close_fence();
            }
            if number > next {
                page.push_line(GAP);
            }
            page.push(taken.text);
            next = number + 1;
        }
        page.close_fence();
        if next < self.index().blocks() {
            page.push_line(GAP);
        }
        end_with(&mut page.text, "\n\n");
        Section { tokens: self.counter.count_joined(&page.text, &page.joins), text: page.text }
    }

    pub fn receipt(&self) -> Vec<TakenBlock> {
        let row = |(block, taken): (&usize, &Taken<'_>)| TakenBlock {
            line: self.index().line(*block),
            tokens: self.counter.tokenizer.scale(taken.tokens),
            reason: taken.reason,
        };
        self.taken.iter().map(row).collect()
    }
}

struct Page {
    text: String,
    /// Where each block and marker starts.
    joins: Vec<usize>,
    /// The last place that is known to be in no code fence.
    outside_fences: usize,
}

impl Page {
    fn push(&mut self, text: &str) {
        self.joins.push(self.text.len());
        self.text.push_str(text);
    }

    fn push_line(&mut self, line: &str) {
        end_with(&mut self.text, "\n");
        self.push(line);
    }

    fn close_fence(&mut self) {
        end_with(&mut self.text, "\n");
        if let Some(closer) = missing_closer(&self.text[self.outside_fences..]) {
            self.push_line(&(closer + "\n"));
        }
        self.outside_fences = self.text.len();
    }
}
