//! A person's answer to a request, and what becomes of the run that asked.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Approval, Decision, decide_under_lock, read};
use crate::error::Result;
use crate::journal::{History, RunStatus, start_in};
use crate::ops::autopilot::{self, Presence};
use crate::ops::{Operation, Scope};
use crate::process::command_line;
use crate::store::{Saved, Store, files};

/// Agrees to a request, once.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// The request, as `approvals` names it.
    pub id: String,
    /// The `fingerprint` that `board` gave with the request's files. If they have changed since, nothing is approved.
    #[serde(default)]
    pub seen: Option<String>,
}

impl Operation for Approve {
    const NAME: &'static str = "approve";
    type Output = Answered;

    fn apply(self, scope: &Scope<'_>) -> Result<Answered> {
        answer(scope.store, &self.id, Decision::Approved, None, self.seen.as_deref())
    }
}

/// Refuses a request. An agent is told and goes on, and a stage fails.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deny {
    /// The request, as `approvals` names it.
    pub id: String,
    /// Why, for the agent.
    pub reason: Option<String>,
}

impl Operation for Deny {
    const NAME: &'static str = "deny";
    type Output = Answered;

    fn apply(self, scope: &Scope<'_>) -> Result<Answered> {
        let reason = self.reason.map(|reason| scope.one_line("a reason", &reason)).transpose()?;
        answer(scope.store, &self.id, Decision::Denied, reason, None)
    }
}

/// A request that has been answered, and what becomes of its run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Answered {
    /// The request, with its decision.
    #[serde(flatten)]
    pub approval: Approval,
    /// What becomes of its run.
    pub continuation: Continuation,
    /// The same as a sentence.
    pub message: String,
    /// The command that resumes the run, if it needs that.
    pub next: Option<String>,
}

/// What becomes of a run once its request is answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Continuation {
    /// It goes on by itself: its step was still waiting, or a watch looks after it.
    GoesOn,
    /// The running autopilot resumes it, as soon as it is between cycles.
    Autopilot,
    /// It goes on only when someone resumes it.
    NeedsResume,
    /// It has ended, so it will not act on the answer.
    Ended,
}

fn answer(store: &Store, id: &str, decision: Decision, reason: Option<String>, seen: Option<&str>) -> Result<Answered> {
    // A step gives up waiting under this lock too, so one that still waits will see the answer.
    let lock = store.lock_edits()?;
    let run = &read(store, id)?.run;
    let is_awaited = files::is_locked(&awaiting_lock(store, run, id));
    // Before the answer is written, since an autopilot may then finish the run at once.
    let continuation = if is_awaited { Continuation::GoesOn } else { continuation(store, run) };
    let approval = decide_under_lock(store, id, decision, reason, seen)?;
    drop(lock);
    let message = match continuation {
        Continuation::GoesOn => "Its run goes on.",
        Continuation::Autopilot => "The autopilot takes up its run.",
        Continuation::NeedsResume if store.is_running(run) => {
            "Its run has gone on to other work, and has to be resumed once that has ended."
        }
        Continuation::NeedsResume => "Its run has to be resumed.",
        Continuation::Ended => "Its run has ended, and will not act on this.",
    };
    let resume = || resume_command(run, start_in(&store.run_folder(run)).and_then(|start| start.user).as_deref());
    let next = (continuation == Continuation::NeedsResume).then(resume);
    Ok(Answered { approval, continuation, message: message.to_owned(), next })
}

/// What a step holds for as long as it waits for an answer to the request `id`.
pub fn awaiting_lock(store: &Store, run: &str, id: &str) -> PathBuf {
    store.run_folder(run).join(format!("awaits-{id}.lock"))
}

/// For a `run` in which no step waits for the answer any more.
pub fn continuation(store: &Store, run: &str) -> Continuation {
    let Ok(history) = History::of(store, run) else { return Continuation::Ended };
    let status = history.result().status;
    let is_watched = history.start.flow == "wake_up" && files::is_locked(&store.state("watch.lock"));
    let takes_up = |autopilot: Presence| !autopilot.is_ending && autopilot.takes_up(store, &history);
    if status.is_final() || history.was_undone(store) {
        Continuation::Ended
    } else if is_watched && matches!(status, RunStatus::Waiting | RunStatus::Running) {
        Continuation::GoesOn
    } else if autopilot::is_running(store) && Presence::read(store).is_ok_and(takes_up) {
        Continuation::Autopilot
    } else {
        Continuation::NeedsResume
    }
}

/// What resumes a run that was started by `user`.
pub fn resume_command(run: &str, user: Option<&str>) -> String {
    let words = ["squads", "resume", run].into_iter().chain(user.into_iter().flat_map(|user| ["--user", user]));
    command_line(&Vec::from_iter(words.map(str::to_owned)))
}
