//! Keeps up the index of a log, so that a new task does not read the log again.
//!
//! | The file's stamp | What is read |
//! |---|---|
//! | Is that of the index | Only the stretches that a prompt quotes |
//! | Follows from it by entries that squads appended | Also the last stretch and what came after it |
//! | Is any other | All of it, but only the stretches that changed are indexed |
//!
//! A stretch is checked against its hash when it is read, so a stale or damaged index never shows wrong text.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::{Stamp, Store, files};
use crate::error::{AtPath, Result};
use crate::model::Secrets;
use crate::parse::dates::End;
use crate::parse::{conflict_in_words, entries, front_matter};
use crate::rank::{Index, Indexed, Segment, stretches, varint};

/// Seeds the checksum. Raise it with any change to the layout, to blocks or to terms.
const VERSION: u64 = 3;
/// So much text is indexed about as quickly as a saved index is opened.
const UNSAVED_BYTES: u64 = 8 << 10;
/// An index that is further behind than so many entries reads the whole log.
const REMEMBERED_APPENDS: usize = 200;

/// The index of a file, and as much of its text as has been read.
pub struct LogIndex {
    /// The digest of the file's stamp, if that vouches for the text.
    stamp: Option<u64>,
    index: Index,
    stretches: Vec<Stretch>,
}

#[derive(Clone)]
struct Stretch {
    /// Where it is in the file.
    bytes: Range<u64>,
    text: OnceLock<Arc<str>>,
}

/// A log whose text is read as it is asked for.
pub struct IndexedLog<'a> {
    path: PathBuf,
    secrets: &'a Secrets,
    log: Arc<LogIndex>,
}

impl Indexed for IndexedLog<'_> {
    fn index(&self) -> &Index {
        &self.log.index
    }

    fn stretch(&self, segment: usize) -> Option<&str> {
        let Stretch { bytes, text } = &self.log.stretches[segment];
        if text.get().is_none() {
            let raw = read(&mut files::open(&self.path).ok()??.0, bytes)?;
            let shown = as_shown(&raw, segment == 0, self.secrets);
            self.log.index.segments().nth(segment)?.is_of(&shown).then(|| text.set(shown))?.ok();
        }
        text.get().map(|text| &**text)
    }
}

impl Store {
    /// The file at `path` with its index. With `afresh` it is read whole, and all of its text is at hand.
    pub(crate) fn indexed(&self, path: &Path, afresh: bool) -> Result<IndexedLog<'_>> {
        self.indexed_as(path, Stamp::read(&path.metadata().at(path)?).at(path)?, afresh)
    }

    /// The same for a file whose `stamp` has just been read.
    pub(super) fn indexed_as(&self, path: &Path, stamp: Stamp, afresh: bool) -> Result<IndexedLog<'_>> {
        let key = self.log_key(path);
        let remembered = self.log_indexes.get(key);
        let is_remembered = remembered.is_some();
        let known = remembered.or_else(|| (stamp.size > UNSAVED_BYTES).then(|| self.saved_index(key))?);
        let remember = |log: &Arc<LogIndex>| {
            self.log_indexes.insert(key, Arc::clone(log), log.index.size() + stamp.size as usize);
        };
        let log = match known.as_ref().filter(|_| !afresh) {
            Some(known) if known.stamp == Some(stamp.digest()) => {
                if !is_remembered {
                    remember(known);
                }
                Arc::clone(known)
            }
            trusted => {
                let extended = trusted.and_then(|known| self.extended(known, path, &stamp));
                let vouched = stamp.is_settled(SystemTime::now()).then(|| stamp.digest());
                let log = Arc::new(extended.map_or_else(|| self.read_whole(path, vouched), Ok)?);
                if stamp.size > UNSAVED_BYTES && known.is_none_or(|known| known.stamp != log.stamp || afresh) {
                    self.save_cache(&index_file(key), &log.to_bytes());
                }
                remember(&log);
                log
            }
        };
        Ok(IndexedLog { path: path.to_owned(), secrets: &self.secrets, log })
    }

    /// Notes that the log at `path` went from `before` to `after` by growing at its end. The edit lock is held.
    pub(crate) fn note_append(&self, path: &Path, before: &Stamp, after: &Stamp) {
        let name = appends_file(self.log_key(path));
        let stamps = self.cached::<Vec<u64>>(&name).filter(|stamps| stamps.last() == Some(&before.digest()));
        let mut stamps = stamps.unwrap_or_else(|| vec![before.digest()]);
        stamps.push(after.digest());
        self.cache(&name, &&stamps[stamps.len().saturating_sub(REMEMBERED_APPENDS)..]);
    }

    /// The files in which the index of the log at `path` is saved.
    pub(crate) fn index_files(&self, path: &Path) -> [PathBuf; 2] {
        [index_file, appends_file].map(|name| self.state(name(self.log_key(path))))
    }

    fn log_key(&self, path: &Path) -> u128 {
        xxh3_128(path.strip_prefix(self.root()).unwrap_or(path).as_os_str().as_encoded_bytes())
    }

    fn saved_index(&self, key: u128) -> Option<Arc<LogIndex>> {
        // A rehearsal's copy has other stamps, but the same stretches.
        let path = self.origin().join(super::STATE).join(index_file(key));
        LogIndex::from_bytes(&files::read(&path).ok()??).map(Arc::new)
    }

    fn read_whole(&self, path: &Path, stamp: Option<u64>) -> Result<LogIndex> {
        let bytes = files::read(path)?.unwrap_or_default();
        let text = files::decode(&bytes, path)?;
        // In UTF-16 these are not places in the file. Its stretches fail their check, and it is read afresh.
        let start = bytes.len().saturating_sub(text.len()) as u64;
        let (segments, stretches): (Vec<_>, _) = self.index_text(&text, start, true).unzip();
        Ok(LogIndex { stamp, index: Index::new(segments, entries::newest(&text)), stretches })
    }

    /// `known` with what has been appended since, if that is all that has happened.
    fn extended(&self, known: &LogIndex, path: &Path, stamp: &Stamp) -> Option<LogIndex> {
        let stamps: Vec<u64> = self.cached(&appends_file(self.log_key(path)))?;
        (stamps.contains(&known.stamp?) && stamps.last() == Some(&stamp.digest())).then_some(())?;
        let (last, earlier) = known.stretches.split_last()?;
        let text = read(&mut files::open(path).ok()??.0, &(last.bytes.start..stamp.size))?;
        let kept = known.index.segments().cloned().zip(earlier.iter().cloned());
        let (segments, stretches): (Vec<_>, _) =
            kept.chain(self.index_text(&text, last.bytes.start, earlier.is_empty())).unzip();
        Some(LogIndex { stamp: Some(stamp.digest()), index: Index::new(segments, End::Tail), stretches })
    }

    /// Indexes `text`, which lies in its file from `start` on.
    fn index_text(&self, text: &str, start: u64, is_top: bool) -> impl Iterator<Item = (Arc<Segment>, Stretch)> {
        // Blanked, so that no secret of several lines is parted.
        stretches(&self.secrets.blanked(text)).into_iter().map(move |range| {
            let shown = as_shown(&text[range.clone()], is_top && range.start == 0, &self.secrets);
            let bytes = start + range.start as u64..start + range.end as u64;
            (Segment::of(&shown), Stretch { bytes, text: shown.into() })
        })
    }
}

