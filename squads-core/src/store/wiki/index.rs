//! An inverted index, of which a search reads only the head and one small bucket a term.
//!
//! ```text
//! magic and version | the head's length and checksum | head | buckets
//! head:   the number of pages | each page's fingerprint and length | each bucket's end and checksum
//! bucket: for each of its terms: hash, length, and (pages skipped, count) for each page that has it
//! ```
//!
//! It is disposable: another version or a failed checksum reads as no index at all.

use std::io::{Read, Seek, SeekFrom};

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::parse::words::Word;
use crate::rank::{terms, varint};

/// Raise the version with any change to the layout, or to how text is split into terms.
const MAGIC: &[u8; 16] = b"squads wiki v3\n\0";
const PREAMBLE: usize = MAGIC.len() + 16;
const TERMS_A_BUCKET: usize = 64;
/// A word of a page's name or title counts as so many in its text.
const TITLE_WEIGHT: u64 = 3;

/// Takes in pages one at a time, and keeps none of their text.
#[derive(Default)]
pub struct Builder {
    pages: Vec<[u64; 2]>,
    places: HashMap<u64, usize>,
    terms: Vec<Term>,
}

#[derive(Default)]
struct Term {
    hash: u64,
    postings: Vec<u8>,
    last_page: u64,
    /// In the page being added.
    count: u64,
}

impl Builder {
    pub fn add(&mut self, fingerprint: u64, title: &str, text: &str) {
        let (mut seen, mut length) = (Vec::new(), 0);
        for (text, weight) in [(title, TITLE_WEIGHT), (text, 1)] {
            terms::split(text, |hash, word| {
                let place = *self.places.entry(hash).or_insert_with(|| {
                    self.terms.push(Term { hash, ..Term::default() });
                    self.terms.len() - 1
                });
                if self.terms[place].count == 0 {
                    seen.push(place);
                }
                self.terms[place].count += weight;
                length += if matches!(word, Word::Whole(_)) { weight } else { 0 };
            });
        }
        let page = self.pages.len() as u64;
        for place in seen {
            let term = &mut self.terms[place];
            varint::push(&mut term.postings, page - std::mem::replace(&mut term.last_page, page));
            varint::push(&mut term.postings, std::mem::take(&mut term.count));
        }
        self.pages.push([fingerprint, length]);
    }

    pub fn finish(self) -> Vec<u8> {
        let Self { pages, mut terms, .. } = self;
        let buckets = (terms.len() / TERMS_A_BUCKET + 1) as u64;
        terms.sort_unstable_by_key(|term| term.hash % buckets);
        let mut head = vec![pages.len() as u64];
        head.extend(pages.as_flattened());
        let body = PREAMBLE + 8 * (head.len() + 2 * buckets as usize);
        let mut bytes = vec![0; body];
        let mut terms = terms.into_iter().peekable();
        for bucket in 0..buckets {
            let start = bytes.len();
            while let Some(term) = terms.next_if(|term| term.hash % buckets == bucket) {
                varint::push(&mut bytes, term.hash);
                varint::push(&mut bytes, term.postings.len() as u64);
                bytes.extend(term.postings);
            }
            head.extend([bytes.len() as u64, xxh3_64(&bytes[start..])]);
        }
        let head: Vec<u8> = head.into_iter().flat_map(u64::to_le_bytes).collect();
        let [length, checksum] = [head.len() as u64, xxh3_64(&head)].map(u64::to_le_bytes);
        bytes[..body].copy_from_slice(&[&MAGIC[..], &length, &checksum, &head].concat());
        bytes
    }
}

/// A file, or bytes in memory.
pub trait Bytes: Read + Seek {}
impl<T: Read + Seek> Bytes for T {}

/// What a [`Builder`] made. Whatever finds it damaged gives nothing.
pub struct Index {
    bytes: Box<dyn Bytes>,
    /// The fingerprint and the length in words of each page.
    pub pages: Vec<[u64; 2]>,
    buckets: Vec<[u64; 2]>,
    body: u64,
}

impl Index {
    pub fn open(mut bytes: Box<dyn Bytes>) -> Option<Self> {
        let preamble = read(&mut *bytes, 0, PREAMBLE as u64)?;
        let [length, checksum] = *pairs(preamble.strip_prefix(MAGIC)?).first()?;
        let head = read(&mut *bytes, PREAMBLE as u64, length).filter(|head| xxh3_64(head) == checksum)?;
        let (count, rest) = head.split_first_chunk()?;
        let (pages, buckets) =
            rest.split_at_checked(usize::try_from(u64::from_le_bytes(*count)).ok()?.checked_mul(16)?)?;
        Some(Self { bytes, pages: pairs(pages), buckets: pairs(buckets), body: PREAMBLE as u64 + length })
    }

    /// Passes the number of each page that has the term `hash` to `found`, with how often it has it.
    pub fn find(&mut self, hash: terms::Term, mut found: impl FnMut(usize, u64)) -> Option<()> {
        let at = hash.checked_rem(self.buckets.len() as u64)? as usize;
        let start = at.checked_sub(1).map_or(self.body, |before| self.buckets[before][0]);
        let [end, checksum] = self.buckets[at];
        let bucket = read(&mut *self.bytes, start, end.checked_sub(start)?).filter(|it| xxh3_64(it) == checksum)?;
        let mut rest = &bucket[..];
        while !rest.is_empty() {
            let (other, length) = (varint::take(&mut rest)?, varint::take(&mut rest)?);
            let (mut postings, mut page) = (rest.split_off(..length as usize)?, 0_usize);
            while other == hash && !postings.is_empty() {
                page =
                    page.checked_add(varint::take(&mut postings)? as usize).filter(|page| *page < self.pages.len())?;
                found(page, varint::take(&mut postings)?);
            }
        }
        Some(())
    }
}

fn read(bytes: &mut dyn Bytes, start: u64, length: u64) -> Option<Vec<u8>> {
    // A damaged length must not be believed before the bytes are there.
    let mut stretch = Vec::with_capacity(length.min(1 << 20) as usize);
    bytes.seek(SeekFrom::Start(start)).ok()?;
    (bytes.take(length).read_to_end(&mut stretch).ok()? as u64 == length).then_some(stretch)
}

fn pairs(bytes: &[u8]) -> Vec<[u64; 2]> {
    bytes.as_chunks().0.as_chunks().0.iter().map(|pair: &[_; 2]| pair.map(u64::from_le_bytes)).collect()
}
