//! What an agent's answer must pass, and the commands that run around its turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The checks and checkpoints in an agent's file. Each command is a line for the system's shell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AnswerChecks {
    /// A JSON Schema for the answer, or the path of one from the agent's file.
    pub schema: Option<Value>,
    /// The headings that the answer must have.
    pub headings: Vec<String>,
    /// A regular expression that must match somewhere in the answer.
    pub pattern: Option<String>,
    /// A command that gets the answer as its input, and must succeed.
    pub command: Option<String>,
    /// How often a failing answer goes back. The default is 2.
    pub retries: Option<u32>,
    /// Whether a failing answer goes to the next tier of model.
    pub escalate: bool,
    /// Commands that must succeed before the model is called.
    pub before: Vec<String>,
    /// Commands that must succeed once the answer has passed.
    pub after: Vec<String>,
    /// Commands that run when the step has failed.
    pub on_failure: Vec<String>,
}
