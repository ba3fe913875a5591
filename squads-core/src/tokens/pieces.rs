//! Splits text into pieces whose token counts add up to the count of the whole.
//!
//! Tokens can merge across most joins. But every supported tokenizer ends a token at a line end
//! when the next line is not blank and does not start with `/`. Of those places, the content alone
//! picks about one in eight, and each that follows a blank line. So text splits the same way from
//! either end, and an edit changes only the piece that holds it.

use memchr::{memchr, memrchr};
use xxhash_rust::xxh3::xxh3_64;

/// The pieces of `text`, from either end.
pub fn pieces(text: &str) -> Pieces<'_> {
    Pieces { rest: text }
}

pub struct Pieces<'a> {
    rest: &'a str,
}

fn splits_between(line: &[u8], after: &str) -> bool {
    let is_chosen = || matches!(line, b"\n" | b"\r\n") || xxh3_64(line).is_multiple_of(8);
    is_chosen() && starts_afresh(after)
}

/// Whether no token reaches from a line end into the text `after` it.
pub(super) fn starts_afresh(after: &str) -> bool {
    let first = after.trim_start_matches([' ', '\t']).chars().next();
    !after.starts_with('/') && first.is_some_and(|first| !first.is_whitespace())
}

impl<'a> Iterator for Pieces<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.rest.as_bytes();
        let mut end = 0;
        while end < bytes.len() {
            let start = end;
            end = memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |at| start + at + 1);
            if splits_between(&bytes[start..end], &self.rest[end..]) {
                break;
            }
        }
        let piece;
        (piece, self.rest) = self.rest.split_at(end);
        (!piece.is_empty()).then_some(piece)
    }
}

impl<'a> DoubleEndedIterator for Pieces<'a> {
    fn next_back(&mut self) -> Option<&'a str> {
        let bytes = self.rest.as_bytes();
        let start_of_line_ending_at = |end: usize| memrchr(b'\n', &bytes[..end - 1]).map_or(0, |at| at + 1);
        let mut start = (!bytes.is_empty()).then(|| start_of_line_ending_at(bytes.len()))?;
        while start > 0 {
            let previous = start_of_line_ending_at(start);
            if splits_between(&bytes[previous..start], &self.rest[start..]) {
                break;
            }
            start = previous;
        }
        let piece;
        (self.rest, piece) = self.rest.split_at(start);
        Some(piece)
    }
}
