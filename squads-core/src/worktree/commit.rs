//! Commits the work in a worktree, and nothing else: no memory, no keys, nothing that `setup` made, and no other repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::Worktree;
use crate::changes::{Recorder, is_our_own};
use crate::error::{AtPath, Result};
use crate::policy::is_secret;
use crate::process::git_with;
use crate::tools::HALF_WRITTEN;

const STATUS: &str = "status --porcelain -z --no-renames --ignore-submodules=all";

/// A path that differs from the last commit and that git does not ignore.
pub(super) struct LooseFile {
    /// From the top. It ends with a slash if it is a repository of its own.
    pub path: String,
    /// What `git status` says of it in the index: a space, `?` or a letter.
    in_index: char,
}

impl Worktree {
    /// Commits the work, and gives what git ignores. A merge stays open while a file holds the markers of a conflict.
    pub async fn save(&self, message: &str) -> Result<BTreeSet<String>> {
        // An agent may have switched to one of the person's branches.
        self.git(&["symbolic-ref", "HEAD", &self.reference()]).await?;
        self.seal_off().await?;
        if !self.open_conflicts().await?.is_empty() {
            return self.ignored().await;
        }
        for file in self.listed("ls-files -z --others", &[&format!(":(glob)**/{HALF_WRITTEN}")]).await? {
            fs::remove_file(self.place.path.join(file)).ok();
        }
        self.unstage_repositories().await?;
        let (work, others) = self.work_and_others().await?;
        let staged = others.iter().filter(|it| it.in_index.is_alphabetic() && !self.is_merging());
        self.git_with_paths("reset --quiet HEAD", staged.map(|it| pathspec("", &it.path))).await?;
        if !work.is_empty() {
            let prepared = self.prepared()?;
            let left_out =
                BTreeSet::from_iter(others.iter().map(|it| prepared.package_folder_of(&it.path).unwrap_or(&it.path)));
            let left_out = left_out.into_iter().map(|path| pathspec("exclude", path));
            self.git_with_paths("add --all", [".".to_owned()].into_iter().chain(left_out)).await?;
        }
        if self.is_merging() || !self.listed("diff --cached --name-only -z", &[]).await?.is_empty() {
            let run = &self.repository.run;
            let message = run.store().secrets.redact(message).replace('\0', "");
            git_with(self.git_command().stdin(message), &["commit", "--quiet", "--cleanup=whitespace", "--file=-"])
                .await?;
            let (id, commit) = (
                run.id().to_owned(),
                self.git(&["log", "-1", "--no-show-signature", "--abbrev=7", "--format=%h %s"]).await?,
            );
            run.blocking(move |store| Recorder::lock(store)?.note_commits(&id, vec![commit])).await?;
        }
        self.ignored().await
    }

    /// An agent may have staged one, whose files no clone of the branch would have.
    async fn unstage_repositories(&self) -> Result<()> {
        let added = self.listed("diff --cached --name-only -z --diff-filter=A --ignore-submodules=dirty", &[]).await?;
        let is_repository = |path: &&String| self.place.path.join(path).is_dir() && !self.is_merging();
        self.git_with_paths("reset --quiet HEAD", added.iter().filter(is_repository).map(|it| pathspec("", it))).await
    }

    /// Commits `paths`, from the working folder, as `commit` has them, and gives those that this changed.
    pub async fn put_back(&self, paths: impl Iterator<Item = &str>, commit: &str) -> Result<Vec<String>> {
        let mut restored = Vec::new();
        for path in paths {
            let named = format!(":(literal){}{path}", self.repository.origin.prefix);
            if !self.git(&["diff", "--name-only", commit, "HEAD", "--", &named]).await?.is_empty() {
                self.git(&["restore", "--source", commit, "--staged", "--worktree", "--", &named]).await?;
                restored.push(path.to_owned());
            }
        }
        self.save("Put back the sealed files").await.map(|_| restored)
    }

    /// Takes away what checks have written since the last [`save`](Self::save), and gives what git ignores.
    pub async fn tidy(&self) -> Result<BTreeSet<String>> {
        self.seal_off().await?;
        let ((work, others), prepared) = (self.work_and_others().await?, self.prepared()?);
        let (new, changed): (Vec<_>, Vec<_>) = work.iter().partition(|file| file.in_index == '?');
        let changed = changed.iter().map(|file| pathspec("", &file.path));
        self.git_with_paths("restore --source=HEAD --staged --worktree", changed).await?;
        new.iter().for_each(|file| drop(fs::remove_file(self.place.path.join(&file.path))));
        // Only empty folders are left for git to remove.
        let ours = others.iter().map(|file| &file.path).filter(|path| is_our_own(Path::new(path)));
        let spared = prepared.untracked.iter().chain(ours).map(|path| pathspec("exclude", path));
        git_with(self.git_command().args(["clean", "--quiet", "--force", "-d", "--", "."]), &Vec::from_iter(spared))
            .await?;
        fs::create_dir_all(self.folder()).at(self.folder())?;
        self.ignored().await
    }

    /// The same after a turn that should change nothing, and gives the files that it did change.
    pub(super) async fn discard(&self) -> Result<Vec<String>> {
        let changed = Vec::from_iter(self.work_and_others().await?.0.into_iter().map(|file| file.path));
        if changed.is_empty() { Ok(changed) } else { self.tidy().await.map(|_| changed) }
    }

    pub(super) async fn loose_files(&self) -> Result<Vec<LooseFile>> {
        let parse = |line: &String| Some(LooseFile { path: line.get(3..)?.to_owned(), in_index: line.chars().next()? });
        Ok(self.listed(STATUS, &["--untracked-files=all"]).await?.iter().filter_map(parse).collect())
    }

    pub(super) async fn ignored(&self) -> Result<BTreeSet<String>> {
        let lines = self.listed(STATUS, &["--ignored=matching", "--untracked-files=normal"]).await?;
        Ok(lines.iter().filter_map(|line| Some(line.strip_prefix("!! ")?.to_owned())).collect())
    }

    /// The loose files that belong in a commit, and those that do not.
    async fn work_and_others(&self) -> Result<(Vec<LooseFile>, Vec<LooseFile>)> {
        let prepared = self.prepared()?;
        let is_work = |LooseFile { path, in_index }: &LooseFile| {
            let is_new_key = matches!(in_index, '?' | 'A') && is_secret(Path::new(path)) && !self.is_merging();
            !path.ends_with('/')
                && !is_new_key
                && !is_our_own(Path::new(path))
                && !prepared.has_made(&self.place.path, path)
        };
        Ok(self.loose_files().await?.into_iter().partition(is_work))
    }

    /// Runs `line` on any number of pathspecs, but not on none, which git would take for all.
    async fn git_with_paths(&self, line: &str, pathspecs: impl Iterator<Item = String>) -> Result<()> {
        let input = String::from_iter(pathspecs.map(|it| it + "\0"));
        if !input.is_empty() {
            let arguments = Vec::from_iter(line.split(' ').chain(["--pathspec-from-file=-", "--pathspec-file-nul"]));
            git_with(self.git_command().stdin(input), &arguments).await?;
        }
        Ok(())
    }
}

/// Names `path` and all under it. Bytes that are not UTF-8 were lost on the way here, so a wildcard stands for them.
fn pathspec(magic: &str, path: &str) -> String {
    let path = path.trim_end_matches('/');
    if !path.contains(char::REPLACEMENT_CHARACTER) {
        return format!(":(literal,{magic}){path}");
    }
    format!(":({magic}){}*", path.replace([char::REPLACEMENT_CHARACTER, '[', '\\'], "*"))
}
