//! Finds pages that say nearly the same, in time linear in their text.
//!
//! A page's sketch is the least hash of its three-word phrases under each of several hash functions.
//! The share of places where two sketches agree estimates the share of phrases that the pages have in common.

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::parse::words::{self, Word};

const HASHES: usize = 64;
/// Pages are compared only if this many hashes in a row agree.
const BAND: usize = 4;
const LEAST_AGREEING: usize = HASHES * 3 / 4;

#[derive(Default)]
pub struct Duplicates {
    sketches: Vec<(String, [u64; HASHES])>,
    first_in_band: HashMap<[u64; BAND], usize>,
}

impl Duplicates {
    /// Takes in a page, and names an earlier one that says nearly the same.
    pub fn twin_of(&mut self, name: &str, text: &str) -> Option<String> {
        let sketch = sketch(text)?;
        let mut twin = None;
        for band in sketch.as_chunks().0 {
            let first = *self.first_in_band.entry(*band).or_insert(self.sketches.len());
            let agrees = |other: &[u64]| other.iter().zip(&sketch).filter(|(a, b)| a == b).count() >= LEAST_AGREEING;
            twin = twin.or(self.sketches.get(first).filter(|(_, other)| agrees(other)).map(|(name, _)| name.clone()));
        }
        self.sketches.push((name.to_owned(), sketch));
        twin
    }
}

fn sketch(text: &str) -> Option<[u64; HASHES]> {
    let mut hashes = Vec::new();
    words::split(text, |word| {
        if let Word::Whole(word) = word {
            hashes.push(xxh3_64(word.as_bytes()));
        }
    });
    let phrases: Vec<u64> =
        hashes.windows(3).map(|words| words[0] ^ words[1].rotate_left(21) ^ words[2].rotate_left(42)).collect();
    let least = |seed: usize| {
        let odd = xxh3_64_with_seed(&[], seed as u64) | 1;
        phrases.iter().map(|phrase| phrase.wrapping_mul(odd)).min().unwrap_or(0)
    };
    (!phrases.is_empty()).then(|| std::array::from_fn(least))
}
