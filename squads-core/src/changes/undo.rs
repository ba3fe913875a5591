//! Takes back a run's changes, each file whole or not at all.
//!
//! The plan is logged before it is carried out, and what was done is logged after. So an undo that was killed can be
//! repeated, and a second one does not take back what someone has done again since.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ignores::is_built;
use super::log::{ChangedBy, Line, Log};
use super::name::Name;
use super::record::{ChangeRecord, Edit};
use super::recorder::Recorder;
use super::restore::{self, is_real_folder, present};
use super::revert::reverted;
use super::version::{NoCopy, Version};
use crate::error::{Error, Result};
use crate::journal::Start;

/// What an undo does about one file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UndoneFile {
    /// As `diff` names it.
    pub path: String,
    /// What becomes of it.
    pub outcome: UndoOutcome,
    /// Why it is left as it is, or why its change may not be the run's.
    pub reason: Option<String>,
    /// Whether the change may be someone else's, so that taking it back has to be confirmed.
    pub is_uncertain: bool,
}

/// What becomes of a file in an undo.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UndoOutcome {
    /// It is as it was before the run, but for later edits.
    Restored,
    /// The run made it, and it is gone.
    Removed,
    /// The change had been taken back already.
    Unchanged,
    /// It is left as it is, since later work would be lost or it could not be written.
    Refused,
    /// It is left as it is, since there is no copy of it.
    NotCopied,
    /// It is left as it is, since git ignores it and nothing is lost: it is new, or a build's output.
    Ignored,
}

/// What an undo would do.
pub struct UndoPlan<'a> {
    recorder: &'a Recorder<'a>,
    run: String,
    pub record: ChangeRecord<'a>,
    moves: BTreeMap<Name, Move>,
    /// The changes of which there is no copy.
    uncopied: Vec<(Name, NoCopy)>,
}

struct Move {
    real: PathBuf,
    /// Its path with no root.
    inner: PathBuf,
    from: Version,
    to: Version,
    /// What `to` holds, if that is a merge and so is in no pack.
    merged: Option<Vec<u8>>,
    refusal: Option<String>,
    /// Why the change may not be the run's.
    doubt: Option<String>,
}

impl<'a> UndoPlan<'a> {
    /// For all files of the run that began with `start`, or for those at or under `only`.
    pub fn new(recorder: &'a Recorder<'a>, start: &Start, only: &[String]) -> Result<Self> {
        let record = ChangeRecord::read(recorder.store, start, recorder.finish(&start.id)?, |_| true)?;
        let is_under = |path: &Name, named: &String| {
            path.short().starts_with(named.trim_start_matches("./")) || record.shown(path.short()) == *named
        };
        if let Some(named) = only.iter().find(|named| !record.edits.keys().any(|path| is_under(path, named))) {
            return Err(Error::usage(format!("the run did not change `{named}`"))
                .with_hint(format!("`squads diff {} --names` lists what it did", start.id)));
        }
        let (mut moves, mut uncopied) = (BTreeMap::new(), Vec::new());
        for (path, edits) in &record.edits {
            // A file cannot come back without the folder that it was in.
            let was_around =
                |named: &String| Path::new(named).starts_with(path.short()) && edits[0].change.before.is_folder();
            if !only.is_empty() && !only.iter().any(|named| is_under(path, named) || was_around(named)) {
                continue;
            }
            uncopied.extend(edits.iter().find_map(|edit| edit.change.no_copy()).map(|why| (path.clone(), why)));
            let copied = Vec::from_iter(edits.iter().filter(|edit| edit.change.no_copy().is_none()));
            moves.extend((!copied.is_empty()).then(|| (path.clone(), Move::undoing(path, &copied, &record))));
        }
        let mut plan = Self { recorder, run: start.id.clone(), record, moves, uncopied };
        plan.keep_moved_files();
        plan.fit_folders();
        Ok(plan)
    }

    /// A file keeps its new name while it cannot have its old one back.
    fn keep_moved_files(&mut self) {
        let refused = self.moves.iter().filter(|(_, it)| it.refusal.is_some()).map(|(path, _)| path);
        let originals = refused.filter_map(|path| Some((self.record.edits[path][0].change.before.digest()?, path)));
        let originals = HashMap::<_, _>::from_iter(originals.map(|(it, path)| (it, self.record.shown(path.short()))));
        for it in self.moves.values_mut().filter(|it| it.to == Version::Absent) {
            if let Some(original) = it.from.digest().and_then(|content| originals.get(&content)) {
                it.refuse(format!("it holds what was in {original}, which cannot be restored"));
            }
        }
    }

