//! One cycle of a company: routines, then the squads that have work, then the evaluation.
//!
//! Each job is one effect around its steps. So a job that a budget or a quota stops does not end the
//! cycle, and a resumed cycle finds it stopped as before. Its turns are kept, and it goes first next time.

mod due;
mod evaluation;
mod leg;
mod report;
mod routines;
mod state;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::due::{Decision, DueCheck};
use self::evaluation::Judge;
use self::leg::Leg;
use self::report::Row;
pub(super) use self::routines::next_after as next_routine;
use self::state::State;
use super::{Flow, Outcome, Run};
use crate::error::{Error, Result};
use crate::journal::RunStatus;
use crate::ops::inputs::Sources;
use crate::ops::squad_schedule;
use crate::store::{Saved, Store, files};

/// Runs the squads that have work in their order, and has the company squad judge the results.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cycle {
    /// What to run.
    pub scope: CycleScope,
    /// How many squads may run at once. The default is 2.
    pub max_parallel: Option<usize>,
    /// Whether a squad's members work at the same time.
    pub parallel: bool,
    /// Whether verifiers check their squads' work. They do, unless this is false.
    pub verify: Option<bool>,
    /// Whether the results are judged. They are, unless this is false.
    pub evaluate: Option<bool>,
}

/// What a cycle runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CycleScope {
    /// The routines and the squads that are due.
    #[default]
    Due,
    /// Every squad that is not paused.
    All,
    /// Only the routines that are due.
    Routines,
}

impl Flow for Cycle {
    const NAME: &'static str = "cycle";

    fn target(&self) -> String {
        match self.scope {
            CycleScope::Due => "due squads",
            CycleScope::All => "all squads",
            CycleScope::Routines => "routines",
        }
        .to_owned()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let _only_one = files::lock_soon(&run.store().writable_state("cycle.lock")?)?.ok_or_else(|| {
            Error::usage("another cycle is running in this workspace").with_hint("`squads sessions` lists it")
        })?;
        let mut rows: Vec<Row> = Vec::new();
        // A cycle that was stopped and is then resumed takes a further leg, for what the last one left.
        for number in 1.. {
            let prefix = if number == 1 { String::new() } else { format!("leg-{number}/") };
            let end = format!("{prefix}#end");
            let had_ended = run.journal.can_replay(&end);
            rows.retain(|row| row.status().is_some_and(RunStatus::is_final));
            rows = Leg::begin(run, self, prefix, rows).await?.play().await?;
            if rows.iter().any(|row| row.status() == Some(RunStatus::Waiting)) {
                break;
            }
            run.effect(&end, async || Ok(())).await?;
            if !had_ended || rows.iter().filter_map(Row::status).all(RunStatus::is_final) {
                break;
            }
        }
        rows.extend(routines::waiting(run.store(), run.id())?);
        if run.options.dry_run {
            let skipped = rows.iter().filter(|row| row.work.is_none());
            skipped.for_each(|row| run.notice(format!("{} is skipped: {}", row.squad, row.why)));
        }
        Ok(report::outcome(rows, run.is_rehearsal()))
    }
}

impl Cycle {
    /// What the cycle would come to if it has nothing to do. It starts no run.
    pub(super) fn idle(&self, store: &Store) -> Result<Option<Outcome>> {
        State::heed_clock(store)?;
        let (routines, problems) = routines::due(store)?;
        let state = State::read(store)?;
        let is_judging = self.judge(store, &state)?.is_some() && !evaluation::waiting(store, &state)?.is_empty();
        if !routines.is_empty() || is_judging {
            return Ok(None);
        }
        let mut rows: Vec<Row> =
            problems.into_iter().map(broken_routine).chain(routines::waiting(store, "")?).collect();
        if self.scope != CycleScope::Routines {
            let (sources, takes_all) = (Sources::read(store)?, self.scope == CycleScope::All);
            let due_check = DueCheck { store, state: &state, sources, run: "", takes_all };
            let schedule = squad_schedule(store)?;
            for squad in schedule.phases().concat() {
                let fault = schedule.fault_of(squad).cloned();
                rows.push(match fault.map_or_else(|| due_check.decide(squad), Decision::Broken) {
                    Decision::Due { .. } => return Ok(None),
                    Decision::Skip { why } => Row::skipped(squad, why),
                    Decision::Broken(problem) => broken(squad, problem),
                });
            }
        }
        Ok(Some(report::outcome(rows, false)))
    }

    fn judge(&self, store: &Store, state: &State) -> Result<Option<Judge>> {
        let evaluates = self.evaluate != Some(false) && self.scope != CycleScope::Routines;
        if evaluates { Judge::find(store, state) } else { Ok(None) }
    }
}

fn broken(squad: &str, problem: Error) -> Row {
    Row::ran(squad, "a file needs mending", problem.into())
}

fn broken_routine(problem: Error) -> Row {
    broken("routine", problem)
}

/// The latest cycle of an autopilot.
pub(super) fn last(store: &Store) -> Result<Option<String>> {
    Ok(State::read(store)?.last_cycle)
}
