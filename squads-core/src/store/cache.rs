//! What one process works out for the next, such as token counts. Losing it changes nothing but the time.

use std::io::Write;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::guest::Guest;
use super::{STATE, Store, files};
use crate::tokens::Counts;

const COUNTS: &str = "cache/counts";
/// Seeds the checksum of a value, so that one of another version reads as damaged.
const VERSION: u64 = 1;

impl Store {
    pub(crate) fn counts(&self) -> &Counts {
        let saved = || files::read(&self.origin().join(STATE).join(COUNTS)).ok().flatten();
        self.counts.get_or_init(|| Counts::restore(saved().unwrap_or_default()))
    }

    fn save_counts(&self) -> Option<()> {
        self.save_cache(COUNTS, &self.counts.get()?.snapshot()?)
    }

    /// The value that [`Self::cache`] saved under `name`, unless it is missing or damaged.
    pub(crate) fn cached<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = files::read(&self.state(name)).ok()??;
        let (json, _) = bytes.split_last_chunk().filter(|(json, sum)| **sum == checksum(json))?;
        serde_json::from_slice(json).ok()
    }

    pub(crate) fn cache(&self, name: &str, value: &impl Serialize) -> Option<()> {
        let mut bytes = serde_json::to_vec(value).ok()?;
        bytes.extend(checksum(&bytes));
        self.save_cache(name, &bytes)
    }

    /// Not synced: a cache that a crash has damaged fails its checksum.
    pub(super) fn save_cache(&self, name: &str, bytes: &[u8]) -> Option<()> {
        // Do not bring back a workspace that has been deleted.
        let path =
            (self.agents.is_dir() || Guest::of(self.root()).is_some()).then(|| self.writable_state(name))?.ok()?;
        files::create_parent(&path).ok()?;
        let mut file = NamedTempFile::new_in(path.parent()?).ok()?;
        file.write_all(bytes).ok()?;
        file.persist(path).ok().map(drop)
    }
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64_with_seed(bytes, VERSION).to_le_bytes()
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.scratch.is_none() && std::sync::Arc::strong_count(&self.counts) == 1 {
            self.save_counts();
        }
    }
}
