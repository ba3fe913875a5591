//! Remembers the closed files that programs in the sandbox have made, such as a test's certificate or a build's clone.
//!
//! Closing one would fail the next run of that program. It is closed again as soon as anything else has touched it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::survey::Survey;
use crate::store::{FileDeps, files};

const RECORD: &str = ".squads/state/cache/leftovers-1.json";

pub struct Leftovers {
    record: PathBuf,
    stamps: BTreeMap<PathBuf, String>,
}

impl Leftovers {
    pub fn of(root: &Path) -> Self {
        let record = root.join(RECORD);
        let stamps = files::read(&record).ok().flatten().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { record, stamps: stamps.unwrap_or_default() }
    }

    /// Those that are still as a program left them.
    pub fn among(&self, survey: &Survey) -> Vec<PathBuf> {
        let is_untouched =
            |file: &&PathBuf| self.stamps.get(*file).is_some_and(|known| stamp(file).as_ref() == Some(known));
        survey.secret.iter().chain(&survey.git_folders).filter(is_untouched).cloned().collect()
    }

    /// Takes `files` as they are now for a program's own. If that cannot be saved, they are only masked.
    pub fn add<'a>(mut self, files: impl Iterator<Item = &'a PathBuf>) {
        let mut made = files.filter_map(|file| Some((file.clone(), stamp(file)?))).peekable();
        if made.peek().is_some() {
            self.stamps.retain(|file, _| file.exists());
            self.stamps.extend(made);
            serde_json::to_vec(&self.stamps).map(|json| files::write_disposable(&self.record, json)).ok();
        }
    }
}

fn stamp(file: &Path) -> Option<String> {
    FileDeps::default().stat(file).ok().flatten().filter(|_| !file.is_symlink()).map(|stamp| format!("{stamp:?}"))
}
