//! The lines of a journal.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{RunResult, StepSummary};
use crate::context::Context;
use crate::model::{Metadata, Money, Usage};

/// Ends the key of what a flow only read.
pub const READ: &str = "#read";
/// Ends the key of an effect's error.
pub const FAILURE: &str = "#failure";

/// The flow that a program drives, which can be entered again after it has finished.
pub const DRIVEN: &str = "flow";

/// Keys follow the shape of the flow, as in `research/round-1/analyst`, so a second play finds them again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Start(Start),
    Resume {
        at: Timestamp,
        /// The format of the records that follow, which may be newer than that of the first line.
        #[serde(default)]
        version: u32,
    },
    /// What the step `key` was shown. A later one for the same step replaces it.
    Prompt {
        key: String,
        agent: String,
        /// What the step does, in a few words, if its flow says.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        title: String,
        context: Arc<Context>,
        system_bytes: usize,
    },
    /// The worst case of a call that is starting, which stands unless its `Spend` follows.
    Hold {
        key: String,
        usage: Usage,
        cost: Option<Money>,
    },
    /// What one call used, whether or not it gave an answer.
    Spend {
        key: String,
        usage: Usage,
        cost: Option<Money>,
    },
    /// A model's reply, or what an effect came to.
    Value {
        key: String,
        value: Value,
    },
    /// How a step ended.
    Step {
        summary: StepSummary,
        answer: String,
    },
    Notice {
        message: String,
    },
    /// The last word of one play. Its steps and notices are the records above it.
    End(Box<RunResult>),
}

/// All that is needed to play a run again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Start {
    pub version: u32,
    pub id: String,
    pub flow: String,
    pub target: String,
    pub parameters: Value,
    pub options: Value,
    /// The names of the tools that its program gave it, without which it cannot go on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    /// Whose keys it runs on, and who alone may resume it.
    #[serde(default)]
    pub user: Option<String>,
    pub at: Timestamp,
    /// Whether its changes to files are on record, which those of release 0.1.0 are not.
    #[serde(default)]
    pub records_changes: bool,
}

impl Start {
    pub fn metadata(&self) -> Metadata {
        Metadata::deserialize(&self.options["metadata"]).unwrap_or_default()
    }

    /// What it was asked to do, by whichever name its flow has for that.
    pub fn task(&self) -> Option<&str> {
        ["task", "goal", "request", "question", "topic"].into_iter().find_map(|name| self.parameters[name].as_str())
    }

    /// The id that its caller gave it.
    pub fn given_id(&self) -> Option<&str> {
        self.options["id"].as_str()
    }
}

impl Record {
    /// The key and the value that a second play asks for.
    pub(super) fn into_keyed(self) -> Option<(String, Value)> {
        match self {
            Self::Value { key, value } => Some((key, value)),
            Self::Prompt { key, context, system_bytes, .. } => {
                Some((format!("{key}#prompt"), serde_json::to_value((context, system_bytes)).ok()?))
            }
            Self::Step { summary, answer } => {
                Some((format!("{}#step", summary.key), serde_json::to_value((summary, answer)).ok()?))
            }
            _ => None,
        }
    }
}
