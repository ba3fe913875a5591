//! Contents by their hash, one after another in a single file, so that any number of them cost one sync.
//!
//! Each is its digest, its length and its bytes. A key is stored as the name of its variable, and is put back from
//! the environment when the content is read. The hash then shows whether that gave the same bytes.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use super::log::open_at;
use super::version::Digest;
use crate::error::{AtPath, Result};
use crate::model::{Secrets, value_of};
use crate::store::files;

const HEADER: u64 = 24;
const LARGEST_WRITE: usize = 1 << 20;

/// Only the holder of the recorder's lock may add to it.
pub struct Pack {
    path: PathBuf,
    /// The start and the length of each content before `end`.
    places: foldhash::HashMap<Digest, (u64, u64)>,
    end: u64,
    /// The last bytes before `end`, which are not in the file yet.
    unwritten: Vec<u8>,
    is_synced: bool,
    /// Each key in each encoding, with what stands for it.
    keys: Vec<[Finder<'static>; 2]>,
}

impl Pack {
    pub fn at(path: PathBuf) -> Self {
        Self { path, places: Default::default(), end: 0, unwritten: Vec::new(), is_synced: true, keys: Vec::new() }
    }

    /// Learns what has been added since it last looked, and which keys to keep out.
    pub fn refresh(&mut self, secrets: &Secrets) -> Result<()> {
        let encodings: [fn(&str) -> Vec<u8>; 3] = [
            |text| text.into(),
            |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        let spellings = |(variable, key): (&str, &str)| {
            // One variable can have several keys, such as the shell's and that of `.env`.
            let texts = [key.to_owned(), format!("[redacted: {variable} {:02x}]", Digest::of(key.as_bytes()).0 as u8)];
            encodings.map(|encode| texts.each_ref().map(|text| Finder::new(&encode(text)).into_owned()))
        };
        self.keys = secrets.named_keys().flat_map(spellings).collect();
        let (file, size) = files::open(&self.path)?.unzip();
        if size.unwrap_or(0) < self.end {
            (self.places, self.end) = Default::default();
        }
        file.zip(size).map_or(Ok(()), |(file, size)| self.read_headers(file, size)).at(&self.path)
    }

    /// Stops at a content that a crash cut short.
    fn read_headers(&mut self, file: File, size: u64) -> io::Result<()> {
        let (mut file, mut digest, mut length) = (BufReader::new(file), [0; 16], [0; 8]);
        file.seek(SeekFrom::Start(self.end))?;
        while size - self.end >= HEADER {
            file.read_exact(&mut digest).and_then(|()| file.read_exact(&mut length))?;
            let (start, length) = (self.end + HEADER, u64::from_be_bytes(length));
            if length > size - start {
                break;
            }
            self.places.insert(Digest(u128::from_be_bytes(digest)), (start, length));
            self.end = start + length;
            file.seek_relative(length as i64)?;
        }
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.end
    }

    pub fn holds(&self, digest: Digest) -> bool {
        self.places.contains_key(&digest)
    }

    pub fn add(&mut self, digest: Digest, content: &[u8]) -> Result<()> {
        if self.holds(digest) {
            return Ok(());
        }
        let stored = self.keys.iter().fold(content.into(), |bytes, [key, name]| replaced(bytes, key, name.needle()));
        let length = stored.len() as u64;
        [&digest.0.to_be_bytes()[..], &length.to_be_bytes(), &stored].iter().for_each(|it| self.unwritten.extend(*it));
        self.places.insert(digest, (self.end + HEADER, length));
        (self.end, self.is_synced) = (self.end + HEADER + length, false);
        if self.unwritten.len() > LARGEST_WRITE { self.write().map(drop) } else { Ok(()) }
    }

    fn write(&mut self) -> Result<File> {
        let file = open_at(&self.path, self.end - self.unwritten.len() as u64)?;
        files::append_whole(&file, &self.path, &std::mem::take(&mut self.unwritten)).at(&self.path).map(|()| file)
    }

    /// Waits until all that was added is on disk.
    pub fn sync(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_synced, true) { Ok(()) } else { self.write()?.sync_data().at(&self.path) }
    }

    /// The content without its keys, to be shown.
    pub fn stored(&self, digest: Digest) -> Option<Vec<u8>> {
        let ((start, length), (mut file, _)) = (*self.places.get(&digest)?, files::open(&self.path).ok()??);
        let mut bytes = vec![0; length as usize];
        file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes)).ok().map(|()| bytes)
    }

    /// The content byte for byte. Nothing if it is damaged, or if a key in it is no longer known.
    pub fn whole(&self, digest: Digest) -> Option<Vec<u8>> {
        let stored = self.stored(digest)?;
        if Digest::of(&stored) == digest {
            return Some(stored);
        }
        let filled = self.keys.iter().rfold(stored.into(), |bytes, [key, name]| replaced(bytes, name, key.needle()));
        (Digest::of(&filled) == digest).then(|| filled.into_owned())
    }

    /// Why [`whole`](Self::whole) gives nothing.
    pub fn why_lost(&self, digest: Digest) -> String {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\[redacted: (\S+) [0-9a-f]{2}\]").expect("it is valid"));
        let text = String::from_utf8_lossy(&self.stored(digest).unwrap_or_default()).replace('\0', "");
        let is_known = |name: &str| self.keys.iter().any(|[_, known]| known.needle() == name.as_bytes());
        let unknown = NAME.captures_iter(&text).filter(|name| !is_known(&name[0])).map(|name| name[1].to_owned());
        match BTreeSet::from_iter(unknown) {
            variables if variables.is_empty() => "its copy is damaged".to_owned(),
            variables => {
                format!("it held {}, which is not stored; set that as it was, and try again", value_of(&variables))
            }
        }
    }
}

fn replaced<'a>(bytes: Cow<'a, [u8]>, old: &Finder<'_>, new: &[u8]) -> Cow<'a, [u8]> {
    let (mut result, mut from) = (Vec::<u8>::new(), 0);
    for at in old.find_iter(&bytes) {
        result.extend(bytes[from..at].iter().chain(new));
        from = at + old.needle().len();
    }
    if from == 0 { bytes } else { [&result[..], &bytes[from..]].concat().into() }
}
