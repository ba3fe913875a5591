//! Whether each agent has a provider that could be called, and whether the keys are kept safe.

use std::collections::BTreeMap;

use super::git::Repository;
use super::{Area, Severity, count};
use crate::error::{Error, Result};
use crate::providers::{Reach, Route, Wanted, connect_for, reach, route};
use crate::sandbox::Site;
use crate::store::{CONFIG, Store, Team};

pub fn check(area: &mut Area, store: &Store, teams: &[Team]) -> Result<()> {
    let mut routes: BTreeMap<(String, String), (Route, usize, Wanted<'_>)> = BTreeMap::new();
    for Team { squad, agents, .. } in teams {
        for agent in agents {
            let wanted = Wanted::by(&store.settings, squad, agent);
            match route(store, &wanted) {
                Ok(route) => {
                    route.notices.iter().for_each(|notice| area.ok(notice));
                    routes.entry((route.provider.clone(), route.model.clone())).or_insert((route, 0, wanted)).1 += 1;
                }
                Err(problem) if agent.provider.is_some() || agent.model.is_some() => {
                    area.error(problem.in_file(&agent.path))
                }
                Err(problem) if squad.provider.is_some() => area.error(problem.in_file(&squad.path)),
                Err(problem) => area.error(problem),
            }
        }
    }
    for (route, agents, wanted) in routes.into_values() {
        match connect_for(store, &route, &wanted) {
            Ok(_) => {
                area.ok(format!("{} would run on {} through {}", count(agents, "agent"), route.model, route.provider))
            }
            Err(problem) => area.error(problem),
        }
    }
    Ok(())
}

pub fn check_sandbox(area: &mut Area, store: &Store) -> Result<()> {
    match Site::of(store).engine_name(store.root()) {
        Ok(name) => area.ok(format!("programs run in {name}, which stopped a write when it was tried")),
        Err(absence) => area.warn(absence.map_message(|why| {
            format!("there is no sandbox, so agents get no free shell and granted programs have all your rights: {why}")
        })),
    }
    Ok(())
}

pub fn check_reach(area: &mut Area, store: &Store, teams: &[Team]) -> Result<()> {
    let all = reach(store, teams);
    if all.is_empty() {
        area.ok("the workspace names no command and no address");
    }
    for Reach { what, file } in all {
        area.add(Severity::Ok, &file.into_iter().fold(Error::usage(what), Error::in_file));
    }
    Ok(())
}

/// Names keys, and never shows one.
pub fn check_keys(area: &mut Area, store: &Store, repository: Option<&Repository>) -> Result<()> {
    let set = store.env.iter().filter(|(name, value)| name.ends_with("_API_KEY") && !value.is_empty());
    area.ok(match set.map(|(name, _)| name).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => "no API key is set".to_owned(),
        names => format!("set: {names}"),
    });
    if store.settings.providers.values().any(|provider| provider.api_key.is_some())
        && store.root().join(CONFIG).is_file()
    {
        let problem = Error::file("a key in this file is shared with everyone who can read the repository");
        area.warn(problem.in_file(CONFIG).with_hint("move it to .env"));
    }
    let Some(file) = store.root().join(".env").metadata().ok().filter(|file| file.is_file()) else { return Ok(()) };
    let leak = |message: &str, hint: &str| Error::file(message).in_file(".env").with_hint(hint);
    match repository {
        Some(Repository { tracks_keys: true, .. }) => {
            area.error(leak("git tracks this file", "run `git rm --cached .env`, and replace any key that was pushed"));
        }
        Some(Repository { ignores_keys: false, .. }) => {
            area.error(leak("git does not ignore this file", "add the line `.env` to .gitignore"));
        }
        _ => {}
    }
    if others_can_read(&file) {
        area.warn(leak("other users of this machine can read this file", "run `chmod 600 .env`"));
    }
    Ok(())
}

#[cfg(unix)]
fn others_can_read(file: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o004 != 0
}

#[cfg(not(unix))]
fn others_can_read(_file: &std::fs::Metadata) -> bool {
    false
}
