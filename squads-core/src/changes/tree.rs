//! Walks a folder on all cores, for whatever compares it with an earlier state: a snapshot, a loop's seal, or the
//! sandbox's survey of closed files.

use std::ffi::OsString;
use std::fs::{self, DirEntry, File, Metadata};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::error::{Error, Result};

/// Fewer folders than this are not worth a thread.
const FOLDERS_A_THREAD: usize = 8;
const MOST_THREADS: usize = 8;

/// What one thread has found on one level of a walk.
pub struct Findings<Folder, Found> {
    pub found: Vec<Found>,
    /// Those to visit next.
    pub folders: Vec<Folder>,
    paths: usize,
}

impl<Folder, Found> Findings<Folder, Found> {
    /// What is in `folder`, with no link followed. Nothing if it cannot be listed just now.
    pub fn list(&mut self, folder: &Path) -> Option<Vec<(OsString, Metadata)>> {
        let listed = self.entries(folder)?;
        Some(listed.iter().filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?))).collect())
    }

    /// The same without a `stat` of each, for a walk that goes by names.
    pub fn entries(&mut self, folder: &Path) -> Option<Vec<DirEntry>> {
        let listed = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).ok()?;
        self.paths += listed.len();
        Some(listed)
    }
}

/// All that `visit` finds in `top` and in the folders that it names, in no order. It fails past `most_paths`.
pub fn walk<Folder: Send + Sync, Found: Send>(
    top: Folder,
    most_paths: usize,
    visit: impl Fn(&Folder, &mut Findings<Folder, Found>) + Sync,
) -> Result<Vec<Found>> {
    let (mut found, mut level, mut paths) = (Vec::new(), vec![top], 0);
    let cores = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    while !level.is_empty() {
        let next = AtomicUsize::new(0);
        let work = || {
            let mut findings = Findings { found: Vec::new(), folders: Vec::new(), paths: 0 };
            while let Some(folder) = level.get(next.fetch_add(1, Ordering::Relaxed))
                && paths + findings.paths <= most_paths
            {
                visit(folder, &mut findings);
            }
            findings
        };
        let all: Vec<_> = thread::scope(|scope| {
            let helpers = 1..cores.min(level.len() / FOLDERS_A_THREAD);
            let helpers = Vec::from_iter(helpers.flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)));
            let ended = |helper: thread::ScopedJoinHandle<'_, _>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            [work()].into_iter().chain(helpers.into_iter().map(ended)).collect()
        });
        level.clear();
        for findings in all {
            found.extend(findings.found);
            level.extend(findings.folders);
            paths += findings.paths;
        }
        if paths > most_paths {
            return Err(Error::failed(format!("the working folder holds more than {most_paths} files")));
        }
    }
    Ok(found)
}

/// Of a link's target and a file's content. Stored seals rest on it.
pub fn hash_of(path: &Path) -> io::Result<blake3::Hash> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(fs::read_link(path).unwrap_or_default().as_os_str().as_encoded_bytes());
    if path.is_file() {
        hasher.update_reader(File::open(path)?)?;
    }
    Ok(hasher.finalize())
}
