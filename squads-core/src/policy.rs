//! What an agent may do.

use serde::{Deserialize, Serialize};

/// The rights of one agent, which each provider translates into its own terms.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {}
