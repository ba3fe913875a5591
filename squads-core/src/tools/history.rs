//! Whether git, run by someone else in an agent's folder, could show what that agent may not read.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::Env;
use crate::policy::Policy;
use crate::process::{git, git_command, git_with};

/// A history that takes longer to search is taken to hold a secret.
const TIME_LIMIT: Duration = Duration::from_secs(3);

#[derive(PartialEq, Eq)]
pub enum Exposure {
    Nothing,
    /// The folder is only a part of its repository. Or it is in none, and `git diff` compares any two files.
    OtherFolders,
    /// A closed file is staged, or was ever committed.
    Secrets {
        git_folder: PathBuf,
    },
}

pub async fn exposure(env: &Env, policy: &Policy, folder: &Path) -> Exposure {
    let found = git(env, folder, &["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix"]).await;
    let Ok(found) = found else { return Exposure::OtherFolders };
    let (git_folder, prefix) = found.split_once('\n').unwrap_or((&found, ""));
    // The settings file is shared through git, and may hold no key.
    let closed = [policy.secret_pathspecs(""), vec![":(exclude,top,glob)**/.squads/config.yml".to_owned()]].concat();
    for listing in ["ls-files --", "log --all --reflog --full-history -1 --format=%h --"] {
        let arguments: Vec<&str> = listing.split(' ').chain(closed.iter().map(String::as_str)).collect();
        if !git_with(git_command(env, folder).timeout(TIME_LIMIT), &arguments).await.is_ok_and(|found| found.is_empty())
        {
            return Exposure::Secrets { git_folder: git_folder.into() };
        }
    }
    if prefix.is_empty() { Exposure::Nothing } else { Exposure::OtherFolders }
}
