//! Finds the files in memory, and keeps callers inside it.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::error::{AtPath, Error, Result};
use crate::ops::Scope;
use crate::policy::MEMORY;
use crate::store::{ARCHIVE, FileDeps, is_plain_name, markdown_stem, paths};

/// A Markdown file in memory.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoryFile {
    /// From the workspace's root.
    pub path: String,
    /// Its size.
    pub bytes: u64,
    /// When it last changed, in ISO 8601.
    pub modified: String,
}

impl MemoryFile {
    pub(super) fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub(super) fn is_archived(&self) -> bool {
        // A squad may have this name too.
        self.names().skip(1).any(|part| part == ARCHIVE)
    }

    /// The parts of its path from its squad on: past `.agents/memory`, or past `.squads/state/memories/<digest>`.
    fn names(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').skip(if self.path.starts_with(MEMORY) { 2 } else { 4 })
    }
}

/// The path that `names` spell under the memory folder.
pub(in crate::ops) fn path(scope: &Scope<'_>, names: &[&str]) -> Result<PathBuf> {
    if let Some(name) = names.iter().find(|name| !is_plain_name(name) || name.contains(char::is_control)) {
        return Err(Error::usage(format!("`{}` cannot name a squad or an agent", name.escape_debug()))
            .with_hint("give one name, without slashes or a leading dot"));
    }
    let path = scope.store.memory(names.iter().collect::<PathBuf>());
    // Prompts read a file in any letter case, and two spellings of one name cannot be checked out everywhere.
    let name = names.last().filter(|name| markdown_stem(name).is_some() && !path.exists());
    let spelled = name.and_then(|name| {
        FileDeps::default().list(path.parent()?).ok()?.into_iter().find(|other| other.eq_ignore_ascii_case(name))
    });
    let path = spelled.map_or_else(|| path.clone(), |name| path.with_file_name(name));
    if scope.caller.is_some() && leads_out(scope, &path) {
        return Err(Error::usage("this is a link that leads out of memory").in_file(scope.store.shown(&path)));
    }
    Ok(path)
}

fn leads_out(scope: &Scope<'_>, path: &std::path::Path) -> bool {
    paths::within(&scope.store.memory(""), path).is_none()
}

/// The squad and the agent that were meant, where `squad` may be `squad/agent`.
pub(super) fn split_address<'a>(squad: &'a str, agent: Option<&'a str>) -> (&'a str, Option<&'a str>) {
    match (squad.split_once('/'), agent) {
        (Some((squad, agent)), None) => (squad, Some(agent)),
        _ => (squad, agent),
    }
}

/// The Markdown files of a squad or of all, of an agent or of all, sorted. Links out of memory are left out.
pub(super) fn list(scope: &Scope<'_>, squad: Option<&str>, agent: Option<&str>) -> Result<Vec<MemoryFile>> {
    let (squad, agent) =
        squad.map(|it| split_address(it, agent)).map_or((None, agent), |(it, agent)| (Some(it), agent));
    let top = path(scope, squad.as_slice())?;
    if let Some(squad) = squad.filter(|_| !top.is_dir()) {
        let mut known = scope.store.definitions().squad_ids()?;
        if !known.iter().any(|id| id == squad) {
            known.extend(FileDeps::default().list(&scope.store.memory(""))?.into_iter().filter(|it| !it.contains('.')));
            known.sort_unstable();
            known.dedup();
            return Err(Error::unknown("squad", squad, known));
        }
    }
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || entry.file_name().to_str().is_some_and(is_plain_name);
    let (mut found, walk) = (Vec::new(), top.is_dir().then(|| WalkDir::new(&top).into_iter().filter_entry(is_visible)));
    for entry in walk.into_iter().flatten() {
        let entry = entry.map_err(std::io::Error::from).at(&top)?;
        let path = entry.path();
        if entry.file_name().to_str().and_then(markdown_stem).is_some()
            && !(entry.path_is_symlink() && leads_out(scope, path))
            && let Some(file) = fs::metadata(path).ok().filter(fs::Metadata::is_file)
        {
            let modified = Timestamp::try_from(file.modified().at(path)?).unwrap_or_default();
            let (path, modified) = (scope.store.shown(path), format!("{modified:.0}"));
            found.push(MemoryFile { path, bytes: file.len(), modified });
        }
    }
    found.retain(|file| agent.is_none() || file.names().nth(1) == agent);
    found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}
