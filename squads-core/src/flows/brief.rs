//! What `intake`, `prototype` and `loop` share: the files that they are given, and who does the work.

use std::path::Path;

use crate::flow::Run;
use crate::model::Role;
use crate::parse::task_context::TaskContext;
use crate::store::files;
use crate::{Error, Result};

pub fn read(run: &Run, path: &Path) -> Result<TaskContext> {
    Ok(TaskContext::parse(&text(run, path)?))
}

/// A file that the person named, from the workspace's root.
pub fn text(run: &Run, path: &Path) -> Result<String> {
    files::read_text(&run.store().origin().join(path))?
        .ok_or_else(|| Error::usage("there is no such file").in_file(path).with_hint("check its name and its folder"))
}

/// The agent that was `named`, or else the first with this role, in the squads that build things first.
pub fn agent_or_first(run: &Run, named: Option<&str>, role: Role) -> Result<String> {
    if let Some(named) = named {
        return Ok(named.to_owned());
    }
    let (mut teams, _) = run.store().definitions().teams()?;
    teams.sort_by_key(|team| (team.squad.id != "engineering", team.squad.id != "product"));
    let first = teams.iter().flat_map(|team| &team.agents).min_by_key(|agent| agent.role != role);
    first
        .map(|agent| agent.address())
        .ok_or_else(|| Error::usage("the workspace has no agent").with_hint("add a squad with `squads add NAME`"))
}
