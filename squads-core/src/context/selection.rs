//! Some blocks of one log, and how they stand on the page: in their order, under their headings, with gaps marked.

use std::ops::Range;

use foldhash::{HashSet, HashSetExt};

use super::cut::{Frame, Section, end_with};
use super::{BlockReason, TakenBlock};
use crate::parse::fences::missing_closer;
use crate::rank::{Index, Indexed};
use crate::tokens::Counter;

const GAP: &str = "…\n";
const CONFLICT: &str = "[It holds an unresolved merge conflict, so its parts may disagree. Take none as settled.]\n\n";
/// Hardly any block has more.
const MOST_BYTES_PER_TOKEN: usize = 7;
/// Room is made for so many at the start.
const USUAL_BLOCKS: usize = 128;

pub struct Selection<'a> {
    log: &'a dyn Indexed,
    counter: Counter<'a>,
    /// What stands above the blocks.
    top: String,
    gap_tokens: usize,
    /// In the order they were taken, each after those that it stands under.
    taken: Vec<Taken<'a>>,
    numbers: HashSet<usize>,
}

struct Taken<'a> {
    block: usize,
    text: &'a str,
    tokens: usize,
    reason: BlockReason,
}

impl<'a> Selection<'a> {
    pub fn new(log: &'a dyn Indexed, frame: &Frame<'_>, counter: Counter<'a>) -> Self {
        let mut top = String::new();
        frame.push_heading(&mut top);
        frame.push_marker(&mut top, "Text at each …");
        top.extend(log.index().has_conflict().then_some(CONFLICT));
        let (taken, numbers) = (Vec::with_capacity(USUAL_BLOCKS), HashSet::with_capacity(USUAL_BLOCKS));
        Self { log, counter, top, gap_tokens: counter.count_piece(GAP), taken, numbers }
    }

    pub fn index(&self) -> &'a Index {
        self.log.index()
    }

    pub fn has(&self, block: usize) -> bool {
        self.numbers.contains(&block)
    }

    /// How many it holds.
    pub fn blocks(&self) -> usize {
        self.taken.len()
    }

    /// Takes `block`, with those above it that are not taken yet, unless that costs more than `most`.
    ///
    /// It gives about how much the page grows, or would. Only [`Self::section`] is exact. It gives nothing if the log has
    /// changed since it was indexed.
    pub fn take(&mut self, block: usize, reason: BlockReason, most: usize) -> Option<usize> {
        let (index, first) = (self.index(), self.taken.len());
        let has = |block: usize| self.numbers.contains(&block);
        let mut tokens = if first == 0 { self.counter.count(&self.top) + self.gap_tokens } else { 0 };
        let (mut gaps, mut child) = (0_isize, None);
        for number in index.with_parents(block).take_while(|number| !has(*number)) {
            let (text, reason) = (self.log.block(number)?, if number == block { reason } else { BlockReason::Heading });
            // Most blocks that are too long need no counting to tell.
            if number == block && text.len() > most.saturating_mul(MOST_BYTES_PER_TOKEN) {
                return Some(usize::MAX);
            }
            let follows = number == 0 || has(number - 1);
            let leads = number + 1 == index.blocks() || has(number + 1) || child == Some(number + 1);
            // It parts a gap in two, shortens one or closes one.
            gaps += 1 - isize::from(follows) - isize::from(leads);
            let taken = Taken { block: number, text, tokens: self.counter.count_piece(text), reason };
            (tokens, child) = (tokens + taken.tokens, Some(number));
            self.taken.insert(first, taken);
        }
        let tokens = tokens.saturating_add_signed(gaps * self.gap_tokens as isize);
        if tokens > most {
            self.taken.truncate(first);
        }
        self.numbers.extend(self.taken[first..].iter().map(|taken| taken.block));
        Some(tokens)
    }

    /// Gives up the block that was taken last, and says how many tokens it took.
    pub fn give_up(&mut self) -> usize {
        let Some(last) = self.taken.pop() else { return 0 };
        self.numbers.remove(&last.block);
        last.tokens
    }

    /// Whether the block that was taken last was so only for the sake of another.
    pub fn ends_with_heading(&self) -> bool {
        self.taken.last().is_some_and(|last| last.reason == BlockReason::Heading)
    }

    fn in_order(&self) -> Vec<&Taken<'a>> {
        let mut taken = Vec::from_iter(&self.taken);
        taken.sort_unstable_by_key(|taken| taken.block);
        taken
    }

    /// The page with its exact count, which is mostly the sum of counts that are known.
    pub fn section(&self) -> Section {
        if self.taken.is_empty() {
            return Section::default();
        }
        let counted = Vec::with_capacity(2 * self.taken.len() + 1);
        let mut page = Page { text: self.top.clone(), counted, outside_fences: self.top.len() };
        page.text.reserve(self.taken.iter().map(|taken| taken.text.len() + GAP.len()).sum());
        let mut next = 0;
        for &Taken { block: number, text, tokens, .. } in self.in_order() {
            let is_code = self.index().is_inside_fence(number);
            if !is_code && (number > next || page.text.ends_with('\n')) {
                page.close_fence();
            }
            if number > next {
                page.push_line(GAP, self.gap_tokens);
            }
            page.push(text, tokens);
            next = number + 1;
        }
        page.close_fence();
        if next < self.index().blocks() {
            page.push_line(GAP, self.gap_tokens);
        }
        end_with(&mut page.text, "\n\n");
        Section { tokens: self.counter.count_joined(&page.text, &page.counted), text: page.text }
    }

    pub fn receipt(&self) -> Vec<TakenBlock> {
        let row = |taken: &Taken<'_>| TakenBlock {
            line: self.index().line(taken.block),
            tokens: self.counter.tokenizer.scale(taken.tokens),
            reason: taken.reason,
        };
        self.in_order().into_iter().map(row).collect()
    }
}

struct Page {
    text: String,
    /// Where each block and gap is, with its tokens.
    counted: Vec<(Range<usize>, usize)>,
    /// The last place that is known to be in no code fence.
    outside_fences: usize,
}

impl Page {
    fn push(&mut self, text: &str, tokens: usize) {
        self.counted.push((self.text.len()..self.text.len() + text.len(), tokens));
        self.text.push_str(text);
    }

    fn push_line(&mut self, line: &str, tokens: usize) {
        end_with(&mut self.text, "\n");
        self.push(line, tokens);
    }

    fn close_fence(&mut self) {
        end_with(&mut self.text, "\n");
        if let Some(closer) = missing_closer(&self.text[self.outside_fences..]) {
            self.text.extend([&closer, "\n"]);
        }
        self.outside_fences = self.text.len();
    }
}
