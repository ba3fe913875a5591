//! Merges one worktree's branch into another's. A conflict is resolved in the worktree that brings it.

use std::path::{Path, PathBuf};

use super::{Repository, Worktree};
use crate::error::Result;
use crate::store::files;

/// Whether a line of the file at `path` opens or closes a conflict.
pub fn has_conflict_markers(path: &Path) -> bool {
    let is_marked = |line: &str| line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ");
    String::from_utf8_lossy(&files::read(path).ok().flatten().unwrap_or_default()).lines().any(is_marked)
}

impl Worktree {
    /// Merges this into `target`, as the effect `key`. If they conflict, `target` stays as it is and is merged into
    /// this one instead. Then it gives the files with conflicts, to be resolved and saved before the next try.
    pub async fn merge_into(&self, target: &Self, key: &str) -> Result<Option<Vec<PathBuf>>> {
        let run = &self.repository.run;
        if run.effect(key, true, async || target.take_in(self).await).await? {
            return Ok(None);
        }
        let meet = async || {
            self.unshelve().await?;
            // A resolution that was begun is not thrown away.
            let open = self.open_conflicts().await?;
            if open.is_empty() { self.merge(target).await } else { Ok(open) }
        };
        run.effect(&format!("{key}/conflicts"), Vec::new(), meet).await.map(Some)
    }

    /// Merges `other` if that can be done without a conflict, and says whether it could.
    async fn take_in(&self, other: &Self) -> Result<bool> {
        self.unshelve().await?;
        let _turn = self.repository.turn().await?;
        let conflicts = self.merge(other).await?;
        self.abort_merge().await?;
        Ok(conflicts.is_empty())
    }

    /// Merges `other`, and gives the files that are left with conflicts.
    async fn merge(&self, other: &Self) -> Result<Vec<PathBuf>> {
        self.abort_merge().await?;
        let (message, commit) = (format!("Merge branch '{}'", other.place.branch), other.last_commit().await);
        // git would stop at files that `setup` made, or that a merge left which a kill or a full disk cut short.
        let incoming = self.listed("diff --name-only -z", &[&format!("HEAD...{commit}")]).await?;
        for file in self.loose_files().await?.iter().filter(|file| incoming.contains(&file.path)) {
            std::fs::remove_file(self.place.path.join(&file.path)).ok();
        }
        let Err(failure) = self.git(&["merge", "--no-ff", "--message", &message, &commit]).await else {
            return Ok(Vec::new());
        };
        let conflicts = self.listed("diff --name-only -z --ignore-submodules=dirty --diff-filter=U", &[]).await?;
        if conflicts.is_empty() {
            Err(failure)
        } else {
            Ok(conflicts.iter().map(|it| self.place.path.join(it)).collect())
        }
    }

    /// The files of an open merge that are like neither side and still hold markers.
    pub(super) async fn open_conflicts(&self) -> Result<Vec<PathBuf>> {
        if !self.is_merging() {
            return Ok(Vec::new());
        }
        let unlike = async |side| self.listed("diff --name-only -z --ignore-submodules=all", &[side, "--"]).await;
        let (ours, theirs) = (unlike("HEAD").await?, unlike("MERGE_HEAD").await?);
        let merged = ours.iter().filter(|file| theirs.contains(file)).map(|file| self.place.path.join(file));
        Ok(merged.filter(|file| has_conflict_markers(file)).collect())
    }

    async fn abort_merge(&self) -> Result<()> {
        if !self.is_merging() {
            return Ok(());
        }
        // To abort, git goes by time stamps alone, and they change when a folder moves to a disk with room.
        self.git(&["update-index", "-q", "--unmerged", "--refresh"]).await?;
        self.git(&["merge", "--abort"]).await.map(drop)
    }

    pub(super) fn is_merging(&self) -> bool {
        self.in_git_dir("MERGE_HEAD").exists()
    }
}

impl Repository {
    /// The person's last commit with `branches` merged in, as far as they are in this repository and do not conflict.
    pub(super) async fn head_with(&self, branches: &[String]) -> Result<String> {
        let mut start = self.head().to_owned();
        for branch in branches {
            match self.tip_of(branch).await {
                Some(tip) if self.is_ancestor(&start, &tip).await => start = tip,
                Some(tip) if !self.is_ancestor(&tip, &start).await => {
                    let Ok(tree) = self.git(&["merge-tree", "--write-tree", &start, &tip]).await else {
                        self.run.notice(format!(
                            "squads/{} starts without the work on {branch}, which conflicts",
                            self.name
                        ));
                        continue;
                    };
                    let message = format!("Merge branch '{branch}'");
                    start = self.git(&["commit-tree", "-p", &start, "-p", &tip, "-m", &message, &tree]).await?;
                }
                _ => {}
            }
        }
        Ok(start)
    }
}
