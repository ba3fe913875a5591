//! Reads what a seal covers from the disk. It does not ask git, so an ignored file is seen like any other.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::time::SystemTime;

use blake3::Hasher;

use super::rules::{Choices, Kind, Rules, is_output};
use crate::changes::tree::{Findings, hash_of, walk};
use crate::error::{AtPath, Result};
use crate::parse::rust_tests::{self, Unit};

/// More than a snapshot takes, since ignored folders count here.
const MOST_PATHS: usize = 5_000_000;

pub struct Found {
    pub kind: Kind,
    pub units: Vec<Unit>,
    pub modified: Option<SystemTime>,
}

/// By path from the working folder, with `/` between its parts.
pub type Scan = BTreeMap<String, Found>;

pub fn scan(folder: &Path, choices: &Choices) -> Result<Scan> {
    scan_noting(folder, choices, |_| {})
}

/// The same, where `open` is given each file that is not sealed.
pub fn scan_noting(folder: &Path, choices: &Choices, mut open: impl FnMut(String)) -> Result<Scan> {
    let rules = Rules::new(choices)?;
    let visit = |inner: &PathBuf, findings: &mut Findings<PathBuf, _>| {
        for (name, metadata) in findings.list(&folder.join(inner)).into_iter().flatten() {
            let (inner, is_folder) = (inner.join(&name), metadata.is_dir());
            let (real, path) = (folder.join(&inner), inner.to_string_lossy().replace(MAIN_SEPARATOR, "/"));
            let sealed = match () {
                () if rules.skips(&path, &real) => continue,
                () if name == "node_modules" || real.join("pyvenv.cfg").is_file() => {
                    Some((Kind::Installed, Ok(vec![installed(&real)])))
                }
                () if is_folder => {
                    findings.folders.push(inner.clone());
                    // A folder can stand in for a target of `make`.
                    if !choices.scripts.contains(&path) {
                        continue;
                    }
                    Some((Kind::Named, Ok(vec![Unit::whole(blake3::hash(b"folder"))])))
                }
                () => rules.kind(&path, &real).map(|kind| (kind, units(&real, kind).at(&real))),
            };
            findings.found.push((inner, path, sealed, metadata.modified().ok()));
        }
    };
    let (mut all, mut scan) = (walk(PathBuf::new(), MOST_PATHS, visit)?, Scan::new());
    all.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    for (_, path, sealed, modified) in all {
        match sealed {
            Some((kind, units)) => drop(scan.insert(path, Found { kind, units: units?, modified })),
            None => open(path),
        }
    }
    Ok(scan)
}

/// A folder that cannot be read holds nothing, for us as for a test runner.
fn entries(folder: &Path) -> Vec<DirEntry> {
    let mut entries: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    entries.sort_by_cached_key(DirEntry::file_name);
    entries
}

pub fn units(path: &Path, kind: Kind) -> io::Result<Vec<Unit>> {
    let size = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    let is_rust = matches!(kind, Kind::Test | Kind::Code) && path.extension().is_some_and(|ending| ending == "rs");
    if is_rust && size.is_some_and(|size| size <= crate::store::limits::LARGEST_FILE) {
        return Ok(rust_tests::units(&String::from_utf8_lossy(&fs::read(path)?), kind == Kind::Test));
    }
    Ok(vec![Unit::whole(hash_of(path)?)])
}

/// Packages are too many to read, so they are known by their names, sizes and times.
///
/// Stored seals rest on the order of this walk.
fn installed(folder: &Path) -> Unit {
    let (mut hasher, mut pending) = (Hasher::new(), vec![folder.to_owned()]);
    while let Some(inner) = pending.pop() {
        for entry in entries(&inner) {
            let name = entry.file_name().to_string_lossy().into_owned();
            match entry.metadata() {
                // A package keeps its code in `dist` or `build`, and a runner its cache in a hidden folder.
                _ if name.starts_with(['.', '_']) && is_output(&name) => {}
                Ok(file) if file.is_dir() => pending.push(entry.path()),
                Ok(file) => {
                    hasher.update(format!("{name} {} {:?}\n", file.len(), file.modified().ok()).as_bytes());
                }
                Err(_) => {}
            }
        }
    }
    Unit::whole(hasher.finalize())
}
