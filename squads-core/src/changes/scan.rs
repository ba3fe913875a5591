//! Finds the paths in a working folder that may differ from its index. It costs one `stat` a path, on all cores.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::ignores::{RuleReader, Rules, Tracked};
use super::index::{Entry, Index};
use super::tree::{Findings, walk};
use super::version::{NoCopy, Version};
use crate::error::Result;
use crate::model::Env;
use crate::store::Stamp;

const MOST_PATHS: usize = 500_000;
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

impl Scan<'_> {
    /// In order of path. A folder that is gone stands for all that was in it.
    pub fn suspects(&self) -> Result<Vec<Suspect>> {
        let reader = RuleReader::new(self.env);
        let top = Folder { path: PathBuf::new(), rules: reader.around(self.folder, self.folder), is_excluded: false };
        let mut suspects = walk(top, MOST_PATHS, |folder, found| self.visit(folder, &reader, found))?;
        suspects.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Ok(suspects)
    }

    fn visit(&self, folder: &Folder, reader: &RuleReader<'_>, found: &mut Findings<Folder, Suspect>) {
        let (real, known) = (self.folder.join(&folder.path), self.index.listing(&folder.path));
        // What cannot be listed just now is not thereby deleted.
        let Some(mut present) = found.list(&real) else { return };
        let rules = reader.inside(&real, folder.rules.clone(), |wanted| present.iter().any(|(name, _)| name == wanted));
        present.retain(|(name, _)| !is_passed_over(&folder.path, name));
        let mut still_there = 0;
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
                found.found.push(Suspect { path, metadata: Some(metadata.clone()), no_copy });
            }
        }
        if let Some(known) = known.filter(|known| known.len() > still_there) {
            let present: HashSet<_> = present.iter().map(|(name, _)| name).collect();
            let gone = known.keys().filter(|name| !present.contains(name)).map(|name| folder.path.join(name));
            found.found.extend(gone.map(|path| Suspect { path, metadata: None, no_copy: None }));
        }
    }
}
