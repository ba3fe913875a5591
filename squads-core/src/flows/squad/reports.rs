//! What the members of a squad have said in a run, and what they have left undone.

use super::job::{RunDetails, Work};
use super::results::{Handoff, handoff};
use crate::flow::Outcome;
use crate::parse::markers::{self, Verdict};
use crate::{Error, Result, RunStatus};

/// The task of a verifier, the only one whose verdict counts.
pub const CHECKS: &str = "Checks the work";

/// What the members have said so far.
#[derive(Default)]
pub struct Reports {
    /// Newest first, since a tight prompt keeps the first.
    pub handoff: Handoff,
    /// Oldest first and whole, each after a remark on what it left undone.
    pub replies: Vec<(String, String)>,
    /// What an agent's latest round left undone.
    pub faults: Vec<Fault>,
    /// The tasks that have been done, as lines of `active-work.md`.
    pub done: Vec<String>,
}

pub struct Fault {
    pub agent: String,
    pub status: RunStatus,
    pub error: Error,
}

impl Reports {
    pub fn add(&mut self, agent: String, task: &str, answer: &Result<String>) {
        let fault = match answer.as_ref().map(|answer| (Work::by_status(answer, &agent), markers::verdict(answer))) {
            Err(error) => Some((RunStatus::Failed, error.clone().map_message(|why| format!("{agent} failed: {why}")))),
            Ok((Outcome { status, error: Some(error), .. }, _)) => Some((status, error)),
            Ok((_, Some(Verdict::Approved))) => None,
            Ok((_, verdict)) => (task == CHECKS).then(|| {
                let what = if verdict.is_some() {
                    "rejected the work"
                } else {
                    "gave no verdict, which counts as a rejection"
                };
                (RunStatus::Failed, Error::failed(format!("{agent} {what}")))
            }),
        };
        let reply = answer.as_deref().unwrap_or_else(|error| error.unfinished().unwrap_or_default());
        let remark = match (&fault, answer) {
            (Some((_, error)), _) => format!("NOT DONE: {}\n\n", error.message()),
            (None, Ok(answer)) if markers::leaves_work(answer) => "NOT FINISHED: it says that work remains\n\n".into(),
            (None, _) => String::new(),
        };
        self.handoff
            .insert(0, handoff(&format!("{agent}, on \"{task}\""), &(remark.clone() + &markers::for_others(reply))));
        self.replies.push((remark, reply.to_owned()));
        self.faults.extend(fault.map(|(status, error)| Fault { agent, status, error }));
    }

    pub fn into_work(self, output: String, continues: bool) -> Work {
        let details = Some(RunDetails { continues, files: Vec::new() });
        let Some(Fault { status, error, .. }) = self.faults.first() else {
            return Work { details, ..Work::done(output) };
        };
        let list: String = self.faults.iter().map(|fault| format!("\n- {}", fault.error.message())).collect();
        let output = format!("{output}\n\nNot done:\n{list}").trim().to_owned();
        Work { status: *status, error: Some(error.clone()), details, ..Work::done(output) }
    }

    /// The brief, then the reports, then what other squads handed on.
    pub fn with(&self, standing: &Handoff) -> Handoff {
        let (first, rest) = standing.split_at(standing.len().min(1));
        [first, &self.handoff, rest].concat()
    }
}
