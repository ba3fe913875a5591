//! A message between agents, or between an agent and a person.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Extra;

/// The address of the people who own the workspace.
pub const HUMAN: &str = "human";

/// One message.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mail {
    /// The name to read it by. Ids sort by the time of sending.
    pub id: String,
    /// An agent, as `squad/agent`, or a person's name.
    pub from: String,
    /// An agent, as `squad/agent`, or `human`.
    pub to: String,
    /// What it is about, on one line.
    pub subject: String,
    /// What it says.
    #[serde(default)]
    pub text: String,
    /// More urgent mail is shown first.
    #[serde(default)]
    pub priority: MailPriority,
    /// What the sender asks for, as data.
    #[serde(default)]
    pub actions: Vec<Extra>,
    /// When it was sent, in RFC 3339. Mail that another tool wrote may not say.
    #[schemars(with = "Option<String>")]
    pub sent: Option<Timestamp>,
    /// After this it is no longer shown, unless it has been read.
    #[schemars(with = "Option<String>")]
    pub expires: Option<Timestamp>,
    /// Whether the agent sent it itself, and not a person in its name.
    #[serde(default)]
    pub by_agent: bool,
    /// Whether it has been read.
    #[serde(default)]
    pub read: bool,
}

/// How urgent a message is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MailPriority {
    /// Before all else.
    Urgent,
    /// Before ordinary mail.
    High,
    /// Ordinary.
    #[default]
    Normal,
    /// When there is room.
    Low,
}

impl MailPriority {
    /// The priority that `word` names, in any letter case.
    pub fn named(word: &str) -> Option<Self> {
        serde_json::from_value(word.trim().to_lowercase().into()).ok()
    }
}

impl fmt::Display for MailPriority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
