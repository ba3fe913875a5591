//! The words that a page is found by.
//!
//! English is split at what is no letter or digit, and stemmed. Chinese, Japanese and Korean need
//! no dictionary: each pair of neighbouring characters is a word.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// In bytes. Anything longer is data, such as base64.
const LONGEST_WORD: usize = 64;

/// A piece of a text, in lower case.
#[derive(Clone, Copy)]
pub enum Word<'a> {
    /// A word, or a pair of characters.
    Whole(&'a str),
    /// One character of a run. It is indexed, so that a query of one character finds it.
    Character(&'a str),
}

/// Passes each word of `text` to `found`, in order.
pub(crate) fn split(text: &str, mut found: impl FnMut(Word<'_>)) {
    let (mut word, mut run) = (String::new(), 0);
    // Line by line, since most lines need no work.
    let text: String = text.split_inclusive('\n').map(normalised).collect();
    for c in text.chars().chain([' ']) {
        let is_unspaced = is_unspaced(c);
        if !word.is_empty() && (is_unspaced != (run > 0) || !c.is_alphanumeric()) {
            if run == 1 || (run == 0 && word.len() <= LONGEST_WORD) {
                found(Word::Whole(&word));
            }
            word.clear();
            run = 0;
        }
        if is_unspaced {
            let before = word.len();
            word.push(c);
            run += 1;
            if run > 1 {
                found(Word::Whole(&word));
                if run == 2 {
                    found(Word::Character(&word[..before]));
                }
                word.drain(..before);
                found(Word::Character(&word));
            }
        } else if c.is_ascii_alphanumeric() {
            word.push(c.to_ascii_lowercase());
        } else if c.is_alphanumeric() {
            word.extend(c.to_lowercase());
        }
    }
}

/// The form under which `word` is indexed, or nothing if it is too common to tell pages apart.
pub(crate) fn term(word: &str) -> Option<String> {
    const COMMON: &str = "a about an and any are as at be been but by can could did do does for from had has have how \
        i if in into is it its me my of on or our s should so t than that the their them then there these they this \
        those to us was we were what when where which who why will with would you your 的 了 我们 什么 怎么 如何";
    if word.len() <= 6 && COMMON.split(' ').any(|common| common == word) {
        return None;
    }
    Some(if word.is_ascii() { Stemmer::create(Algorithm::English).stem(word).into_owned() } else { word.to_owned() })
}

/// The terms that `text` asks for as a query.
pub fn terms(text: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    split(text, |word| match word {
        Word::Whole(word) if !words.contains(word) => drop(words.insert(word.to_owned())),
        _ => {}
    });
    words.iter().filter_map(|word| term(word)).collect()
}

/// `text` as a file's stem: its letters and digits in lower case, with single hyphens between them.
pub fn slug(text: &str) -> String {
    slug_keeping(text, &[])
}

/// The same, where the signs `kept` stay too.
pub(crate) fn slug_keeping(text: &str, kept: &[char]) -> String {
    const LONGEST_SLUG: usize = 80;
    let lower = normalised(text).to_lowercase();
    let parts = lower.split(|c: char| !c.is_alphanumeric() && !kept.contains(&c));
    let slug = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    slug[..slug.floor_char_boundary(LONGEST_SLUG)].trim_end_matches('-').to_owned()
}

/// One spelling for what looks alike, such as wide and narrow letters, or accents saved apart from their letters.
pub(crate) fn normalised(text: &str) -> Cow<'_, str> {
    let is_normal = text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes;
    if is_normal { text.into() } else { text.nfkc().collect::<String>().into() }
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' | '\u{f900}'..='\u{fad9}' | '\u{20000}'..='\u{323af}')
}
