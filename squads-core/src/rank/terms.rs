//! The terms of a text or a query: the hash of each word's stem.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::parse::dates::{EntryDate, dates_in, month_name};
use crate::parse::words::{self, Word};

/// Of a query, so many bytes count. A task says what it is about well before that.
const LONGEST_QUERY: usize = 32 << 10;
const REMEMBERED_WORDS: usize = 28_000;

pub type Term = u64;

thread_local! {
    /// Stemming a word costs twenty times as much as finding it here by its hash. Small entries keep that quick.
    static KNOWN: RefCell<HashMap<u64, Option<NonZero<Term>>>> = RefCell::default();
}

/// Passes each word of `text` that is not too common to `found`, with its term.
pub fn split(text: &str, mut found: impl FnMut(Term, Word<'_>)) {
    let term_of = |word: &str| words::term(word).and_then(|stem| NonZero::new(xxh3_64(stem.as_bytes())));
    KNOWN.with_borrow_mut(|known| {
        if known.len() > REMEMBERED_WORDS {
            known.clear();
        }
        words::split(text, |word| {
            let spelling = word.spelling();
            let term = if spelling.as_bytes()[0].is_ascii() {
                *known.entry(xxh3_64(spelling.as_bytes())).or_insert_with(|| term_of(spelling))
            } else {
                term_of(spelling)
            };
            term.into_iter().for_each(|term| found(term.get(), word));
        });
    });
}

/// What text is ranked against.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Query {
    /// Each with its first spelling.
    words: BTreeMap<Term, String>,
    /// Those of Chinese, Japanese and Korean, where one character can be a word.
    characters: Vec<Term>,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(LONGEST_QUERY)];
        // Entries are found by their month's English name, which `5月` and `2027-05-08` ask for and "you may" does not.
        let months = text.match_indices('月').filter_map(|(at, _)| {
            let before = text[..at].trim_end_matches(' ');
            month_name(words::normalised(&before[before.trim_end_matches(char::is_numeric).len()..]).parse().ok()?)
        });
        let mut dates = Vec::from_iter(months.map(str::to_owned));
        dates.extend(text.lines().flat_map(dates_in).flat_map(EntryDate::spoken));
        let mut query = Self::default();
        split(text, |term, word| match word {
            Word::Whole("may") if !text.contains("May") => {}
            Word::Whole(word) => {
                let number = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| word.strip_suffix(ordinal));
                dates.extend(number.filter(|number| number.parse::<u8>().is_ok()).map(str::to_owned));
                query.add(term, word);
            }
            Word::Character(_) => query.characters.push(term),
        });
        dates.iter().for_each(|date| split(date, |term, word| query.add(term, word.spelling())));
        query.characters.sort_unstable();
        query.characters.dedup();
        query
    }

    fn add(&mut self, term: Term, spelling: &str) {
        self.words.entry(term).or_insert_with(|| spelling.to_owned());
    }

    /// Whether there is nothing to match by.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn words(&self) -> impl Iterator<Item = Term> {
        self.words.keys().copied()
    }

    pub fn stems(&self) -> BTreeSet<String> {
        self.words.values().filter_map(|word| words::term(word)).map(Cow::into_owned).collect()
    }

    pub(super) fn characters(&self) -> impl Iterator<Item = Term> {
        self.characters.iter().copied()
    }

    /// Its words that `text` has too, in the order of `text`.
    pub fn words_in(&self, text: &str) -> Vec<&str> {
        let mut shared = Vec::new();
        split(text, |term, _| {
            let word = self.words.get(&term).map(String::as_str).filter(|word| !shared.contains(word));
            shared.extend(word);
        });
        shared
    }
}
