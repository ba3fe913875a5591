//! Chooses the old runs that nothing needs any more, and deletes them.

use std::path::Path;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::{ErrorKind, Result};
use crate::flows::Cycle;
use crate::journal::{History, RunStatus, run_ids};
use crate::ops::deletion::Deletion;
use crate::ops::{Operation, Scope, age};
use crate::store::{RUN_LOCK, Store};
use crate::worktree;

/// Deletes old runs, with their approvals and their copies of files. The ledger, memory and branches stay.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prune {
    /// How long ago a run must have last done anything, such as `30d`, `12h` or `10min`.
    pub older_than: String,
    /// Whether the runs that wait for a person, can be resumed or cannot be read go too.
    #[serde(default)]
    pub unfinished: bool,
    /// Only says what it would do.
    #[serde(default)]
    pub dry_run: bool,
}

/// What became of the old runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Pruned {
    /// The ids of those that were deleted, or would be in a dry run, newest first.
    pub deleted: Vec<String>,
    /// The size of their files.
    pub bytes: u64,
    /// Those that are old enough, and stay.
    pub kept: Vec<KeptRun>,
}

/// An old run that stays.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KeptRun {
    /// The run.
    pub id: String,
    /// Why it stays.
    pub reason: KeptBecause,
    /// The same in words.
    pub message: String,
}

/// Why an old run stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeptBecause {
    /// A process is playing it.
    Running,
    /// The next cycle goes on with work that it left unfinished.
    Bookmarked,
    /// Its worktree is still there, and may hold work.
    Worktree,
    /// It waits for a person.
    Waiting,
    /// It was stopped, cancelled or interrupted.
    Resumable,
    /// Its journal is damaged, or of a later release.
    Unreadable,
}

impl Operation for Prune {
    const NAME: &'static str = "prune";
    type Output = Pruned;

    fn apply(self, scope: &Scope<'_>) -> Result<Pruned> {
        let (store, limit) = (scope.store, SystemTime::now().checked_sub(age(&self.older_than)?));
        let size_if_old = |id: &str| {
            let (changed, bytes) = last_change_and_size(&store.run_folder(id))?;
            (Some(changed) <= limit).then_some(bytes)
        };
        let deletion = (!self.dry_run).then(|| Deletion::begin(store)).transpose()?;
        // The bookmarks are read second, since a cycle that has just ended may have left one.
        let old = Vec::from_iter(run_ids(store)?.filter_map(|id| Some((size_if_old(&id)?, id))));
        let (bookmarked, mut pruned) = (Cycle::bookmarked(store)?, Pruned::default());
        for (bytes, id) in old {
            // It may have been resumed since the look at its journal.
            let take = |deletion: &Deletion<'_>| deletion.take(&id, || size_if_old(&id).is_some());
            let kept = match self.reason_to_keep(store, &id, &bookmarked) {
                None if deletion.as_ref().map_or(Ok(true), take)? => None,
                None => Some((KeptBecause::Running, "it has just been resumed".to_owned())),
                kept => kept,
            };
            match kept {
                Some((reason, message)) => pruned.kept.push(KeptRun { id, reason, message }),
                None => {
                    pruned.bytes += bytes;
                    pruned.deleted.push(id);
                }
            }
        }
        deletion.map_or(Ok(()), Deletion::finish).map(|()| pruned)
    }
}

impl Prune {
    fn reason_to_keep(&self, store: &Store, id: &str, bookmarked: &[String]) -> Option<(KeptBecause, String)> {
        if store.is_running(id) {
            return Some((KeptBecause::Running, "it is running".to_owned()));
        }
        if bookmarked.iter().any(|run| run == id) {
            return Some((KeptBecause::Bookmarked, "the next cycle goes on with its work".to_owned()));
        }
        let history = History::of(store, id);
        if let Some(folder) = history.as_ref().ok().and_then(worktree::left_by) {
            return Some((KeptBecause::Worktree, format!("its worktree is still at {}", store.shown(&folder))));
        }
        match history.map(|history| history.result().status) {
            _ if self.unfinished => None,
            Ok(status) if status.is_final() => None,
            Ok(RunStatus::Waiting) => Some((KeptBecause::Waiting, "it waits for a person".to_owned())),
            Ok(status) => Some((KeptBecause::Resumable, format!("it was {status}, and can be resumed"))),
            // It was killed before its first record.
            Err(problem) if problem.kind() == ErrorKind::Usage && problem.path().is_none() => None,
            Err(problem) => Some((KeptBecause::Unreadable, problem.message().to_owned())),
        }
    }
}

/// Nothing for a run that is just being made, and has no file yet but perhaps its lock.
fn last_change_and_size(folder: &Path) -> Option<(SystemTime, u64)> {
    let files = WalkDir::new(folder).min_depth(1).into_iter().flatten();
    let files = files.filter(|entry| entry.file_type().is_file() && entry.file_name() != RUN_LOCK);
    let each = files.filter_map(|file| file.metadata().ok()).filter_map(|it| Some((it.modified().ok()?, it.len())));
    each.reduce(|(changed, bytes), (other, more)| (changed.max(other), bytes + more))
}
