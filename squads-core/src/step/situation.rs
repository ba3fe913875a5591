//! Tells an agent when and where it works.
//!
//! This goes with the task, at the end of the prompt, so a new day or branch spoils no provider's cache.

use std::path::Path;

use super::PromptSpec;
use crate::model::{Agent, Squad};
use crate::policy::{Capability, Policy};
use crate::store::{FileDeps, Store};

/// The paragraph that the task starts with.
pub fn situation(
    store: &Store,
    deps: &mut FileDeps,
    spec: &PromptSpec,
    squad: &Squad,
    agent: &Agent,
    workdir: &Path,
) -> String {
    use Capability::{Edit, Grep, List, Read, Run, Write};
    let Some(today) = spec.today else { return String::new() };
    let (mut text, policy) =
        (today.strftime("Today is %A, %F (UTC).").to_string(), Policy::of(&store.settings, squad, agent));
    if !spec.works_elsewhere && [Read, List, Grep, Write, Edit, Run].into_iter().any(|it| policy.allows(it)) {
        let on_branch = branch(deps, workdir).map(|name| format!(", on the git branch `{name}`")).unwrap_or_default();
        text += &format!(" Your working folder is `{}`{on_branch}.", workdir.display());
    }
    text + "\n\n"
}

/// Read from git's files, since starting git would cost more than all the rest of a compile.
fn branch(deps: &mut FileDeps, workdir: &Path) -> Option<String> {
    let top = workdir.ancestors().find(|top| top.join(".git").exists())?;
    let mut text = |path: &Path| deps.read_text(path).ok().flatten();
    let folder = match top.join(".git").is_dir() {
        true => top.join(".git"),
        false => top.join(text(&top.join(".git"))?.strip_prefix("gitdir:")?.trim()),
    };
    let head = text(&folder.join("HEAD"))?;
    // A repository that keeps its branches in a table has a stand-in here.
    head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
}
