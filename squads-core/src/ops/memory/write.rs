//! The operations that add to memory.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{append_entry, folder};
use crate::error::{Error, Result};
use crate::model::Agent;
use crate::ops::{Access, Operation, Scope};
use crate::parse::entries::LONGEST_TITLE;
use crate::store::Store;

/// Where a lesson goes that names no squad.
const GENERAL: &str = "general";
const SHARED: &str = "shared";
const CATEGORIES: [&str; 4] = ["success", "failure", "pattern", "tip"];

/// Where an entry went.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Written {
    /// The file, from the workspace's root.
    pub path: String,
}

pub(in crate::ops) fn write(scope: &Scope<'_>, names: &[&str], title: &str, body: &str) -> Result<Written> {
    write_at(scope, &checked_path(scope, names)?, title, body)
}

fn write_at(scope: &Scope<'_>, path: &Path, title: &str, body: &str) -> Result<Written> {
    append_entry(scope.store, path, title, body, scope.id)?;
    Ok(Written { path: scope.store.shown(path) })
}

fn checked_path(scope: &Scope<'_>, names: &[&str]) -> Result<PathBuf> {
    let path = folder::path(scope, names)?;
    refuse_misspelling(scope.store, names).map(|()| path)
}

/// Memory may come before its squad or agent. But a new name that is nearly a known one would only hide the entry.
fn refuse_misspelling(store: &Store, names: &[&str]) -> Result<()> {
    let check = |what, name: &str, folder: &str, known: Vec<String>| {
        let is_new = !known.iter().any(|other| other == name) && !store.memory(folder).is_dir();
        let is_near = Error::nearest(name, &Vec::from_iter(known.iter().map(String::as_str))).is_some();
        if is_new && is_near { Err(Error::unknown(what, name, known)) } else { Ok(()) }
    };
    let [squad, rest @ ..] = names else { return Ok(()) };
    if *squad != GENERAL {
        check("squad", squad, squad, store.definitions().squad_ids()?)?;
    }
    match (rest, store.definitions().team(squad)) {
        ([agent, _], Ok(team)) if *agent != SHARED && !team.agents.iter().any(|it| it.answers_to(agent)) => {
            check("agent", agent, &format!("{squad}/{agent}"), team.agents.iter().map(|it| it.id.clone()).collect())
        }
        _ => Ok(()),
    }
}

/// The first line and the rest. A line that is too long for a title, or opens a fence, stays in the rest.
fn title_and_body(text: &str) -> (&str, &str) {
    let (first, rest) = text.split_once(['\n', '\r']).unwrap_or((text, ""));
    match first {
        _ if first.starts_with("```") || first.starts_with("~~~") => ("Note", text),
        _ if first.chars().count() > LONGEST_TITLE => (first, text),
        _ => (first.trim_start_matches('#').strip_prefix(' ').unwrap_or(first), rest),
    }
}

/// One of an agent's logs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    /// Lessons that will hold next time too.
    #[default]
    Learnings,
    /// Where the work stands.
    State,
    /// What others said about the work.
    Feedback,
}

/// Adds a dated entry to an agent's memory, which it reads in its next run.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryWrite {
    /// What to remember. The first line is the entry's title.
    pub text: String,
    /// The squad's id, or `squad/agent`. An agent leaves this out.
    pub squad: Option<String>,
    /// The agent's id. The default is the agent that calls, or else the squad's lead.
    pub agent: Option<String>,
    /// Which log. The default is `learnings`.
    #[serde(default)]
    pub kind: MemoryKind,
}

impl Operation for MemoryWrite {
    const NAME: &'static str = "memory_write";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Written;

    fn apply(self, scope: &Scope<'_>) -> Result<Written> {
        let file = match self.kind {
            MemoryKind::Learnings => "learnings.md",
            MemoryKind::State => "state.md",
            MemoryKind::Feedback => "feedback.md",
        };
        let text = scope.saveable("an entry", &self.text)?;
        let (title, body) = title_and_body(&text);
        write_at(scope, &own_file(scope, self.squad.as_deref(), self.agent.as_deref(), &[file])?, title, body)
    }
}

/// The path that `names` spell in the memory of the agent that is meant. One that calls may mean only itself.
pub(super) fn own_file(scope: &Scope<'_>, squad: Option<&str>, agent: Option<&str>, names: &[&str]) -> Result<PathBuf> {
    let squad = squad.or(scope.caller.map(|caller| caller.squad.as_str()));
    let squad = squad.ok_or_else(|| Error::usage("memory belongs to a squad").with_hint("name one"))?;
    let (squad, agent) = folder::split_address(squad, agent);
    let agent = match scope.caller {
        Some(Agent { squad: own, id, .. }) if own == squad && agent.is_none_or(|agent| agent == id) => id.clone(),
        Some(caller) => {
            return Err(Error::usage(format!("{} may write only its own memory", caller.address()))
                .with_hint("leave out `squad` and `agent`"));
        }
        None => agent.map_or_else(|| lead_of(scope, squad), str::to_owned),
    };
    checked_path(scope, &[&[squad, &agent], names].concat())
}

/// An agent that will read the entry, if the squad has one.
fn lead_of(scope: &Scope<'_>, squad: &str) -> String {
    let team = scope.store.definitions().team(squad).ok();
    let lead = team.as_ref().and_then(|team| team.lead().or(team.agents.first()));
    lead.map_or_else(|| format!("{squad}-lead"), |lead| lead.id.clone())
}

/// Adds a lesson to the learnings that a whole squad shares.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Learn {
    /// The lesson. The first line is its title.
    pub text: String,
    /// The default is the squad of the agent that calls, or else `general`.
    pub squad: Option<String>,
    /// `success`, `failure`, `pattern` or `tip`.
    pub category: Option<String>,
    /// Words to find it by.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Where it was learned.
    pub context: Option<String>,
}

impl Operation for Learn {
    const NAME: &'static str = "learn";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Written;

    fn apply(self, scope: &Scope<'_>) -> Result<Written> {
        let squad = self.squad.as_deref().or(scope.caller.map(|caller| caller.squad.as_str())).unwrap_or(GENERAL);
        scope.require_member_of(squad)?;
        let category = self.category.map(|category| category.to_lowercase());
        if let Some(category) = category.as_deref().filter(|category| !CATEGORIES.contains(category)) {
            return Err(Error::unknown("category", category, CATEGORIES));
        }
        let mut details = String::new();
        for (label, value) in [("Category", category), ("Tags", Some(self.tags.join(", "))), ("Context", self.context)]
        {
            if let Some(value) = value.filter(|value| !value.trim().is_empty()) {
                details += &format!("{label}: {}\n", scope.one_line(label, &value)?);
            }
        }
        let text = scope.saveable("a learning", &self.text)?;
        let (title, body) = title_and_body(&text);
        write(scope, &[squad, SHARED, "learnings.md"], title, &format!("{details}\n{}", body.trim_start_matches('\n')))
    }
}
