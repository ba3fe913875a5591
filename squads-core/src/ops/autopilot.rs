//! What other processes can know of the workspace's autopilot.

use serde::{Deserialize, Serialize};

use crate::journal::{History, RunStatus};
use crate::store::{Saved, Store, files};

/// Held for as long as an autopilot runs.
pub const LOCK: &str = "autopilot.lock";

/// Whether an autopilot is running in the workspace. It costs one look at a lock.
pub fn is_running(store: &Store) -> bool {
    files::is_locked(&store.state(LOCK))
}

/// What the latest autopilot says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Presence {
    pub user: Option<String>,
    /// The flows that it can play.
    pub flows: Vec<String>,
    /// Whether it ends after the cycle that it is in.
    pub is_ending: bool,
    /// The answered run that it is playing, which the next autopilot goes on with after a crash.
    pub taken_up: Option<String>,
}

impl Saved for Presence {
    const FILE: &'static str = "presence.json";
}

impl Presence {
    /// Whether it resumes this run once a request of it is answered.
    ///
    /// One with a program's tools, key or id is that program's to resume, and a conversation needs its person.
    pub fn takes_up(&self, store: &Store, history: &History) -> bool {
        let (start, run) = (&history.start, history.result());
        let is_of_a_program = !start.tools.is_empty() || run.memory.is_some() || start.given_id().is_some();
        let has_its_agents = history.prompts().all(|shown| store.definitions().agent(shown.agent).is_ok());
        let is_cycle = start.flow == "cycle";
        // A cycle has the status of its first unfinished job, and a later one may be what waits.
        let waits = matches!(run.status, RunStatus::Waiting | RunStatus::Running | RunStatus::Interrupted)
            || is_cycle && run.status == RunStatus::Stopped;
        waits
            && start.user == self.user
            && self.flows.contains(&start.flow)
            && !["chat", "intake"].contains(&&*start.flow)
            && (is_cycle || !is_of_a_program && has_its_agents)
            && !history.was_asked_to_stop()
    }
}
