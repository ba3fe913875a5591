//! A squad, with its goals, measures and routines.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent::is_name_of;
use super::{Caps, Extra, Tier};

/// A team of agents, as its `SQUAD.md` defines it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Squad {
    /// The folder's name.
    pub id: String,
    /// A label for people.
    pub name: String,
    /// What the squad is for.
    pub mission: Option<String>,
    /// The id of the agent that the file names as its lead.
    pub lead: Option<String>,
    /// The agents that the file lists. Some may have no file, and some agents may not be listed.
    pub roster: Vec<Member>,
    /// The squads it waits for; `*` stands for all others.
    pub depends_on: Vec<String>,
    /// It also waits for all squads of an earlier phase.
    pub phase: Option<u32>,
    /// Whether unattended runs skip it.
    pub paused: bool,
    /// Why it is paused.
    pub paused_reason: Option<String>,
    /// The provider for agents that name none.
    pub provider: Option<String>,
    /// The models for agents that name none.
    pub models: SquadModels,
    /// The strongest tier that a role, a lead or an escalation may give its agents.
    pub max_tier: Option<Tier>,
    /// The provider that takes over in an outage.
    pub fallback: Option<String>,
    /// How hard its models should think: `low`, `medium` or `high`.
    pub effort: Option<String>,
    /// The folder its agents work in, relative to the workspace's root.
    pub workdir: Option<PathBuf>,
    /// Whether its agents work in a worktree, and commit on a new branch.
    pub branch: bool,
    /// Whether squads then pushes that branch, and opens a draft pull request.
    pub pr: bool,
    /// The shell lines that prepare each new worktree.
    pub setup: Vec<String>,
    /// Patterns for paths that its agents may not write, besides those of the settings.
    pub protected_paths: Vec<String>,
    /// The same for paths that they may not read or write.
    pub secret_paths: Vec<String>,
    /// Skills that all its agents get.
    pub skills: Vec<String>,
    /// More memory that its agents read: paths under `memory/`, or `folder/*`.
    pub memory_load: Vec<String>,
    /// If given, the only agents that take part in a run of the whole squad.
    pub conversation_agents: Option<Vec<String>>,
    /// The order in which its file chains its agents.
    pub pipeline: Vec<String>,
    /// The least time between two of its unattended runs.
    pub cooldown_seconds: Option<u64>,
    /// A five-field cron line, in local time.
    pub schedule: Option<String>,
    /// What it may spend.
    pub budget: Caps,
    /// The goals in its file, finished ones included.
    pub goals: Vec<Goal>,
    /// What it measures itself by.
    pub kpis: Vec<Kpi>,
    /// What it runs by the clock.
    pub routines: Vec<Routine>,
    /// The conditions on which its file asks for an agent to be run.
    pub triggers: Vec<Trigger>,
    /// Its `SQUAD.md`, relative to the workspace's root.
    pub path: PathBuf,
    /// The file without its front matter.
    pub body: String,
    /// The other keys of its front matter.
    pub extra: Extra,
}

impl Squad {
    /// Whether its file has squads push its work.
    pub fn opens_pull_requests(&self) -> bool {
        self.pr || self.routines.iter().any(|routine| routine.extra.contains_key("issues"))
    }

    /// What the roster says about the agent with this id.
    pub fn member(&self, id: &str) -> Option<&Member> {
        self.roster.iter().find(|member| is_name_of(id, &member.agent))
    }
}

/// An entry in a squad's roster, as written.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Member {
    /// The agent's name.
    pub agent: String,
    /// A role's name, or a sentence.
    pub role: Option<String>,
    /// What it is for.
    pub purpose: Option<String>,
    /// How hard its model should think.
    pub effort: Option<String>,
    /// A word for people, such as `active`.
    pub status: Option<String>,
    /// Its line in the squad's file, from 1.
    pub line: usize,
}

/// A squad's choice of models, each an id or a tier.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SquadModels {
    /// For ordinary work.
    pub default: Option<String>,
    /// For simple work.
    pub cheap: Option<String>,
    /// For hard work.
    pub strong: Option<String>,
}

/// Something a squad is trying to achieve.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Goal {
    /// Its place in the squad's list, from 1, with finished goals counted.
    pub number: usize,
    /// What is to be achieved.
    pub text: String,
    /// Whether it is finished.
    pub done: bool,
    /// The latest word on how far it has come.
    pub progress: Option<String>,
    /// The file that holds it, relative to the workspace's root.
    pub path: PathBuf,
    /// Its line in that file, from 1.
    pub line: usize,
}

/// A number that a squad tracks against a target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Kpi {
    /// The name that values are recorded under.
    pub name: String,
    /// The value to reach in each period.
    pub target: f64,
    /// What is counted.
    pub unit: Option<String>,
    /// `daily`, `weekly` or `monthly`.
    pub period: String,
    /// What it means.
    pub description: Option<String>,
}

/// Work that runs by the clock.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Routine {
    /// A label for people.
    pub name: String,
    /// A five-field cron line, in local time.
    pub schedule: String,
    /// The agents to run; none means the whole squad.
    pub agents: Vec<String>,
    /// The model to run them on.
    pub model: Option<String>,
    /// Whether it runs at all.
    pub enabled: bool,
    /// Of routines that are due together, the lowest goes first.
    pub priority: Option<i64>,
    /// The least time between two of its runs.
    pub cooldown_seconds: Option<u64>,
    /// Its other keys.
    pub extra: Extra,
}

impl Routine {
    /// Its key `loop` or `issues`, with what stands under that. Such a routine works only on branches.
    pub fn job(&self) -> Option<(&'static str, &serde_json::Value)> {
        ["issues", "loop"].into_iter().find_map(|key| Some((key, self.extra.get(key)?)))
    }
}

/// A condition on which an agent is meant to run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema)]
pub struct Trigger {
    /// A label for people.
    pub name: String,
    /// The agent to run.
    pub agent: Option<String>,
    /// As written: `cron: …`, `event: …` or a query.
    pub condition: Option<String>,
    /// The least time between two of its runs.
    pub cooldown_seconds: Option<u64>,
    /// Its other keys.
    pub extra: Extra,
}
