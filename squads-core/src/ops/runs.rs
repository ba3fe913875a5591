//! Past and present runs.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::journal::{History, Label, RunResult, RunStatus, Start, candidates, id_prefix, run_ids, running_ids};
use crate::model::{Metadata, Money};
use crate::store::Store;

const DEFAULT_LIMIT: usize = 50;
/// In characters.
const TASK_SHOWN: usize = 80;

/// Lists runs, newest first.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    /// Only the runs of this squad, or of this `squad/agent`.
    pub target: Option<String>,
    /// Only the runs with this status.
    pub status: Option<RunStatus>,
    /// Only the runs whose metadata has all these entries.
    pub metadata: Metadata,
    /// Only the runs before the one with this id, for the next page, or before a day in UTC, such as `20270131`.
    pub before: Option<String>,
    /// Only the runs that started before this second, in RFC 3339.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
    /// How many to list at most. The default is 50.
    pub limit: Option<usize>,
}

/// Some runs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunList {
    /// Newest first.
    pub runs: Vec<RunRow>,
    /// The journals that could not be read.
    pub problems: Vec<Error>,
}

/// A run in brief.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunRow {
    /// The name to resume or inspect it by.
    pub id: String,
    /// The `id` that its caller gave it, which serves as well.
    pub given_id: Option<String>,
    /// Where it stands.
    pub status: RunStatus,
    /// The kind of run.
    pub flow: String,
    /// What was run.
    pub target: String,
    /// The start of its task, on one line, if it was given one.
    pub task: Option<String>,
    /// The labels that it was started with.
    pub metadata: Metadata,
    /// When it started, in RFC 3339.
    pub started: String,
    /// How many steps it has finished.
    pub steps: usize,
    /// The tokens that it used.
    pub tokens: u64,
    /// What it cost, in dollars. Absent if a model's price is unknown.
    pub cost: Option<Money>,
}

impl Operation for Runs {
    const NAME: &'static str = "runs";
    type Output = RunList;

    fn apply(self, scope: &Scope<'_>) -> Result<RunList> {
        let (store, mut list) = (scope.store, RunList { runs: Vec::new(), problems: Vec::new() });
        let bound = self.before.clone().into_iter().chain(self.until.map(id_prefix)).min();
        let is_early = |id: &String| bound.as_ref().is_none_or(|bound| id < bound);
        let mut ids: Box<dyn Iterator<Item = String>> = match (self.status, &self.target) {
            (Some(RunStatus::Running), _) => Box::new(running_ids(store)?.filter(is_early)),
            (None, None) if self.metadata.is_empty() => Box::new(run_ids(store)?.filter(is_early)),
            _ => Box::new(candidates(store, run_ids(store)?.filter(is_early), |label| self.matches(label))),
        };
        while list.runs.len() < self.limit.unwrap_or(DEFAULT_LIMIT)
            && let Some(id) = ids.next()
        {
            match History::of(store, &id).map(|history| (history.result(), history.start)) {
                Ok((run, start)) if self.matches(&Label::of(&run)) => list.runs.push(RunRow::of(store, &start, run)),
                Err(problem) if problem.path().is_some() => list.problems.push(scope.store.located(problem)),
                _ => {}
            }
        }
        Ok(list)
    }
}

impl Runs {
    fn matches(&self, run: &Label) -> bool {
        self.status.is_none_or(|status| status == run.status)
            && self.target.as_deref().is_none_or(|target| run.involves(target))
            && run.has(&self.metadata)
    }
}

impl RunRow {
    /// The journal has no secret that was known then. Those that are known now are taken out too.
    pub(super) fn of(store: &Store, start: &Start, run: RunResult) -> Self {
        let RunResult { id, given_id, status, flow, target, mut metadata, started, steps, usage, cost, .. } = run;
        let task = task_in_brief(store, start);
        metadata.values_mut().for_each(|value| *value = store.secrets.redact(&**value).into_owned());
        Self {
            id,
            given_id,
            status,
            flow,
            target,
            task,
            metadata,
            started,
            steps: steps.len(),
            tokens: usage.total(),
            cost,
        }
    }
}

pub(super) fn task_in_brief(store: &Store, start: &Start) -> Option<String> {
    start.task().map(|task| start_of(&store.secrets.redact(task)))
}

fn start_of(task: &str) -> String {
    let mut on_one_line = task.split_whitespace().flat_map(|word| [" ", word]).flat_map(str::chars).skip(1);
    let shown = String::from_iter(on_one_line.by_ref().take(TASK_SHOWN));
    if on_one_line.next().is_some() { shown + "…" } else { shown }
}

/// The journals of the runs that started after `time` or are still going, newest first. Damaged ones are left out.
pub(super) fn since(store: &Store, time: Timestamp) -> Result<impl Iterator<Item = History>> {
    let first = id_prefix(time);
    let ids = with_running(store, run_ids(store)?.take_while(move |id| *id >= first))?;
    Ok(ids.filter_map(|id| History::of(store, &id).ok()))
}

/// `ids` and those of the runs that are going on, newest first.
pub(super) fn with_running(store: &Store, ids: impl Iterator<Item = String>) -> Result<impl Iterator<Item = String>> {
    Ok(ids.chain(running_ids(store)?).collect::<BTreeSet<_>>().into_iter().rev())
}

/// Shows where one run stands.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunShow {
    /// The run.
    pub id: String,
}

impl Operation for RunShow {
    const NAME: &'static str = "run_show";
    type Output = RunResult;

    fn apply(self, scope: &Scope<'_>) -> Result<RunResult> {
        Ok(History::of(scope.store, &self.id)?.result())
    }
}

/// Asks a run to stop, whichever process plays it. It can be resumed.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// The run.
    pub id: String,
}

/// What came of asking a run to stop.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stopping {
    /// The run.
    pub id: String,
    /// Whether it was running.
    pub was_running: bool,
}

impl Operation for Stop {
    const NAME: &'static str = "stop";
    type Output = Stopping;

    fn apply(self, scope: &Scope<'_>) -> Result<Stopping> {
        Ok(Stopping { was_running: History::of(scope.store, &self.id)?.ask_to_stop()?, id: self.id })
    }
}
