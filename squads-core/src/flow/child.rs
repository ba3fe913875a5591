//! Plays one flow inside another's run: in a scope of its own, under its parent's caps and perhaps one more.

use std::error::Error as _;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::play::proposed;
use super::{Bookmark, Flow, Outcome, Run};
use crate::error::{Error, ErrorKind, Result};
use crate::github::PullRequest;
use crate::journal::{RunStatus, StepSummary};
use crate::ledger::OverChildCap;
use crate::model::Money;
use crate::store::files;

/// What a parent can choose for a child flow.
#[derive(Debug, Clone, Default)]
pub struct ChildOptions {
    /// The most that it may spend. One that reaches this has ended as `Stopped`, and its parent goes on.
    pub budget: Option<Money>,
    /// A model or tier for all its steps. It beats their own, though not the caller's or a squad's `max_tier`.
    pub model: Option<String>,
    /// Whether nobody is there to see to it. Then a stop, a wait for a person or a broken file is its own outcome, and
    /// no error of its parent's. Reaching `max_turns` fails a step, and a provider that refuses is not called again.
    pub unattended: bool,
    /// Where an earlier run left the same child unfinished. Its answers are not paid for again.
    /// A step that failed there starts afresh, so its tools may repeat what they did.
    pub continues: Option<Bookmark>,
    /// If given, its steps that work on a branch get one of their own, which starts with the work of these branches.
    pub own_branch_after: Option<Vec<String>>,
}

/// What a child flow came to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finished<T> {
    /// Where it stands. Only `Done` is a success.
    pub status: RunStatus,
    /// Its answer.
    pub output: String,
    /// The JSON of its answer, if that was held to a schema.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub value: Value,
    /// Why it is not done.
    pub error: Option<Error>,
    /// Its typed output, unless an error ended it before it had one.
    pub details: Option<T>,
    /// Its steps that have ended, in the order in which they were asked for.
    pub steps: Vec<StepSummary>,
    /// What it has cost in this run. Absent if a model's price is unknown.
    pub cost: Option<Money>,
    /// Its own branch, if it was given one and changed anything there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The pull request that it opened or added to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequest>,
    /// Where a later run can go on with it, if it is unfinished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bookmark: Option<Bookmark>,
}

impl<T: DeserializeOwned> Finished<T> {
    /// Its typed output if it is done, and else its error.
    pub fn into_details(self) -> Result<T> {
        match (self.error, self.details) {
            (None, Some(details)) => Ok(details),
            (Some(error), _) => Err(error),
            // In the journal, `()` and `None` look the same as no details.
            (None, None) => T::deserialize(Value::Null).map_err(|_| Error::failed("the child flow gave no details")),
        }
    }
}

impl Run {
    /// Plays `flow` in the scope `name`, under this run's caps. Once it has ended, a resumed run gets just its result.
    ///
    /// A child that failed is `Ok`, with that status. An error means that the whole run has to stop, as for a quota or
    /// an approval. Resuming the run then goes on with the child.
    pub async fn child<F: Flow>(&self, name: &str, flow: F) -> Result<Finished<F::Output>> {
        self.child_with(name, flow, ChildOptions::default()).await
    }

    /// [`child`](Self::child), with a budget of its own or other choices.
    pub async fn child_with<F: Flow>(&self, name: &str, flow: F, options: ChildOptions) -> Result<Finished<F::Output>> {
        let (key, record) = (self.key_of(name), self.claim(name, "#child")?);
        if let Some(finished) = self.journal.replay::<Finished<F::Output>>(&record)? {
            self.add_steps(&finished.steps);
            return Ok(finished);
        }
        let mut run = self.scope(name);
        run.model = options.model.or(run.model);
        run.is_unattended |= options.unattended;
        run.child_caps.extend(options.budget.map(|cap| (key.clone(), cap)));
        if let Some(branches) = &options.own_branch_after {
            run = run.with_own_branch(branches.clone());
        }
        if let Some(bookmark) = &options.continues {
            self.journal.adopt(&self.store().original(), bookmark, &run.prefix)?;
        }

        // On the heap, so that a flow can be its own child.
        let mut outcome = Box::pin(flow.play(&run)).await.unwrap_or_else(Outcome::from);
        if options.own_branch_after.is_some() {
            outcome = proposed(&run, outcome).await;
        }
        let Outcome { status, output, value, error, details, .. } = outcome;
        let error = error.map(|error| self.store().located(error));
        // A run that has paid for nothing may be thrown away.
        let is_kept = self.journal.tally().has_used_tokens();
        let bookmark = options.continues.filter(|_| !is_kept).unwrap_or_else(|| self.bookmark(name));
        let mut finished = Finished {
            status,
            output,
            value,
            error,
            details,
            steps: run.steps(),
            cost: run.cost(),
            branch: None,
            pull_request: run.pull_request(),
            bookmark: None,
        };
        let mut is_journaled = true;
        match &finished.error {
            Some(stop) if !status.is_final() => {
                let over = stop.source().and_then(|cause| cause.downcast_ref::<OverChildCap>());
                let ends_the_run = stop.kind() == ErrorKind::Cancelled || files::is_out_of_room(stop);
                match status {
                    _ if over.is_some_and(|over| over.0 == key) => finished.bookmark = Some(bookmark),
                    _ if ends_the_run || !options.unattended => return Err(stop.clone()),
                    RunStatus::Interrupted => finished.status = RunStatus::Failed,
                    // It goes on when this run is resumed.
                    _ => (finished.bookmark, is_journaled) = (Some(bookmark), false),
                }
            }
            _ => {}
        }
        if options.own_branch_after.is_some() {
            finished.branch = run.leave_branch(finished.status).await?;
        }
        if is_journaled { self.journaled(&record, 0, async || Ok(finished)).await } else { Ok(finished) }
    }
}
