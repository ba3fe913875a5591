//! All that the board page shows, in one call.

use std::collections::HashMap;

use jiff::Timestamp;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::activity::at_work;
use super::runs::with_running;
use super::{
    AgentAtWork, Approval, Approvals, BudgetReport, Dashboard, KpiStanding, Operation, Scope, Stats, StatsReport, plan,
    squad_schedule,
};
use crate::error::{Error, Result};
use crate::journal::{History, RunResult, RunStatus, StepSummary, is_under, run_ids};
use crate::model::{Money, Task};
use crate::schedule::Wait;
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
    /// The files that could not be read.
    pub problems: Vec<Error>,
}

/// A squad in the graph of phases.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BoardSquad {
    /// Its id.
    pub id: String,
    /// Its phase, from 1.
    pub phase: usize,
    /// How many agents it has.
    pub agents: usize,
    /// The squads whose results it needs.
    pub needs: Vec<String>,
    /// The squads of the phase before that it only comes after.
    pub follows: Vec<String>,
    /// What it is doing.
    pub state: SquadState,
}

/// What a squad is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SquadState {
    /// One of its agents is in the middle of a turn.
    Working,
    /// One of its agents waits for approval.
    Waiting,
    /// Unattended runs skip it.
    Paused,
    /// Its last step failed.
    Failed,
    /// None of these.
    Idle,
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
    /// Its finished steps.
    pub steps: Vec<StepSummary>,
}

impl Operation for Board {
    const NAME: &'static str = "board";
    type Output = BoardView;

    fn apply(self, scope: &Scope<'_>) -> Result<BoardView> {
        let store = scope.store;
        let (overview, (tasks, unread)) = (Dashboard {}.apply(scope)?, store.task_board().list(false)?);
        let mut board = BoardView {
            name: store.root().file_name().unwrap_or_default().to_string_lossy().into_owned(),
            today: Offset::UTC.to_datetime(Timestamp::now()).date().to_string(),
            squads: Vec::new(),
            working: Vec::new(),
            approvals: Approvals {}.apply(scope)?.approvals,
            tasks: [tasks, store.task_board().last_done(DONE_TASKS_SHOWN)?].concat(),
            budget: overview.budget,
            spend: Stats { squad: None, days: Some(DAYS_SHOWN) }.apply(scope)?,
            kpis: overview.kpis,
            runs: Vec::new(),
            problems: [overview.problems, unread].concat(),
        };
        board.add_runs(store)?;
        // A cycle among the squads spoils the graph, and nothing else.
        board.add_squads(store).unwrap_or_else(|problem| board.problems.push(store.located(problem)));
        Ok(board)
    }
}

impl BoardView {
    fn add_runs(&mut self, store: &Store) -> Result<()> {
        for id in with_running(store, run_ids(store)?.take(RUNS_SHOWN))? {
            match History::of(store, &id) {
                Ok(history) => {
                    let RunResult { id, target, started, status, error, cost, steps, .. } = history.result();
                    if status == RunStatus::Running {
                        self.working.extend(at_work(&history));
                    }
                    self.runs.push(BoardRun { id, target, started, status, error, cost, steps });
                }
                Err(problem) => self.problems.extend(problem.path().is_some().then(|| store.located(problem))),
            }
        }
        Ok(())
    }

    fn add_squads(&mut self, store: &Store) -> Result<()> {
        let schedule = squad_schedule(store)?;
        let mut arrows = HashMap::<&str, (Vec<String>, Vec<String>)>::new();
        for (earlier, later, wait) in plan::arrows(&schedule) {
            let (needs, follows) = arrows.entry(later).or_default();
            if wait == Wait::Needs { needs } else { follows }.push(earlier.to_owned());
        }
        for (at, ids) in schedule.phases().iter().enumerate() {
            for id in ids {
                let Ok(team) = store.definitions().team(id) else { continue };
                let (needs, follows) = arrows.remove(id).unwrap_or_default();
                let (id, state) = ((*id).to_owned(), self.state_of(id, team.squad.paused));
                self.squads.push(BoardSquad { id, phase: at + 1, agents: team.agents.len(), needs, follows, state });
            }
        }
        Ok(())
    }

    fn state_of(&self, squad: &str, is_paused: bool) -> SquadState {
        let is_member = |agent: &str| is_under(agent, squad);
        let last_step = self.runs.iter().flat_map(|run| run.steps.iter().rev()).find(|step| is_member(&step.agent));
        let states = [
            (SquadState::Waiting, self.approvals.iter().any(|approval| is_member(&approval.agent))),
            (SquadState::Working, self.working.iter().any(|worker| worker.squad == squad)),
            (SquadState::Paused, is_paused),
            (SquadState::Failed, last_step.is_some_and(|step| step.error.is_some())),
        ];
        states.into_iter().find_map(|(state, holds)| holds.then_some(state)).unwrap_or(SquadState::Idle)
    }
}
