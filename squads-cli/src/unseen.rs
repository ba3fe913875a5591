//! The characters that steer a terminal, hide text or turn it round. Neither the console nor the board shows them as they are.

use std::ops::RangeInclusive;

/// All controls but the tab and the line feed, the zero-width space, and the overrides of direction.
const RANGES: [RangeInclusive<char>; 6] = [
    '\0'..='\u{8}',
    '\u{b}'..='\u{1f}',
    '\u{7f}'..='\u{9f}',
    '\u{200b}'..='\u{200b}',
    '\u{202a}'..='\u{202e}',
    '\u{2066}'..='\u{2069}',
];

pub fn is_unseen(c: char) -> bool {
    RANGES.iter().any(|range| range.contains(&c))
}

/// The same as a class of a JavaScript regular expression.
pub fn pattern() -> String {
    let range = |it: RangeInclusive<char>| format!("{}-{}", it.start().escape_unicode(), it.end().escape_unicode());
    format!("[{}]", RANGES.map(range).concat())
}
