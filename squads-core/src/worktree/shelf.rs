//! Takes away the folders of runs that were stopped, and brings one back when its run is resumed.
//!
//! A folder goes only once all its work is committed on its branch, and the branch only if it has no commit.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{Location, Repository, Worktree};
use crate::error::Result;
use crate::store::{RUN_LOCK, files, records};

/// In git's own folder for the worktree, so that it goes when the worktree does.
const LABEL: &str = "squads.json";
/// A cycle may go on in the worktree of an earlier run, whose own lock it does not hold.
const SHELF_LOCK: &str = "shelf.lock";

/// Marks a worktree that may be shelved.
#[derive(Serialize, Deserialize)]
struct Label {
    /// Held while its run goes on. Workspaces may share a repository.
    run_lock: PathBuf,
    place: Location,
    litter: BTreeSet<String>,
}

impl Repository {
    /// Shelves the labelled worktrees whose runs are not going on. One that gives any trouble is left alone.
    pub async fn shelve_stopped(&self) {
        let Ok(_shelf) = self.lock(SHELF_LOCK).await else { return };
        let Ok(common) = self.git(&["rev-parse", "--git-common-dir"]).await else { return };
        let worktrees = fs::read_dir(self.origin.top.join(common).join("worktrees")).into_iter().flatten().flatten();
        for label in worktrees.filter_map(|entry| records::read(&entry.path().join(LABEL)).ok().flatten()) {
            self.shelve(label).await.ok();
        }
    }

    async fn shelve(&self, Label { run_lock, place, litter }: Label) -> Result<()> {
        // Keeps the run from being resumed meanwhile. A run that was deleted has no lock.
        let lock = run_lock.exists().then(|| files::try_lock(&run_lock)).transpose()?;
        // A copy of the repository has labels that lead to the original's worktrees.
        if matches!(lock, Some(None)) || !place.path.starts_with(&self.origin.top) {
            return Ok(());
        }
        let tree = Worktree { litter, ..self.tree_at(place) };
        // Otherwise a person has taken it over, or a commit would close a merge with its conflicts.
        if tree.git(&["symbolic-ref", "HEAD"]).await? != tree.reference() || tree.is_merging() {
            return Ok(());
        }
        // What came after the run's last record is no output of its checks, and git would not keep it.
        let ended = run_lock.parent().and_then(last_change);
        let is_later = |ignored: &String| ended.is_some() && last_change(&tree.place.path.join(ignored)) > ended;
        if !tree.ignored().await?.iter().any(is_later) {
            tree.keep().await?;
            tree.close(false).await?;
        }
        Ok(())
    }
}

/// When the newest file at or under `path` changed.
pub(super) fn last_change(path: &Path) -> Option<SystemTime> {
    let files = WalkDir::new(path).follow_root_links(false).into_iter().flatten().filter(|it| !it.file_type().is_dir());
    files.filter_map(|file| file.metadata().ok()?.modified().ok()).max()
}

impl Worktree {
    /// Lets a later run shelve this one, should it be stopped.
    pub fn label(&self) -> Result<()> {
        if !self.may_be_shelved || !self.place.path.exists() {
            return Ok(());
        }
        let run = &self.repository.run;
        let run_lock = run.store().run_folder(run.id()).join(RUN_LOCK);
        let label = Label { run_lock, place: self.place.clone(), litter: self.litter.clone() };
        records::write(&self.in_git_dir(LABEL), &label)
    }

    /// Takes it up: checks its branch out again if the folder is gone, and labels it as this run's.
    pub async fn unshelve(&self) -> Result<()> {
        let _shelf = self.repository.lock(SHELF_LOCK).await?;
        if !self.is_checked_out() {
            let name = self.place.path.file_name().unwrap_or_default().to_string_lossy();
            self.repository.add(&name, &self.last_commit().await).await?;
        }
        self.label()
    }

    /// Removes the locks of a git that was killed with an earlier play of the run.
    pub fn unlock(&self) {
        ["index.lock", "HEAD.lock"].iter().for_each(|lock| drop(fs::remove_file(self.in_git_dir(lock))));
    }

    /// Whether `path`, from the working folder, is one that the checks made and that went with a shelved folder.
    pub fn lost_litter(&self, path: &str) -> bool {
        let from_top = Path::new(&self.repository.origin.prefix).join(path);
        self.litter.iter().any(|litter| from_top.starts_with(litter)) && !self.folder().join(path).exists()
    }
}
