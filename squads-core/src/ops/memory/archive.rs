//! Moves old entries out of the logs that prompts are made from.
//!
//! The copy is on disk before the log changes, and is named after what it holds. So a crash between the two
//! loses nothing, and doing it again writes the same copy instead of a second one.

use std::ops::Range;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folder::{self, MemoryFile};
use crate::error::{Error, Result};
use crate::ops::{Operation, Scope};
use crate::parse::dates::End;
use crate::parse::{entries, refuse_conflict};
use crate::store::{ARCHIVE, files, markdown_stem};

const LOGS: [&str; 5] = ["state", "learnings", "feedback", "output", "executions"];
const USUALLY_KEPT: usize = 20;

/// Moves all but the newest entries of each log to an `archive` folder beside it. Text with no date stays.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryArchive {
    /// Only this squad, or this `squad/agent`.
    pub squad: Option<String>,
    /// How many entries stay in each log. The default is 20.
    pub keep: Option<usize>,
    /// Only say what would move.
    pub dry_run: bool,
}

/// What was archived.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Archived {
    /// The logs that had old entries.
    pub logs: Vec<ArchivedLog>,
    /// What is wrong with the logs that were left as they are.
    pub problems: Vec<Error>,
}

/// What left one log.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ArchivedLog {
    /// The log, from the workspace's root.
    pub path: String,
    /// The file that holds the entries now.
    pub archive: String,
    /// How many there were.
    pub entries: usize,
}

impl Operation for MemoryArchive {
    const NAME: &'static str = "memory_archive";
    type Output = Archived;

    fn apply(self, scope: &Scope<'_>) -> Result<Archived> {
        let mut archived = Archived { logs: Vec::new(), problems: Vec::new() };
        for file in folder::list(scope, self.squad.as_deref(), None)?.iter().filter(|file| is_log(file)) {
            let path = scope.store.root().join(&file.path);
            let moved = match self.dry_run {
                true => files::read_text(&path).and_then(|text| self.thin(scope, &path, &mut text.unwrap_or_default())),
                false => scope.store.edit(&path, |text| self.thin(scope, &path, text)),
            };
            moved.map_or_else(
                |problem| archived.problems.push(scope.store.located(problem)),
                |log| archived.logs.extend(log),
            );
        }
        Ok(archived)
    }
}

fn is_log(file: &MemoryFile) -> bool {
    let stem = markdown_stem(file.name()).unwrap_or_default();
    !file.is_archived() && LOGS.iter().any(|log| log.eq_ignore_ascii_case(stem))
}

impl MemoryArchive {
    /// Copies the old entries of `text`, the log at `path`, and then takes them out of it.
    fn thin(&self, scope: &Scope<'_>, path: &Path, text: &mut String) -> Result<Option<ArchivedLog>> {
        // Moving entries would part the markers, and nothing would show which side is which.
        refuse_conflict(text).map_err(|error| error.in_file(path))?;
        let old = old_entries(text, self.keep.unwrap_or(USUALLY_KEPT));
        if old.is_empty() {
            return Ok(None);
        }
        let (mut moved, mut kept, mut from) = (String::new(), String::new(), 0);
        for entry in &old {
            kept += &text[from..entry.start];
            moved += &text[entry.clone()];
            from = entry.end;
        }
        kept += &text[from..];
        let hash = blake3::Hasher::new().update(text.as_bytes()).update(moved.as_bytes()).finalize().to_hex();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let archive = path.with_file_name(ARCHIVE).join(format!("{stem}-{}.md", &hash[..12]));
        if !self.dry_run {
            files::write(&archive, moved)?;
        }
        *text = kept;
        Ok(Some(ArchivedLog {
            path: scope.store.shown(path),
            archive: scope.store.shown(&archive),
            entries: old.len(),
        }))
    }
}

/// All entries but the newest `keep`, in the order of the file.
fn old_entries(text: &str, keep: usize) -> Vec<Range<usize>> {
    let mut dated = entries::dated(text);
    if entries::newest(text) == End::Head {
        dated.reverse();
    }
    // Where a date can be read two ways, the order of the file is the better guide.
    if dated.iter().all(|(date, _)| date.day_first == date.month_first) {
        dated.sort_by_key(|(date, _)| date.day_first);
    }
    dated.truncate(dated.len().saturating_sub(keep));
    let mut old: Vec<_> = dated.into_iter().map(|(_, range)| range).collect();
    old.sort_unstable_by_key(|range| range.start);
    old
}
