//! Walks the files that an agent may read, for listing and searching. It enters no linked folder.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{MAIN_SEPARATOR, Path};

use cap_std::fs::{Dir, DirEntry};
use serde::Deserialize;

use super::places::{Place, Places, Use};
use super::{Called, Outcome};
use crate::error::{AtPath, Error};

pub const MOST_LINES: usize = 1_000;
const MOST_VISITED: usize = 100_000;
/// Folders that tools fill, and files that mark such a folder whatever its name.
const SKIPPED: [&str; 3] = [".git", "node_modules", "__pycache__"];
const SKIPPED_BY_MARKER: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

#[derive(Deserialize)]
pub struct Walking {
    path: Option<String>,
    glob: Option<String>,
}

/// Gives `visit` the name of each file, nearest first, and returns the lines that it made of them.
pub(super) fn walk(places: &Places, within: Walking, mut visit: impl FnMut(&str, &mut Vec<String>)) -> Called {
    let glob = within.glob.filter(|glob| !glob.is_empty()).map(|glob| glob::Pattern::new(&glob)).transpose();
    let glob = glob.map_err(|problem| Error::usage(problem.to_string()))?;
    let path = within.path.as_deref().unwrap_or(".");
    let Place { folder, inner, real: top } = places.find(path, Use::Read)?;
    folder.metadata(&inner).at(path)?;
    let (mut lines, mut pending, mut visited) = (Vec::new(), VecDeque::from([(inner, top.clone())]), 0);
    while let Some((inner, real)) = pending.pop_front() {
        visited += 1;
        if lines.len() >= MOST_LINES || visited > MOST_VISITED {
            lines.insert(0, "There may be more than this. Narrow the search.".to_owned());
            break;
        }
        let name = places.name(&real).unwrap_or_default().to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let Ok(file) = folder.symlink_metadata(&inner) else { continue };
        if file.is_dir() {
            let children = children(&folder, &inner).into_iter().map(|child| (inner.join(&child), real.join(child)));
            pending.extend(children.filter(|(_, real)| places.judge(real, Use::Read).is_ok()));
        } else if !file.is_symlink() || places.find(&name, Use::Read).is_ok() {
            let stem = Path::new(real.file_name().unwrap_or_default());
            let spellings = [Path::new(&name), real.strip_prefix(&top).unwrap_or(stem), stem];
            if glob.as_ref().is_none_or(|glob| spellings.iter().any(|spelling| glob.matches_path(spelling))) {
                visit(&name, &mut lines);
            }
        }
    }
    Ok(Outcome::text(lines.join("\n")))
}

fn children(folder: &Dir, inner: &Path) -> Vec<OsString> {
    let is_wanted = |entry: &DirEntry| {
        let (name, is_folder) = (entry.file_name(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let is_marked = || SKIPPED_BY_MARKER.iter().any(|marker| folder.exists(inner.join(&name).join(marker)));
        !(SKIPPED.iter().any(|skipped| name == *skipped) || is_folder && is_marked())
    };
    let entries = folder.read_dir(inner).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter(is_wanted).map(|entry| entry.file_name()).collect();
    names.sort_unstable();
    names
}
