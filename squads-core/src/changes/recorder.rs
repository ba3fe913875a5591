//! Puts changes on the record of the run that made them, one process at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::actor::{Actor, SecretFiles, real_root};
use super::index::Position;
use super::log::{ChangedBy, Line, Log, Writing};
use super::name::Name;
use super::pack::Pack;
use super::restore::present;
use super::snapshot::Snapshot;
use super::version::{Change, NoCopy, Version};
use super::window::OpenWindow;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::store::files::{self, Lock};
use crate::store::limits::LARGEST_FILE;

/// The size of a run's copies past which those of programs' changes are not kept.
const FULL_FOR_PROGRAMS: u64 = 2 << 30;
/// The size past which a file tool writes no more. It is higher, so that no program's output stops an agent's edits.
const FULL_FOR_TOOLS: u64 = 4 << 30;

/// The right to add to any run's record and to any snapshot. Take it after the lock on edits, never before.
pub struct Recorder<'a> {
    pub(super) store: &'a Store,
    pub(super) root: PathBuf,
    _lock: Lock,
}

impl<'a> Recorder<'a> {
    pub fn lock(store: &'a Store) -> Result<Self> {
        Ok(Self { store, root: real_root(store)?, _lock: files::lock(&store.writable_state("changes.lock")?)? })
    }

    /// Does `write`, which changes only what is at or under `paths`, once all that is safely on disk.
    ///
    /// The paths are absolute, with no link among their folders.
    pub fn writing<T>(&self, actor: Actor, paths: &[&Path], write: impl FnOnce() -> Result<T>) -> Result<T> {
        // The folders that it makes on the way are its work too.
        let outermost = |path: &&Path| {
            let missing = path.ancestors().take_while(|outer| outer.symlink_metadata().is_err()).last();
            Name::of(missing.unwrap_or(path), &self.root)
        };
        let paths = Vec::from_iter(paths.iter().map(outermost));
        self.catch_up_on(&paths, &[])?;
        let mut log = self.log(&actor.run)?;
        if log.pack.size() >= FULL_FOR_TOOLS {
            let problem = format!("this run's copies of files have reached {} GB", FULL_FOR_TOOLS >> 30);
            return Err(Error::usage(problem + ", so a further change could not be undone; nothing was done"));
        }
        let before = self.copy(&actor, &paths, &mut log.pack)?;
        let is_at_risk = |version: &Version| matches!(version.no_copy(), Some(NoCopy::TooLarge | NoCopy::Unreadable));
        if let Some((path, _)) = before.iter().find(|(_, version)| is_at_risk(version)) {
            let problem = "no copy can be kept of it, so a change to it could not be undone; nothing was done";
            return Err(Error::usage(problem).in_file(&path.0));
        }
        let writing = Writing { actor, paths, before: before.into_iter().collect() };
        log.append(&Line::Writing(writing.clone()))?;
        let written = write();
        // After a failure, a difference may be the very edit of a person's that made it fail.
        let by = if written.is_ok() { ChangedBy::FileTool } else { ChangedBy::Unknown };
        let ours = self.finish_writing(&mut log, &writing, by)?;
        self.catch_up_on(&writing.paths, &ours).and(written)
    }

    /// Credits `run` with `commits`, each a short hash and a subject.
    pub fn note_commits(&self, run: &str, commits: Vec<String>) -> Result<()> {
        let commits = Vec::from_iter(commits.into_iter().map(|it| self.store.secrets.redact(it).into_owned()));
        if commits.is_empty() { Ok(()) } else { self.log(run)?.append(&Line::Commits(commits)) }
    }

    /// Says that what `run` has done in the worktree at `top` is on record again, where it was merged.
    pub fn note_merged(&self, run: &str, top: &Path) -> Result<()> {
        self.log(run)?.append(&Line::Merged(Name::of(top, &self.root)))
    }

    /// Frees the copies of working folders that are gone.
    pub fn remove_orphans(&self) {
        Snapshot::remove_orphans(self.store, &self.root);
    }

