//! Past and present runs.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::journal::{History, RunResult, RunStatus, run_ids};
use crate::model::Money;
use crate::store::Store;

const DEFAULT_LIMIT: usize = 50;

/// Lists runs, newest first.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    /// Only the runs of this squad, or of this `squad/agent`.
    pub target: Option<String>,
    /// Only the runs with this status.
    pub status: Option<RunStatus>,
    /// How many to list at most. The default is 50.
    pub limit: Option<usize>,
}

/// Some runs.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunList {
    /// Newest first.
    pub runs: Vec<RunRow>,
    /// The journals that could not be read.
    pub problems: Vec<Error>,
}

/// A run in brief.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RunRow {
    /// The name to resume or inspect it by.
    pub id: String,
    /// Where it stands.
    pub status: RunStatus,
    /// The kind of run.
    pub flow: String,
    /// What was run.
    pub target: String,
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
        let mut list = RunList { runs: Vec::new(), problems: Vec::new() };
        for id in run_ids(scope.store)? {
            if list.runs.len() >= self.limit.unwrap_or(DEFAULT_LIMIT) {
                break;
            }
            if self.status == Some(RunStatus::Running) && !History::is_running(scope.store, &id) {
                continue;
            }
            match History::of(scope.store, &id).map(|history| history.result()) {
                Ok(run) if self.matches(&run) => list.runs.push(run.into()),
                Err(problem) if problem.path().is_some() => list.problems.push(problem),
                _ => {}
            }
        }
        Ok(list)
    }
}

impl Runs {
    fn matches(&self, run: &RunResult) -> bool {
        self.status.is_none_or(|status| status == run.status)
            && self.target.as_deref().is_none_or(|it| involves(run, it))
    }
}

impl From<RunResult> for RunRow {
    fn from(RunResult { id, status, flow, target, started, steps, usage, cost, .. }: RunResult) -> Self {
        Self { id, status, flow, target, started, steps: steps.len(), tokens: usage.total(), cost }
    }
}

/// Whether a squad, or a `squad/agent`, took part in `run`.
pub(super) fn involves(run: &RunResult, target: &str) -> bool {
    is_under(&run.target, target) || run.steps.iter().any(|step| is_under(&step.agent, target))
}

pub(super) fn is_under(name: &str, target: &str) -> bool {
    name.strip_prefix(target).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The journals of the runs that started after `time` or are still going, newest first. Damaged ones are left out.
pub(super) fn since(store: &Store, time: Timestamp) -> Result<impl Iterator<Item = History>> {
    let first = time.strftime("%Y%m%d-%H%M%S").to_string();
    let ids = run_ids(store)?.filter(move |id| *id >= first || History::is_running(store, id));
    Ok(ids.filter_map(|id| History::of(store, &id).ok()))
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
#[derive(Debug, Clone, Serialize, JsonSchema)]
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
