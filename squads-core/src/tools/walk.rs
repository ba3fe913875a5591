//! Walks the files that an agent may read, on all cores, for listing and searching.
//!
//! It enters no linked folder, and passes over what git ignores: that is build output, or keys under any name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::allowed::{AllowedPath, Use};
use super::files::Files;
use super::passed_over::{PassedOver, Reason};
use crate::changes::{IgnoreRules, RuleReader, is_filled_by_tools};
use crate::error::{AtPath, Error};
use crate::threads::locked;
use crate::tool::ToolError;

/// Passed over like the folders that tools fill, though no rule may name them.
const SKIPPED: [&str; 2] = [".git", "__pycache__"];

/// The files under one path.
pub struct Walk<'a> {
    files: &'a Files,
    pub top: AllowedPath,
    /// With whether the files that match it are the wanted ones.
    glob: Option<(GlobMatcher, bool)>,
}

/// What a walk met.
#[derive(Default)]
pub struct Walked {
    /// The names of the files that were picked, nearest first.
    pub picked: Vec<String>,
    /// How many files were asked about.
    pub asked: usize,
    /// Whether it met any file, wanted or not.
    has_files: bool,
    pub passed_over: PassedOver,
}

/// What became of one entry.
enum Met {
    Folder,
    Closed,
    Unwanted { is_ignored: bool },
    Asked { is_picked: bool },
    PassedOver(Reason),
}

impl<'a> Walk<'a> {
    pub fn of(files: &'a Files, path: Option<&str>, glob: Option<&str>) -> Result<Self, ToolError> {
        let compile = |glob: &str| {
            let pattern = glob.trim_start_matches('!').trim_start_matches("./");
            let built = GlobBuilder::new(pattern).literal_separator(true).build();
            built.map(|it| (it.compile_matcher(), !glob.starts_with('!'))).map_err(|it| Error::usage(it.to_string()))
        };
        let (glob, path) = (glob.filter(|glob| !glob.is_empty()).map(compile).transpose()?, path.unwrap_or("."));
        let top = files.allowed.find(path, Use::Read)?;
        top.folder.metadata(&top.inner).at(path)?;
        Ok(Self { files, top, glob })
    }

    /// Asks of each file whether to pick it. `picker` makes the function that does so on one thread.
    pub fn run<P>(&self, picker: impl Fn() -> P) -> Result<Walked, ToolError>
    where
        P: FnMut(&Path) -> Result<bool, Reason> + Send,
    {
        let walked = self.run_once(&picker, true)?;
        // Whoever names a folder in which git ignores every file, such as a Python environment, wants those files.
        if walked.has_files || self.name(&self.top.real).is_empty() {
            Ok(walked)
        } else {
            self.run_once(&picker, false)
        }
    }