    /// Records what the programs and the tools of `run` had done when its process was killed.
    pub(super) fn finish(&self, run: &str) -> Result<Log> {
        let dead = OpenWindow::all(self.store).into_iter().filter(|it| it.is_dead && it.actor.run == run);
        for folder in BTreeSet::from_iter(dead.map(|window| window.actor.folder)) {
            self.look(&folder, None, &[])?;
        }
        self.log(run)?;
        Log::open(self.store, run)
    }

    /// The log of `run`, with an end to whatever a kill left unfinished in it.
    fn log(&self, run: &str) -> Result<Log> {
        let mut log = Log::open(self.store, run)?;
        match log.unfinished() {
            Some(Line::Writing(writing)) => drop(self.finish_writing(&mut log, &writing, ChangedBy::Unknown)?),
            Some(Line::Undoing(wanted)) => {
                let done = wanted.into_iter().filter(|(path, version)| present(&path.under(&self.root)).0 == *version);
                log.append(&Line::Undone(done.map(|(path, _)| path).collect()))?;
            }
            _ => {}
        }
        Ok(log)
    }

    /// Gives the new version of each path that has one.
    fn finish_writing(&self, log: &mut Log, writing: &Writing, by: ChangedBy) -> Result<Vec<(Name, Version)>> {
        let before = BTreeMap::from_iter(writing.before.iter().cloned());
        let after = self.copy(&writing.actor, &writing.paths, &mut log.pack)?;
        let change = |path: &Name| {
            let [before, after] = [&before, &after].map(|all| all.get(path).copied().unwrap_or(Version::Absent));
            (before != after).then(|| Change { path: path.clone(), before, after })
        };
        let files =
            Vec::from_iter(BTreeSet::from_iter(before.keys().chain(after.keys())).into_iter().filter_map(change));
        let new = files.iter().map(|change| (change.path.clone(), change.after)).collect();
        log.append(&Line::Changed { steps: vec![writing.actor.step.clone()], other_runs: Vec::new(), by, files })?;
        Ok(new)
    }

    /// Copies all that is at or under `paths`.
    fn copy(&self, actor: &Actor, paths: &[Name], pack: &mut Pack) -> Result<BTreeMap<Name, Version>> {
        let (secret, mut versions) = (SecretFiles::of(&self.root, [actor]), BTreeMap::new());
        let walk = |path: &Name| WalkDir::new(path.under(&self.root)).follow_root_links(false);
        for entry in paths.iter().flat_map(walk).flatten() {
            let Ok(metadata) = entry.path().symlink_metadata() else { continue };
            let (version, content) = match !metadata.is_dir() && secret.include(entry.path()) {
                true => (Version::uncopied(NoCopy::Secret, &metadata), Vec::new()),
                false => Version::read(entry.path(), &metadata, LARGEST_FILE),
            };
            version.digest().map_or(Ok(()), |digest| pack.add(digest, &content))?;
            versions.insert(Name::of(entry.path(), &self.root), version);
        }
        Ok(versions)
    }

    /// Looks at each folder around `paths` that a window is open on. Doing so before and after a write of our own
    /// keeps it off the record of the programs that run meanwhile.
    pub(super) fn catch_up_on(&self, paths: &[Name], ours: &[(Name, Version)]) -> Result<()> {
        let folders = BTreeSet::from_iter(OpenWindow::all(self.store).into_iter().map(|window| window.actor.folder));
        let is_around =
            |folder: &&Name| paths.iter().any(|it| it.under(&self.root).starts_with(folder.under(&self.root)));
        folders.iter().filter(is_around).try_for_each(|folder| self.look(folder, None, ours).map(drop))
    }

