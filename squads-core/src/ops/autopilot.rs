//! What other processes can know of the workspace's autopilot.

use serde::{Deserialize, Serialize};

use super::resumable::obstacle;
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
    pub fn takes_up(&self, store: &Store, history: &History) -> bool {
        let (start, run) = (&history.start, history.result());
        let is_cycle = start.flow == "cycle";
        // A cycle has the status of its first unfinished job, and a later one may be what waits.
        let waits = matches!(run.status, RunStatus::Waiting | RunStatus::Running | RunStatus::Interrupted)
            || is_cycle && run.status == RunStatus::Stopped;
        waits
            && self.flows.contains(&start.flow)
            && obstacle(store, history, &run, self.user.as_deref()).is_none()
            && !history.was_asked_to_stop()
    }
}
