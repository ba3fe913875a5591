//! Takes the turns of one job.

use std::cell::Cell;

use super::job::SquadJob;
use super::results::Handoff;
use crate::flow::{Recall, ReplyFormat, Run, Step};
use crate::flows::mail::step_with_mail;
use crate::model::Tier;
use crate::parse::markers;
use crate::{Error, ErrorKind, Result};

/// The agents at work on one job.
pub struct Crew<'a> {
    pub run: &'a Run,
    pub job: &'a SquadJob,
    asked: Cell<usize>,
}

#[derive(Clone, Default)]
pub struct TurnRequest<'a> {
    /// Its place in the job.
    pub key: String,
    /// The agent's id within its squad.
    pub agent: &'a str,
    /// What it does, in a few words, for reports and as the title of its memory.
    pub purpose: &'a str,
    pub task: String,
    pub format: ReplyFormat,
    pub handoff: Handoff,
    pub rehearsal: String,
    pub tier: Option<Tier>,
    /// What memory and the wiki are searched for, if not the job's task.
    pub topic: Option<&'a str>,
    /// Whether the answer is worth remembering only if it has a `## MEMORY` or changes a fact.
    pub is_passing: bool,
}

impl<'a> Crew<'a> {
    pub fn new(run: &'a Run, job: &'a SquadJob) -> Self {
        Self { run, job, asked: Cell::default() }
    }

    pub fn address(&self, agent: &str) -> String {
        format!("{}/{agent}", self.job.squad)
    }

    /// An agent's answer. Its errors are those of a step.
    pub async fn turn(&self, request: TurnRequest<'_>) -> Result<String> {
        self.turn_on(self.run, request).await
    }

    /// The same on a fork of the run.
    pub(super) async fn turn_on(&self, run: &Run, request: TurnRequest<'_>) -> Result<String> {
        let TurnRequest { key, agent, purpose, task, format, handoff, rehearsal, tier, topic, is_passing } = request;
        let number = self.asked.replace(self.asked.get() + 1);
        if let Some(limit) = self.job.max_turns.filter(|limit| number >= *limit) {
            return Err(Error::failed(format!("{} reached its limit of {limit} turns", self.job.squad))
                .with_hint("raise --max-turns"));
        }
        let step = Step {
            title: purpose.to_owned(),
            recall: Recall::of(topic.or(self.job.task.as_deref())),
            format,
            layers: handoff,
            model: tier.map(|tier| tier.name().to_owned()),
            reads_status: true,
            rehearsal: Some(rehearsal),
            ..Step::new(key, self.address(agent), task)
        };
        let answer = step_with_mail(run, step).await?;
        if !is_passing || markers::memory(&answer.text).is_some() || !markers::fact_changes(&answer.text).is_empty() {
            run.remember(&answer, purpose).await?;
        }
        Ok(answer.text)
    }
}

/// Tells a turn's own failure, which a flow may go on without, from an error that must end it.
pub fn tolerated<T>(turn: Result<T>) -> Result<Result<T>> {
    match turn {
        Err(error) if error.kind() != ErrorKind::Failed => Err(error),
        turn => Ok(turn),
    }
}
