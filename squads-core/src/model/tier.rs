//! A model's rank within its vendor's range.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A model's rank within its vendor's range.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// For simple work.
    Cheap,
    /// For ordinary work.
    Default,
    /// For hard work.
    Strong,
}

impl Tier {
    /// Every tier, from the weakest.
    pub const ALL: [Self; 3] = [Self::Cheap, Self::Default, Self::Strong];

    /// The word for it in files and flags.
    pub fn name(self) -> &'static str {
        self.pick(["cheap", "default", "strong"])
    }

    pub(crate) fn pick<T>(self, [cheap, default, strong]: [T; 3]) -> T {
        match self {
            Self::Cheap => cheap,
            Self::Default => default,
            Self::Strong => strong,
        }
    }
}
