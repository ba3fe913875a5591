//! Shows git's folder in the sandbox, read-only and without logins, unless its history could show what is closed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use super::credentials::NPM_LOGIN;
use crate::model::Env;
use crate::policy::Policy;
use crate::process::{git_command, git_with};
use crate::runtime::wait_for;
use crate::store::{CONFIG, GitCheckout, Memo};

/// A history that takes longer to search is taken to hold a secret.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const REMEMBERED: usize = 256;
/// The files in git's folder that change when the history may have.
const OF_HISTORY: &str =
    "HEAD FETCH_HEAD packed-refs logs/HEAD logs/refs/stash refs/heads reftable objects objects/pack";
const STAGED: &str = "diff --cached --name-only";
const COMMITTED: &str = "log --all --reflog --full-history -1 --format=%h";
const NPMRC: &str = "**/.npmrc";

/// A folder of git's, and the arguments that it is asked with.
type Question = (PathBuf, Vec<String>);

static FOUND: LazyLock<Memo<Question, Option<bool>>> = LazyLock::new(|| Memo::new(REMEMBERED));

/// Whether a closed file is staged in this folder of git's, or was ever committed. This blocks.
pub fn holds_secrets(env: &Env, policy: &Policy, git_folder: &Path) -> bool {
    // Projects commit both of these. The first may hold no key, and the second is searched for one.
    let shared = [format!("**/{CONFIG}"), NPMRC.to_owned()].map(|it| format!(":(exclude,top,glob){it}"));
    let closed = [vec!["--".to_owned()], policy.secret_pathspecs(""), shared.into()].concat();
    let logins = ["--no-textconv", "-i", "-G", NPM_LOGIN, "--", &format!(":(top,glob){NPMRC}")].map(str::to_owned);
    let searches = [
        ("ls-files", "index", &*closed),
        (COMMITTED, OF_HISTORY, &closed),
        (STAGED, "index", &logins),
        (COMMITTED, OF_HISTORY, &logins),
    ];
    // A folder that is no repository has no history.
    git_folder.join("objects").exists()
        && searches
            .iter()
            .any(|(listing, watched, paths)| lists_any(env, git_folder, listing, paths, watched).unwrap_or(true))
}

/// This blocks.
pub fn is_tracked(env: &Env, checkout: &GitCheckout, file: &Path) -> bool {
    let Ok(name) = file.strip_prefix(&checkout.top) else { return false };
    let paths = ["--".to_owned(), format!(":(top,literal){}", name.display())];
    lists_any(env, &checkout.git_folder, "ls-files", &paths, "index").unwrap_or(false)
}

/// Whether git prints anything, if it works. The answer is remembered until one of the `watched` files changes.
fn lists_any(env: &Env, git_folder: &Path, listing: &str, paths: &[String], watched: &str) -> Option<bool> {
    let key = (git_folder.to_owned(), listing.split(' ').map(str::to_owned).chain(paths.iter().cloned()).collect());
    let found = FOUND.get(&key, |deps| {
        watched.split(' ').try_for_each(|name| deps.stat(&git_folder.join(name)).map(drop))?;
        let git = git_command(env, git_folder).args(["--git-dir=.", "--work-tree=."]).var("GIT_NO_LAZY_FETCH", "1");
        Ok(wait_for(git_with(git.timeout(TIME_LIMIT), &key.1)).ok().map(|found| !found.is_empty()))
    });
    found.ok()?
}

/// `git_folder`, and those of its submodules.
pub fn with_submodules(git_folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (vec![git_folder.to_owned()], vec![git_folder.join("modules")]);
    // Those of our own worktrees lie in each worktree's folder.
    pending.extend(entries(&git_folder.join("worktrees")).flat_map(|worktree| entries(&worktree)));
    while let Some(folder) = pending.pop() {
        if folder.join("HEAD").is_file() && folder.join("objects").is_dir() {
            pending.push(folder.join("modules"));
            found.push(folder);
        } else {
            pending.extend(entries(&folder));
        }
    }
    found
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
