//! Paths as they are stored and shown, whatever bytes they hold.

use std::path::{Component, Path, PathBuf};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};

use crate::store::WORKTREES;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// A path with no link and no `..` on its way. It is relative where it can be, so that a workspace can move.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Name(pub PathBuf);

impl Name {
    pub fn of(path: &Path, root: &Path) -> Self {
        Self(path.strip_prefix(root).unwrap_or(path).to_owned())
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(&self.0).components().collect()
    }

    /// The top of the run's own worktree that it lies in.
    pub fn worktree(&self) -> Option<&Path> {
        worktree_of(&self.0)
    }

    /// What people call it: in a worktree, its path from the top of that.
    pub fn short(&self) -> &Path {
        in_worktree(&self.0)
    }
}

fn worktree_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|top| top.parent().is_some_and(|all| all.ends_with(WORKTREES)))
}

/// `path` from the top of the run's worktree that it lies in, if it lies in one.
pub fn in_worktree(path: &Path) -> &Path {
    worktree_of(path).and_then(|top| path.strip_prefix(top).ok()).unwrap_or(path)
}

/// The twin of `path` in the person's checkout, if it lies in a run's worktree.
pub fn in_checkout(path: &Path) -> Option<PathBuf> {
    let top = worktree_of(path)?.ancestors().nth(Path::new(WORKTREES).components().count() + 1)?;
    Some(top.join(in_worktree(path)).components().collect())
}

/// `path` on one line. It is quoted and escaped if it holds anything but plain text.
pub fn shown(path: &Path) -> String {
    match path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '"')) {
        Some(text) => text.replace(std::path::MAIN_SEPARATOR, "/"),
        None => format!("{path:?}"),
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        percent_encode(name.0.as_os_str().as_encoded_bytes(), ESCAPED).collect()
    }
}

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let path = path_of(percent_decode_str(&text).collect());
        if path.components().any(|part| part == Component::ParentDir) {
            Err("a path holds `..`")
        } else {
            Ok(Self(path))
        }
    }
}

#[cfg(unix)]
pub fn path_of(bytes: Vec<u8>) -> PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
}

#[cfg(not(unix))]
pub fn path_of(bytes: Vec<u8>) -> PathBuf {
    String::from_utf8_lossy(&bytes).into_owned().into()
}
