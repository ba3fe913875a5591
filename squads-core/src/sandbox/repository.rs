//! Shows git's folder in the sandbox, read-only and without logins, unless its history could show what is closed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use crate::model::Env;
use crate::policy::Policy;
use crate::process::{git_command, git_with};
use crate::runtime::wait_for;
use crate::store::{Memo, files};

/// A history that takes longer to search is taken to hold a secret.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const REMEMBERED: usize = 256;
/// What lists closed files, each with the files in git's folder that change when its answer may have.
const LISTINGS: [(&str, &str); 2] = [
    ("ls-files --", "index"),
    (
        "log --all --reflog --full-history -1 --format=%h --",
        "HEAD FETCH_HEAD packed-refs logs/HEAD logs/refs/stash refs/heads reftable objects objects/pack",
    ),
];

static FOUND: LazyLock<Memo<(PathBuf, Vec<String>), bool>> = LazyLock::new(|| Memo::new(REMEMBERED));

/// The checkout around a folder, read from git's files.
pub struct Repository {
    pub top: PathBuf,
    /// This checkout's own folder, with its `HEAD` and its index.
    pub git_folder: PathBuf,
    /// The one with the history and the settings, which a worktree shares.
    pub common: PathBuf,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|top| top.join(".git").exists())?;
        let text = |path: PathBuf| files::read_text(&path).ok().flatten();
        let git_folder = match top.join(".git") {
            folder if folder.is_dir() => folder,
            file => top.join(text(file)?.strip_prefix("gitdir:")?.trim()),
        };
        let common =
            git_folder.join(text(git_folder.join("commondir")).unwrap_or_default().trim()).canonicalize().ok()?;
        Some(Self { top: top.to_owned(), git_folder: git_folder.canonicalize().ok()?, common })
    }

    /// The branch that is checked out.
    pub fn branch(&self) -> Option<String> {
        let head = files::read_text(&self.git_folder.join("HEAD")).ok()??;
        head.trim().strip_prefix("ref: refs/heads/").map(str::to_owned)
    }
}

/// Whether git, run by someone else in `folder`, could show what the agent may not read. This blocks.
///
/// So it could in a part of a repository, and in none at all, where `git diff` compares any two files.
pub fn exposes_files(env: &Env, policy: &Policy, folder: &Path) -> bool {
    Repository::around(folder).is_none_or(|it| it.top != folder || holds_secrets(env, policy, &it.common))
}

/// Whether a closed file is staged in this folder of git's, or was ever committed. This blocks.
pub fn holds_secrets(env: &Env, policy: &Policy, git_folder: &Path) -> bool {
    // The settings file is shared through git, and may hold no key.
    let closed = [policy.secret_pathspecs(""), vec![":(exclude,top,glob)**/.squads/config.yml".to_owned()]].concat();
    let lists_any = |(listing, watched): &(&str, &str)| {
        let key =
            (git_folder.to_owned(), listing.split(' ').map(str::to_owned).chain(closed.iter().cloned()).collect());
        let found = FOUND.get(&key, |deps| {
            watched.split(' ').try_for_each(|name| deps.stat(&git_folder.join(name)).map(drop))?;
            let git = git_command(env, git_folder).args(["--git-dir=.", "--work-tree=."]).var("GIT_NO_LAZY_FETCH", "1");
            Ok(!wait_for(git_with(git.timeout(TIME_LIMIT), &key.1)).is_ok_and(|found| found.is_empty()))
        });
        found.unwrap_or(true)
    };
    // A folder that is no repository has no history.
    git_folder.join("objects").exists() && LISTINGS.iter().any(lists_any)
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
