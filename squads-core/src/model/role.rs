//! What an agent is for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Decides which layers an agent sees, how much room they get, and whether it may write.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Watches and reports, with the least context.
    Scanner,
    /// Does the work.
    #[default]
    Worker,
    /// Judges a squad's work. It sees what a worker sees and gets no write tools.
    Verifier,
    /// Plans and reviews a squad's work.
    Lead,
    /// Judges the whole company's results.
    Evaluator,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