fn index_file(key: u128) -> String {
    format!("cache/logs/{key:032x}")
}

fn appends_file(key: u128) -> String {
    index_file(key) + "-appends"
}

fn read(file: &mut File, bytes: &Range<u64>) -> Option<String> {
    let length = bytes.end.checked_sub(bytes.start)?;
    let mut text = String::with_capacity(length as usize);
    file.seek(SeekFrom::Start(bytes.start)).ok()?;
    file.take(length).read_to_string(&mut text).ok().map(|_| text)
}

/// A stretch as a model may see it, with every line where it was.
fn as_shown(raw: &str, is_top: bool, secrets: &Secrets) -> Arc<str> {
    let mut text = files::unix_lines(secrets.mask_in_place(raw).into_owned());
    if is_top && front_matter::end(&text) > 0 {
        let body = front_matter::dated_body(&text);
        text = "\n".repeat(text.matches('\n').count().saturating_sub(body.matches('\n').count())) + &body;
    }
    let text = entries::without_key_marks(text);
    conflict_in_words(&text, false).unwrap_or(text).into()
}

impl LogIndex {
    /// The stamp and the newest end, each stretch's place and segment, and a checksum.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.index.size());
        varint::push(&mut bytes, self.stamp.unwrap_or(0));
        varint::push(&mut bytes, (self.index.newest == End::Head).into());
        for (stretch, segment) in self.stretches.iter().zip(self.index.segments()) {
            varint::push(&mut bytes, stretch.bytes.start);
            varint::push(&mut bytes, stretch.bytes.end);
            segment.save(&mut bytes);
        }
        bytes.extend(xxh3_64_with_seed(&bytes, VERSION).to_le_bytes());
        bytes
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let is_sound = |(rest, sum): &(&[u8], &[u8; 8])| xxh3_64_with_seed(rest, VERSION).to_le_bytes() == **sum;
        let (mut rest, _) = bytes.split_last_chunk().filter(is_sound)?;
        let stamp = Some(varint::take(&mut rest)?).filter(|stamp| *stamp != 0);
        let newest = if varint::take(&mut rest)? == 1 { End::Head } else { End::Tail };
        let (mut segments, mut stretches) = (Vec::new(), Vec::new());
        while !rest.is_empty() {
            stretches
                .push(Stretch { bytes: varint::take(&mut rest)?..varint::take(&mut rest)?, text: OnceLock::new() });
            segments.push(Segment::load(&mut rest)?);
        }
        Some(Self { stamp, index: Index::new(segments, newest), stretches })
    }
}
