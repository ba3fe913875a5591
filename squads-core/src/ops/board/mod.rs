//! All that the board page shows, in one call.

mod documents;
mod squads;

use jiff::Timestamp;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::documents::{BoardFile, WaitingOutput};
pub use self::squads::{BoardSquad, SquadState};
use super::activity::at_work;
use super::runs::with_running;
use super::{
    AgentAtWork, Approval, Approvals, BudgetReport, Dashboard, KpiStanding, Operation, Scope, Stats, StatsReport,
};
use crate::error::{Error, Result};
use crate::journal::{History, RunResult, RunStatus, StepSummary, run_ids};
use crate::model::{Money, Task};
use crate::store::Store;

const RUNS_SHOWN: usize = 12;
const DAYS_SHOWN: u32 = 14;
const DONE_TASKS_SHOWN: usize = 5;

/// Shows what the team is doing: squads, tasks, approvals, spending, KPIs and the latest runs.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Board {}

/// What the team is doing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BoardView {
    /// The name of the workspace's folder.
    pub name: String,
    /// The date in UTC.
    pub today: String,
    /// The squads, by phase.
    pub squads: Vec<BoardSquad>,
    /// The agents that are in the middle of a turn.
    pub working: Vec<AgentAtWork>,
    /// What waits for a person.
    pub approvals: Vec<Approval>,
    /// The files that those requests ask to pass on.
    pub outputs: Vec<WaitingOutput>,
    /// The daily briefing, if there is one.
    pub briefing: Option<BoardFile>,
    /// The unfinished tasks, and the last few that were finished.
    pub tasks: Vec<Task>,
    /// Spending against the caps.
    pub budget: BudgetReport,
    /// The spending of the last 14 days.
    pub spend: StatsReport,
    /// Each KPI against its target.
    pub kpis: Vec<KpiStanding>,
    /// The latest runs, newest first.
    pub runs: Vec<BoardRun>,
    /// The files that could not be read, and each `depends_on` that cannot be met.
    pub problems: Vec<Error>,
}

/// A run with its steps.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BoardRun {
    /// Its name.
    pub id: String,
    /// What was run.
    pub target: String,
    /// When it started, in RFC 3339.
    pub started: String,
    /// Where it stands.
    pub status: RunStatus,
    /// Why it is not done.
    pub error: Option<Error>,
    /// What it cost, in dollars. Absent if a model's price is unknown.
    pub cost: Option<Money>,
    /// While it is running, the most that it may cost, in dollars.
    pub cap: Option<Money>,
    /// While it is running, the daily cap that it keeps to, which its caller may have chosen.
    pub daily_cap: Option<Money>,
    /// Its finished steps.
    pub steps: Vec<StepSummary>,
}

impl Operation for Board {
    const NAME: &'static str = "board";
    type Output = BoardView;

    fn apply(self, scope: &Scope<'_>) -> Result<BoardView> {
        let store = scope.store;
        let (overview, (tasks, unread)) = (Dashboard {}.apply(scope)?, store.task_board().list(false)?);
        let mut problems = [overview.problems, unread].concat();
        let approvals = Approvals {}.apply(scope)?.approvals;
        let histories = latest_runs(store, &mut problems)?;
        let runs = Vec::from_iter(histories.iter().map(BoardRun::of));
        let running = histories.iter().zip(&runs).filter(|(_, run)| run.status == RunStatus::Running);
        let working = Vec::from_iter(running.flat_map(|(history, _)| at_work(store, history, &approvals)));
        Ok(BoardView {
            name: store.root().file_name().unwrap_or_default().to_string_lossy().into_owned(),
            today: Offset::UTC.to_datetime(Timestamp::now()).date().to_string(),
            squads: squads::all(store, &histories, &working, &approvals, &mut problems),
            outputs: documents::waiting_outputs(store, &approvals, &mut problems),
            briefing: documents::briefing(store, &mut problems),
            working,
            approvals,
            tasks: [tasks, store.task_board().last_done(DONE_TASKS_SHOWN)?].concat(),
            budget: overview.budget,
            spend: Stats { squad: None, days: Some(DAYS_SHOWN) }.apply(scope)?,
            kpis: overview.kpis,
            runs,
            problems: each_once(store, problems),
        })
    }
}

/// Newest first, with those of any age that are going on.
fn latest_runs(store: &Store, problems: &mut Vec<Error>) -> Result<Vec<History>> {
    let mut histories = Vec::new();
    for id in with_running(store, run_ids(store)?.take(RUNS_SHOWN))? {
        match History::of(store, &id) {
            Ok(history) => histories.push(history),
            Err(problem) => problems.extend(problem.path().is_some().then_some(problem)),
        }
    }
    Ok(histories)
}

fn each_once(store: &Store, problems: Vec<Error>) -> Vec<Error> {
    let mut problems = Vec::from_iter(problems.into_iter().map(|problem| store.located(problem)));
    problems.sort_by_cached_key(Error::to_string);
    problems.dedup_by_key(|problem| problem.to_string());
    problems
}

impl BoardRun {
    fn of(history: &History) -> Self {
        let RunResult { id, target, started, status, error, cost, steps, .. } = history.result();
        let (cap, daily_cap) = (status == RunStatus::Running).then(|| history.live().caps).flatten().unzip();
        Self { id, target, started, status, error, cost, cap, daily_cap, steps }
    }
}
