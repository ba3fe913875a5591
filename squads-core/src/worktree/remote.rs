//! Starts work from what `origin` has now, so that a pull request holds nothing but that work.

use serde::{Deserialize, Serialize};

use super::{Origin, git_in};
use crate::error::{Error, ErrorKind, Result};
use crate::github::{GitHub, Project};
use crate::process::git_with;
use crate::sandbox::with_logins;
use crate::step::Run;

/// Asked after the person's own helpers, so that a login of `gh` is enough for git too.
const GH_LOGIN: [&str; 2] = ["-c", "credential.helper=!gh auth git-credential"];

/// The commit that work starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StartFrom<'a> {
    /// The person's last commit.
    Checkout,
    /// The last on `origin` of the branch that the person is on, or of the default branch if it has no such branch.
    Origin,
    /// The last on `origin` of this branch.
    Remote(&'a str),
}

/// The branch on GitHub that work started from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Upstream {
    pub project: Project,
    pub branch: String,
}

impl Origin {
    /// The same, with the last commit of a branch on `origin` in place of the person's. No ref of theirs moves.
    pub(super) async fn fetched(self, run: &Run, named: Option<&str>) -> Result<Self> {
        let github = GitHub::of_origin(run.store(), &self.top).await?;
        let local = async |arguments: &[&str]| git_with(git_in(run.store().env(), &self.top), arguments).await;
        let branch = match named {
            Some(branch) => branch.to_owned(),
            None => {
                // Asked in any case, so that a missing login shows before anything is spent.
                let default = github.default_branch().await?;
                let current = local(&["branch", "--show-current"]).await?;
                let found = self.remote(run, &["ls-remote", "origin", &format!("refs/heads/{current}")]).await?;
                if found.is_empty() { default } else { current }
            }
        };
        let own = format!("refs/squads/{}{}", run.id(), run.suffix());
        let refspec = format!("+refs/heads/{branch}:{own}");
        let fetch = "fetch --quiet --no-tags --no-prune --no-write-fetch-head --no-recurse-submodules --refmap= origin";
        self.remote(run, &Vec::from_iter(fetch.split(' ').chain([&*refspec]))).await?;
        let head = local(&["rev-parse", "--verify", &own]).await?;
        local(&["update-ref", "-d", &own]).await?;
        if named.is_none() && local(&["merge-base", "--is-ancestor", &self.head, &head]).await.is_err() {
            run.notice(format!("the work starts from origin/{branch}, without the commits that only you have"));
        }
        Ok(Self { head, upstream: Some(Upstream { project: github.project().clone(), branch }), ..self })
    }

    /// git with the person's logins. Only a refusal by the remote is a failure, and anything else may pass.
    pub(super) async fn remote(&self, run: &Run, arguments: &[&str]) -> Result<String> {
        let env = run.store().env();
        let git = with_logins(git_in(env, &self.top), env, &self.top).args(GH_LOGIN).var("LC_ALL", "C");
        git_with(git, arguments).await.map_err(|error| {
            let error: Error = error.map_message(|said| run.store().secrets().mask(said).into_owned());
            let is_refused = ["[rejected]", "[remote rejected]", "couldn't find remote ref"];
            match error.kind() == ErrorKind::Failed && !is_refused.iter().any(|words| error.message().contains(words)) {
                true => error.with_kind(ErrorKind::Unavailable).with_hint("check that `git push` works here"),
                false => error,
            }
        })
    }
}
