//! What a squad is asked to do, and what comes of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::flow::Outcome;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SquadJob {
    pub squad: String,
    pub task: Option<String>,
    /// If any are named, only these run, one after another.
    pub agents: Vec<String>,
    pub parallel: bool,
    pub lead_only: bool,
    pub skips_verifiers: bool,
    pub max_turns: Option<usize>,
    /// Results of other squads that are in no file, by squad.
    pub unsaved_results: Vec<(String, String)>,
}

/// What the run of a squad or an agent came to.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct RunDetails {
    /// Whether it said that work remains.
    pub continues: bool,
    /// The files that hold its result, from the workspace's root.
    pub files: Vec<String>,
}

pub type Work = Outcome<RunDetails>;
