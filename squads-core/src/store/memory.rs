//! Where memory is: with the team's files, or in a folder for each key.
//!
//! A run with a key works on a store of its own, whose memory is that folder. So prompts, markers and operations need
//! know nothing of keys. The folder lies in our own state, which git ignores and no tool of an agent can open.

use std::path::{Path, PathBuf};

use super::{FileDeps, STATE, Store, files};
use crate::error::{Error, Result};
use crate::model::Memory;
use crate::policy::MEMORY;

/// In bytes. Far above any id or address.
const LONGEST_KEY: usize = 1_024;
/// In a key's folder, an empty file for each of its runs. No squad's name starts with a dot.
const RUNS: &str = ".runs";

impl Store {
    /// A path in memory: under `.agents/memory`, or in the folder of this store's key.
    pub fn memory(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(self.memory_folder()).join(path)
    }

    /// The key that its memory is kept under, if any.
    pub fn memory_key(&self) -> Option<&str> {
        self.chosen_memory.as_ref()?.key()
    }

    /// Whether its memory is the team's, to which mail, tasks and goals belong.
    pub fn shares_memory(&self) -> bool {
        matches!(self.chosen_memory, None | Some(Memory::Shared))
    }

    /// From the root.
    pub(super) fn memory_folder(&self) -> PathBuf {
        let apart = |name: &str| [STATE, "memories", name].iter().collect();
        match &self.chosen_memory {
            None | Some(Memory::Shared) => MEMORY.into(),
            // Nothing is ever written there.
            Some(Memory::Off) => apart("none"),
            Some(Memory::Key(key)) => apart(&blake3::hash(key.as_bytes()).to_hex()[..32]),
        }
    }

    /// The same workspace, in which every agent has `memory`.
    pub(crate) fn with_memory(&self, memory: Memory) -> Result<Self> {
        if let Some(key) = memory.key() {
            if key.trim().is_empty() || key.len() > LONGEST_KEY {
                return Err(Error::usage(format!("a key of memory must have from 1 to {LONGEST_KEY} bytes")));
            }
            // A journal would hold it redacted, and so the same as other keys.
            if self.secrets.redact(key) != key {
                return Err(Error::usage("this key of memory holds a secret").with_hint("use an id, or a hash of it"));
            }
        }
        let mut store = self.moved_to(self.root());
        (store.counts, store.chosen_memory) = (self.counts.clone(), Some(memory));
        if !store.shares_memory() {
            store.settings.secret_paths.push(MEMORY.to_owned());
        }
        Ok(store)
    }

    /// Notes that the run `id` is of this store's key, before the run holds anything.
    pub(crate) fn note_run_of_key(&self, id: &str) -> Result<()> {
        self.memory_key().map_or(Ok(()), |_| files::write(&self.note_of_run(id), ""))
    }

    pub(crate) fn note_of_run(&self, id: &str) -> PathBuf {
        self.memory(RUNS).join(id)
    }

    pub(crate) fn runs_of_key(&self) -> Result<Vec<String>> {
        FileDeps::default().list(&self.memory(RUNS))
    }
}
