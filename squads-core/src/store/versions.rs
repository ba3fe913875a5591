//! Versions of protected files, and the log of the changes that squads itself makes to them.
//!
//! A guard fails a step during which one changes. The log keeps it from blaming the step for a `squads pause`,
//! a goal or a wiki update, from this process or any other.

use std::fs::{self, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{files, make_state_folder};
use crate::error::{AtPath, Result};
use crate::policy::is_protected;

/// It exists once a guard has stood in the workspace.
const LOG: &str = ".squads/state/own-changes.jsonl";
const VERSION: u32 = 1;
/// A larger file is known by its size and time, as are those in the folders that grow by themselves.
const LARGEST_READ: u64 = 1 << 20;
const GROWING: [&str; 2] = [".agents/wiki", ".agents/raw"];
/// Protected, but changed through squads all the time, so that no guard watches them.
pub const UNWATCHED: [&str; 2] = [".agents/mail", ".agents/tasks"];

/// Tells one version from another. A missing file has none, nor has an empty one, since sandboxes make those to mount over.
pub type Mark = Option<String>;

/// A file or a link at one moment.
pub struct Version {
    pub mark: Mark,
    /// What a file holds, if it has been read.
    pub bytes: Option<Vec<u8>>,
}

impl Version {
    /// Nothing, unless there is a regular file or a link at `path`.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok().filter(|file| file.is_file() || file.is_symlink())?;
        let hash = |bytes: &[u8]| Some(blake3::hash(bytes).to_hex()[..32].to_owned());
        if file.is_symlink() {
            let mark = Some(format!("-> {}", fs::read_link(path).ok()?.display()));
            return Some(Self { mark, bytes: None });
        }
        let is_growing = path.ancestors().any(|folder| GROWING.iter().any(|name| folder.ends_with(name)));
        let bytes = (file.len() <= LARGEST_READ && !is_growing).then(|| fs::read(path).ok()).flatten();
        let mark = match &bytes {
            None => Some(format!("{} {:?}", file.len(), file.modified().ok())),
            Some(bytes) if bytes.is_empty() => None,
            Some(bytes) => hash(bytes),
        };
        Some(Self { mark, bytes })
    }
}

/// One change that squads made.
#[derive(Serialize, Deserialize)]
pub struct OwnChange {
    version: u32,
    /// With its links followed.
    pub path: PathBuf,
    pub from: Mark,
    pub to: Mark,
}

/// The log of one workspace, from some moment on.
pub struct OwnChanges {
    log: PathBuf,
    start: u64,
}

impl OwnChanges {
    pub fn from_now(root: &Path) -> Result<Self> {
        let log = root.join(LOG);
        log.parent().map_or(Ok(()), make_state_folder)?;
        Ok(Self { start: files::open_log(&log)?.metadata().at(&log)?.len(), log })
    }

    /// Oldest first.
    pub fn read(&self) -> Vec<OwnChange> {
        let mut bytes = Vec::new();
        if let Ok(Some((mut log, _))) = files::open(&self.log) {
            log.seek(SeekFrom::Start(self.start)).and_then(|_| log.read_to_end(&mut bytes)).ok();
        }
        let changes = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        changes.filter(|change: &OwnChange| change.version == VERSION).collect()
    }
}

fn append(log: &Path, change: &OwnChange) -> io::Result<()> {
    OpenOptions::new().append(true).open(log)?.write_all((serde_json::to_string(change)? + "\n").as_bytes())
}

/// Does `write`, and logs it if `path` is a protected file of a workspace's `.agents`.
pub(super) fn logging(path: &Path, write: impl FnOnce() -> Result<()>) -> Result<()> {
    let root = path.ancestors().find(|folder| folder.ends_with(".agents")).and_then(Path::parent);
    let is_watched = |root: &&Path| {
        let name = path.strip_prefix(root).unwrap_or(path);
        is_protected(name) && !UNWATCHED.iter().any(|folder| name.starts_with(folder))
    };
    let Some(log) = root.filter(is_watched).map(|root| root.join(LOG)) else { return write() };
    let real = || super::paths::real(path).unwrap_or_else(|| path.to_owned());
    let mark = || Version::of(&real()).and_then(|version| version.mark);
    let from = mark();
    write()?;
    let change = OwnChange { version: VERSION, path: real(), from, to: mark() };
    if change.from != change.to {
        // Without this line a guard names the change, as if a program had made it.
        append(&log, &change).ok();
    }
    Ok(())
}