    fn run_once<P>(&self, picker: impl Fn() -> P, heeds_git: bool) -> Result<Walked, ToolError>
    where
        P: FnMut(&Path) -> Result<bool, Reason> + Send,
    {
        let (met, began) = (Mutex::new(Vec::new()), Instant::now());
        let is_late = || began.elapsed() > self.files.context.timeout;
        let (reader, rules) =
            (RuleReader::new(&self.files.context.store.env), Mutex::new(foldhash::HashMap::default()));
        WalkBuilder::new(&self.top.real).standard_filters(false).build_parallel().run(|| {
            let (mut pick, met, is_late, reader, rules) = (picker(), &met, &is_late, &reader, &rules);
            Box::new(move |entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let outer = entry.path().parent().and_then(|folder| locked(rules).get(folder).cloned());
                let fate = self.meet(&entry, outer.as_ref(), &mut pick);
                if heeds_git && matches!(fate, Met::Folder) {
                    let outer = outer.unwrap_or_else(|| reader.around(entry.path(), &self.top.base));
                    let inside = reader.inside(entry.path(), outer, |_| true);
                    locked(rules).insert(entry.path().to_owned(), inside);
                }
                let next = if matches!(fate, Met::Folder) { WalkState::Continue } else { WalkState::Skip };
                locked(met).push((entry.depth(), entry.into_path(), fate));
                if is_late() { WalkState::Quit } else { next }
            })
        });
        if is_late() {
            return Err(Error::failed("the search ran out of time").with_hint("give a narrower `path`").into());
        }
        Ok(self.sum_up(&locked(&met)))
    }

    fn meet(
        &self,
        entry: &DirEntry,
        rules: Option<&IgnoreRules>,
        pick: &mut impl FnMut(&Path) -> Result<bool, Reason>,
    ) -> Met {
        let (path, allowed, kind) = (entry.path(), &self.files.allowed, entry.file_type());
        let is_folder = kind.is_some_and(|kind| kind.is_dir());
        let is_ignored = || {
            SKIPPED.iter().any(|skipped| entry.file_name() == *skipped)
                || is_folder && is_filled_by_tools(path)
                || rules.is_some_and(|rules| rules.exclude(path, is_folder))
        };
        let is_open_link = || allowed.find(&self.name(path), Use::Read).is_ok() && path.is_file();
        match () {
            () if !is_folder && !self.wants(path) => Met::Unwanted { is_ignored: is_ignored() },
            () if allowed.judge(path, Use::Read).is_err() => Met::Closed,
            () if entry.depth() > 0 && is_ignored() => Met::PassedOver(Reason::Ignored),
            () if is_folder && std::fs::read_dir(path).is_err() => Met::PassedOver(Reason::Unreadable),
            () if is_folder => Met::Folder,
            () if entry.path_is_symlink() && !is_open_link() => Met::PassedOver(Reason::Link),
            () if !entry.path_is_symlink() && !kind.is_some_and(|it| it.is_file()) => {
                Met::PassedOver(Reason::Unreadable)
            }
            () => pick(path).map_or_else(Met::PassedOver, |is_picked| Met::Asked { is_picked }),
        }
    }

    /// A glob may spell a file from the top of the walk, by its name alone, from the working folder or in full.
    fn wants(&self, path: &Path) -> bool {
        let Some((glob, is_wanted)) = &self.glob else { return true };
        let is_match = path.file_name().is_some_and(|name| glob.is_match(name))
            || glob.glob().glob().contains('/')
                && (path.strip_prefix(&self.top.real).is_ok_and(|inner| glob.is_match(inner))
                    || glob.is_match(self.name(path))
                    || Path::new(glob.glob().glob()).is_absolute() && glob.is_match(path));
        is_match == *is_wanted
    }

    fn name(&self, path: &Path) -> String {
        let name = self.files.allowed.name(path).unwrap_or_default();
        name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }

    fn sum_up(&self, met: &[(usize, PathBuf, Met)]) -> Walked {
        let (mut walked, mut picked) = (Walked::default(), Vec::new());
        for (depth, path, fate) in met {
            walked.has_files |= !matches!(
                fate,
                Met::Folder | Met::Closed | Met::Unwanted { is_ignored: true } | Met::PassedOver(Reason::Ignored)
            );
            match fate {
                Met::Folder | Met::Unwanted { .. } => {}
                Met::Closed => walked.passed_over.has_closed = true,
                Met::PassedOver(reason) => self.pass_over(path, *reason, &mut walked.passed_over),
                Met::Asked { is_picked } => {
                    walked.asked += 1;
                    picked.extend(is_picked.then(|| (depth, self.name(path))));
                }
            }
        }
        picked.sort_unstable();
        walked.picked = picked.into_iter().map(|(_, name)| name).collect();
        walked
    }

    fn pass_over(&self, path: &Path, reason: Reason, passed_over: &mut PassedOver) {
        if self.files.allowed.judge(path, Use::Read).is_err() {
            passed_over.has_closed = true;
        } else if !path.ends_with(".git") {
            passed_over.add(reason, self.name(path) + if path.is_dir() { "/" } else { "" });
        }
    }

    /// Says where the files are that a result has no room for, by the first folder below the top of the walk.
    pub fn left_out(&self, names: &[String]) -> Option<String> {
        const MOST_FOLDERS: usize = 12;
        let below = Path::new(&self.name(&self.top.real)).components().count() + 1;
        let mut counts = BTreeMap::<&str, usize>::new();
        for name in names {
            let folder = name.match_indices('/').take(below).last().map_or("./", |(end, _)| &name[..=end]);
            *counts.entry(folder).or_default() += 1;
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        let folders =
            Vec::from_iter(counts.iter().take(MOST_FOLDERS).map(|(name, count)| format!("{count} in {name}")));
        (!names.is_empty())
            .then(|| format!("[Files left out: {} ({}). Narrow the search.]", names.len(), folders.join(", ")))
    }
}
