//! The time for which a program runs in a folder. Whatever changes there meanwhile goes on its step's record.
//!
//! An open window is a file, which its process keeps locked. Any process that looks at the folder credits the windows
//! that are open on it, and closes those whose process has died. So no run takes in what a killed one left.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::actor::Actor;
use super::index::Position;
use super::log::{VERSION, append_at, json_lines};
use super::recorder::Recorder;
use super::reflog::Reflog;
use super::snapshot::SNAPSHOTS;
use crate::error::{ErrorKind, Result};
use crate::store::files::{self, Lock};
use crate::store::{Store, is_plain_name};

/// A window of this process. Dropping it closes it too, as a cancel does.
pub struct Window {
    store: Arc<Store>,
    actor: Actor,
    reflog: Option<Reflog>,
    open: Option<(PathBuf, Lock)>,
}

/// A window of any process, as its file has it.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenWindow {
    version: u32,
    pub actor: Actor,
    /// Where the folder's index stood when it opened.
    pub since: Position,
    #[serde(skip)]
    pub file: PathBuf,
    #[serde(skip)]
    pub is_dead: bool,
}

impl Window {
    /// Returns once all that the program could destroy is on disk. If it `may_commit`, commits are credited to it too.
    ///
    /// An error of the kind `Failed` says that this folder cannot be watched, which is on the record by then.
    pub fn open(store: Arc<Store>, actor: Actor, may_commit: bool) -> Result<Self> {
        let recorder = Recorder::lock(&store)?;
        let since = match recorder.look(&actor.folder, Some(&actor), &[]) {
            Err(error) if error.kind() == ErrorKind::Failed => {
                return recorder.note_gap(&actor, error.message()).and(Err(error));
            }
            looked => looked?,
        };
        let file = folder(&store).join(format!("{:016x}.json", fastrand::u64(..)));
        let window = OpenWindow { version: VERSION, actor, since, file, is_dead: false };
        let written = json_lines([&window]).and_then(|line| append_at(&window.file, 0, &line));
        let lock =
            written.and_then(|_| files::lock(&window.file.with_extension("lock"))).inspect_err(|_| window.remove())?;
        let reflog = may_commit.then(|| Reflog::from_now(&window.actor.folder.under(&recorder.root)));
        drop(recorder);
        Ok(Self { store, actor: window.actor, reflog, open: Some((window.file, lock)) })
    }

    /// Puts the changes on record. After an error the window stays, like a killed one, for the next look.
    pub fn close(&mut self) -> Result<()> {
        let Some((file, lock)) = self.open.take() else { return Ok(()) };
        let recorder = Recorder::lock(&self.store)?;
        self.reflog.iter().try_for_each(|reflog| recorder.note_commits(&self.actor.run, reflog.commits()))?;
        recorder.look(&self.actor.folder, None, &[])?;
        drop(lock);
        remove(&file);
        Ok(())
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        self.close().ok();
    }
}

impl OpenWindow {
    /// In the order of their runs and steps.
    pub fn all(store: &Store) -> Vec<Self> {
        let read = |file: PathBuf| {
            let window: Self = serde_json::from_slice(&files::read(&file).ok()??).ok()?;
            let is_dead = !files::is_locked(&file.with_extension("lock"));
            (window.version == VERSION && is_plain_name(&window.actor.run)).then_some(Self { file, is_dead, ..window })
        };
        let all = fs::read_dir(folder(store)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut all = Vec::from_iter(all.filter(|it| it.extension().is_some_and(|it| it == "json")).filter_map(read));
        all.sort_by_cached_key(|window| (window.actor.run.clone(), window.actor.step.clone()));
        all
    }

    pub fn remove(&self) {
        remove(&self.file);
    }
}

fn folder(store: &Store) -> PathBuf {
    store.state(SNAPSHOTS).join("windows")
}

fn remove(file: &Path) {
    fs::remove_file(file).and_then(|()| fs::remove_file(file.with_extension("lock"))).ok();
}
