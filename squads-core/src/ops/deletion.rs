//! Deletes runs, with all that hangs on them. The ledger keeps what they cost.
//!
//! A run goes with one rename, into the trash. What names it is removed next, and its files last. So after a kill
//! each run is whole or gone, and the next deletion finds what is left to do.

use std::fs;
use std::path::PathBuf;

use super::{approval, inbox};
use crate::changes::Recorder;
use crate::error::{AtPath, Result};
use crate::journal::{forget_labels, forget_marks, ids, start_in};
use crate::model::Memory;
use crate::store::{FileDeps, RUN_LOCK, Store, files};

const TRASH: &str = "trash";

/// The right to delete runs, which one process has at a time.
pub struct Deletion<'a> {
    store: &'a Store,
    _lock: files::Lock,
}

impl<'a> Deletion<'a> {
    pub fn begin(store: &'a Store) -> Result<Self> {
        Ok(Self { store, _lock: files::lock(&store.writable_state("trash.lock")?)? })
    }

    /// Takes the run `id` away, unless it is running or `may_go` says no once nothing can resume it. Says whether it is gone.
    pub fn take(&self, id: &str, may_go: impl FnOnce() -> bool) -> Result<bool> {
        let (folder, trashed) = (self.store.run_folder(id), in_trash(self.store, id));
        if !folder.is_dir() {
            return Ok(true);
        }
        let Some(unresumable) = files::lock_soon(&folder.join(RUN_LOCK))?.filter(|_| may_go()) else {
            return Ok(false);
        };
        // An undo reads the folder under this lock, and another run's look at the files may write there.
        let _unused = Recorder::lock(self.store)?;
        // Windows moves no folder with an open file in it, which guards the run just as well.
        let _unresumable = (!cfg!(windows)).then_some(unresumable);
        files::create_parent(&trashed)?;
        files::remove(&trashed, fs::remove_dir_all)?;
        fs::rename(&folder, &trashed).at(&folder).map(|()| true)
    }

    /// Empties the trash.
    pub fn finish(self) -> Result<()> {
        let (store, deps) = (self.store, &mut FileDeps::default());
        let ids = deps.list(&store.state(TRASH))?;
        if ids.is_empty() {
            return Ok(());
        }
        // Otherwise a power cut could bring back a run whose key no longer knows of it.
        files::sync_folder(&store.state("runs"));
        approval::forget_runs(store, &ids)?;
        forget_marks(store, &ids)?;
        forget_labels(store, &ids)?;
        inbox::forget_days(store, &ids)?;
        for patch in deps.list(&store.state("patches"))? {
            if patch.rsplit_once('-').is_some_and(|(run, _)| ids.iter().any(|id| id == run)) {
                files::remove(&store.state("patches").join(patch), fs::remove_file)?;
            }
        }
        for id in &ids {
            let folder = in_trash(store, id);
            if let Some(start) = start_in(&folder) {
                ids::forget(store, &start)?;
                let key = start.options["memory"].as_str().map(|key| Memory::Key(key.to_owned()));
                if let Some(of_key) = key.and_then(|key| store.with_memory(key).ok()) {
                    files::remove(&of_key.note_of_run(id), fs::remove_file)?;
                }
            }
            files::remove(&folder, fs::remove_dir_all)?;
        }
        Ok(())
    }
}

/// Whether the run `id` is gone, though some of what names it may be left.
pub(super) fn is_half_deleted(store: &Store, id: &str) -> bool {
    !id.is_empty() && in_trash(store, id).is_dir()
}

fn in_trash(store: &Store, id: &str) -> PathBuf {
    store.state(TRASH).join(id)
}
