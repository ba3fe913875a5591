//! Work that runs by the clock, in local time. However many of its times were missed, a routine runs once.

use croner::Cron;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::due::cooldown_end;
use super::report::CycleJob;
use super::state::{RoutineState, State, still_waiting};
use crate::model::Routine;
use crate::store::{Saved, Store, Team};
use crate::{Error, Result};

/// A routine that is first seen within its minute still runs.
const GRACE: SignedDuration = SignedDuration::from_mins(1);

#[derive(Serialize, Deserialize)]
pub struct SquadRoutine {
    pub squad: String,
    pub routine: Routine,
}

impl SquadRoutine {
    /// A routine whose time or agents are edited is a new one, and has missed nothing.
    pub fn id(&self) -> String {
        let Routine { name, schedule, agents, .. } = &self.routine;
        format!("{}/{name} [{}] {schedule}", self.squad, agents.join(" "))
    }

    fn next_after(&self, time: Timestamp) -> Result<Timestamp> {
        let Routine { name, schedule, .. } = &self.routine;
        let next = schedule
            .parse::<Cron>()
            .and_then(|cron| cron.find_next_occurrence(&time.to_zoned_datetime(TimeZone::system()), false));
        next.map(|next| next.timestamp()).map_err(|error| {
            Error::file(format!("the schedule `{schedule}` of `{name}` in {} cannot be kept: {error}", self.squad))
                .with_hint("give five fields, like `0 9 * * 1` for Mondays at nine")
        })
    }
}

/// Routines whose time has come, each with its state.
pub type Due = Vec<(SquadRoutine, RoutineState)>;

/// The routines that are due, in the order of their priority, and what is wrong with those that never can be.
pub fn due(store: &Store) -> Result<(Due, Vec<Error>)> {
    let (all, now) = (all(store)?, Timestamp::now());
    State::change(store, |state| {
        let (mut due, mut problems) = (Vec::new(), Vec::new());
        for scheduled in all {
            let first_seen = RoutineState::at(now - GRACE, false);
            let state = state.routines.entry(scheduled.id()).or_insert(first_seen);
            let is_cool =
                cooldown_end(state.has_run.then_some(state.since), scheduled.routine.cooldown_seconds, now).is_none();
            match scheduled.next_after(state.since) {
                Ok(next) if next <= now && is_cool && still_waiting(store, state.waits_in.as_deref()).is_none() => {
                    due.push((scheduled, state.clone()))
                }
                Ok(_) => {}
                Err(problem) => problems.push(problem),
            }
        }
        due.sort_by_key(|(scheduled, _)| scheduled.routine.priority.unwrap_or(i64::MAX));
        (due, problems)
    })
}

/// A row for each routine that waits for a person in another cycle than `own`.
pub fn waiting(store: &Store, own: &str) -> Result<Vec<CycleJob>> {
    let row = |(id, state): (String, RoutineState)| {
        let why = still_waiting(store, state.waits_in.as_deref().filter(|run| *run != own))?;
        Some(CycleJob::skipped(&id.split(" [").next()?.replacen('/', ", routine ", 1), why))
    };
    Ok(State::read(store)?.routines.into_iter().filter_map(row).collect())
}

/// The first time of any routine after `time`, and after its cooldown.
pub fn next_after(store: &Store, time: Timestamp) -> Option<Timestamp> {
    let states = State::read(store).unwrap_or_default().routines;
    let next = |scheduled: &SquadRoutine| {
        let last_run = states.get(&scheduled.id()).filter(|state| state.has_run).map(|state| state.since);
        scheduled.next_after(cooldown_end(last_run, scheduled.routine.cooldown_seconds, time).unwrap_or(time)).ok()
    };
    all(store).ok()?.iter().filter_map(next).min()
}

fn all(store: &Store) -> Result<Vec<SquadRoutine>> {
    let (teams, _) = store.definitions().teams()?;
    let of = |team: &Team| {
        let scheduled = |routine| SquadRoutine { squad: team.squad.id.clone(), routine };
        of_team(team).filter(|routine| routine.enabled).map(scheduled).collect::<Vec<_>>()
    };
    Ok(teams.iter().filter(|team| !team.squad.paused).flat_map(of).collect())
}

/// A `schedule` key and a `cron:` trigger are routines by another name.
fn of_team(team: &Team) -> impl Iterator<Item = Routine> {
    let routine = |name: &str, schedule: Option<&str>, agent: Option<&String>, cooldown_seconds| {
        let (name, schedule) = (name.to_owned(), schedule?.trim().trim_matches(['"', '\'']).to_owned());
        let agents = agent.into_iter().cloned().collect();
        Some(Routine { name, schedule, agents, cooldown_seconds, enabled: true, ..Routine::default() })
    };
    let squad = &team.squad;
    let own = routine("schedule", squad.schedule.as_deref(), None, squad.cooldown_seconds);
    let agents = team.agents.iter();
    let agents =
        agents.filter_map(move |it| routine(&it.id, it.schedule.as_deref(), Some(&it.id), it.cooldown_seconds));
    let triggers = squad.triggers.iter().filter_map(move |it| {
        routine(&it.name, it.condition.as_deref()?.strip_prefix("cron:"), it.agent.as_ref(), it.cooldown_seconds)
    });
    squad.routines.iter().cloned().chain(own).chain(agents).chain(triggers)
}
