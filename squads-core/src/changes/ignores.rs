//! Which paths git ignores, by `.gitignore` and `info/exclude`. The first also counts where there is no repository.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::reflog::checkout_of;
use crate::model::Env;
use crate::process::{git_command, git_with};
use crate::runtime::wait_for;
use crate::store::{FileDeps, Stamp, files};

pub const GITIGNORE: &str = ".gitignore";

/// The rules that hold in one folder: those of the nearest file, then those around it.
#[derive(Clone, Default)]
pub struct Rules(Option<Arc<(Gitignore, Rules)>>);

impl Rules {
    /// Those that `folder` gets from the checkout around it.
    pub fn around(folder: &Path) -> Self {
        let Some((top, git_dir)) = checkout_of(folder) else { return Self::default() };
        // A worktree shares the main checkout's.
        let common = files::read_text(&git_dir.join("commondir")).ok().flatten().unwrap_or_default();
        let excluded = Self::default().with(top, &git_dir.join(common.trim_end()).join("info/exclude"));
        let outer = Vec::from_iter(folder.ancestors().skip(1).take_while(|outer| outer.starts_with(top)));
        outer.iter().rfold(excluded, |rules, outer| rules.with(outer, &outer.join(GITIGNORE)))
    }

    /// These, and before them those of `file`, which start at `folder`.
    pub fn with(self, folder: &Path, file: &Path) -> Self {
        let Ok(Some(bytes)) = files::read(file) else { return self };
        let (mut builder, text) = (GitignoreBuilder::new(folder), String::from_utf8_lossy(&bytes));
        text.trim_start_matches('\u{feff}').lines().for_each(|line| drop(builder.add_line(None, line)));
        Self(Some(Arc::new((builder.build().unwrap_or_else(|_| Gitignore::empty()), self))))
    }

    pub fn exclude(&self, path: &Path, is_folder: bool) -> bool {
        let files = std::iter::successors(self.0.as_deref(), |(_, outer)| outer.0.as_deref());
        files.map(|(file, _)| file.matched(path, is_folder)).find(|it| !it.is_none()).is_some_and(|it| it.is_ignore())
    }
}

/// The files that git tracks, which no rule ignores. git is asked only about a path that a rule excludes, and then
/// not again until its index changes. Listing that reads no file of the checkout, so it starts no filter.
#[derive(Default)]
pub struct Tracked {
    index: Option<Stamp>,
    /// Sorted, from the folder.
    files: OnceLock<Vec<String>>,
}

impl Tracked {
    pub fn refresh(&mut self, folder: &Path) {
        let file: Option<PathBuf> = checkout_of(folder).map(|(_, git_dir)| git_dir.join("index"));
        let index = file.and_then(|file| FileDeps::default().stat(&file).ok()?);
        if index != self.index {
            *self = Self { index, files: OnceLock::new() };
        }
    }

    /// Whether git tracks `inner`, a path from `folder`, or anything under it.
    pub fn reach(&self, env: &Env, folder: &Path, inner: &Path) -> bool {
        let list = || {
            let list = git_with(git_command(env, folder).var("GIT_NO_LAZY_FETCH", "1"), &["ls-files", "-z"]);
            let listed = self.index.and_then(|_| wait_for(list).ok()).unwrap_or_default();
            listed.split_terminator('\0').map(str::to_owned).collect()
        };
        let (files, name) = (self.files.get_or_init(list), inner.to_string_lossy().replace('\\', "/"));
        let first_from = |start: &str| files.get(files.partition_point(|file| **file < *start));
        let inside = format!("{name}/");
        first_from(&name) == Some(&name) || first_from(&inside).is_some_and(|file| file.starts_with(&inside))
    }
}