    /// Where the files that it removes go. One may be all that is left of a file that had no copy.
    pub fn removed_folder(&self) -> PathBuf {
        self.recorder.store.run_folder(&self.run).join("removed")
    }

    /// A folder goes only if all in it does, and nothing comes back to a folder that is not there.
    fn fit_folders(&mut self) {
        let paths = Vec::from_iter(self.moves.keys().cloned());
        for path in paths.iter().rev() {
            let Move { real, from, to, .. } = &self.moves[path];
            let goes = |name| self.moves.get(&Name(path.0.join(name))).is_some_and(|it| it.to == Version::Absent);
            let is_kept = from.is_folder()
                && !to.is_folder()
                && !restore::names_in(real).is_ok_and(|names| names.into_iter().all(goes));
            self.moves.get_mut(path).filter(|_| is_kept).into_iter().for_each(|it| it.refuse("it is not empty"));
        }
        for path in &paths {
            let Move { real, from, to, .. } = &self.moves[path];
            let has_folder = match path.0.parent().and_then(|outer| self.moves.get(&Name(outer.to_owned()))) {
                Some(outer) => outer.to.is_folder(),
                None => real.parent().is_some_and(is_real_folder),
            };
            let is_homeless = from != to && *to != Version::Absent && !has_folder;
            self.moves.get_mut(path).filter(|_| is_homeless).into_iter().for_each(|it| it.refuse("its folder is gone"));
        }
    }

    /// What becomes of each file, in order of path.
    pub fn files(&self) -> Vec<UndoneFile> {
        let file = |path: &Name, outcome, reason| UndoneFile {
            path: self.record.shown(path.short()),
            outcome,
            reason,
            is_uncertain: false,
        };
        // A folder that stays for the files in it has nothing to add to their lines.
        let is_listed = |path: &Name, it: &Move| {
            let is_refused_alone = it.refusal.is_some() && !it.from.is_folder();
            is_refused_alone || !self.record.is_implied(path)
        };
        let moves = self.moves.iter().filter(|(path, it)| is_listed(path, it)).map(|(path, it)| match it.to {
            _ if it.refusal.is_some() => file(path, UndoOutcome::Refused, it.refusal.clone()),
            to if to == it.from => file(path, UndoOutcome::Unchanged, None),
            to => {
                let outcome = if to == Version::Absent { UndoOutcome::Removed } else { UndoOutcome::Restored };
                UndoneFile { is_uncertain: it.doubt.is_some(), ..file(path, outcome, it.doubt.clone()) }
            }
        });
        let uncopied = self.uncopied.iter().map(|(path, why)| {
            let is_new = self.record.edits[path][0].change.before == Version::Absent;
            // A worktree starts with no ignored file, so none in it is a person's.
            let is_no_loss = is_new || path.worktree().is_some() || is_built(&self.record.root, &path.0);
            let outcome =
                if *why == NoCopy::Ignored && is_no_loss { UndoOutcome::Ignored } else { UndoOutcome::NotCopied };
            file(path, outcome, Some(why.reason().to_owned()))
        });
        let mut files = Vec::from_iter(moves.chain(uncopied));
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files
    }

