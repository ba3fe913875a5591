//! The words that a text is found by.
//!
//! English is split at what is no letter or digit, and stemmed. Chinese, Japanese and Korean need
//! no dictionary: each pair of neighbouring characters is a word.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// In bytes. Anything longer is data, such as base64.
const LONGEST_WORD: usize = 64;

static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about after all also am an and any are as at be been before being both but by can could d did do does doing \
     during each for from had has have having he her hers him his how i if in into is it its just ll m many me might \
     more most much must my no not of on or our out over re really s she should so some such t than that the their \
     them then there these they this those to up us ve very was we were what when where which while who why will with \
     would you your 的 了 吗 呢 我们 什么 怎么 如何"
        .split(' ')
        .collect()
});

/// The forms that no stemmer can tell, each after its word. Those that are as often another word, such as `left`, are not here.
static IRREGULAR: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    "become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, \
     choose chose chosen, come came, deal dealt, draw drew drawn, drink drank, drive drove driven, eat ate eaten, \
     fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, forbid forbade forbidden, \
     forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go goes went gone, grow grew grown, \
     hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known, lead led, learn learnt, lend lent, \
     lose lost, make made, mean meant, meet met, override overrode overridden, pay paid, rebuild rebuilt, \
     rewrite rewrote rewritten, ride rode ridden, rise risen, run ran, say said, see saw seen, seek sought, sell sold, \
     send sent, shoot shot, show shown, sing sang sung, sleep slept, speak spoke spoken, spend spent, stand stood, \
     steal stole stolen, stick stuck, swim swam, take took taken, teach taught, tell told, think thought, \
     throw threw thrown, understand understood, wake woke, wear wore worn, win won, withdraw withdrew withdrawn, \
     write wrote written, child children, foot feet, index indices, man men, mouse mice, person people, tooth teeth, \
     woman women"
        .split(", ")
        .filter_map(|forms| forms.split_once(' '))
        .flat_map(|(word, forms)| forms.split(' ').map(move |form| (form, word)))
        .collect()
});

/// A piece of a text, in lower case.
#[derive(Clone, Copy)]
pub enum Word<'a> {
    /// A word, or a pair of characters.
    Whole(&'a str),
    /// One character of a run. It is indexed, so that a query of one character finds it.
    Character(&'a str),
}

impl<'a> Word<'a> {
    /// Its letters. There is at least one.
    pub fn spelling(self) -> &'a str {
        let (Self::Whole(spelling) | Self::Character(spelling)) = self;
        spelling
    }
}

/// Passes each word of `text` to `found`, in order.
pub(crate) fn split(text: &str, mut found: impl FnMut(Word<'_>)) {
    let mut lower = String::new();
    // Line by line, since most lines need little work.
    for line in text.split_inclusive('\n') {
        if line.is_ascii() {
            line.clone_into(&mut lower);
            lower.make_ascii_lowercase();
            split_ascii(&lower, &mut found);
        } else {
            split_any(&normalised(line), &mut found);
        }
    }
}

/// Finds the words' edges in a mask of 64 bytes at a time, which spares the processor a guess at each byte.
fn split_ascii(lower: &str, found: &mut impl FnMut(Word<'_>)) {
    let (mut start, mut is_in_word) = (0, false);
    let mut edge = |at: usize| {
        if is_in_word && at - start <= LONGEST_WORD {
            found(Word::Whole(&lower[start..at]));
        }
        (start, is_in_word) = (at, !is_in_word);
    };
    let mut carried = 0;
    for (chunk, offset) in lower.as_bytes().chunks(64).zip((0..).step_by(64)) {
        let is_letter = |byte: &u8| byte.is_ascii_lowercase() | byte.is_ascii_digit();
        let letters = chunk.iter().rfold(0_u64, |mask, byte| mask << 1 | u64::from(is_letter(byte)));
        let mut edges = letters ^ (letters << 1 | std::mem::replace(&mut carried, letters >> 63));
        while edges != 0 {
            edge(offset + edges.trailing_zeros() as usize);
            edges &= edges - 1;
        }
    }
    if carried == 1 {
        edge(lower.len());
    }
}

fn split_any(text: &str, found: &mut impl FnMut(Word<'_>)) {
    let (mut word, mut run) = (String::new(), 0);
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

/// The form under which `word` is indexed, or nothing if it is too common to tell texts apart.
pub(crate) fn term(word: &str) -> Option<Cow<'_, str>> {
    if word.len() <= 6 && COMMON.contains(word) {
        return None;
    }
    let stem = || Stemmer::create(Algorithm::English).stem(IRREGULAR.get(word).unwrap_or(&word));
    Some(if word.is_ascii() { stem() } else { word.into() })
}

/// The terms that `text` asks for as a query.
pub fn terms(text: &str) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    split(text, |word| match word {
        Word::Whole(word) if !words.contains(word) => drop(words.insert(word.to_owned())),
        _ => {}
    });
    words.iter().filter_map(|word| term(word)).map(Cow::into_owned).collect()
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

/// Whether `text` has `part`, and not as a piece of a longer word.
pub(crate) fn has_whole(text: &str, part: &str) -> bool {
    let is_letter = |c: Option<char>| c.is_some_and(|c| c.is_alphanumeric() && !is_unspaced(c));
    let is_inside_word = |at: usize| is_letter(text[..at].chars().next_back()) && is_letter(text[at..].chars().next());
    text.match_indices(part).any(|(at, _)| !is_inside_word(at) && !is_inside_word(at + part.len()))
}

fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30fa}' | '\u{30fc}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}' | '\u{f900}'..='\u{fad9}' | '\u{20000}'..='\u{323af}')
}

/// The first sentence of `text`, in as many whole words as fit the subject of a commit.
pub fn subject(text: &str) -> Option<String> {
    const LONGEST_SUBJECT: usize = 72;
    let line = text.lines().map(|line| line.trim_matches(['#', '*', '-', ' ', '\t'])).find(|line| !line.is_empty())?;
    let sentence =
        line.split(". ").next()?.trim_end_matches(['.', ':']).replace(char::is_control, " ").replace('`', "");
    let end = sentence.char_indices().nth(LONGEST_SUBJECT).map(|(end, _)| sentence[..end].rfind(' ').unwrap_or(end));
    Some(sentence[..end.unwrap_or(sentence.len())].trim_end_matches([',', ';', ' ']).to_owned())
        .filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_finds_the_same_words_in_plain_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).cycle().take(2_000) {
            let gaps = random.usize(2..80);
            let text: String =
                (0..length).map(|_| if random.usize(..gaps) == 0 { '-' } else { random.digit(36) }).collect();
            let (mut quick, mut plain) = (Vec::new(), Vec::new());
            split_ascii(&text, &mut |word| quick.push(word.spelling().to_owned()));
            split_any(&text, &mut |word| plain.push(word.spelling().to_owned()));
            assert_eq!(quick, plain, "{text}");
        }
    }
}
