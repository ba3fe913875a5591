//! Gives a worktree the submodules that the person's checkout has, with no network and no change to their repository.
//!
//! Each is a clone of theirs, whose git folder lies in the worktree's own and goes with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::shelf::last_change;
use super::{Worktree, git_in, git_on};
use crate::error::Result;
use crate::process::{Command, git_with, gitlinks};
use crate::store::GitCheckout;

/// By path from the worktree's top.
pub(super) type Submodules = BTreeMap<String, Submodule>;

#[derive(Serialize, Deserialize)]
pub(super) struct Submodule {
    /// Absent if it could not be checked out.
    git_dir: Option<String>,
    /// How it stood before any agent had a turn.
    state: String,
}

impl Worktree {
    /// At any depth.
    pub(super) async fn check_out_submodules(&self) -> Result<()> {
        let (mut all, mut pending) = (Submodules::new(), seal_off(self.git_command()).await?);
        while let Some((path, commit)) = pending.pop() {
            let git_dir = self.in_git_dir(&format!("submodule-{}", all.len() + 1)).to_string_lossy().into_owned();
            let inner = self.clone_submodule(&path, &commit, &git_dir).await;
            if inner.is_none() {
                fs::remove_file(self.place.path.join(&path).join(".git")).ok();
                self.repository.run.notice(format!(
                    "the worktree lacks the submodule {path}, as your checkout does; run `git submodule update --init --recursive` there"
                ));
            }
            all.insert(path.clone(), Submodule { git_dir: inner.is_some().then_some(git_dir), state: String::new() });
            pending.extend(inner.into_iter().flatten().map(|(inner, commit)| (format!("{path}/{inner}"), commit)));
        }
        if all.is_empty() {
            return Ok(());
        }
        let mut prepared = self.prepared()?;
        prepared.submodules = all;
        self.note_submodules(&mut prepared.submodules).await;
        self.write_prepared(&prepared)
    }

    /// Gives its own submodules, or nothing if the person's checkout lacks it or that commit.
    async fn clone_submodule(&self, path: &str, commit: &str, git_dir: &str) -> Option<Vec<(String, String)>> {
        let (env, theirs) = (self.repository.env(), self.repository.origin.top.join(path));
        let source = GitCheckout::around(&theirs).filter(|it| it.top == theirs)?.git_folder;
        let (source, folder) = (source.to_string_lossy(), self.place.path.join(path));
        let clone =
            ["clone", "--quiet", "--no-checkout", "--template=", "--separate-git-dir", git_dir, "--", &source, "."];
        git_with(git_in(env, &folder), &clone).await.ok()?;
        git_with(git_on(env, &folder, git_dir), &["checkout", "--quiet", "--detach", commit]).await.ok()?;
        seal_off(git_on(env, &folder, git_dir)).await.ok()
    }

    /// Keeps git out of every repository inside, whatever an agent has done to the index meanwhile.
    pub(super) async fn seal_off(&self) -> Result<()> {
        seal_off(self.git_command()).await.map(drop)
    }

    /// Takes each as it is now for untouched.
    pub(super) async fn note_submodules(&self, all: &mut Submodules) {
        for (path, submodule) in all {
            submodule.state = self.state_of(path, submodule).await;
        }
    }

    /// Those that someone has worked in. No commit of the worktree can hold that.
    pub(super) async fn changed_submodules(&self, all: &Submodules) -> Vec<String> {
        let mut changed = Vec::new();
        for (path, submodule) in all {
            changed.extend((self.state_of(path, submodule).await != submodule.state).then(|| format!("{path}/")));
        }
        changed
    }

    async fn state_of(&self, path: &str, submodule: &Submodule) -> String {
        let folder = self.place.path.join(Path::new(path));
        let Some(git_dir) = &submodule.git_dir else { return format!("{:?}", last_change(&folder)) };
        let status = ["status", "--porcelain=v2", "--branch", "--untracked-files=normal", "--ignore-submodules=all"];
        git_with(git_on(self.repository.env(), &folder, git_dir), &status).await.unwrap_or_default()
    }
}

/// Tells `git` never to look into the submodules of its checkout, and gives the path and the commit of each.
///
/// `git add` would otherwise start another git in each, on whatever config a program has put there.
async fn seal_off(git: Command) -> Result<Vec<(String, String)>> {
    let links = gitlinks(git.clone()).await?;
    if !links.is_empty() {
        let names = String::from_iter(links.iter().flat_map(|(path, _)| [path, "\0"]));
        git_with(git.stdin(names), &["update-index", "--assume-unchanged", "-z", "--stdin"]).await?;
    }
    Ok(links)
}
