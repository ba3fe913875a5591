//! Takes the turns of one job, and keeps the list of them.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Handoff, SquadJob};
use crate::error::{Error, ErrorKind, Result};
use crate::flows::{Answer, Recall, Run, Step};
use crate::journal::StepSummary;
use crate::model::{Money, Tier};
use crate::parse::markers;

/// The providers that are out of quota or refuse their key, with what they said. They are not called again.
pub type Refusals = RefCell<HashMap<String, Error>>;

/// The agents at work on one job.
pub struct Crew<'a> {
    pub run: &'a Run,
    pub job: &'a SquadJob,
    key: &'a str,
    refusals: &'a Refusals,
    asked: Cell<usize>,
    /// By the order in which they were asked for, which is the same on every play.
    taken: RefCell<BTreeMap<usize, TakenTurn>>,
}

#[derive(Default)]
pub struct TurnRequest<'a> {
    /// Its place in the job.
    pub key: String,
    /// The agent's id within its squad.
    pub agent: &'a str,
    /// What it does, in a few words, for reports and as the title of its memory.
    pub purpose: &'a str,
    pub task: String,
    pub handoff: Handoff,
    pub rehearsal: String,
    pub tier: Option<Tier>,
    /// What the wiki is searched for, if not the job's task.
    pub topic: Option<&'a str>,
    /// Whether the answer is worth remembering only if it has a `## MEMORY`.
    pub is_passing: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TakenTurn {
    pub key: String,
    pub agent: String,
    pub purpose: String,
    pub prompt_tokens: usize,
    pub cost: Option<Money>,
    /// Absent if it failed, and once the job is over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
}

impl TakenTurn {
    /// The steps of `run` in whose keys `purpose` finds one, for a job that no crew did.
    pub fn journaled(run: &Run, purpose: impl Fn(&str) -> Option<&str>) -> Vec<Self> {
        let turn = |step: &StepSummary| {
            Some(Self {
                key: step.key.clone(),
                agent: step.agent.clone(),
                purpose: purpose(&step.key)?.to_owned(),
                prompt_tokens: step.prompt_tokens,
                cost: step.cost,
                answer: step.error.is_none().then(String::new),
            })
        };
        run.journal.tally().steps.iter().filter_map(turn).collect()
    }
}

impl<'a> Crew<'a> {
    /// `key` is the job's place in the run.
    pub fn new(run: &'a Run, key: &'a str, job: &'a SquadJob, refusals: &'a Refusals) -> Self {
        Self { run, job, key, refusals, asked: Cell::default(), taken: RefCell::default() }
    }

    pub async fn effect<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        act: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.run.effect(&format!("{}#{name}", self.key), async || act()).await
    }

    pub fn turns(&self) -> Vec<TakenTurn> {
        self.taken.borrow().values().cloned().collect()
    }

    /// What a write that must be made only once is known by.
    pub fn write_key(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.run.id(), self.key)
    }

    pub fn address(&self, agent: &str) -> String {
        format!("{}/{agent}", self.job.squad)
    }

    /// An agent's answer. Its errors are those of a step.
    pub async fn turn(&self, request: TurnRequest<'_>) -> Result<String> {
        let TurnRequest { key, agent, purpose, task, handoff, rehearsal, tier, topic, is_passing } = request;
        let (run, number) = (self.run, self.asked.replace(self.asked.get() + 1));
        if let Some(limit) = self.job.max_turns.filter(|limit| number >= *limit) {
            return Err(Error::failed(format!("{} reached its limit of {limit} turns", self.job.squad))
                .with_hint("raise --max-turns"));
        }
        let carried = self.job.carried.iter().find(|turn| turn.key == key && turn.agent == agent);
        if let Some(turn @ TakenTurn { answer: Some(answer), .. }) = carried {
            self.taken.borrow_mut().insert(number, turn.clone());
            return Ok(answer.clone());
        }
        let place = format!("{}/{key}", self.key);
        let model = self.job.model.clone().or(tier.map(|tier| tier.name().to_owned()));
        let recall = Recall::of(topic.or(self.job.task.as_deref()));
        let step =
            Step { recall, fails_at_max_turns: self.job.is_unattended, ..Step::new(&place, self.address(agent), task) };
        let answer =
            self.step(Step { layers: handoff, model, reads_status: true, rehearsal: Some(rehearsal), ..step }).await;
        if let Some(summary) = run.journal.tally().steps.iter().rfind(|summary| summary.key == place) {
            let turn = TakenTurn {
                key,
                agent: agent.to_owned(),
                purpose: purpose.to_owned(),
                prompt_tokens: summary.prompt_tokens,
                cost: summary.cost,
                answer: answer.as_ref().ok().map(|answer| answer.text.clone()),
            };
            self.taken.borrow_mut().insert(number, turn);
        }
        let answer = answer?;
        if !is_passing || markers::memory(&answer.text).is_some() {
            run.remember(&answer, purpose).await?;
        }
        Ok(answer.text)
    }

    async fn step(&self, step: Step) -> Result<Answer> {
        let provider = self.run.route_of(&step.agent, step.model.as_deref()).map(|route| route.provider).ok();
        let refusal = provider.as_ref().and_then(|provider| self.refusals.borrow().get(provider).cloned());
        if let Some(refusal) = refusal.filter(|_| !self.run.journal.can_replay(&format!("{}#step", step.key))) {
            return Err(refusal);
        }
        self.run.step(step).await.inspect_err(|error| {
            let is_refusal = matches!(error.kind(), ErrorKind::Auth | ErrorKind::Quota | ErrorKind::Unavailable);
            self.refusals.borrow_mut().extend(provider.filter(|_| is_refusal).map(|name| (name, error.clone())));
        })
    }
}
