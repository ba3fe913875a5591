//! Divides Markdown into blocks, which are recalled whole, and into stretches, which are indexed apart.
//!
//! A block is a heading, a list item, a paragraph or a code fence, with the blank lines after it. One
//! that is too long is divided again. Blocks leave no text out, and each has a level: it makes sense only
//! under the nearest block before it with a lower one.

use std::ops::Range;

use memchr::memchr_iter;
use xxhash_rust::xxh3::xxh3_64;

use crate::parse::fences::fences;
use crate::parse::front_matter;
use crate::parse::markdown::{self, Line};
use crate::parse::wiki::page::pieces;

/// In bytes. It is some 200 tokens.
const LONGEST_BLOCK: usize = 800;
/// In bytes: the shortest, the mean and the longest that a stretch is made, where its text allows.
const STRETCH: [usize; 3] = [2 << 10, 48 << 10, 192 << 10];

/// Headings have the levels 1 to 6.
pub const LOWEST_HEADING: u8 = 6;
/// A line such as `---`. Like a heading, it starts an entry.
pub const RULE: u8 = 7;
pub const PLAIN: u8 = 8;
/// An indented line of a long item, or a row of a long table.
pub const NESTED: u8 = 9;
/// Some lines of a long code fence.
pub const CODE: u8 = 10;

/// Where a block starts. It ends where the next one does.
pub struct Start {
    pub at: usize,
    /// Counted from 0.
    pub line: usize,
    pub level: u8,
}

pub fn blocks(text: &str) -> Vec<Start> {
    let lines = markdown::lines(text, 0);
    let lines = &lines[lines.iter().take_while(|line| is_blank(line)).count()..];
    let offset = |line: &Line<'_>| line.text.as_ptr().addr() - text.as_ptr().addr();
    let mut fences = fences(text).map(|fence| fence.range).peekable();
    let (mut starts, mut rest) = (Vec::with_capacity(lines.len()), lines);
    while let Some(first) = rest.first() {
        let fence = fences.next_if(|fence| fence.start <= offset(first));
        let next_fence = fences.peek().map_or(usize::MAX, |fence| fence.start);
        let goes_on = |pair: &&[Line<'_>]| match &fence {
            _ if is_blank(&pair[1]) => true,
            Some(fence) => offset(&pair[1]) < fence.end,
            None => offset(&pair[1]) < next_fence && continues(first, &pair[0], &pair[1]),
        };
        let block;
        (block, rest) = rest.split_at(1 + rest.windows(2).take_while(goes_on).count());
        let end = rest.first().map_or(text.len(), offset);
        let mut add = |range: Range<usize>, line: usize, level: u8| {
            let (mut at, mut line) = (range.start, line);
            for piece in pieces(&text[range.clone()], LONGEST_BLOCK) {
                starts.push(Start { at, line, level: if at == range.start { level } else { level.max(PLAIN) } });
                at += piece.len();
                line += if at < range.end { memchr_iter(b'\n', piece.as_bytes()).count() } else { 0 };
            }
        };
        match block {
            [_, second, ..] if end - offset(first) > LONGEST_BLOCK && fence.is_some() => {
                add(offset(first)..offset(second), first.number, level_of(first));
                add(offset(second)..end, second.number, CODE);
            }
            _ if end - offset(first) > LONGEST_BLOCK => {
                let mut parts = block.chunk_by(|_, next| is_blank(next) || is_wrapped(next)).peekable();
                while let Some([line, ..]) = parts.next() {
                    let is_row = line.number > first.number && [first, line].iter().all(|it| it.text.starts_with('|'));
                    let end = parts.peek().map_or(end, |next| offset(&next[0]));
                    add(offset(line)..end, line.number, if is_row { NESTED } else { level_of(line) });
                }
            }
            _ => add(offset(first)..end, first.number, level_of(first)),
        }
    }
    starts
}

fn is_blank(line: &Line<'_>) -> bool {
    line.text.trim_start().is_empty()
}

fn is_indented(line: &Line<'_>) -> bool {
    line.text.starts_with([' ', '\t'])
}

fn level_of(line: &Line<'_>) -> u8 {
    match line.heading() {
        _ if is_indented(line) => NESTED,
        Some((level, _)) => level.min(LOWEST_HEADING.into()) as u8,
        None if line.prose().is_some_and(front_matter::is_rule) => RULE,
        None => PLAIN,
    }
}

/// Whether `line`, which follows `last`, belongs to the block that `first` starts.
fn continues(first: &Line<'_>, last: &Line<'_>, line: &Line<'_>) -> bool {
    level_of(first) > RULE
        && match level_of(line) {
            NESTED => true,
            PLAIN => !is_blank(last) && line.item().is_none(),
            _ => false,
        }
}

/// Whether `line` goes on with a sentence, or underlines a table's head.
fn is_wrapped(line: &Line<'_>) -> bool {
    let text = line.text.trim_start();
    let is_label = || text.split(' ').next().is_some_and(|word| word.contains([':', '=']));
    text.starts_with(char::is_lowercase) && !is_label() || text.chars().all(|c| "|-: ".contains(c))
}

/// `text` in stretches that each start with a block.
///
/// The content picks the places, so an entry that is added, edited or archived changes only its own stretch.
pub fn stretches(text: &str) -> Vec<Range<usize>> {
    let [shortest, mean, longest] = STRETCH;
    let mut fences = fences(text).map(|fence| fence.range).peekable();
    let (mut stretches, mut start, mut last_chance) = (Vec::new(), 0, 0);
    for at in memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1) {
        let (before, after) = text.split_at(at);
        let is_at_margin = after.starts_with(|c: char| !c.is_whitespace());
        let starts_block = ["## ", "- ", "* "].iter().any(|mark| after.starts_with(mark))
            || is_at_margin && (before.ends_with("\n\n") || before.ends_with("\n\r\n") || at - last_chance > mean);
        while fences.next_if(|fence| fence.end <= at).is_some() {}
        if !starts_block || fences.peek().is_some_and(|fence| fence.start < at) {
            continue;
        }
        let block = &text.as_bytes()[std::mem::replace(&mut last_chance, at)..at];
        if at - start >= longest || at - start >= shortest && xxh3_64(block) % (mean as u64) < block.len() as u64 {
            stretches.push(std::mem::replace(&mut start, at)..at);
        }
    }
    stretches.push(start..text.len());
    stretches
}
