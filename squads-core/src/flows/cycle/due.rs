//! Decides from files alone whether a squad has work, and says why.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::report::CycleJob;
use super::state::{SquadState, State, still_waiting};
use crate::flows::squad::{busy_with, latest_result};
use crate::model::{Agent, Routine};
use crate::ops::inputs::{self, Inputs, Sources};
use crate::store::{Store, Team};
use crate::{Error, Result, RunStatus};

pub const ONLY_ROUTINES: &str = "it works only through its routines, each when it is due";
const PARKING_FAILURES: u32 = 2;
const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub enum Decision {
    /// With the squad's state as this run finds and sees it.
    Due {
        why: String,
        state: SquadState,
    },
    Skip {
        why: String,
    },
    Broken(Error),
}

/// What a decision is made from, besides the squad's files.
pub struct DueCheck<'a> {
    pub store: &'a Store,
    pub state: &'a State,
    pub sources: Sources<'a>,
    /// The run that asks.
    pub run: &'a str,
    /// Whether all squads were asked for, with work or without.
    pub takes_all: bool,
}

impl DueCheck<'_> {
    pub fn decide(&self, squad: &str) -> Decision {
        self.store.definitions().team(squad).and_then(|team| self.of(&team)).unwrap_or_else(Decision::Broken)
    }

    fn of(&self, team: &Team) -> Result<Decision> {
        let (squad, now) = (&team.squad, Timestamp::now());
        let before = self.state.squads.get(&squad.id).cloned().unwrap_or_default();
        let skip = |why: &str| Ok(Decision::Skip { why: why.to_owned() });
        if let Some(why) = obstacle(self.store, &squad.id, self.run)? {
            return skip(&why);
        }
        if team.agents.is_empty() {
            return team.problems.first().map_or_else(|| skip("it has no agents"), |problem| Err(problem.clone()));
        }
        if let Some(why) = still_waiting(self.store, before.waits_in.as_deref()) {
            return skip(&why);
        }
        if before.unfinished.is_some() {
            return Ok(Decision::Due { why: "it goes on from where it was stopped".into(), state: before });
        }
        if let Some(end) = cooldown_end(before.last_run, squad.cooldown_seconds, now).filter(|_| !self.takes_all) {
            return skip(&format!("it is cooling down until {}", end.strftime("%F %R UTC")));
        }

        let seen = seen_by(self.store, &self.sources, team)?;
        let due = |why: &str, earns_follow_up, failures| {
            let state = SquadState { seen: seen.clone(), earns_follow_up, failures, ..before.clone() };
            Ok(Decision::Due { why: why.to_owned(), state })
        };
        let changes: Vec<_> =
            seen.iter().filter(|(what, sum)| before.seen.get(*what) != Some(sum)).map(|it| it.0).collect();
        // A result that only answers feedback is worth reading, but must not start the round of feedback again.
        let is_echo =
            |what: &str| self.state.squads.iter().any(|(id, state)| !state.earns_follow_up && what == new_result(id));
        let has_open_goals = || Ok::<_, Error>(self.store.definitions().goals(squad)?.iter().any(|goal| !goal.done));
        match (before.last_run, changes.iter().find(|what| !is_echo(what)), changes.first()) {
            _ if self.takes_all => due("all squads were asked for", true, 0),
            _ if only_loops(team) && !has_open_goals()? => skip(ONLY_ROUTINES),
            (None, ..) => due("it has not run yet", true, 0),
            (_, Some(change), _) => due(change, true, 0),
            (_, _, Some(echo)) => due(echo, false, 0),
            _ if before.is_blocked => skip("it is blocked, and waits for its inputs to change"),
            _ if before.is_parked() => skip("it failed twice in a row, and waits for its inputs to change"),
            _ if before.failures > 0 => due("its last run failed", before.earns_follow_up, before.failures),
            _ if before.continues => due("it said that work remains", true, 0),
            _ if before.has_feedback => due("it has feedback on its last run", false, 0),
            (Some(last), ..) if now.duration_since(last) >= DAY && has_open_goals()? => {
                due("it has open goals, and last ran over a day ago", false, 0)
            }
            _ => skip("nothing has changed since its last run"),
        }
    }
}

/// Why the run `own` must leave `squad` alone just now, whether or not it has work.
pub fn obstacle(store: &Store, squad: &str, own: &str) -> Result<Option<String>> {
    let defined = store.definitions().squad(squad)?;
    if defined.paused {
        return Ok(Some(
            defined.paused_reason.as_ref().map_or("it is paused".into(), |why| format!("it is paused: {why}")),
        ));
    }
    Ok(busy_with(store, squad, own)?.first().map(|(run, _)| format!("the run {run} is working on it")))
}

/// Such a squad is meant to work on branches, and an ordinary run of it would edit the checkout.
fn only_loops(team: &Team) -> bool {
    let loops = team.squad.routines.iter().filter(|routine| routine.job().is_some());
    let takes = |routine: &Routine, agent: &Agent| match &routine.agents[..] {
        [] => routine.extra.contains_key("issues"),
        names => names.iter().any(|name| agent.answers_to(name)),
    };
    team.agents.iter().all(|agent| loops.clone().any(|routine| takes(routine, agent)))
}

/// The inputs of `squad` as they are now, with the results of the squads that it needs.
pub fn seen_now(store: &Store, squad: &str) -> Result<Inputs> {
    seen_by(store, &Sources::read(store)?, &store.definitions().team(squad)?)
}

fn seen_by(store: &Store, sources: &Sources<'_>, team: &Team) -> Result<Inputs> {
    let mut seen = sources.inputs_of(team)?;
    for id in sources.needed_by(team) {
        seen.extend(latest_result(store, id)?.map(|result| (new_result(id), inputs::checksum([&*result]))));
    }
    Ok(seen)
}

fn new_result(squad: &str) -> String {
    format!("{squad} has a new result")
}

/// When a cooldown ends, if it has not yet.
pub fn cooldown_end(last_run: Option<Timestamp>, seconds: Option<u64>, now: Timestamp) -> Option<Timestamp> {
    let length = SignedDuration::from_secs(seconds?.try_into().unwrap_or(i64::MAX));
    Some(last_run?.checked_add(length).unwrap_or(Timestamp::MAX)).filter(|end| *end > now)
}

impl SquadState {
    pub fn is_parked(&self) -> bool {
        self.failures >= PARKING_FAILURES
    }

    /// The state once the job of `row` has been done.
    pub fn after(self, row: &CycleJob, is_judged: bool) -> Self {
        if !row.is_final() {
            return Self { unfinished: row.bookmark.clone(), ..self };
        }
        Self {
            last_run: Some(Timestamp::now()),
            continues: row.continues,
            is_blocked: row.status == Some(RunStatus::Blocked),
            failures: if row.status == Some(RunStatus::Failed) { self.failures + 1 } else { 0 },
            has_feedback: false,
            is_unjudged: is_judged && row.turns.iter().any(|turn| !turn.failed),
            unfinished: None,
            waits_in: None,
            ..self
        }
    }
}
