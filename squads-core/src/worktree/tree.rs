//! One worktree: committing in it, merging it, and taking it away without losing work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Repository, git, paths, status_path};
use crate::changes::{Recorder, Reflog};
use crate::error::{Error, Result};
use crate::seal::is_output;
use crate::tools::HALF_WRITTEN;

/// A folder of the repository on a branch of our own.
pub struct Worktree<'a> {
    pub(super) repository: &'a Repository<'a>,
    pub(super) place: Location,
    /// The ignored files that checks made, which are nobody's work.
    pub litter: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Location {
    pub path: PathBuf,
    /// Named in each call. Were the worktree's `.git` lost, git would find the person's own above it.
    pub git_dir: String,
    pub branch: String,
    pub base: String,
}

/// What is left of a worktree.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Remains {
    /// Absent if nothing was committed.
    pub branch: Option<String>,
    /// The commit that the branch started from.
    pub base: Option<String>,
    /// The files that differ from `base`.
    pub files: Vec<String>,
    /// Its folder, if that still exists.
    pub worktree: Option<PathBuf>,
    /// What is in that folder and not on the branch.
    pub unsaved: Vec<String>,
}

impl<'a> Worktree<'a> {
    /// The working folder's twin.
    pub fn folder(&self) -> PathBuf {
        self.place.path.join(&self.repository.origin.prefix).components().collect()
    }

    /// Another worktree, from where this one's branch now is.
    pub async fn fork(&self, name: &str) -> Result<Self> {
        self.repository.add(&format!("{}-{name}", self.repository.name), &self.reference()).await
    }

    /// Commits everything that git does not ignore, and gives what it does.
    pub async fn save(&self, message: &str) -> Result<BTreeSet<String>> {
        // An agent may have switched to one of the person's branches.
        self.git(&["symbolic-ref", "HEAD", &self.reference()]).await?;
        for file in paths(&self.git(&["ls-files", "-z", "--others", &format!(":(glob)**/{HALF_WRITTEN}")]).await?) {
            std::fs::remove_file(self.place.path.join(file)).ok();
        }
        self.git(&["add", "--all"]).await?;
        if self.is_merging() || !self.git(&["diff", "--cached", "--name-only"]).await?.is_empty() {
            let message = self.repository.run.store().secrets.redact(message).replace('\0', "");
            let (run, reflog) = (self.repository.run, Reflog::from_now(&self.place.path));
            self.git(&["commit", "--quiet", "--message", &message]).await?;
            let id = run.id().to_owned();
            run.blocking(move |store| Recorder::lock(store)?.note_commits(&id, &reflog)).await?;
        }
        self.ignored().await
    }

    /// The last commit of its branch.
    pub async fn tip(&self) -> Option<String> {
        self.repository.tip_of(&self.place.branch).await
    }

    /// Commits `paths`, from the working folder, as `commit` has them, and gives those that this changed.
    pub async fn put_back(&self, paths: impl Iterator<Item = &str>, commit: &str) -> Result<Vec<String>> {
        let mut restored = Vec::new();
        for path in paths {
            let named = format!(":(literal){}{path}", self.repository.origin.prefix);
            if !self.git(&["diff", "--name-only", commit, "HEAD", "--", &named]).await?.is_empty() {
                self.git(&["restore", "--source", commit, "--staged", "--worktree", "--", &named]).await?;
                restored.push(path.to_owned());
            }
        }
        self.save("Put back the sealed files").await.map(|_| restored)
    }

    /// Takes away what checks have written since the last [`save`](Self::save), and gives what git ignores.
    pub async fn tidy(&self) -> Result<BTreeSet<String>> {
        self.git(&["reset", "--quiet", "--hard"]).await?;
        self.git(&["clean", "--quiet", "--force", "-d"]).await?;
        std::fs::create_dir_all(self.folder()).map_err(|cause| Error::io(self.folder(), cause))?;
        self.ignored().await
    }

