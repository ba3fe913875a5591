//! Walks the files that an agent may read, for listing and searching.
//!
//! It enters no linked folder, and passes over what git ignores: that is build output, or keys under any name.

use std::path::{MAIN_SEPARATOR, Path};

use globset::Glob;
use ignore::{DirEntry, WalkBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use super::allowed::{AllowedFolders, AllowedPath, Use};
use crate::error::{AtPath, Error};
use crate::tool::ToolError;

pub const MOST_LINES: usize = 1_000;
const MOST_VISITED: usize = 100_000;
/// Folders that tools fill, and files that mark such a folder whatever its name.
const SKIPPED: [&str; 3] = [".git", "node_modules", "__pycache__"];
const SKIPPED_BY_MARKER: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// List the files under a folder.
#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    pub path: Option<String>,
    pub glob: Option<String>,
}

/// Gives `visit` the name of each file, nearest first, and returns the lines that it made of them.
///
/// With `only_names`, a folder that is asked for by name shows what git ignores in it too.
pub(super) fn walk(
    allowed: &AllowedFolders,
    within: ListArgs,
    only_names: bool,
    mut visit: impl FnMut(&str, &mut Vec<String>),
) -> Result<String, ToolError> {
    let glob = within.glob.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(&glob)).transpose();
    let glob = glob.map_err(|problem| Error::usage(problem.to_string()))?.map(|glob| glob.compile_matcher());
    let path = within.path.as_deref().unwrap_or(".");
    let AllowedPath { folder, inner, real: top } = allowed.find(path, Use::Read)?;
    folder.metadata(&inner).at(path)?;
    let heeds_git = !only_names || inner.components().count() <= 1;
    let to_depth = |depth| entries(allowed, &top, heeds_git, depth);
    let mut entries = to_depth(None);
    let mut is_cut = entries.len() > MOST_VISITED;
    if is_cut {
        // That walk went deep first, and may have missed what is nearest.
        let near = (1..).map(|depth| to_depth(Some(depth))).take_while(|near| near.len() <= MOST_VISITED).last();
        entries.extend(near.unwrap_or_default());
    }
    entries.retain(|entry| !entry.file_type().is_some_and(|kind| kind.is_dir()));
    entries.sort_by(|a, b| (a.depth(), a.path()).cmp(&(b.depth(), b.path())));
    entries.dedup_by(|a, b| a.path() == b.path());

    let mut lines = Vec::new();
    for entry in entries {
        let name = allowed.name(entry.path()).unwrap_or_default().to_string_lossy().replace(MAIN_SEPARATOR, "/");
        let stem = Path::new(entry.file_name());
        let spellings = [Path::new(&name), entry.path().strip_prefix(&top).unwrap_or(stem), stem];
        let is_wanted = glob.as_ref().is_none_or(|glob| spellings.iter().any(|spelling| glob.is_match(spelling)));
        if is_wanted && (!entry.path_is_symlink() || allowed.find(&name, Use::Read).is_ok()) {
            if lines.len() >= MOST_LINES {
                is_cut = true;
                break;
            }
            visit(&name, &mut lines);
        }
    }
    if is_cut {
        lines.insert(0, "There may be more than this. Narrow the search.".to_owned());
    }
    if lines.is_empty() && heeds_git {
        lines.push("(nothing, outside what git ignores)".to_owned());
    }
    Ok(lines.join("\n"))
}

fn entries(allowed: &AllowedFolders, top: &Path, heeds_git: bool, depth: Option<usize>) -> Vec<DirEntry> {
    let allowed = allowed.clone();
    let is_wanted = move |entry: &DirEntry| {
        let is_marked = || SKIPPED_BY_MARKER.iter().any(|marker| entry.path().join(marker).exists());
        let is_filled = SKIPPED.iter().any(|skipped| entry.file_name() == *skipped)
            || entry.file_type().is_some_and(|kind| kind.is_dir()) && is_marked();
        !is_filled && allowed.judge(entry.path(), Use::Read).is_ok()
    };
    // In a repository, the rules of the folders above it do not count. Those would hide all of a worktree.
    let is_in_repository = top.ancestors().any(|folder| folder.join(".git").exists());
    let mut walk = WalkBuilder::new(top);
    walk.standard_filters(heeds_git)
        .hidden(false)
        .ignore(false)
        .max_depth(depth)
        .require_git(is_in_repository)
        .filter_entry(is_wanted);
    walk.build().flatten().take(MOST_VISITED + 1).collect()
}
