//! Memory that would stop a run, mislead one, or never reach one.

use std::collections::BTreeSet;

use super::Area;
use crate::error::{Error, Result};
use crate::ops::memory::MemoryList;
use crate::ops::{Operation, Scope};
use crate::parse::refuse_conflict;
use crate::store::{FileDeps, Store, Team, files};

const MEMORY: &str = ".agents/memory/";

pub fn check(area: &mut Area, scope: &Scope<'_>, teams: &[Team]) -> Result<()> {
    let found = MemoryList { squad: None }.apply(scope)?.files;
    for file in found.iter().filter(|file| file.bytes <= crate::store::limits::LARGEST_FILE) {
        match files::read_text(&scope.store.root().join(&file.path)).map(Option::unwrap_or_default) {
            Ok(text) => refuse_conflict(&text).unwrap_or_else(|problem| area.warn(problem.in_file(&file.path))),
            Err(problem) => area.error(problem),
        }
    }
    let paths = found.iter().filter_map(|file| file.path.strip_prefix(MEMORY));
    unread(area, scope.store, teams, paths.filter_map(|path| Some(path.rsplit_once('/')?.0)).collect())
}

/// Names the `folders` of memory that belong to no squad or agent, as a slip or a renamed agent leaves them.
fn unread(area: &mut Area, store: &Store, teams: &[Team], folders: BTreeSet<&str>) -> Result<()> {
    let deps = &mut FileDeps::default();
    let (squads, agents) = (store.definitions().squad_ids_with(deps)?, store.definitions().addresses(deps)?);
    let borrowed = teams.iter().flat_map(|team| &team.agents).flat_map(|agent| &agent.context_from);
    let loaded = teams.iter().flat_map(|team| &team.squad.memory_load).flat_map(|path| ancestors(path));
    let owned = squads.iter().chain(&agents).chain(borrowed).map(String::as_str);
    let read: BTreeSet<String> = owned.chain(loaded).chain(["company"]).map(str::to_lowercase).collect();
    let is_read = |folder: &&str| {
        let is_common = |(squad, name): (&str, &str)| ["shared", "archive", &format!("{squad}-lead")].contains(&name);
        read.contains(&folder.to_lowercase()) || folder.split_once('/').is_some_and(is_common)
    };
    let is_set_aside = |folder: &&str| folder.split('/').any(|name| name.starts_with('_'));
    let unread = folders.iter().filter_map(|folder| ancestors(folder).take(2).find(|it| !is_read(it)));
    for folder in unread.filter(|folder| !is_set_aside(folder)).collect::<BTreeSet<_>>() {
        let (name, known) = match folder.split_once('/') {
            Some((squad, name)) => {
                (name, agents.iter().filter_map(|it| it.strip_prefix(squad)?.strip_prefix('/')).collect())
            }
            None => (folder, squads.iter().map(String::as_str).collect::<Vec<_>>()),
        };
        let nearest =
            Error::nearest(name, &known).map(|name| format!("did you mean `{name}`? If not, ")).unwrap_or_default();
        let hint = format!("{nearest}list it under a squad's `memory.load`, or start its name with `_`");
        area.warn(Error::file("no agent reads this folder").in_file([MEMORY, folder].concat()).with_hint(hint));
    }
    Ok(())
}

/// `a`, `a/b` and `a/b/c`, for `a/b/c`.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
