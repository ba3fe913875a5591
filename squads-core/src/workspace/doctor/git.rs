//! Whether the workspace is under git, and what git would make of its keys.

use std::time::Duration;

use super::Area;
use crate::error::{Error, Result};
use crate::github::GitHub;
use crate::process::{Exit, git_command, which};
use crate::runtime::wait_for;
use crate::store::{Store, Team};

const TIME_LIMIT: Duration = Duration::from_secs(10);

/// What git says about the workspace's `.env`.
pub struct Repository {
    pub tracks_keys: bool,
    pub ignores_keys: bool,
}

impl Repository {
    /// An error says why there is no repository to ask.
    pub fn ask(store: &Store) -> Result<Self> {
        if which(&store.env, "git").is_none() {
            return Err(
                Error::failed("git is not installed").with_hint("install it, so that agents' edits can be undone")
            );
        }
        wait_for(Self::questions(store))
    }

    async fn questions(store: &Store) -> Result<Self> {
        let git = || git_command(&store.env, store.root()).timeout(TIME_LIMIT);
        let tracked = git().args(["ls-files", "--", ".env"]).run().await?;
        if !store.root().ancestors().any(|folder| folder.join(".git").exists()) {
            return Err(Error::failed("the workspace is not in a git repository")
                .with_hint("run `git init` and commit, so that agents' edits can be reviewed and undone"));
        }
        if !tracked.succeeded() {
            let reason = tracked.stderr.lines().next().unwrap_or_default();
            return Err(
                Error::failed(format!("git {}: {reason}", tracked.exit)).with_hint("run `git status` to see more")
            );
        }
        let ignored = git().args(["check-ignore", "--quiet", "--no-index", ".env"]).run().await?;
        Ok(Self { tracks_keys: !tracked.stdout.is_empty(), ignores_keys: ignored.exit == Exit::Code(0) })
    }
}

pub fn check(area: &mut Area, store: &Store, teams: &[Team], repository: Result<Repository>) -> Result<()> {
    for Team { squad, .. } in teams.iter().filter(|team| team.squad.opens_pull_requests()) {
        let folder = store.root().join(squad.workdir.clone().unwrap_or_default());
        match wait_for(GitHub::of_origin(store, &folder)) {
            Ok(github) => {
                area.ok(format!("pull requests go to {}; `gh auth status` shows the login", github.project()))
            }
            Err(problem) => area.error(problem),
        }
    }
    match repository {
        Ok(_) => area.ok("the workspace is in a git repository"),
        Err(problem) => area.warn(problem),
    }
    Ok(())
}
