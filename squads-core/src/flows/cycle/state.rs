//! What one cycle leaves for the next.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::report::CycleDetails;
use crate::flow::Bookmark;
use crate::ops::inputs::Inputs;
use crate::store::{Saved, Store};
use crate::{Result, RunResult, RunStatus};

/// A clock that is set back by less is waited for, so that no routine runs twice for one of its times.
const LONGEST_SETBACK: SignedDuration = SignedDuration::from_hours(3);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// The run that a restarted autopilot takes up, if it was cut short.
    pub last_cycle: Option<String>,
    pub squads: BTreeMap<String, SquadState>,
    pub routines: BTreeMap<String, RoutineState>,
}

impl Saved for State {
    const FILE: &'static str = "cycles.json";
    const VERSION: u64 = 2;
}

impl State {
    /// Takes what a wrong clock dated far ahead to have happened just now. Else nothing would be due until then.
    pub fn heed_clock(store: &Store) -> Result<()> {
        let now = Timestamp::now();
        Self::change(store, |Self { squads, routines, .. }| {
            let runs = squads.values_mut().filter_map(|squad| squad.last_run.as_mut());
            let times = runs.chain(routines.values_mut().map(|routine| &mut routine.since));
            times.filter(|time| time.duration_since(now) > LONGEST_SETBACK).for_each(|time| *time = now);
        })
    }

    pub fn squad(&mut self, id: &str) -> &mut SquadState {
        self.squads.entry(id.to_owned()).or_default()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SquadState {
    /// Its inputs when its last run began.
    pub seen: Inputs,
    pub last_run: Option<Timestamp>,
    /// Whether its last run said that work remains.
    pub continues: bool,
    pub is_blocked: bool,
    /// How many of its runs have failed in a row.
    pub failures: u32,
    /// Whether feedback on its last run is worth another. That on a run for feedback is not, or there would be no end.
    pub earns_follow_up: bool,
    pub has_feedback: bool,
    pub is_unjudged: bool,
    /// The cycle in which it waits for a person.
    pub waits_in: Option<String>,
    /// Where a budget, a quota or an outage stopped its run.
    pub unfinished: Option<Bookmark>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RoutineState {
    /// When it last ran, or else was first seen.
    pub since: Timestamp,
    pub has_run: bool,
    pub unfinished: Option<Bookmark>,
    /// The cycle in which it waits for a person.
    pub waits_in: Option<String>,
}

impl RoutineState {
    pub fn at(since: Timestamp, has_run: bool) -> Self {
        Self { since, has_run, unfinished: None, waits_in: None }
    }
}

/// Why a job that `waits_in` a cycle is not due, as long as that cycle still waits.
pub fn still_waiting(store: &Store, waits_in: Option<&str>) -> Option<String> {
    // A cycle has the status of its first unfinished job, and a later one may be what waits.
    let has_waiting_job = |cycle: RunResult| {
        let details = CycleDetails::deserialize(cycle.details);
        details.is_ok_and(|it| it.squads.iter().any(|job| job.status == Some(RunStatus::Waiting)))
    };
    let is_waiting = |id: &&str| store.run_result(id).is_ok_and(has_waiting_job) && !store.was_undone(id);
    waits_in.filter(is_waiting).map(|run| format!("it waits for a person, and then for `squads resume {run}`"))
}
