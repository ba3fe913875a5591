//! Reads what a run did to files.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::actor::real_root;
use super::log::{ChangedBy, Line, Log};
use super::name::Name;
use super::recorder::Recorder;
use super::version::Change;
use super::window::OpenWindow;
use crate::error::Result;
use crate::journal::{History, Start};
use crate::store::Store;

const NOT_RECORDED: &str = "the run was started by a version of squads that kept no record of changes";

/// The record of one run.
pub struct ChangeRecord<'a> {
    pub(super) store: &'a Store,
    pub(super) root: PathBuf,
    pub(super) log: Log,
    /// Oldest first.
    pub(super) edits: BTreeMap<Name, Vec<Edit>>,
    /// Each as its short hash and its subject, oldest first.
    pub commits: Vec<String>,
    /// What the record lacks, in words.
    pub gaps: Vec<String>,
}

/// Changes to one path with nobody else's between them, taken as one.
pub struct Edit {
    pub change: Change,
    pub by: ChangedBy,
    pub steps: Vec<String>,
    pub other_runs: BTreeSet<String>,
    pub is_undone: bool,
}

impl<'a> ChangeRecord<'a> {
    /// That of the run that began with `start`, as far as its steps are `wanted`. What a kill cut short is finished first.
    pub fn of(store: &'a Store, start: &Start, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let log = Log::open(store, &start.id)?;
        let has_dead_window = || OpenWindow::all(store).iter().any(|it| it.is_dead && it.actor.run == start.id);
        let is_unfinished = log.unfinished().is_some() || has_dead_window();
        Self::read(store, start, if is_unfinished { Recorder::lock(store)?.finish(&start.id)? } else { log }, wanted)
    }

    /// Whether the run has put anything on record. It costs one `stat`.
    pub fn exists(store: &Store, run: &str) -> bool {
        Log::exists(store, run)
    }

    pub(super) fn read(store: &'a Store, start: &Start, log: Log, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (lines, gaps) = (log.lines()?, Vec::from_iter((!start.records_changes).then(|| NOT_RECORDED.to_owned())));
        let mut record =
            Self { store, root: real_root(store)?, log, edits: BTreeMap::new(), commits: Vec::new(), gaps };
        for line in lines {
            match line {
                Line::Changed { steps, other_runs, by, files } if steps.iter().any(|step| wanted(step)) => {
                    for change in files {
                        let (steps, other_runs) = (steps.clone(), other_runs.iter().cloned().collect());
                        record.add(Edit { change, by, steps, other_runs, is_undone: false });
                    }
                }
                Line::Undone(paths) => {
                    for path in paths {
                        let copied = record.edits.get_mut(&path).into_iter().flatten();
                        copied.filter(|it| it.change.no_copy().is_none()).for_each(|edit| edit.is_undone = true);
                    }
                }
                Line::Merged(top) => record.edits.retain(|path, _| !path.0.starts_with(&top.0)),
                Line::Commits(mut commits) => {
                    // Programs that ran at once have each seen them.
                    commits.retain(|commit| !record.commits.contains(commit));
                    record.commits.extend(commits);
                }
                Line::Gap(gap) if !record.gaps.contains(&gap) => record.gaps.push(gap),
                _ => {}
            }
        }
        record.edits.retain(|_, edits| !edits.is_empty());
        Ok(record)
    }

    fn add(&mut self, mut edit: Edit) {
        let edits = self.edits.entry(edit.change.path.clone()).or_default();
        let goes_on = |last: &mut Edit| {
            let (earlier, later) = (&last.change, &edit.change);
            // A kill just after a look was logged makes the next look find the same again.
            let is_repeat = earlier == later && edit.by == ChangedBy::Unknown;
            let follows = match (earlier.no_copy(), later.no_copy()) {
                (None, None) => earlier.after == later.before,
                (one, other) => one == other,
            };
            !last.is_undone && (follows || is_repeat)
        };
        if let Some(mut last) = edits.pop_if(goes_on) {
            edit.steps.retain(|step| !last.steps.contains(step));
            last.steps.append(&mut edit.steps);
            last.other_runs.append(&mut edit.other_runs);
            (last.change.after, last.by) = (edit.change.after, last.by.max(edit.by));
            edit = last;
        }
        edits.extend((edit.change.before != edit.change.after).then_some(edit));
    }

    /// Whether `path` is a folder that only came or went with the files in it, and so is not worth a line.
    pub(super) fn is_implied(&self, path: &Name) -> bool {
        let is_folder = |edit: &Edit| edit.change.before.digest().or(edit.change.after.digest()).is_none();
        let is_mode = |edit: &Edit| edit.change.before.is_folder() && edit.change.after.is_folder();
        self.edits.get(path).into_iter().flatten().all(|edit| is_folder(edit) && !is_mode(edit))
            && self.edits.range(path..).nth(1).is_some_and(|(next, _)| next.0.starts_with(&path.0))
    }
}

impl Store {
    /// Whether anyone has begun to take back a change of the run `id`, or of one whose work it goes on with.
    ///
    /// A record that cannot be read says no.
    pub fn was_undone(&self, id: &str) -> bool {
        History::of(self, id).is_ok_and(|history| history.was_undone(self))
    }
}

impl History {
    /// The same, for a caller that has read the journal already.
    pub fn was_undone(&self, store: &Store) -> bool {
        [&*self.start.id].into_iter().chain(self.adopted_runs()).any(|run| {
            let lines = || Log::open(store, run).and_then(|log| log.lines()).unwrap_or_default();
            Log::exists(store, run) && lines().iter().any(|line| matches!(line, Line::Undoing(_)))
        })
    }
}
