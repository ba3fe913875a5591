//! Carries token counts from one process to the next. Losing them changes nothing but the time.

use std::io::Write;

use tempfile::NamedTempFile;

use super::guest::Guest;
use super::{Store, files};
use crate::tokens::Counts;

const FILE: &str = "cache/counts";

impl Store {
    pub(crate) fn counts(&self) -> &Counts {
        self.counts.get_or_init(|| Counts::restore(files::read(&self.state(FILE)).ok().flatten().unwrap_or_default()))
    }

    fn save_counts(&self) -> Option<()> {
        self.save_cache(FILE, &self.counts.get()?.snapshot()?)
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

impl Drop for Store {
    fn drop(&mut self) {
        if self.scratch.is_none() {
            self.save_counts();
        }
    }
}
