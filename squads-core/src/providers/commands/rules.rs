//! The closed files as patterns, for commands that match a path against lists of their own.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::policy::{LOGS, MEMORY};
use crate::provider::Session;

/// The files in memory by which people steer, which are shut even before they exist.
const STEERING: [&str; 5] =
    ["*/priorities.md", "*/goals.md", "company/directives.md", "company/strategy.md", "company/company.md"];

/// The names that may not be read, at any depth.
pub fn unreadable(session: &Session) -> Vec<String> {
    outside(&session.workdir, session.policy.secret_names())
}

/// The names that may not be written, at any depth.
pub fn unwritable(session: &Session) -> Vec<String> {
    [outside(&session.workdir, session.policy.protected_names()), unreadable(session), shut_memory(session)].concat()
}

/// The parts of memory that may not be written, from the workspace's root. No list can say "all but this folder".
fn shut_memory(session: &Session) -> Vec<String> {
    if session.spares_memory {
        return vec![MEMORY.to_owned()];
    }
    let existing = closed_memory(session).into_iter().map(|path| path.to_string_lossy().replace('\\', "/"));
    let steering = STEERING.iter().map(|name| format!("{MEMORY}/{name}"));
    existing.chain(steering).chain(own_logs(session)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// What exists in memory and is not the agent's to replace: the outermost paths, from the workspace's root.
fn closed_memory(session: &Session) -> Vec<PathBuf> {
    let own = PathBuf::from(session.policy.own_memory());
    let folders = own.ancestors().take_while(|folder| folder.starts_with(MEMORY));
    let inside = |folder: &Path| {
        Vec::from_iter(
            fs::read_dir(session.root.join(folder))
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| folder.join(it.file_name())),
        )
    };
    folders.flat_map(inside).filter(|path| !own.starts_with(path) && session.policy.keeps_from_memory(path)).collect()
}

/// The agent's own logs, which need not exist yet, as patterns from the workspace's root.
pub fn own_logs(session: &Session) -> [String; LOGS.len()] {
    LOGS.map(|log| format!("{}/{log}", session.policy.own_memory()))
}

/// A working folder that lies inside `.squads` or `.claude` must not be shut by that name.
fn outside(workdir: &Path, mut names: Vec<String>) -> Vec<String> {
    names.retain(|name| !workdir.ancestors().any(|folder| folder.ends_with(name)));
    names
}