    /// Merges `other` if that can be done without a conflict, and says whether it could.
    pub async fn take_in(&self, other: &Self) -> Result<bool> {
        let _turn = self.repository.turn.lock().await;
        self.abort_merge().await?;
        // A merge that a kill or a full disk cut short has left some of its files, and git would stop at them.
        let incoming =
            paths(&self.git(&["diff", "--name-only", "-z", &format!("HEAD...{}", other.reference())]).await?);
        let loose = paths(&self.git(&["ls-files", "-z", "--others", "--modified", "--exclude-standard"]).await?);
        for file in loose.iter().filter(|file| incoming.contains(file)) {
            std::fs::remove_file(self.place.path.join(file)).ok();
        }
        let conflicts = self.merge(other).await?;
        self.abort_merge().await?;
        Ok(conflicts.is_empty())
    }

    /// Merges `other`, and gives the files that are left with conflicts.
    pub async fn merge(&self, other: &Self) -> Result<Vec<PathBuf>> {
        self.abort_merge().await?;
        let message = format!("Merge {}", other.place.branch);
        let Err(failure) = self.git(&["merge", "--no-ff", "--message", &message, &other.reference()]).await else {
            return Ok(Vec::new());
        };
        let conflicts = paths(&self.git(&["diff", "--name-only", "-z", "--diff-filter=U"]).await?);
        if conflicts.is_empty() {
            Err(failure)
        } else {
            Ok(conflicts.iter().map(|it| self.place.path.join(it)).collect())
        }
    }

    /// How it stands now.
    pub async fn remains(&self) -> Result<Remains> {
        let Location { path, branch, base, .. } = &self.place;
        let tip = self.tip().await.unwrap_or(base.clone());
        let files = paths(&self.repository.git(&["diff", "--name-only", "-z", base, &tip, "--"]).await?);
        let mut remains = Remains { files, ..Remains::default() };
        if tip != *base {
            (remains.branch, remains.base) = (Some(branch.clone()), Some(base.clone()));
        }
        if path.exists() {
            let changed =
                self.git(&["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).await?;
            let is_built = |name: &str| is_output(name) || matches!(name, "target" | "node_modules");
            let is_work = |file: &String| !self.litter.contains(file) && !file.split('/').any(is_built);
            remains.unsaved = paths(&changed).iter().filter_map(|line| Some(status_path(line)?.to_owned())).collect();
            remains.unsaved.extend(self.ignored().await?.into_iter().filter(is_work));
            remains.worktree = Some(path.clone());
        }
        Ok(remains)
    }

    /// Removes the folder unless it holds unsaved work, and then the branch if it is empty or `is_merged`.
    pub async fn close(&self, is_merged: bool) -> Result<Remains> {
        let (repository, mut remains) = (self.repository, self.remains().await?);
        let _turn = repository.turn.lock().await;
        if remains.unsaved.is_empty() {
            // Without `--force`, git looks once more.
            repository.git(&["worktree", "remove", &self.place.path.to_string_lossy()]).await.ok();
            remains.worktree.take_if(|path| !path.exists());
            repository.run.blocking(|store| Recorder::lock(store).map(|recorder| recorder.remove_orphans())).await?;
        }
        if remains.worktree.is_none() && (is_merged || remains.branch.is_none()) {
            repository.git(&["update-ref", "-d", &self.reference()]).await?;
            remains.branch = None;
        }
        Ok(remains)
    }

    pub(super) async fn ignored(&self) -> Result<BTreeSet<String>> {
        let list = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal"];
        Ok(paths(&self.git(&list).await?)
            .iter()
            .filter_map(|line| Some(line.strip_prefix("!! ")?.to_owned()))
            .collect())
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
        Path::new(&self.place.git_dir).join("MERGE_HEAD").exists()
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.place.branch)
    }

    pub(super) async fn git(&self, arguments: &[&str]) -> Result<String> {
        let Location { path, git_dir, .. } = &self.place;
        git(&self.repository.run.store().env, path, &["--git-dir", git_dir, "--work-tree", "."], arguments).await
    }
}
