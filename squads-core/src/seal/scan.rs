//! Reads what a seal covers from the disk. It does not ask git, so an ignored file is seen like any other.

use std::collections::BTreeMap;
use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{MAIN_SEPARATOR, Path};
use std::time::SystemTime;

use blake3::Hasher;
use walkdir::WalkDir;

use super::rules::{Choices, Kind, Rules, is_output};
use crate::error::{AtPath, Result};
use crate::parse::rust_tests::{self, Unit};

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
    let (rules, mut scan) = (Rules::new(choices)?, Scan::new());
    let mut walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let (real, is_folder) = (entry.path(), entry.file_type().is_dir());
        let path = real.strip_prefix(folder).unwrap_or(real).to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let is_installed = entry.file_name() == "node_modules" || real.join("pyvenv.cfg").is_file();
        let is_skipped = rules.skips(&path, real);
        if is_folder && (is_skipped || is_installed) {
            walk.skip_current_dir();
        }
        let (kind, units) = match () {
            () if is_skipped => continue,
            () if is_installed => (Kind::Installed, vec![installed(real)]),
            // A folder can stand in for a target of `make`.
            () if is_folder && choices.scripts.contains(&path) => {
                (Kind::Named, vec![Unit::whole(blake3::hash(b"folder"))])
            }
            () if is_folder => continue,
            () => match rules.kind(&path, real) {
                Some(kind) => (kind, units(real, kind).at(real)?),
                None => {
                    open(path);
                    continue;
                }
            },
        };
        scan.insert(path, Found { kind, units, modified: entry.metadata().ok().and_then(|it| it.modified().ok()) });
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
    let mut hasher = Hasher::new();
    hasher.update(fs::read_link(path).unwrap_or_default().as_os_str().as_encoded_bytes());
    if size.is_some() {
        hasher.update_reader(File::open(path)?)?;
    }
    Ok(vec![Unit::whole(hasher.finalize())])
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
