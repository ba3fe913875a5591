//! One cycle of a company: routines, then the squads that have work, then the evaluation.
//!
//! Each job is a child flow that nobody attends. So one that a budget or a quota stops does not end the cycle. It goes
//! on when this run is resumed, or else from its bookmark, first thing in the next cycle.

pub(super) mod branch_routine;
mod due;
mod evaluation;
mod parameters;
mod pass;
mod report;
mod routines;
mod state;

use jiff::Timestamp;

use self::due::{Decision, DueCheck};
use self::evaluation::Judge;
pub use self::parameters::{Cycle, CycleScope};
pub use self::report::{CycleDetails, CycleJob, CycleTurn};
use self::state::State;
use crate::flow::{Flow, Outcome, Run};
use crate::github::Records;
use crate::ops::inputs::Sources;
use crate::ops::{note_broken_routines, squad_schedule};
use crate::store::{Saved, Store, files};
use crate::{Error, Result};

const LOCK: &str = "cycle.lock";

impl Flow for Cycle {
    const NAME: &'static str = "cycle";
    type Output = CycleDetails;

    fn target(&self) -> String {
        match self.scope {
            CycleScope::Due => "due squads",
            CycleScope::All => "all squads",
            CycleScope::Routines => "routines",
        }
        .to_owned()
    }

    async fn play(&self, run: &Run) -> Result<Outcome<CycleDetails>> {
        let _only_one = files::lock_soon(&run.store().writable_state(LOCK)?)?.ok_or_else(|| {
            Error::usage("another cycle is running in this workspace").with_hint("`squads sessions` lists it")
        })?;
        let mut rows = pass::play(run, self).await?;
        rows.extend(routines::waiting(run.store(), run.id())?);
        if run.options().dry_run {
            let skipped = rows.iter().filter(|row| row.status.is_none());
            skipped.for_each(|row| run.notice(format!("{} is skipped: {}", row.squad, row.why)));
        }
        Ok(report::outcome(rows, run.is_rehearsal()))
    }
}

impl Cycle {
    /// What the cycle would come to if it has nothing to do. It starts no run.
    pub fn idle(&self, store: &Store) -> Result<Option<Outcome<CycleDetails>>> {
        State::heed_clock(store)?;
        let (routines, problems) = routines::due(store)?;
        note_broken_routines(store, &problems)?;
        let state = State::read(store)?;
        let is_judging = self.evaluates()
            && Judge::find(store, &state)?.is_some()
            && !evaluation::waiting(store, &state)?.is_empty();
        if !routines.is_empty() || is_judging {
            return Ok(None);
        }
        let mut rows: Vec<CycleJob> = problems
            .into_iter()
            .map(|problem| CycleJob::broken("routine", problem))
            .chain(routines::waiting(store, "")?)
            .collect();
        if self.scope != CycleScope::Routines {
            let (sources, takes_all) = (Sources::read(store)?, self.scope == CycleScope::All);
            let due_check = DueCheck { store, state: &state, sources, run: "", takes_all };
            let schedule = squad_schedule(store)?;
            for squad in schedule.phases().concat() {
                let fault = schedule.fault_of(squad).cloned();
                rows.push(match fault.map_or_else(|| due_check.decide(squad), Decision::Broken) {
                    Decision::Due { .. } => return Ok(None),
                    Decision::Skip { why } => CycleJob::skipped(squad, why),
                    Decision::Broken(problem) => CycleJob::broken(squad, problem),
                });
            }
        }
        Ok(Some(report::outcome(rows, false)))
    }

    /// Whether a process is playing a cycle.
    pub fn is_running(store: &Store) -> bool {
        files::is_locked(&store.state(LOCK))
    }

    /// The id of the latest cycle's run.
    pub fn last(store: &Store) -> Result<Option<String>> {
        Ok(State::read(store)?.last_cycle)
    }

    /// The ids of the runs whose unfinished work a later cycle goes on with.
    pub fn bookmarked(store: &Store) -> Result<Vec<String>> {
        let State { squads, routines, .. } = State::read(store)?;
        let left = squads.into_values().map(|it| it.unfinished).chain(routines.into_values().map(|it| it.unfinished));
        let of_issues = Records::read(store)?.issues.into_values().map(|it| Some(it.unfinished?.bookmark));
        Ok(left.chain(of_issues).filter_map(|bookmark| Some(bookmark?.run()?.to_owned())).collect())
    }

    /// The first time of any routine after `time`.
    pub fn next_routine(store: &Store, time: Timestamp) -> Option<Timestamp> {
        routines::next_after(store, time)
    }
}