    /// Carries it out. A file that cannot be written is refused, and the others go on.
    pub fn apply(&mut self) -> Result<()> {
        let is_open = |path: &Name| self.record.edits[path].iter().any(|edit| !edit.is_undone);
        let due = |moves: &BTreeMap<Name, Move>| -> Vec<(Name, Version)> {
            let due = moves.iter().filter(|(path, it)| it.refusal.is_none() && is_open(path));
            due.map(|(path, it)| (path.clone(), it.to)).collect()
        };
        let wanted = due(&self.moves);
        let paths = Vec::from_iter(wanted.iter().map(|(path, _)| path.clone()));
        if wanted.is_empty() {
            return Ok(());
        }
        self.recorder.catch_up_on(&paths, &[])?;
        let mut log = Log::open(self.recorder.store, &self.run)?;
        log.append(&Line::Undoing(wanted))?;

        let removed = self.removed_folder();
        let mut moving = Vec::from_iter(self.moves.values_mut().filter(|it| it.from != it.to).map(|it| (it.from, it)));
        for (now, it) in &mut moving {
            it.attempt(|it| restore::unlock(&it.real, *now).map(|unlocked| *now = unlocked));
        }
        for (now, it) in moving.iter_mut().rev() {
            if *now != Version::Absent && (it.to == Version::Absent || it.to.is_folder() != now.is_folder()) {
                let remove = |it: &Move| match *now {
                    Version::File { .. } => restore::set_aside(&it.real, *now, &removed.join(&it.inner)),
                    _ => restore::remove(&it.real, *now),
                };
                it.attempt(remove);
                *now = Version::Absent;
            }
        }
        for (now, it) in moving.iter_mut().filter(|(_, it)| it.to != Version::Absent) {
            it.attempt(|it| {
                let copy = || it.to.digest().map_or(Some(Vec::new()), |digest| log.pack.whole(digest));
                let content = it.merged.clone().or_else(copy).ok_or_else(|| io::Error::other("its copy is lost"))?;
                restore::put(&it.real, *now, it.to, &content)
            });
        }
        for (_, it) in moving.iter_mut().rev() {
            if let Version::Folder { mode } = it.to {
                it.attempt(|it| restore::set_mode(&it.real, mode));
            }
        }
        restore::sync_names(moving.iter().map(|(_, it)| &*it.real));

        let done = due(&self.moves);
        log.append(&Line::Undone(done.iter().map(|(path, _)| path.clone()).collect()))?;
        self.recorder.catch_up_on(&paths, &done)
    }
}

impl Move {
    /// Takes back `edits`, the newest first.
    fn undoing(path: &Name, edits: &[&Edit], record: &ChangeRecord<'_>) -> Self {
        let (real, open) = (path.under(&record.root), Vec::from_iter(edits.iter().filter(|edit| !edit.is_undone)));
        let now = present(&real);
        let (from, doubt) = (now.0, open.iter().find_map(|edit| doubt(edit)));
        let inner = path.short().components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let mut planned = Self { real, inner, from, to: from, merged: None, refusal: None, doubt };
        let gone = path.worktree().filter(|top| !record.root.join(top).is_dir() && !open.is_empty());
        if let Some(name) = gone.and_then(Path::file_name) {
            planned.refuse(format!(
                "your checkout was not changed; unless it has been merged, `git branch -D squads/{}` drops the work",
                name.display()
            ));
            return planned;
        }
        match open.iter().rev().try_fold(now, |now, edit| reverted(&edit.change, now, &record.log.pack)) {
            Err(reason) => planned.refuse(reason),
            Ok((to, content)) => {
                let is_in_pack = open.iter().any(|edit| edit.change.before.digest() == to.digest());
                (planned.to, planned.merged) = (to, (to != from && !is_in_pack).then_some(content));
            }
        }
        planned
    }

    fn refuse(&mut self, reason: impl Into<String>) {
        (self.to, self.refusal) = (self.from, Some(reason.into()));
    }

    fn attempt(&mut self, act: impl FnOnce(&Self) -> io::Result<()>) {
        if self.refusal.is_none()
            && let Err(error) = act(self)
        {
            self.refuse(error.to_string());
        }
    }
}

/// Nobody else works in a run's own worktree while it runs.
fn doubt(edit: &Edit) -> Option<String> {
    // A record can come with a cloned repository, and name any path.
    let path = &edit.change.path.0;
    match (edit.by, edit.other_runs.first()) {
        _ if path.has_root() => Some("it is outside the workspace".to_owned()),
        _ if path.iter().any(|part| part.eq_ignore_ascii_case(".git")) => Some("it is one of git's own".to_owned()),
        (ChangedBy::FileTool, _) => None,
        (ChangedBy::Unknown, _) => Some("it changed during a call that was cut short, or since".to_owned()),
        (_, Some(other)) => Some(format!("it changed while a program of the run {other} ran too")),
        _ if edit.change.path.worktree().is_some() => None,
        _ => Some("it changed while a program ran".to_owned()),
    }
}
