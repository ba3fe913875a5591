//! Worktrees on branches of our own, so that the person's branch, index and files stay as they are.
//!
//! Each method is safe to repeat after a crash. None runs a hook or needs a configured identity.

mod shelf;
mod tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use self::tree::Location;
pub use self::tree::{Remains, Worktree};
use crate::error::{Error, Result};
use crate::model::Env;
use crate::process::{git_command, git_with};
use crate::step::Run;
use crate::store::{WORKTREES, make_state_folder};

/// The message for what a turn that was cut short has left.
pub const UNFINISHED: &str = "Keep unfinished work";
/// An unattended commit can wait for no passphrase, and should start nothing in the background.
const SETTINGS: &str = "core.hooksPath=/dev/null user.name=squads user.email=squads@localhost commit.gpgSign=false \
    merge.verifySignatures=false rerere.enabled=false gc.auto=0 maintenance.auto=false submodule.recurse=false";

/// The person's repository, as it was when the run started.
pub struct Repository<'a> {
    run: &'a Run,
    origin: Origin,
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

async fn git(env: &Env, folder: &Path, place: &[&str], arguments: &[&str]) -> Result<String> {
    let settings = SETTINGS.split_whitespace().flat_map(|setting| ["-c", setting]);
    git_with(git_command(env, folder).args(settings).args(place), arguments).await
}

/// An error of usage, if `folder` is in no repository or that has no commit.
async fn last_commit(env: &Env, folder: &Path) -> Result<String> {
    git(env, folder, &[], &["rev-parse", "--verify", "HEAD"]).await.map_err(|cause| {
        Error::usage(format!("a worktree needs a git repository with a commit, but {}", cause.message()))
            .in_file(folder)
            .with_hint("commit the code, or name its folder with `--workdir`")
    })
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
    pub async fn around(run: &'a Run, folder: &Path) -> Result<Option<Self>> {
        let look = async || {
            let ask = async |arguments: &[&str]| git(&run.store().env, folder, &[], arguments).await;
            let head = last_commit(&run.store().env, folder).await?;
            let status = ["status", "--porcelain", "--untracked-files=normal", "--", ".", ":!.agents", ":!.squads"];
            if !ask(&status).await?.is_empty() {
                run.notice("the work starts from the last commit, without your uncommitted changes");
            }
            let top = ask(&["rev-parse", "--show-toplevel"]).await?.into();
            Ok(Some(Origin { top, prefix: ask(&["rev-parse", "--show-prefix"]).await?, head }))
        };
        let (origin, name) = (run.effect("repository", None, look).await?, [run.id(), &run.suffix()].concat());
        Ok(origin.map(|origin| Self { run, origin, name, turn: Mutex::new(()) }))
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
        self.worktree_from(self.head()).await
    }

    /// The run's own worktree, from `commit`.
    pub async fn worktree_from(&'a self, commit: &str) -> Result<Worktree<'a>> {
        self.add(&self.name, commit).await
    }

    /// The person's last commit.
    pub fn head(&self) -> &str {
        &self.origin.head
    }

    /// Whether `commit` is merged into that.
    pub async fn holds(&self, commit: &str) -> bool {
        self.git(&["merge-base", "--is-ancestor", commit, self.head()]).await.is_ok()
    }

    /// The last commit of `branch`, if that exists.
    pub async fn tip_of(&self, branch: &str) -> Option<String> {
        self.git(&["rev-parse", "--verify", &format!("refs/heads/{branch}")]).await.ok()
    }

    /// Inside the repository, where Node finds the `node_modules` that is already installed.
    async fn add(&'a self, name: &str, start: &str) -> Result<Worktree<'a>> {
        let add = async || {
            let _turn = self.turn.lock().await;
            let worktrees = self.origin.top.join(WORKTREES);
            worktrees.parent().map_or(Ok(()), make_state_folder)?;
            let (path, branch) = (worktrees.join(name), format!("squads/{name}"));
            let (shown, base) = (path.to_string_lossy(), self.git(&["rev-parse", "--verify", start]).await?);
            // One that a crash left half made. Nobody has worked in it, or this would not be repeated.
            self.git(&["worktree", "remove", "--force", "--force", &shown]).await.ok();
            self.git(&["worktree", "add", "--quiet", "--no-track", "-B", &branch, &shown, &base]).await?;
            std::fs::create_dir_all(path.join(&self.origin.prefix)).map_err(|cause| Error::io(&path, cause))?;
            let git_dir = git(&self.run.store().env, &path, &[], &["rev-parse", "--absolute-git-dir"]).await?;
            Ok(Location { path, git_dir, branch, base })
        };
        Ok(Worktree {
            repository: self,
            place: self.run.local_effect(&format!("worktree/{name}"), add).await?,
            litter: BTreeSet::new(),
        })
    }

    async fn git(&self, arguments: &[&str]) -> Result<String> {
        git(&self.run.store().env, &self.origin.top, &[], arguments).await
    }
}
