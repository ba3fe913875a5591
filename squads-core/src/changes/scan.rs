//! Finds the paths in a working folder that may differ from its index. It costs one `stat` a path, on all cores.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::ignores::{GITIGNORE, Rules, Tracked};
use super::index::{Entry, Index};
use super::version::{NoCopy, Version};
use crate::error::{Error, Result};
use crate::model::Env;
use crate::store::Stamp;

const MOST_PATHS: usize = 500_000;
/// Fewer folders than this are not worth a thread.
const FOLDERS_A_THREAD: usize = 8;
const MOST_THREADS: usize = 8;
/// At any depth.
const PASSED_OVER: [&str; 2] = [".git", ".squads"];
/// The folders in `.agents` that squads itself writes to all the time, for any run.
const OUR_OWN: [&str; 5] = ["memory", "mail", "tasks", "observability", "conversations"];

/// Whether `path` is in git's or squads' own state, memory or mail, and so is nobody's work.
pub fn is_our_own(path: &Path) -> bool {
    path.ancestors()
        .any(|inner| inner.parent().zip(inner.file_name()).is_some_and(|(folder, name)| is_passed_over(folder, name)))
}

fn is_passed_over(folder: &Path, name: &OsStr) -> bool {
    let is_among = |names: &[&str]| names.iter().any(|other| name == *other);
    is_among(&PASSED_OVER) || is_among(&OUR_OWN) && folder.ends_with(".agents")
}

pub struct Scan<'a> {
    pub folder: &'a Path,
    pub index: &'a Index,
    pub tracked: &'a Tracked,
    pub env: &'a Env,
    /// Whether a program has been at work. If so, what was ignored stays so and what was not stays so too: else an
    /// edit of `.gitignore` would make files seem to come and go.
    pub is_watched: bool,
}

pub struct Suspect {
    /// From the working folder.
    pub path: PathBuf,
    /// Absent if it is gone.
    pub metadata: Option<Metadata>,
    /// Why it is not to be read or entered.
    pub no_copy: Option<NoCopy>,
}

struct Folder {
    path: PathBuf,
    rules: Rules,
    /// Whether a rule excludes it, so that only what git tracks in it counts.
    is_excluded: bool,
}

#[derive(Default)]
struct Findings {
    suspects: Vec<Suspect>,
    folders: Vec<Folder>,
    paths: usize,
}

impl Scan<'_> {
    /// In order of path. A folder that is gone stands for all that was in it.
    pub fn suspects(&self) -> Result<Vec<Suspect>> {
        let top = Folder { path: PathBuf::new(), rules: Rules::around(self.folder), is_excluded: false };
        let (mut suspects, mut level, mut paths) = (Vec::new(), vec![top], 0);
        let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        while !level.is_empty() {
            let next = AtomicUsize::new(0);
            let work = || {
                let mut found = Findings::default();
                while let Some(folder) = level.get(next.fetch_add(1, Ordering::Relaxed))
                    && paths + found.paths <= MOST_PATHS
                {
                    self.visit(folder, &mut found);
                }
                found
            };
            let all: Vec<Findings> = thread::scope(|scope| {
                let helpers = 1..cores.min(level.len() / FOLDERS_A_THREAD);
                let helpers = Vec::from_iter(helpers.flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)));
                let ended = |helper: thread::ScopedJoinHandle<'_, _>| {
                    helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                };
                [work()].into_iter().chain(helpers.into_iter().map(ended)).collect()
            });
            level.clear();
            for found in all {
                suspects.extend(found.suspects);
                level.extend(found.folders);
                paths += found.paths;
            }
            if paths > MOST_PATHS {
                return Err(Error::failed(format!("the working folder holds more than {MOST_PATHS} files")));
            }
        }
        suspects.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Ok(suspects)
    }

    fn visit(&self, folder: &Folder, found: &mut Findings) {
        let (real, known) = (self.folder.join(&folder.path), self.index.listing(&folder.path));
        // What cannot be listed just now is not thereby deleted.
        let Ok(listed) = fs::read_dir(&real).and_then(Iterator::collect::<Result<Vec<_>, _>>) else { return };
        let present = listed.iter().map(|entry| (entry.file_name(), entry)).filter_map(|(name, entry)| {
            if is_passed_over(&folder.path, &name) { None } else { Some((name, entry.metadata().ok()?)) }
        });
        let (present, mut still_there) = (Vec::from_iter(present), 0);
        let rules = match present.iter().any(|(name, _)| name == GITIGNORE) {
            true => folder.rules.clone().with(&real, &real.join(GITIGNORE)),
            false => folder.rules.clone(),
        };
        for (name, metadata) in &present {
            let earlier = known.and_then(|known| known.get(name));
            still_there += usize::from(earlier.is_some());
            let Entry { version, stamp, .. } = *earlier.unwrap_or(&Entry::ABSENT);
            let is_same = stamp.is_some() && stamp == Stamp::read(metadata).ok().map(|now| now.digest());
            if is_same && version.digest().is_some() {
                continue;
            }
            let (path, real) = (folder.path.join(name), real.join(name));
            let is_excluded = folder.is_excluded || rules.exclude(&real, metadata.is_dir());
            let is_trusted = is_same && (self.is_watched || version.is_folder());
            let no_copy = match version.no_copy() {
                Some(why @ (NoCopy::Ignored | NoCopy::Unreadable)) if self.is_watched => Some(why),
                _ if is_excluded
                    && (!self.is_watched || version == Version::Absent)
                    && !self.tracked.reach(self.env, self.folder, &path) =>
                {
                    Some(NoCopy::Ignored)
                }
                _ if metadata.is_dir() && !is_trusted && fs::read_dir(&real).is_err() => Some(NoCopy::Unreadable),
                _ => None,
            };
            if metadata.is_dir() && no_copy.is_none() {
                found.folders.push(Folder { path: path.clone(), rules: rules.clone(), is_excluded });
            }
            if !is_trusted || no_copy.is_some() {
                found.suspects.push(Suspect { path, metadata: Some(metadata.clone()), no_copy });
            }
        }
        if let Some(known) = known.filter(|known| known.len() > still_there) {
            let present: HashSet<_> = present.iter().map(|(name, _)| name).collect();
            let gone = known.keys().filter(|name| !present.contains(name)).map(|name| folder.path.join(name));
            found.suspects.extend(gone.map(|path| Suspect { path, metadata: None, no_copy: None }));
        }
        found.paths += present.len();
    }
}
