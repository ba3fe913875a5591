//! Which runs are going on, found without a look at every run that there has been.
//!
//! A run leaves a mark for as long as it is played. A killed run's mark stays, so the lock has the last word.

use std::fs;
use std::path::PathBuf;

use crate::error::Result;
use crate::store::{FileDeps, Store, files};

const FOLDER: &str = "running";

/// The right to play a run.
pub(super) struct Running {
    mark: PathBuf,
    _lock: files::Lock,
}

impl Running {
    /// For the holder of the run's `lock`.
    pub fn mark(store: &Store, id: &str, lock: files::Lock) -> Result<Self> {
        let mark = store.state(FOLDER).join(id);
        files::write_disposable(&mark, "")?;
        Ok(Self { mark, _lock: lock })
    }
}

impl Drop for Running {
    /// Comes before the lock is freed, so the mark is never that of the next process to take the run up.
    fn drop(&mut self) {
        fs::remove_file(&self.mark).ok();
    }
}

/// The ids of the runs that a process is playing, newest first.
pub fn running_ids(store: &Store) -> Result<impl Iterator<Item = String>> {
    Ok(FileDeps::default().list(&store.state(FOLDER))?.into_iter().rev().filter(|id| store.is_running(id)))
}
