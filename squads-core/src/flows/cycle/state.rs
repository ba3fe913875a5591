//! What one cycle leaves for the next.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::flows::squad::TakenTurn;
use crate::ops::inputs::Inputs;
use crate::store::Saved;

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
}

impl State {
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
    /// The turns of a run that a budget or a quota stopped.
    pub unfinished: Option<Vec<TakenTurn>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RoutineState {
    /// When it last ran, or else was first seen.
    pub since: Timestamp,
    pub has_run: bool,
    pub unfinished: Vec<TakenTurn>,
}
