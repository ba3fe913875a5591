//! What a step and a command tell each other, so that neither repeats what the other has done.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Message;

/// Asks a command to keep its session, so that a later call can go on in it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KeptSession {
    /// A private place for its files, which may not exist yet. It is removed when the step ends.
    pub folder: PathBuf,
    /// The session to go on in. The request still holds the whole conversation, in case that one is gone.
    pub earlier: Option<EarlierSession>,
}

/// A session that has heard the start of a conversation.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct EarlierSession {
    /// What the provider called it in [`Update::Session`](super::Update::Session).
    pub id: String,
    /// The messages that it has yet to hear. With none, it was cut short before it had answered.
    pub unheard: Vec<Message>,
}

/// How far a command may retry a request by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Patience {
    /// How often, if that is limited.
    pub retries: Option<u32>,
    /// For how long.
    pub time: Duration,
    /// Whether it may do so for a server that it has never reached.
    pub reconnects: bool,
}

impl Patience {
    pub(crate) const USUAL_TIME: Duration = Duration::from_secs(120);
}

impl Default for Patience {
    fn default() -> Self {
        Self { retries: None, time: Self::USUAL_TIME, reconnects: false }
    }
}

/// The retries that a provider made by itself before it failed. The step counts them as its own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retried {
    /// How many there were.
    pub count: u32,
    /// The time since the first try failed.
    pub time: Duration,
}
