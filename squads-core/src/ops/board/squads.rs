//! Each squad's place in the graph of phases, and how it stands.
//!
//! Besides the runs that the board shows, at most one journal is read for a squad: that of its latest step.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::journal::{History, Label, Record, RunResult, RunStatus, is_under, latest_run_of};
use crate::ops::inbox::parked_squads;
use crate::ops::{AgentAtWork, Approval, plan, squad_schedule};
use crate::schedule::Wait;
use crate::store::{Store, Team};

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
    /// Their ids.
    pub members: Vec<String>,
    /// The squads whose results it needs.
    pub needs: Vec<String>,
    /// The squads of the phase before that it only comes after.
    pub follows: Vec<String>,
    /// What it is doing.
    pub state: SquadState,
    /// Why, if there is more to say.
    pub reason: Option<String>,
    /// The run that its state comes from.
    pub run: Option<String>,
}

/// What a squad is doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SquadState {
    /// One of its agents is in the middle of a turn.
    Working,
    /// It waits for a person.
    Waiting,
    /// Unattended runs skip it.
    Paused,
    /// Its last work failed.
    Failed,
    /// It failed twice in a row, and cycles leave it out until its inputs change.
    Parked,
    /// It said that it cannot go on.
    Blocked,
    /// Its last work was cut short, and can be resumed.
    Stopped,
    /// The last cycle passed it over.
    Skipped,
    /// It cannot run until a file is mended.
    Broken,
    /// None of these.
    #[default]
    Idle,
}

#[derive(Default)]
struct Standing {
    state: SquadState,
    reason: Option<String>,
    run: Option<String>,
}

/// What is read of a cycle's row for a job, or of the record of a child flow that has ended.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    squad: String,
    why: String,
    status: Option<RunStatus>,
    error: Option<Error>,
}

/// The squads, by phase. What is wrong with their files is added to `problems`.
pub fn all(
    store: &Store,
    histories: &[History],
    working: &[AgentAtWork],
    approvals: &[Approval],
    problems: &mut Vec<Error>,
) -> Vec<BoardSquad> {
    let Ok(schedule) = squad_schedule(store).map_err(|problem| problems.push(problem)) else { return Vec::new() };
    problems.extend(schedule.faults().cloned());
    let mut arrows = HashMap::<&str, (Vec<String>, Vec<String>)>::new();
    for (earlier, later, wait) in plan::arrows(&schedule) {
        let (needs, follows) = arrows.entry(later).or_default();
        if wait == Wait::Needs { needs } else { follows }.push(earlier.to_owned());
    }
    let runs = Vec::from_iter(histories.iter().map(|history| (history, history.result())));
    let (mut squads, parked) = (Vec::new(), parked_squads(store));
    for (ids, phase) in schedule.phases().into_iter().zip(1..) {
        for id in ids {
            let team = store.definitions().team(id);
            problems.extend(team.as_ref().map_or_else(|problem| vec![problem.clone()], |team| team.problems.clone()));
            let Standing { state, reason, run } = at_present(id, working, approvals).unwrap_or_else(|| match &team {
                Err(problem) => Standing::broken(problem),
                Ok(team) => {
                    by_its_files(team, schedule.fault_of(id)).unwrap_or_else(|| by_its_runs(store, team, &runs))
                }
            });
            let is_parked = state == SquadState::Failed && parked.iter().any(|squad| squad == id);
            let state = if is_parked { SquadState::Parked } else { state };
            let members = Vec::from_iter(team.iter().flat_map(|team| &team.agents).map(|agent| agent.id.clone()));
            let ((needs, follows), agents) = (arrows.remove(id).unwrap_or_default(), members.len());
            squads.push(BoardSquad { id: id.to_owned(), phase, agents, members, needs, follows, state, reason, run });
        }
    }
    squads
}

fn at_present(squad: &str, working: &[AgentAtWork], approvals: &[Approval]) -> Option<Standing> {
    if let Some(Approval { agent, action, run, .. }) = approvals.iter().find(|it| is_under(&it.agent, squad)) {
        let reason = Some(format!("{agent} asks to {action}"));
        return Some(Standing { state: SquadState::Waiting, reason, run: Some(run.clone()) });
    }
    let worker = working.iter().find(|worker| worker.squad == squad)?;
    Some(Standing { state: SquadState::Working, reason: None, run: Some(worker.id.clone()) })
}

fn by_its_files(team: &Team, fault: Option<&Error>) -> Option<Standing> {
    let paused = || Standing { state: SquadState::Paused, reason: team.squad.paused_reason.clone(), run: None };
    let fault = fault.or(team.problems.first().filter(|_| team.agents.is_empty()));
    fault.map(Standing::broken).or_else(|| team.squad.paused.then(paused))
}

/// A squad that is skipped because it is stuck reads as stuck.
fn by_its_runs(store: &Store, team: &Team, runs: &[(&History, RunResult)]) -> Standing {
    let squad = &team.squad.id;
    let mut standings = runs.iter().filter_map(|(history, run)| Standing::after(history, run, squad)).peekable();
    let skipped = standings.next_if(|it| it.state == SquadState::Skipped);
    let last_work = standings.find(|it| it.state != SquadState::Skipped).or_else(|| {
        let id = team.agents.iter().filter_map(|agent| latest_run_of(store, &agent.address()).ok()?).max()?;
        let history = History::of(store, &id).ok()?;
        Standing::after(&history, &history.result(), squad)
    });
    match (last_work, skipped) {
        (Some(work), skipped) if work.state != SquadState::Idle || skipped.is_none() => work,
        (_, skipped) => skipped.unwrap_or_default(),
    }
}

impl Standing {
    fn broken(problem: &Error) -> Self {
        Self { state: SquadState::Broken, reason: Some(problem.message().to_owned()), run: None }
    }

    /// How `run` left `squad`, if it has come to it.
    fn after(history: &History, run: &RunResult, squad: &str) -> Option<Self> {
        let mut rows = Vec::<Job>::deserialize(&run.details["squads"]).unwrap_or_default();
        // A routine's row is named `SQUAD, routine NAME`.
        rows.retain(|row| row.squad.split(',').next() == Some(squad));
        let as_a_child = || {
            history.records.iter().find_map(|record| match record {
                Record::Value { key, value } if key.strip_suffix("#child") == Some(squad) => {
                    Job::deserialize(value).ok()
                }
                _ => None,
            })
        };
        let as_a_whole = || {
            let job = Job { status: Some(run.status), error: run.error.clone(), ..Job::default() };
            Label::of(run).involves(squad).then_some(job)
        };
        let worst = rows.into_iter().max_by_key(|row| (row.error.is_some(), row.status.is_some()));
        let Job { why, status, error, .. } = worst.or_else(as_a_child).or_else(as_a_whole)?;
        let state = match status {
            None => SquadState::Skipped,
            Some(RunStatus::Done | RunStatus::Running) => SquadState::Idle,
            Some(RunStatus::Blocked) => SquadState::Blocked,
            Some(RunStatus::Failed) => SquadState::Failed,
            Some(RunStatus::Waiting) => SquadState::Waiting,
            Some(RunStatus::Stopped | RunStatus::Cancelled | RunStatus::Interrupted) => SquadState::Stopped,
        };
        let reason = error.map(|error| error.message().to_owned()).or(status.is_none().then_some(why));
        Some(Self { state, reason, run: Some(run.id.clone()) })
    }
}
