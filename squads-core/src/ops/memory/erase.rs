//! Erases all that squads holds for one key of memory.

use std::fs;
use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::{AtPath, Error, Result};
use crate::model::Memory;
use crate::ops::{Operation, Scope, approval};
use crate::store::{RUN_LOCK, files};

/// Erases the facts and logs that are kept under a key, with their indexes, and every run that had that key.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryErase {
    /// The key, as runs were given it.
    pub key: String,
}

/// What was erased.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Erased {
    /// How many files of facts and logs.
    pub files: usize,
    /// The ids of the runs.
    pub runs: Vec<String>,
}

impl Operation for MemoryErase {
    const NAME: &'static str = "memory_erase";
    type Output = Erased;

    /// The list of the key's runs goes last, so that doing it again finishes what a crash cut short.
    fn apply(self, scope: &Scope<'_>) -> Result<Erased> {
        let store = scope.store.with_memory(Memory::Key(self.key))?;
        let (folder, runs) = (store.memory(""), store.runs_of_key()?);
        let still_going = |id: &str| {
            Error::usage(format!("the run {id} has this key, and is still going")).with_hint("let it end, or stop it")
        };
        if let Some(id) = runs.iter().find(|id| store.is_running(id)) {
            return Err(still_going(id));
        }
        approval::forget_runs(&store, &runs)?;
        for id in runs.iter().filter(|id| store.run_folder(id).is_dir()) {
            let _unresumable =
                files::lock_soon(&store.run_folder(id).join(RUN_LOCK))?.ok_or_else(|| still_going(id))?;
            remove(&store.run_folder(id), fs::remove_dir_all)?;
        }
        let logs = WalkDir::new(&folder).into_iter().flatten().map(walkdir::DirEntry::into_path);
        let logs = Vec::from_iter(logs.filter(|path| path.extension().is_some_and(|ending| ending == "md")));
        for path in logs.iter().flat_map(|log| store.index_files(log).into_iter().chain([log.clone()])) {
            remove(&path, fs::remove_file)?;
        }
        remove(&folder, fs::remove_dir_all).map(|()| Erased { files: logs.len(), runs })
    }
}

fn remove<'a>(path: &'a Path, by: fn(&'a Path) -> io::Result<()>) -> Result<()> {
    by(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }).at(path)
}
