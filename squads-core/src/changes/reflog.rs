//! Tells which commits were made in a folder, from git's own log of its `HEAD`. No program is run.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::store::{GitCheckout, files};

/// How the entries begin that make a commit. Others, such as a checkout or a pull, only move to one.
const MAKING: [&str; 3] = ["commit", "cherry-pick", "revert"];

/// The log of one checkout, from some moment on.
pub struct Reflog {
    path: PathBuf,
    start: u64,
}

impl Reflog {
    /// That of the repository around `folder`, or of one that is yet to be made there.
    pub fn from_now(folder: &Path) -> Self {
        let path = GitCheckout::around(folder).map_or(folder.join(".git"), |it| it.git_folder).join("logs/HEAD");
        Self { start: path.metadata().map_or(0, |log| log.len()), path }
    }

    /// Each as its short hash and its subject, oldest first.
    pub(super) fn commits(&self) -> Vec<String> {
        let mut bytes = Vec::new();
        if let Ok(Some((mut log, _))) = files::open(&self.path) {
            log.seek(SeekFrom::Start(self.start)).and_then(|_| log.read_to_end(&mut bytes)).ok();
        }
        let commit = |line: &str| {
            let (hashes, message) = line.split_once('\t')?;
            let (action, subject) = message.split_once(": ")?;
            let hash = hashes.split(' ').nth(1)?.get(..7)?;
            MAKING.iter().any(|it| action.starts_with(it)).then(|| format!("{hash} {subject}"))
        };
        String::from_utf8_lossy(&bytes).lines().filter_map(commit).collect()
    }
}
