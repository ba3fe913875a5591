//! A throw-away copy of a workspace, for work that must change nothing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::guest::Guest;
use super::{Store, Watch, agency, files};
use crate::error::{AtPath, Result};

/// What a prompt can be made from, and what says which squads are due.
const COPIED: [&str; 5] = [".agents", ".claude/skills", "AGENTS.md", "CLAUDE.md", ".squads/state/autopilot"];
/// Ends a walk that links lead round in circles.
const DEEPEST: usize = 12;

impl Store {
    /// A copy in a temporary folder, which goes when the copy is dropped.
    pub(crate) fn scratch_copy(&self) -> Result<Self> {
        self.scratch_copy_without(&[])
    }

    /// A copy that lacks the files and folders `hidden`, given from the root.
    pub(crate) fn scratch_copy_without(&self, hidden: &[&Path]) -> Result<Self> {
        self.scratch_copy_of(&COPIED, hidden)
    }

    /// A copy of only `copied`.
    pub(crate) fn scratch_copy_of(&self, copied: &[&str], hidden: &[&Path]) -> Result<Self> {
        let hidden: Vec<PathBuf> = hidden.iter().map(|path| self.root().join(path)).collect();
        let folder = TempDir::with_prefix("squads-scratch-").at(std::env::temp_dir())?;
        for path in copied {
            copy(&self.root().join(path), &folder.path().join(path), &hidden, DEEPEST)?;
        }
        for path in self.guest_files()? {
            copy(&path, &folder.path().join(self.shown(&path)), &hidden, DEEPEST)?;
        }
        if self.guest == Some(Guest::Agency)
            && let Some((name, text)) = agency::config_in(&mut Watch::default(), self.root())?
        {
            files::write(&folder.path().join(name), &*self.secrets.redact(text))?;
        }
        let mut copy = Self::new(folder.path().to_owned(), self.settings.clone(), self.env.clone());
        (copy.secrets, copy.user) = (self.secrets.clone(), self.user.clone());
        copy.guest = self.guest;
        copy.scratch = Some((folder, self.origin().to_owned()));
        Ok(copy)
    }

    /// The root of the workspace that this is a copy of, or else its own.
    pub(crate) fn origin(&self) -> &Path {
        self.scratch.as_ref().map_or(self.root(), |(_, origin)| origin)
    }
}

/// Copies what links point at, so that no write to the copy can reach the original.
fn copy(from: &Path, to: &Path, hidden: &[PathBuf], depth: usize) -> Result<()> {
    let Some(metadata) = fs::metadata(from).ok().filter(|_| hidden.iter().all(|path| path != from)) else {
        return Ok(());
    };
    if metadata.is_dir() && depth > 0 {
        fs::create_dir_all(to).at(to)?;
        for entry in fs::read_dir(from).at(from)? {
            let name = entry.at(from)?.file_name();
            if name != ".git" {
                copy(&from.join(&name), &to.join(&name), hidden, depth - 1)?;
            }
        }
    } else if metadata.is_file() {
        files::create_parent(to)?;
        let mut copy = File::create(to).at(to)?;
        std::io::copy(&mut File::open(from).at(from)?, &mut copy).at(to)?;
        // Prompts show the date on which memory last changed.
        metadata.modified().and_then(|at| copy.set_modified(at)).at(to)?;
    }
    Ok(())
}
