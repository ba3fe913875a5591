//! Worktrees on branches of our own, so that the person's branch, index and files stay as they are.
//!
//! Each method is safe to repeat after a crash. None runs a hook or needs a configured identity.

mod shelf;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::Run;
use super::seal::is_output;
use crate::error::{Error, Result};
use crate::model::Env;
use crate::process::{git_command, git_with};
use crate::store::hide_from_git;
use crate::tools::HALF_WRITTEN;

/// The message for what a turn that was cut short has left.
pub const UNFINISHED: &str = "Keep unfinished work";
/// An unattended commit can wait for no passphrase, and should start nothing in the background.
const SETTINGS: &str = "core.hooksPath=/dev/null user.name=squads user.email=squads@localhost commit.gpgSign=false \
    merge.verifySignatures=false rerere.enabled=false gc.auto=0 maintenance.auto=false submodule.recurse=false";

/// The person's repository, as it was when the run started.
pub struct Repository<'a> {
    run: &'a Run,
    origin: Origin,
    /// The start of its keys in the journal.
    key: String,
    /// The name of its first branch and worktree.
    name: String,
    /// Git's list of worktrees, and a branch that is merged into, take one change at a time.
    turn: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Origin {
    top: PathBuf,
    /// The working folder, from `top`.
    prefix: String,
    head: String,
}

pub struct Worktree<'a> {
    repository: &'a Repository<'a>,
    place: Place,
    /// The ignored files that checks made, which are nobody's work.
    pub litter: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Place {
    path: PathBuf,
    /// Named in each call. Were the worktree's `.git` lost, git would find the person's own above it.
    git_dir: String,
    branch: String,
    base: String,
}

/// What is left of a worktree.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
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

async fn git(env: &Env, folder: &Path, place: &[&str], arguments: &[&str]) -> Result<String> {
    let settings = SETTINGS.split_whitespace().flat_map(|setting| ["-c", setting]);
    git_with(git_command(env, folder).args(settings).args(place), arguments).await
}

fn paths(listing: &str) -> Vec<String> {
    listing.split_terminator('\0').map(str::to_owned).collect()
}

/// The path in a line of `git status --porcelain`.
fn status_path(line: &str) -> Option<&str> {
    line.get(3..)
}

impl<'a> Repository<'a> {
    /// The one that holds `folder`. A rehearsal has none.
    pub async fn around(run: &'a Run, folder: &Path, key: &str, suffix: &str) -> Result<Option<Self>> {
        if run.is_rehearsal() {
            return Ok(None);
        }
        let look = async || {
            let ask = async |arguments: &[&str]| git(&run.store().env, folder, &[], arguments).await;
            let head = ask(&["rev-parse", "--verify", "HEAD"]).await.map_err(|cause| {
                Error::usage(format!("a worktree needs a git repository with a commit, but {}", cause.message()))
                    .in_file(folder)
                    .with_hint("commit the code, or name its folder with `--workdir`")
            })?;
            let status = ["status", "--porcelain", "--untracked-files=normal", "--", ".", ":!.agents", ":!.squads"];
            if !ask(&status).await?.is_empty() {
                run.notice("the work starts from the last commit, without your uncommitted changes");
            }
            let top = ask(&["rev-parse", "--show-toplevel"]).await?.into();
            Ok(Origin { top, prefix: ask(&["rev-parse", "--show-prefix"]).await?, head })
        };
        let origin = run.effect(&format!("{key}repository"), look).await?;
        Ok(Some(Self { run, origin, key: key.to_owned(), name: format!("{}{suffix}", run.id()), turn: Mutex::new(()) }))
    }

    /// The paths in the person's working folder, from there, that are ignored or differ from the last commit.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        let list = "status --porcelain -z --no-renames --ignored=matching --untracked-files=all";
        let lines = paths(&self.git(&Vec::from_iter(list.split(' '))).await?);
        let inside = |line: &String| Some(status_path(line)?.strip_prefix(&self.origin.prefix)?.to_owned());
        Ok(lines.iter().filter_map(inside).collect())
    }

    /// The run's own worktree, from the person's last commit.
    pub async fn worktree(&'a self) -> Result<Worktree<'a>> {
        self.add(&self.name, &self.origin.head).await
    }

    /// Inside the repository, where Node finds the `node_modules` that is already installed.
    async fn add(&'a self, name: &str, start: &str) -> Result<Worktree<'a>> {
        let add = async || {
            let _turn = self.turn.lock().await;
            let state = self.origin.top.join(".squads/state");
            hide_from_git(&state)?;
            let (path, branch) = (state.join("worktrees").join(name), format!("squads/{name}"));
            let (shown, base) = (path.to_string_lossy(), self.git(&["rev-parse", "--verify", start]).await?);
            // One that a crash left half made. Nobody has worked in it, or this would not be repeated.
            self.git(&["worktree", "remove", "--force", "--force", &shown]).await.ok();
            self.git(&["worktree", "add", "--quiet", "--no-track", "-B", &branch, &shown, &base]).await?;
            std::fs::create_dir_all(path.join(&self.origin.prefix)).map_err(|cause| Error::io(&path, cause))?;
            let git_dir = git(&self.run.store().env, &path, &[], &["rev-parse", "--absolute-git-dir"]).await?;
            Ok(Place { path, git_dir, branch, base })
        };
        Ok(Worktree {
            repository: self,
            place: self.run.effect(&format!("{}worktree/{name}", self.key), add).await?,
            litter: BTreeSet::new(),
        })
    }

    async fn git(&self, arguments: &[&str]) -> Result<String> {
        git(&self.run.store().env, &self.origin.top, &[], arguments).await
    }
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
            self.git(&["commit", "--quiet", "--message", &message]).await?;
        }
        self.ignored().await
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
        let Place { path, branch, base, .. } = &self.place;
        let tip = self.repository.git(&["rev-parse", "--verify", &self.reference()]).await.unwrap_or(base.clone());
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
        self.remove_folder(&mut remains).await;
        if remains.worktree.is_none() && (is_merged || remains.branch.is_none()) {
            repository.git(&["update-ref", "-d", &self.reference()]).await?;
            remains.branch = None;
        }
        Ok(remains)
    }

    async fn remove_folder(&self, remains: &mut Remains) {
        if remains.unsaved.is_empty() {
            let _turn = self.repository.turn.lock().await;
            // Without `--force`, git looks once more.
            self.repository.git(&["worktree", "remove", &self.place.path.to_string_lossy()]).await.ok();
            remains.worktree.take_if(|path| !path.exists());
        }
    }

    async fn ignored(&self) -> Result<BTreeSet<String>> {
        let list = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=normal"];
        Ok(paths(&self.git(&list).await?)
            .iter()
            .filter_map(|line| Some(line.strip_prefix("!! ")?.to_owned()))
            .collect())
    }

    async fn abort_merge(&self) -> Result<()> {
        if self.is_merging() { self.git(&["merge", "--abort"]).await.map(drop) } else { Ok(()) }
    }

    fn is_merging(&self) -> bool {
        Path::new(&self.place.git_dir).join("MERGE_HEAD").exists()
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.place.branch)
    }

    async fn git(&self, arguments: &[&str]) -> Result<String> {
        let Place { path, git_dir, .. } = &self.place;
        git(&self.repository.run.store().env, path, &["--git-dir", git_dir, "--work-tree", "."], arguments).await
    }
}
