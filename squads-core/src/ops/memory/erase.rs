//! Erases all that squads holds for one key of memory.

use std::fs;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::model::Memory;
use crate::ops::deletion::Deletion;
use crate::ops::{Operation, Scope};
use crate::store::files::remove;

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

    /// A run's note goes after the run, so doing it again finds what a crash left, and any run that started meanwhile.
    fn apply(self, scope: &Scope<'_>) -> Result<Erased> {
        let store = scope.store.with_memory(Memory::Key(self.key))?;
        let (folder, runs) = (store.memory(""), store.runs_of_key()?);
        let still_going = |id: &str| {
            Error::usage(format!("the run {id} has this key, and is still going")).with_hint("let it end, or stop it")
        };
        if let Some(id) = runs.iter().find(|id| store.is_running(id)) {
            return Err(still_going(id));
        }
        let (deletion, mut erased) = (Deletion::begin(&store)?, Erased { files: 0, runs: Vec::new() });
        for id in runs {
            let is_there = store.run_folder(&id).is_dir();
            if !deletion.take(&id, || true)? {
                return deletion.finish().and(Err(still_going(&id)));
            }
            remove(&store.note_of_run(&id), fs::remove_file)?;
            erased.runs.extend(is_there.then_some(id));
        }
        deletion.finish()?;
        for entry in WalkDir::new(&folder).contents_first(true).into_iter().flatten() {
            let path = entry.path();
            if entry.file_type().is_dir() {
                fs::remove_dir(path).ok();
            } else if path != store.note_of_run(&entry.file_name().to_string_lossy()) {
                store.index_files(path).iter().try_for_each(|index| remove(index, fs::remove_file))?;
                remove(path, fs::remove_file)?;
                erased.files += 1;
            }
        }
        Ok(erased)
    }
}
