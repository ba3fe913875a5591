//! Versions of protected files, and the log of the changes that squads itself makes to them.
//!
//! A guard puts back what changes while a program runs. The log keeps it from undoing a `squads pause`,
//! a wiki update or another guard's repair, from this process or any other.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{files, hide_from_git};
use crate::error::{AtPath, Result};
use crate::policy::is_protected;

/// It exists once a guard has stood in the workspace.
const LOG: &str = ".squads/state/own-changes.jsonl";
const VERSION: u32 = 1;
/// A larger file is known by its size and time, and cannot be put back.
const LARGEST_READ: u64 = 1 << 20;
/// Protected, but changed through squads all the time, so that no guard watches them.
pub const UNWATCHED: [&str; 2] = [".agents/mail", ".agents/tasks"];

/// Tells one version from another. A missing file has none, nor has an empty one, since sandboxes make those to mount over.
pub type Mark = Option<String>;

/// A file or a link at one moment.
pub struct Version {
    pub mark: Mark,
    pub content: Content,
}

pub enum Content {
    File(Vec<u8>, Permissions),
    Link(PathBuf),
    NotHeld,
}

impl Version {
    /// Nothing, unless there is a regular file or a link at `path`.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.symlink_metadata().ok().filter(|file| file.is_file() || file.is_symlink())?;
        let hash = |bytes: &[u8]| Some(blake3::hash(bytes).to_hex()[..32].to_owned());
        if let Ok(target) = fs::read_link(path) {
            return Some(Self { mark: Some(format!("-> {}", target.display())), content: Content::Link(target) });
        }
        let Some(bytes) = (file.len() <= LARGEST_READ).then(|| fs::read(path).ok()).flatten() else {
            let mark = Some(format!("{} {:?}", file.len(), file.modified().ok()));
            return Some(Self { mark, content: Content::NotHeld });
        };
        let mark = match path.ends_with("SQUAD.md").then(|| files::text(&bytes, path)) {
            _ if bytes.is_empty() => None,
            Some(Ok(text)) => hash(without_goals(&text).as_bytes()),
            _ => hash(&bytes),
        };
        Some(Self { mark, content: Content::File(bytes, file.permissions()) })
    }
}

/// Agents change their squad's goals through squads, which is no breach.
fn without_goals(text: &str) -> String {
    let mut in_goals = false;
    let is_kept = |line: &&str| {
        if line.starts_with("## ") || line.starts_with("# ") {
            in_goals = line.to_lowercase().contains("goals");
        }
        in_goals &= line.trim() != "---";
        !in_goals && !line.trim().is_empty()
    };
    text.lines().filter(is_kept).collect::<Vec<_>>().join("\n")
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
        log.parent().map_or(Ok(()), hide_from_git)?;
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

    pub fn add(&self, path: &Path, from: Mark, to: Mark) {
        if from != to {
            // Without this line a guard sets the change aside, and says so.
            append(&self.log, &OwnChange { version: VERSION, path: path.into(), from, to }).ok();
        }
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
    let real = || path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mark = || Version::of(&real()).and_then(|version| version.mark);
    let from = mark();
    write().inspect(|()| OwnChanges { log, start: 0 }.add(&real(), from, mark()))
}