    /// Brings the snapshot of `folder` up to date, for the actor that comes `next` if one does. All that has changed
    /// but for `ours` is credited to the windows that are open on it. With none open it is nobody's.
    pub(super) fn look(&self, folder: &Name, next: Option<&Actor>, ours: &[(Name, Version)]) -> Result<Position> {
        let (store, real) = (self.store, folder.under(&self.root));
        let mut windows = Vec::from_iter(OpenWindow::all(store).into_iter().filter(|it| it.actor.folder == *folder));
        windows.extract_if(.., |it| !store.run_folder(&it.actor.run).is_dir()).for_each(|it| it.remove());
        let mut snapshot = Snapshot::take_out(store, &self.root, folder, !windows.is_empty())?;
        let lost = windows.extract_if(.., |it| !real.is_dir() || !snapshot.index.continues(it.since));
        self.give_up(&Vec::from_iter(lost), "the working folder or its snapshot was lost")?;
        let secret = SecretFiles::of(&self.root, windows.iter().map(|window| &window.actor).chain(next));
        if windows.is_empty() && next.is_none() {
            return Ok(Position::default());
        }
        let look = match snapshot.look(store, &secret, !windows.is_empty()) {
            Err(error) if error.kind() == ErrorKind::Failed => {
                self.give_up(&windows, error.message())?;
                return if next.is_some() { Err(error) } else { Ok(Position::default()) };
            }
            look => look?,
        };
        if !windows.is_empty() {
            let ours = BTreeMap::from_iter(ours.iter().map(|(path, version)| (path, version)));
            let changes = look.changes.into_iter().filter_map(|change| {
                let path = Name::of(&real.join(&change.path.0), &self.root);
                let is_ours = ours.get(&path).is_some_and(|it| **it == change.after || change.no_copy().is_some());
                // Another agent, to whom it is no secret, may have had it copied.
                let is_secret = change.before.digest().is_some() && secret.include(&path.under(&self.root));
                let before = if is_secret { Version::Uncopied { why: NoCopy::Secret, mark: 0 } } else { change.before };
                (!is_ours).then_some(Change { path, before, ..change })
            });
            self.credit(&windows, &Vec::from_iter(changes), &snapshot.pack)?;
        }
        snapshot.index.update(&look.updates)?;
        windows.iter().filter(|window| window.is_dead).for_each(OpenWindow::remove);
        let position = snapshot.index.position();
        snapshot.put_back();
        Ok(position)
    }

    fn credit(&self, windows: &[OpenWindow], changes: &[Change], contents: &Pack) -> Result<()> {
        let runs = BTreeSet::from_iter(windows.iter().map(|window| &window.actor.run));
        for own in windows.chunk_by(|one, other| one.actor.run == other.actor.run).filter(|_| !changes.is_empty()) {
            let run = &own[0].actor.run;
            let mut log = self.log(run)?;
            let keep = |change: &Change| {
                let digests = [change.before, change.after].into_iter().filter_map(Version::digest);
                for digest in digests.filter(|_| change.no_copy().is_none()) {
                    if log.pack.size() >= FULL_FOR_PROGRAMS && !log.pack.holds(digest) {
                        return Ok(change.without_copy(NoCopy::RecordFull));
                    }
                    // One that is lost is named when it is asked for.
                    let content = contents.whole(digest).or_else(|| contents.stored(digest));
                    content.map_or(Ok(()), |content| log.pack.add(digest, &content))?;
                }
                Ok(change.clone())
            };
            let files = changes.iter().map(keep).collect::<Result<_>>()?;
            log.append(&Line::Changed {
                steps: own.iter().map(|window| window.actor.step.clone()).collect(),
                other_runs: runs.iter().filter(|other| **other != run).map(|other| other.to_string()).collect(),
                by: if own.iter().any(|window| window.is_dead) { ChangedBy::Unknown } else { ChangedBy::Program },
                files,
            })?;
        }
        Ok(())
    }

    fn give_up(&self, windows: &[OpenWindow], why: &str) -> Result<()> {
        windows.iter().try_for_each(|window| self.note_gap(&window.actor, why).map(|()| window.remove()))
    }

    pub(super) fn note_gap(&self, Actor { run, step, .. }: &Actor, why: &str) -> Result<()> {
        self.log(run)?.append(&Line::Gap(format!("what a program of the step {step} did is not on record: {why}")))
    }
}
