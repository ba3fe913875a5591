//! The blocks of a whole log: its segments in order, and which block stands under which.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::blocks::{CODE, LOWEST_HEADING, RULE, stretches};
use super::segment::Hit;
use super::terms::Term;
use super::{Query, Recent, Segment};
use crate::parse::dates::End;
use crate::parse::entries;

const NO_PARENT: u32 = u32::MAX;
/// In bytes.
const HASHED_END: usize = 1 << 10;

pub struct Index {
    segments: Vec<Placed>,
    pub(super) outline: Vec<Node>,
    /// The first block of each entry, and then the number of blocks. An entry runs from a heading or a rule to the next.
    pub(super) entries: Vec<u32>,
    /// How many it holds, less the common ones.
    pub words: u64,
    /// The end that holds its newest entries.
    pub newest: End,
}

struct Placed {
    segment: Arc<Segment>,
    first_block: usize,
    first_line: usize,
}

pub(super) struct Node {
    parent: u32,
    pub entry: u32,
    pub words: u16,
    pub level: u8,
}

impl Index {
    pub fn new(in_order: impl IntoIterator<Item = Arc<Segment>>, newest: End) -> Self {
        let (mut segments, mut outline, mut entries) = (Vec::new(), Vec::<Node>::new(), Vec::new());
        let (mut first_line, mut words) = (1, 0);
        for segment in in_order {
            let first_block = outline.len();
            for block in &segment.blocks {
                let number = outline.len() as u32;
                let mut parent = number.wrapping_sub(1);
                while let Some(node) =
                    outline.get(parent as usize).filter(|it| it.level >= block.level || it.level == RULE)
                {
                    parent = node.parent;
                }
                if block.level <= RULE || number == 0 {
                    entries.push(number);
                }
                outline.push(Node { parent, entry: entries.len() as u32 - 1, words: block.words, level: block.level });
                words += u64::from(block.words);
            }
            let lines = segment.lines as usize;
            segments.push(Placed { segment, first_block, first_line });
            first_line += lines;
        }
        entries.push(outline.len() as u32);
        Self { segments, outline, entries, words, newest }
    }

    pub fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        self.segments.iter().map(|placed| &placed.segment)
    }

    /// The memory that it takes, in bytes.
    pub fn size(&self) -> usize {
        size_of_val(&*self.outline) + self.segments().map(|segment| segment.size()).sum::<usize>()
    }

    pub fn blocks(&self) -> usize {
        self.outline.len()
    }

    /// Whether it shows a merge that git left unfinished.
    pub fn has_conflict(&self) -> bool {
        self.segments().any(|segment| segment.has_conflict)
    }

    /// `block`, and then each block that it stands under, such as its headings.
    pub fn with_parents(&self, block: usize) -> impl Iterator<Item = usize> {
        let parent =
            |block: &usize| Some(self.outline[*block].parent).filter(|it| *it != NO_PARENT).map(|it| it as usize);
        std::iter::successors(Some(block), parent)
    }

    pub fn is_heading(&self, block: usize) -> bool {
        self.outline[block].level <= LOWEST_HEADING
    }

    pub fn is_rule(&self, block: usize) -> bool {
        self.outline[block].level == RULE
    }

    /// Whether `block` is some lines out of a long code fence.
    pub fn is_inside_fence(&self, block: usize) -> bool {
        self.outline[block].level == CODE
    }

    /// Whether `block` says something by itself, and does not only head or part others.
    pub fn stands_alone(&self, block: usize) -> bool {
        let heads_next =
            || self.outline.get(block + 1).is_some_and(|next| next.parent as usize == block && next.level != RULE);
        !(self.is_rule(block) || self.is_heading(block) && heads_next())
    }

    /// The blocks of the entry that holds `block`.
    pub fn entry_of(&self, block: usize) -> Range<usize> {
        let entry = self.outline[block].entry as usize;
        self.entries[entry] as usize..self.entries[entry + 1] as usize
    }

    /// The block that is `age` blocks from the newest end, and the other way round.
    pub fn by_age(&self, age: usize) -> usize {
        if self.newest == End::Head { age } else { self.blocks() - 1 - age }
    }

    /// The line on which `block` starts, from 1.
    pub fn line(&self, block: usize) -> usize {
        let placed = &self.segments[self.segment_of(block)];
        placed.first_line + placed.segment.blocks[block - placed.first_block].line as usize
    }

    fn segment_of(&self, block: usize) -> usize {
        self.segments.partition_point(|placed| placed.first_block <= block) - 1
    }

    /// Whether any block has a word of `query`.
    pub fn has_any_of(&self, query: &Query) -> bool {
        let mut hits = Vec::new();
        query.words().any(|term| {
            self.find(term, &mut hits);
            !hits.is_empty()
        })
    }

    pub(super) fn find(&self, term: Term, hits: &mut Vec<Hit>) {
        hits.clear();
        self.segments.iter().for_each(|placed| placed.segment.find(term, placed.first_block as u32, hits));
    }
}

/// A text with its index.
pub trait Indexed {
    fn index(&self) -> &Index;

    /// The text of one segment, unless it has changed since it was indexed.
    fn stretch(&self, segment: usize) -> Option<&str>;

    /// The text of one block, with the blank lines after it.
    fn block(&self, block: usize) -> Option<&str> {
        let number = self.index().segment_of(block);
        let (text, placed) = (self.stretch(number)?, &self.index().segments[number]);
        let start = |block: usize| placed.segment.blocks.get(block - placed.first_block).map(|it| it.start as usize);
        text.get(start(block)?..start(block + 1).unwrap_or(text.len()))
    }
}

/// Text in memory, with an index that is built only where this process has not seen the text lately.
pub struct IndexedText {
    text: Box<str>,
    index: Index,
    stretches: Vec<Range<usize>>,
}

impl IndexedText {
    /// A text is looked up by its length and its ends, and then compared, which is far quicker than hashing all of it.
    pub fn of(text: &str) -> Arc<Self> {
        static RECENT: LazyLock<Recent<Arc<IndexedText>>> = LazyLock::new(|| Recent::new(32 << 20));
        let (bytes, end) = (text.as_bytes(), text.len().min(HASHED_END));
        let key = xxh3_128(&bytes[..end]) ^ xxh3_128_with_seed(&bytes[bytes.len() - end..], bytes.len() as u64);
        RECENT.get(key).filter(|known| *known.text == *text).unwrap_or_else(|| {
            let stretches = stretches(text);
            let segments = stretches.iter().map(|range| Segment::of(&text[range.clone()]));
            let made =
                Arc::new(Self { index: Index::new(segments, entries::newest(text)), text: text.into(), stretches });
            RECENT.insert(key, Arc::clone(&made), made.index.size() + text.len());
            made
        })
    }
}

impl Indexed for Arc<IndexedText> {
    fn index(&self) -> &Index {
        &self.index
    }

    fn stretch(&self, segment: usize) -> Option<&str> {
        self.text.get(self.stretches[segment].clone())
    }
}
