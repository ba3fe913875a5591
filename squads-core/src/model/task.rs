//! A piece of work on the task board.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Agent;

/// One task, with all that has happened to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    /// The name to claim or finish it by.
    pub id: String,
    /// What is to be done, on one line.
    pub title: String,
    /// The details.
    #[serde(default)]
    pub text: String,
    /// The agent or the squad that it is for. Without one it is for anybody.
    pub to: Option<String>,
    /// The tasks that must be done first.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// Where it stands.
    pub status: TaskStatus,
    /// Who has it, while it is claimed.
    pub claim: Option<TaskHolder>,
    /// Why it is blocked.
    pub reason: Option<String>,
    /// Who did what when, oldest first.
    #[serde(default)]
    pub history: Vec<TaskChange>,
}

impl Task {
    /// Whether it is for this agent, for its squad or for anybody.
    pub(crate) fn is_for(&self, agent: &Agent) -> bool {
        self.to.as_ref().is_none_or(|to| *to == agent.squad || *to == agent.address())
    }

    /// Whether `name` has claimed it.
    pub(crate) fn is_held_by(&self, name: &str) -> bool {
        self.claim.as_ref().is_some_and(|claim| claim.by == name)
    }
}

/// Where a task stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// It can be claimed.
    #[default]
    Open,
    /// A task that it depends on is not done yet.
    Waiting,
    /// Someone is working on it.
    Claimed,
    /// Someone said that it cannot go on.
    Blocked,
    /// It is finished.
    Done,
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A claim on a task. It ends by itself, so that no task is lost with the one who took it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskHolder {
    /// An agent, as `squad/agent`, or a person's name.
    pub by: String,
    /// The run that it ends with.
    pub run: Option<String>,
    /// When the lease of a claim made outside a run ends, in RFC 3339.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
}

/// One thing that was done to a task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TaskChange {
    /// When, in RFC 3339.
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// An agent, as `squad/agent`, or a person's name.
    pub by: String,
    /// Whether the agent did it itself, and not a person in its name.
    #[serde(default)]
    pub by_agent: bool,
    /// The status that it gave the task.
    pub status: TaskStatus,
    /// What they said.
    pub note: Option<String>,
}
