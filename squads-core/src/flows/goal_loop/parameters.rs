//! What a loop is asked to do.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Has an agent work towards a goal until the checks pass, with the tests and their configuration sealed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// The agent, as `squad/agent`. With `split`, the lead.
    pub agent: String,
    /// What to achieve. A text that starts with `/goal` may also give exit conditions and verify commands.
    pub goal: Option<String>,
    /// The checks: shell lines that must all exit with 0, run in order.
    #[serde(default)]
    pub verify: Vec<String>,
    /// A context file with the goal and the checks, relative to the workspace's root.
    pub context: Option<PathBuf>,
    /// How many turns the agent gets. The default is 5.
    pub attempts: Option<u32>,
    /// How long the loop, or each part of a long task, may take. The default is 120.
    pub minutes: Option<f64>,
    /// How long one check may take. The default is 30.
    pub check_minutes: Option<f64>,
    /// Has the agent first write a check that fails, which is then sealed.
    #[serde(default)]
    pub write_check: bool,
    /// Takes checks that pass at the start as a success, as a nightly job does.
    #[serde(default)]
    pub if_failing: bool,
    /// More paths to seal, as patterns like those of `.gitignore`.
    #[serde(default)]
    pub seal: Vec<String>,
    /// Paths that the agent may change although they are usually sealed.
    #[serde(default)]
    pub unseal: Vec<String>,
    /// Works on a new branch in a worktree, and leaves the checkout as it is. A run's option `branch` does the same.
    #[serde(default)]
    #[schemars(skip)]
    pub branch: bool,
    /// Has the agent split the goal into parts, which run at once and are merged on a new branch.
    #[serde(default)]
    pub split: bool,
    /// How many parts run at once. The default is 3.
    pub max_parallel: Option<usize>,
    /// A shell line whose output goes to the agent and into the summary, such as a list of CI failures.
    pub gather: Option<String>,
    /// The names of more variables that the checks and `gather` may see.
    #[serde(default)]
    pub env: Vec<String>,
}
