//! What each path in a working folder held at the last look, and what `stat` said of it then.
//!
//! The file is a header and one JSON line for each update, so a look that finds little writes little, and a process
//! that has read it before reads only what is new.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::log::{VERSION, append_at, json_lines, lines_of, whole_lines};
use super::name::Name;
use super::version::{NoCopy, Version};
use crate::error::Result;
use crate::store::files;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub version: Version,
    /// Absent if the file was so young that another edit could get the same stamp.
    pub stamp: Option<u64>,
    /// The bytes that its copy takes.
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    version: u32,
    pub folder: Name,
    /// Tells it from an earlier index of the same folder.
    generation: u64,
}

/// How far an index had got at some moment.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Position {
    generation: u64,
    length: u64,
}

pub type Listing = HashMap<OsString, Entry>;

pub struct Index {
    path: PathBuf,
    header: Header,
    /// By folder, from the working folder.
    listings: HashMap<PathBuf, Listing>,
    length: u64,
    lines: usize,
    entries: usize,
    /// The sum of the entries' sizes.
    pub size: u64,
}

impl Entry {
    pub const ABSENT: Self = Self { version: Version::Absent, stamp: None, size: 0 };
}

impl Header {
    pub fn of(path: &Path) -> Option<Self> {
        let mut line = String::new();
        BufReader::new(files::open(path).ok()??.0.take(1 << 16)).read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok().filter(|header: &Self| header.version == VERSION && line.ends_with('\n'))
    }
}

impl Index {
    /// An empty one, with no file yet.
    pub fn new(path: PathBuf, folder: Name) -> Self {
        let header = Header { version: VERSION, folder, generation: fastrand::u64(..) };
        Self { path, header, listings: HashMap::default(), length: 0, lines: 0, entries: 0, size: 0 }
    }

    /// Reads what has been added to its file. Nothing if that is missing or damaged.
    pub fn refresh(&mut self) -> Option<()> {
        let header = Header::of(&self.path).filter(|header| header.folder == self.header.folder)?;
        let ((mut file, size), mut bytes) = (files::open(&self.path).ok()??, Vec::new());
        if header != self.header || size < self.length {
            *self = Self { header: header.clone(), ..Self::new(self.path.clone(), header.folder) };
        }
        file.seek(SeekFrom::Start(self.length)).and_then(|_| file.read_to_end(&mut bytes)).ok()?;
        let bytes = whole_lines(bytes);
        for line in lines_of(&bytes).skip(usize::from(self.length == 0)) {
            let (Name(path), entry) = serde_json::from_slice(line).ok()?;
            self.set(&path, entry);
        }
        self.length += bytes.len() as u64;
        Some(())
    }

    pub fn update(&mut self, updates: &[(Name, Entry)]) -> Result<()> {
        let bytes = [json_lines((self.length == 0).then_some(&self.header))?, json_lines(updates)?].concat();
        if !bytes.is_empty() {
            self.length = append_at(&self.path, self.length, &bytes)?;
        }
        updates.iter().for_each(|(Name(path), entry)| self.set(path, *entry));
        Ok(())
    }

    fn set(&mut self, path: &Path, entry: Entry) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return };
        let listing = self.listings.entry(folder.to_owned()).or_default();
        let is_present = entry.version != Version::Absent;
        let earlier = if is_present { listing.insert(name.to_owned(), entry) } else { listing.remove(name) };
        self.lines += 1;
        self.entries = self.entries + usize::from(is_present) - usize::from(earlier.is_some());
        self.size = self.size.wrapping_add(entry.size).wrapping_sub(earlier.map_or(0, |earlier| earlier.size));
    }

    pub fn listing(&self, folder: &Path) -> Option<&Listing> {
        self.listings.get(folder)
    }

    pub fn get(&self, path: &Path) -> Entry {
        let found = || self.listing(path.parent()?)?.get(path.file_name()?).copied();
        found().unwrap_or(Entry::ABSENT)
    }

    /// The paths at any depth in `folder`.
    pub fn under(&self, folder: &Path) -> Vec<PathBuf> {
        let inside = self.listing(folder).into_iter().flat_map(Listing::keys).map(|name| folder.join(name));
        inside.flat_map(|path| self.under(&path).into_iter().chain([path])).collect()
    }

    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.listings.values().flat_map(Listing::values).map(|entry| entry.version)
    }

    pub fn secret_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.listings.iter().flat_map(|(folder, listing)| {
            let secret = listing.iter().filter(|(_, entry)| entry.version.no_copy() == Some(NoCopy::Secret));
            secret.map(|(name, _)| folder.join(name))
        })
    }

    /// Whether most of its file is out of date.
    pub fn is_wasteful(&self) -> bool {
        self.lines > 2 * self.entries + 10_000
    }

    pub fn position(&self) -> Position {
        Position { generation: self.header.generation, length: self.length }
    }

    /// Whether it still knows all that it knew at `earlier`.
    pub fn continues(&self, earlier: Position) -> bool {
        self.header.generation == earlier.generation && self.length >= earlier.length
    }
}
