//! What a cycle is asked to do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Runs the squads that have work in their order, and has the company squad judge the results.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cycle {
    /// What to run.
    pub scope: CycleScope,
    /// How many squads may run at once. The default is 2.
    pub max_parallel: Option<usize>,
    /// Whether a squad's members work at the same time.
    pub parallel: bool,
    /// Whether verifiers check their squads' work. They do, unless this is false.
    pub verify: Option<bool>,
    /// Whether the results are judged. They are, unless this is false.
    pub evaluate: Option<bool>,
}

/// What a cycle runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CycleScope {
    /// The routines and the squads that are due.
    #[default]
    Due,
    /// Every squad that is not paused.
    All,
    /// Only the routines that are due.
    Routines,
}

impl Cycle {
    pub(super) fn evaluates(&self) -> bool {
        self.evaluate != Some(false) && self.scope != CycleScope::Routines
    }
}
