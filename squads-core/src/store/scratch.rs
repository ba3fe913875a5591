//! A throw-away copy of a workspace, for work that must change nothing.
//!
//! What only piles up is not copied. Read mail is left out, finished tasks are read from the original, and
//! so is the wiki until something is written to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;

use super::guest::Guest;
use super::mirror::Mirror;
use super::wiki::{PAGES, SOURCES};
use super::{FileDeps, Store, agency, files, mail, tasks};
use crate::error::{AtPath, Result};

/// What a prompt can be made from, and what says which squads are due.
const COPIED: [&str; 5] = [".agents", ".claude/skills", "AGENTS.md", "CLAUDE.md", ".squads/state/autopilot"];
const BORROWED: [&str; 2] = [PAGES, SOURCES];

/// What a store knows if it is a copy.
pub(super) struct Scratch {
    /// It goes with the last store that uses it.
    _folder: Arc<TempDir>,
    origin: PathBuf,
    borrows_wiki: AtomicBool,
    /// Whether prompts have the rules of the original's project, which may lie anywhere in its repository.
    borrows_project: bool,
}

/// A folder for one copy after another, each of which rewrites only what differs from the last.
pub struct ScratchDir(Arc<TempDir>);

impl ScratchDir {
    /// An empty one.
    pub fn new() -> Result<Self> {
        files::private_temporary_folder("squads-scratch-").map(Arc::new).map(Self)
    }
}

impl Store {
    /// A copy for a rehearsal, in which nothing but squads itself reads the files.
    pub(crate) fn scratch_copy(&self) -> Result<Self> {
        let mut copy = self.copy_into(&ScratchDir::new()?, &COPIED, &BORROWED.map(Path::new))?;
        copy.scratch.iter_mut().for_each(|it| (it.borrows_wiki, it.borrows_project) = (true.into(), true));
        // A compile goes by the folder's name to see that there is a wiki.
        if self.wiki_folder(PAGES).is_dir() {
            std::fs::create_dir_all(copy.root().join(PAGES)).at(copy.root())?;
        }
        Ok(copy)
    }

    /// A copy that agents can work in. It lacks the files and folders `hidden`, given from the root.
    pub fn scratch_copy_without(&self, hidden: &[&Path], dir: &ScratchDir) -> Result<Self> {
        self.own_wiki()?;
        self.copy_into(dir, &COPIED, hidden)
    }

    /// A copy of only `copied`.
    pub fn scratch_copy_of(&self, copied: &[&str]) -> Result<Self> {
        self.copy_into(&ScratchDir::new()?, copied, &[])
    }

    fn copy_into(&self, ScratchDir(folder): &ScratchDir, copied: &[&str], hidden: &[&Path]) -> Result<Self> {
        // Another tool's mail and tasks are over by our notes on them, so there the notes are needed.
        let is_spent =
            |path: &Path| self.guest.is_none() && (mail::is_put_away(path) || path == Path::new(tasks::DONE));
        let mut mirror = Mirror::new(self.root(), folder.path(), |path| hidden.contains(&path) || is_spent(path));
        let guest_files = self.definitions().guest_files()?.into_iter().map(|path| self.shown(&path).into());
        let of_key = self.memory_key().filter(|_| copied == COPIED).map(|_| self.memory_folder());
        for path in copied.iter().map(PathBuf::from).chain(guest_files).chain(of_key) {
            mirror.copy(&path).map_err(|error| self.located(error))?;
        }
        mirror.remove_the_rest_but(Path::new(".squads/state/cache"))?;
        if self.guest == Some(Guest::Agency)
            && let Some((name, text)) = agency::config_in(&mut FileDeps::default(), self.root())?
        {
            files::write(&folder.path().join(name), &*self.secrets.mask(text))?;
        }
        let mut copy = self.moved_to(folder.path());
        let (origin, borrows_wiki) = (self.origin().to_owned(), AtomicBool::new(false));
        copy.scratch = Some(Scratch { _folder: Arc::clone(folder), origin, borrows_wiki, borrows_project: false });
        Ok(copy)
    }

    pub(super) fn moved_to(&self, root: &Path) -> Self {
        let mut moved = Self::new(root.to_owned(), self.settings.clone(), self.env.clone());
        (moved.secrets, moved.user, moved.guest) = (self.secrets.clone(), self.user.clone(), self.guest);
        (moved.names_own_providers, moved.mcp) = (self.names_own_providers, Arc::clone(&self.mcp));
        (moved.given, moved.chosen_memory) = (Arc::clone(&self.given), self.chosen_memory.clone());
        moved
    }

    /// The workspace at [`Self::origin`], to read from.
    pub fn original(&self) -> Self {
        self.moved_to(self.origin())
    }

    /// Whether this is a throw-away copy.
    pub fn is_copy(&self) -> bool {
        self.scratch.is_some()
    }

    /// The root of the workspace that this is a copy of, or else its own.
    pub fn origin(&self) -> &Path {
        self.scratch.as_ref().map_or(self.root(), |scratch| &scratch.origin)
    }

    /// The folder whose project an agent in `workdir` is shown.
    pub(super) fn real_workdir<'a>(&'a self, workdir: &'a Path) -> &'a Path {
        self.scratch.as_ref().filter(|it| it.borrows_project && workdir == self.root()).map_or(workdir, |it| &it.origin)
    }

    /// Where to read one of the wiki's three folders.
    pub(super) fn wiki_folder(&self, folder: &str) -> PathBuf {
        self.lender().filter(|_| BORROWED.contains(&folder)).unwrap_or(self.root()).join(folder)
    }

    /// The root of the workspace whose wiki this one reads, if it is another's.
    pub(super) fn lender(&self) -> Option<&Path> {
        self.scratch.as_ref().filter(|it| it.borrows_wiki.load(Ordering::Relaxed)).map(|it| &*it.origin)
    }

    /// Copies a borrowed wiki, so that it can be written to.
    pub(super) fn own_wiki(&self) -> Result<()> {
        if let Some(scratch) = self.scratch.as_ref().filter(|it| it.borrows_wiki.swap(false, Ordering::Relaxed)) {
            let mut mirror = Mirror::new(&scratch.origin, self.root(), |_| false);
            BORROWED.iter().try_for_each(|folder| mirror.copy(folder.as_ref())).map_err(|error| self.located(error))?;
        }
        Ok(())
    }
}
