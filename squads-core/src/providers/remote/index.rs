//! Reads a working tree into git trees and patches, through a private copy of its index.
//!
//! The user's own index, branches and stash are never touched. Ignored files, and those that hold keys, are left out.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::parcel::{self, LARGEST, Patch};
use crate::error::{AtPath, Error, Result};
use crate::policy::Policy;
use crate::process::{Command, git, git_command, git_with};
use crate::store::{Store, files};

pub struct Index<'a> {
    store: &'a Store,
    policy: &'a Policy,
    /// The top of the working tree.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    scratch: TempDir,
}

/// A path that differs between two trees.
pub struct Change {
    pub path: PathBuf,
    /// Whether it is now a plain file or gone, and so neither a symlink nor a submodule.
    pub is_plain: bool,
}

impl<'a> Index<'a> {
    /// Of the repository that holds `folder`.
    pub async fn of(store: &'a Store, policy: &'a Policy, folder: &Path) -> Result<Self> {
        let places = git(&store.env, folder, &["rev-parse", "--show-toplevel", "--absolute-git-dir"]).await?;
        let (top, git_dir) = places.split_once('\n').unwrap_or_default();
        let scratch = TempDir::new().at(std::env::temp_dir())?;
        let (theirs, ours) = (Path::new(git_dir).join("index"), scratch.path().join("index"));
        if let Ok(written) = theirs.metadata().and_then(|file| file.modified()) {
            fs::copy(&theirs, &ours).at(&theirs)?;
            // By this time git tells which files may have changed unseen.
            File::options().write(true).open(&ours).and_then(|copy| copy.set_modified(written)).at(&ours)?;
        }
        Ok(Self { store, policy, top: top.into(), git_dir: git_dir.into(), scratch })
    }

    /// The tree of the files as they are now.
    pub async fn snapshot(&self) -> Result<String> {
        let changed = self.git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"]).await?;
        if let Some(name) = changed.split('\0').find(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(Error::failed(format!("the name of {name} is not UTF-8")).with_hint("rename it, or ignore it"));
        }
        // A name with a final slash is a repository of its own.
        let travels =
            |name: &&str| !name.ends_with("/\0") && !self.policy.hides(Path::new(name.trim_end_matches('\0')));
        let names: String = changed.split_inclusive('\0').filter(travels).collect();
        git_with(self.command().stdin(names), &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
            .await?;
        self.git(&["write-tree"]).await
    }

    pub async fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let listed = self.git(&["diff-tree", "-r", "-z", "--no-renames", from, to]).await?;
        let fields: Vec<&str> = listed.split('\0').collect();
        let change = |pair: &[&str]| Change {
            path: pair[1].into(),
            is_plain: matches!(pair[0].split(' ').nth(1), Some("100644" | "100755" | "000000")),
        };
        Ok(fields.chunks_exact(2).map(change).collect())
    }

    /// What turns one tree into the other.
    pub async fn patch(&self, from: &str, to: &str) -> Result<Patch> {
        Ok(Patch::of(&self.difference("--binary", from, to).await?))
    }

    /// Refuses a `patch` between these trees that is too large to travel, or that holds one of our keys.
    pub async fn clear_for_travel(&self, patch: &Patch, from: &str, to: &str) -> Result<()> {
        match patch.bytes().len() {
            0 => return Ok(()),
            1..=LARGEST => {}
            size => return Err(parcel::too_large(size)),
        }
        // As text, since the patch holds a binary file compressed.
        let text = String::from_utf8_lossy(&self.difference("--text", from, to).await?).into_owned();
        let leaks = |file: &&str| self.store.secrets.redact(*file) != *file;
        text.split("\ndiff --git ").find(leaks).map_or(Ok(()), |file| {
            let name = file.lines().next().and_then(|names| names.rsplit_once(" b/")).unwrap_or_default().1;
            Err(Error::failed(format!("{name} holds a key")))
        })
    }

    /// `git apply` with these flags.
    pub async fn apply(&self, patch: &Patch, flags: &[&str]) -> Result<()> {
        let arguments = [&["apply", "--whitespace=nowarn"], flags].concat();
        if patch.is_empty() {
            Ok(())
        } else {
            git_with(self.command().stdin(patch.bytes()), &arguments).await.map(drop)
        }
    }

    pub async fn git(&self, arguments: &[&str]) -> Result<String> {
        git_with(self.command(), arguments).await
    }

    async fn difference(&self, form: &str, from: &str, to: &str) -> Result<Vec<u8>> {
        let file = self.scratch.path().join("patch");
        let output = format!("--output={}", file.display());
        let secret = self.changes(from, to).await?.into_iter().filter(|change| self.policy.hides(&change.path));
        let left_out: Vec<String> = secret.map(|it| format!(":(exclude,literal){}", it.path.display())).collect();
        let mut arguments =
            vec!["diff-tree", "-p", "--full-index", "--ignore-submodules", form, &output, from, to, "--"];
        arguments.extend(left_out.iter().map(String::as_str));
        self.git(&arguments).await?;
        Ok(files::read(&file)?.unwrap_or_default())
    }

    /// Names the repository outright, since an agent may have changed the `.git` in its folder.
    fn command(&self) -> Command {
        git_command(&self.store.env, &self.top)
            .var("GIT_DIR", self.git_dir.to_string_lossy())
            .var("GIT_WORK_TREE", self.top.to_string_lossy())
            .var("GIT_INDEX_FILE", self.scratch.path().join("index").to_string_lossy())
    }
}
