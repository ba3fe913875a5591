//! Where each squad stands. Of an agent's memory only the time stamp is read, so this stays quick.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Activity, ListedSquad, Operation, Scope, autopilot};
use crate::error::{Error, Result};
use crate::model::Goal;
use crate::store::{FileDeps, Stamp, Store, Team};

/// Shows each squad's agents, goals and memory.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Status {
    /// Only this squad.
    pub squad: Option<String>,
}

/// Where the squads stand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StatusReport {
    /// By id.
    pub squads: Vec<SquadStatus>,
    /// The runs that are going on, and those of the last 24 hours.
    pub activity: Activity,
    /// Whether an autopilot is running.
    pub autopilot: bool,
    /// The files that could not be read.
    pub problems: Vec<Error>,
}

/// Where one squad stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SquadStatus {
    /// Who is in it.
    #[serde(flatten)]
    pub squad: ListedSquad,
    /// Why it is paused.
    pub paused_reason: Option<String>,
    /// The model or tier for its agents that name none.
    pub model: Option<String>,
    /// The skills it lists.
    pub skills: Vec<String>,
    /// The order in which its file chains its agents.
    pub pipeline: Vec<String>,
    /// Its goals, finished ones included.
    pub goals: Vec<Goal>,
    /// How many `state.md` files its memory holds.
    pub memory_entries: usize,
    /// When the newest of them changed.
    #[schemars(with = "Option<String>")]
    pub memory_changed: Option<Timestamp>,
}

impl Operation for Status {
    const NAME: &'static str = "status";
    type Output = StatusReport;

    fn apply(self, scope: &Scope<'_>) -> Result<StatusReport> {
        let (store, deps) = (scope.store, &mut FileDeps::default());
        let (teams, mut problems) = match &self.squad {
            Some(id) => store.definitions().team_with(deps, id).map(|team| (vec![team.clone()], team.problems))?,
            None => store.definitions().teams_with(deps)?,
        };
        let squads = teams.iter().map(|team| SquadStatus::of(team, store, deps, &mut problems)).collect();
        let activity = Activity::of(store, self.squad.as_deref())?;
        Ok(StatusReport { squads, activity, autopilot: autopilot::is_running(store), problems })
    }
}

impl SquadStatus {
    fn of(team: &Team, store: &Store, deps: &mut FileDeps, problems: &mut Vec<Error>) -> Self {
        let squad = &team.squad;
        let goals = store.definitions().goals_with(deps, squad).map_err(|problem| problems.push(problem));
        let states = states(store, deps, &squad.id).map_err(|problem| problems.push(problem)).unwrap_or_default();
        Self {
            squad: ListedSquad::of(team),
            paused_reason: squad.paused_reason.clone(),
            model: squad.models.default.clone(),
            skills: squad.skills.clone(),
            pipeline: squad.pipeline.clone(),
            goals: goals.unwrap_or_else(|()| squad.goals.clone()),
            memory_entries: states.len(),
            memory_changed: states.iter().filter_map(|state| state.modified.try_into().ok()).max(),
        }
    }
}

fn states(store: &Store, deps: &mut FileDeps, squad: &str) -> Result<Vec<Stamp>> {
    let folder = store.memory(squad);
    deps.list(&folder)?.iter().filter_map(|agent| deps.stat(&folder.join(agent).join("state.md")).transpose()).collect()
}
