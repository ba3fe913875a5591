//! What is at a path at one moment.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::name::Name;
use crate::store::Stamp;

/// Names some content: the first half of its BLAKE3 hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub u128);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    Absent,
    Folder {
        mode: u32,
    },
    File {
        mode: u32,
        content: Digest,
    },
    Link {
        target: Digest,
    },
    /// Something that is known only by its size, time and inode, so that a change to it can be named and no more.
    Uncopied {
        why: NoCopy,
        mark: u64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoCopy {
    Secret,
    Ignored,
    TooLarge,
    Unreadable,
    RecordFull,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: Name,
    pub before: Version,
    pub after: Version,
}

impl Version {
    /// The version at `path`, where `metadata` was found, and its content. A link is not followed.
    pub fn read(path: &Path, metadata: &Metadata, largest: u64) -> (Self, Vec<u8>) {
        let mode = mode_of(metadata);
        let read = match () {
            () if metadata.is_dir() => Ok((Self::Folder { mode }, Vec::new())),
            () if metadata.is_symlink() => fs::read_link(path).map(|target| {
                let target = target.into_os_string().into_encoded_bytes();
                (Self::Link { target: Digest::of(&target) }, target)
            }),
            () if !metadata.is_file() => Err(io::ErrorKind::Unsupported.into()),
            () if metadata.len() > largest => Err(io::ErrorKind::FileTooLarge.into()),
            () => content(path, metadata.len(), largest).map(|it| (Self::File { mode, content: Digest::of(&it) }, it)),
        };
        let why = |error: io::Error| match error.kind() {
            io::ErrorKind::FileTooLarge => NoCopy::TooLarge,
            _ => NoCopy::Unreadable,
        };
        read.unwrap_or_else(|error| (Self::uncopied(why(error), metadata), Vec::new()))
    }

    pub fn uncopied(why: NoCopy, metadata: &Metadata) -> Self {
        Self::Uncopied { why, mark: mark_of(metadata) }
    }

    pub fn digest(self) -> Option<Digest> {
        match self {
            Self::File { content: digest, .. } | Self::Link { target: digest } => Some(digest),
            _ => None,
        }
    }

    pub fn no_copy(self) -> Option<NoCopy> {
        if let Self::Uncopied { why, .. } = self { Some(why) } else { None }
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

impl Change {
    /// The same change, known only by its name.
    pub fn without_copy(&self, why: NoCopy) -> Self {
        let named =
            |version: Version| version.digest().map_or(version, |it| Version::Uncopied { why, mark: it.0 as u64 });
        Self { path: self.path.clone(), before: named(self.before), after: named(self.after) }
    }

    /// Why it can be neither shown nor undone.
    pub fn no_copy(&self) -> Option<NoCopy> {
        self.before.no_copy().or(self.after.no_copy())
    }
}

impl NoCopy {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Secret => "it may hold keys, so it was not copied",
            Self::Ignored => "git ignores it, so it was not copied",
            Self::TooLarge => "it is past the size limits, so it was not copied",
            Self::RecordFull => "the run's record was full, so it was not copied",
            Self::Unreadable => "it could not be read as a file, so it was not copied",
        }
    }
}

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let hash = blake3::hash(bytes);
        Self(u128::from_be_bytes(std::array::from_fn(|at| hash.as_bytes()[at])))
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        format!("{:032x}", digest.0)
    }
}

impl TryFrom<String> for Digest {
    type Error = std::num::ParseIntError;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&hex, 16).map(Self)
    }
}

/// The same for a file under any name, until it is written to.
pub fn mark_of(metadata: &Metadata) -> u64 {
    Stamp::read(metadata).map_or(0, |stamp| stamp.digest_of_content())
}

/// The same for a folder, until anything in it is. Of a large one, only the first entries count.
pub fn deep_mark_of(path: &Path, metadata: &Metadata) -> u64 {
    const MOST_ENTRIES: usize = 5_000;
    let inside = WalkDir::new(path).follow_root_links(false).min_depth(1).into_iter().flatten().take(MOST_ENTRIES);
    inside
        .filter_map(|entry| entry.path().symlink_metadata().ok())
        .fold(mark_of(metadata), |sum, it| sum.wrapping_add(mark_of(&it)))
}

fn content(path: &Path, size: u64, largest: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize + 1);
    open(path)?.take(largest + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > largest { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// A program that still runs may have put a link or a pipe there since it was looked at.
#[cfg(unix)]
fn open(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

#[cfg(not(unix))]
fn open(path: &Path) -> io::Result<File> {
    File::open(path)
}

#[cfg(unix)]
fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o7777
}

#[cfg(not(unix))]
fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() { 0o555 } else { 0o755 }
}
