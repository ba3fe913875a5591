//! One worktree, and taking it away without losing work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Repository, UNFINISHED, git_on, paths};
use crate::changes::{Recorder, is_built};
use crate::error::Result;
use crate::process::{Command, git_with};

/// A folder of the repository on a branch of our own.
pub struct Worktree {
    pub(super) repository: Repository,
    pub(super) place: Location,
    /// The ignored files that checks made, which are nobody's work.
    pub litter: BTreeSet<String>,
    /// Whether a later run may take the folder away while this one is stopped.
    pub may_be_shelved: bool,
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

impl Worktree {
    /// The working folder's twin.
    pub fn folder(&self) -> PathBuf {
        self.place.path.join(&self.repository.origin.prefix).components().collect()
    }

    /// Another worktree, from where this one's branch now is.
    pub async fn fork(&self, name: &str) -> Result<Self> {
        self.repository.add_once(&format!("{}-{name}", self.repository.name), &self.reference()).await
    }

    /// The last commit of its branch.
    pub async fn tip(&self) -> Option<String> {
        self.repository.tip_of(&self.place.branch).await
    }

    /// The same, for a branch that may have been deleted for having no commit.
    pub(super) async fn last_commit(&self) -> String {
        self.tip().await.unwrap_or_else(|| self.place.base.clone())
    }

    /// How it stands now.
    pub async fn remains(&self) -> Result<Remains> {
        let (Location { path, branch, base, .. }, tip) = (&self.place, self.last_commit().await);
        let files = paths(&self.repository.git(&["diff", "--name-only", "-z", base, &tip, "--"]).await?);
        let mut remains = Remains { files, ..Remains::default() };
        if tip != *base {
            (remains.branch, remains.base) = (Some(branch.clone()), Some(base.clone()));
        }
        if self.is_checked_out() {
            let (prepared, loose) = (self.prepared()?, self.loose_files().await?);
            let is_litter = |file: &String| self.litter.contains(file) || prepared.has_ignored(file);
            let is_work = |file: &String| !is_litter(file) && !is_built(path, Path::new(file));
            remains.unsaved = loose.into_iter().map(|it| it.path).filter(|it| !prepared.has_made(path, it)).collect();
            remains.unsaved.extend(self.ignored().await?.into_iter().filter(is_work));
            remains.unsaved.extend(self.changed_submodules(&prepared.submodules).await);
            remains.worktree = Some(path.clone());
        }
        Ok(remains)
    }

    /// Commits what is left in it. If the work `is_over` it is also closed, as the effect `key`.
    pub async fn finish(&self, key: &str, is_over: bool, is_merged: bool) -> Result<Remains> {
        let run = &self.repository.run;
        if !is_over {
            self.keep().await?;
            return self.remains().await;
        }
        // A merged branch is deleted, so a second try after a kill could not tell what it held.
        let merged = match is_merged && !run.will_replay(key) {
            true => run.effect(&format!("{key}/merged"), Remains::default(), async || self.remains().await).await?,
            false => Remains::default(),
        };
        let close = async || {
            self.keep().await?;
            let mut left = self.close(is_merged).await?;
            if left.base.is_none() {
                (left.base, left.files) = (merged.base, merged.files);
            }
            Ok(left)
        };
        run.effect(key, Remains::default(), close).await
    }

    /// Commits what a turn that was cut short has left.
    pub(super) async fn keep(&self) -> Result<()> {
        if self.is_checked_out() { self.save(UNFINISHED).await.map(drop) } else { Ok(()) }
    }

    /// Removes the folder unless it holds unsaved work, and then the branch if it is empty or `is_merged`.
    pub async fn close(&self, is_merged: bool) -> Result<Remains> {
        let (repository, mut remains) = (&self.repository, self.remains().await?);
        let _turn = repository.turn().await?;
        if remains.unsaved.is_empty() {
            // Without `--force`, git would look for changes itself, and in every repository inside.
            repository.git(&["worktree", "remove", "--force", &self.place.path.to_string_lossy()]).await.ok();
            remains.worktree.take_if(|path| !path.exists());
            repository.run.blocking(|store| Recorder::lock(store).map(|recorder| recorder.remove_orphans())).await?;
        }
        if remains.worktree.is_none() && (is_merged || remains.branch.is_none()) {
            repository.git(&["update-ref", "-d", &self.reference()]).await?;
            remains.branch = None;
        }
        Ok(remains)
    }

    /// Whether its folder is there, with all its files.
    pub(super) fn is_checked_out(&self) -> bool {
        let reason = std::fs::read_to_string(self.in_git_dir("locked")).unwrap_or_default();
        self.place.path.exists() && reason.trim_end() != super::HALF_MADE
    }

    pub(super) fn in_git_dir(&self, name: &str) -> PathBuf {
        Path::new(&self.place.git_dir).join(name)
    }

    pub(super) fn reference(&self) -> String {
        format!("refs/heads/{}", self.place.branch)
    }

    pub(super) fn git_command(&self) -> Command {
        git_on(self.repository.env(), &self.place.path, &self.place.git_dir)
    }

    pub(super) async fn git(&self, arguments: &[&str]) -> Result<String> {
        git_with(self.git_command(), arguments).await
    }

    /// The paths that the git command `line` lists, with `more` arguments.
    pub(super) async fn listed(&self, line: &str, more: &[&str]) -> Result<Vec<String>> {
        Ok(paths(&self.git(&Vec::from_iter(line.split(' ').chain(more.iter().copied()))).await?))
    }
}
