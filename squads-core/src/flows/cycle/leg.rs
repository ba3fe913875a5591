//! One pass through a cycle's jobs.

use std::cell::{Cell, RefCell};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::due::{Decision, DueCheck, seen_now};
use super::evaluation::{self, Judge, PendingEvaluations};
use super::report::Row;
use super::routines::{self, SquadRoutine};
use super::state::{Place, RoutineState, SquadState, State};
use super::{Cycle, CycleScope, broken, broken_routine};
use crate::error::{Error, ErrorKind, Result};
use crate::flows::Run;
use crate::flows::squad::{Crew, Refusals, SquadJob, Work, ends_the_cycle};
use crate::journal::RunStatus;
use crate::model::{Money, Routine};
use crate::ops::inputs::Sources;
use crate::ops::squad_schedule;
use crate::schedule::{Node, NodeOutcome, Schedule};
use crate::store::Saved;

const USUAL_MAX_PARALLEL: usize = 2;

/// What a leg finds when it begins.
#[derive(Serialize, Deserialize)]
struct Survey {
    squads: Vec<Node>,
    routines: routines::Due,
    broken_routines: Vec<Error>,
    /// The squads that an earlier cycle could not finish.
    unfinished: Vec<String>,
    judge: Option<Judge>,
    /// For the evaluation.
    kept_back: Money,
}

impl Survey {
    fn take(run: &Run, cycle: &Cycle) -> Result<Self> {
        let store = run.store();
        State::heed_clock(store)?;
        let squads: Vec<Node> = squad_schedule(store)?.nodes().cloned().collect();
        let takes_all = cycle.scope == CycleScope::All;
        let (routines, broken_routines) = if takes_all { Default::default() } else { routines::due(store)? };
        State::change(store, |state| state.last_cycle = Some(run.id().to_owned()))?;
        let state = State::read(store)?;
        let judge = cycle.judge(store, &state)?;
        let needed = judge.as_ref().map_or(Money::ZERO, |judge| judge.likely_cost(run, squads.len() - 1));
        // Work gets at least half, unless results are already waiting because their evaluation did not fit.
        let half = Money::from_micros(run.headroom()?.micros() / 2);
        let kept_back = if evaluation::waiting(store, &state)?.is_empty() { needed.min(half) } else { needed };
        let unfinished = state.squads.into_iter().filter_map(|(id, state)| state.unfinished.map(|_| id)).collect();
        Ok(Self { squads, routines, broken_routines, unfinished, judge, kept_back })
    }
}

pub struct Leg<'a> {
    run: &'a Run,
    cycle: &'a Cycle,
    /// Of all its keys.
    prefix: String,
    survey: Survey,
    refusals: Refusals,
    rows: RefCell<Vec<Row>>,
    /// The squads that an earlier leg has dealt with.
    settled: Vec<String>,
}

impl<'a> Leg<'a> {
    pub async fn begin(run: &'a Run, cycle: &'a Cycle, prefix: String, earlier: Vec<Row>) -> Result<Self> {
        let survey = run.effect(&format!("{prefix}#survey"), async || Survey::take(run, cycle)).await?;
        let settled = earlier.iter().map(|row| row.squad.clone()).collect();
        Ok(Self { run, cycle, prefix, survey, refusals: Refusals::default(), rows: earlier.into(), settled })
    }

    pub async fn play(self) -> Result<Vec<Row>> {
        let Survey { squads, routines, broken_routines, unfinished, judge, kept_back } = &self.survey;
        self.run.keep_back(*kept_back);
        self.rows.borrow_mut().extend(broken_routines.iter().cloned().map(broken_routine));
        for (number, (scheduled, state)) in (1..).zip(routines) {
            self.routine(&format!("{}{}#routine-{number}", self.prefix, scheduled.squad), scheduled, state).await?;
        }
        if self.cycle.scope != CycleScope::Routines {
            let schedule = Schedule::with_faults("squad", squads.iter().cloned())?;
            self.drive(&schedule, |squad| unfinished.iter().any(|id| id == squad)).await?;
            self.drive(&schedule, |squad| unfinished.iter().all(|id| id != squad)).await?;
        }
        self.run.keep_back(Money::ZERO);
        if let Some(judge) = judge {
            self.evaluate(judge).await?;
        }
        Ok(self.rows.into_inner())
    }

    /// Visits the squads that `is_picked`. One that has not succeeded holds back those that need it.
    async fn drive(&self, schedule: &Schedule, is_picked: impl Fn(&str) -> bool) -> Result<()> {
        let is_open = |squad: &str| is_picked(squad) && self.settled.iter().all(|id| id != squad);
        // After an error that ends the cycle, no squad may be judged by the state that it left.
        let has_ended = Cell::new(false);
        let visit = async |squad: &str| {
            if has_ended.get() {
                return Err(None);
            }
            if is_open(squad) {
                let row = match schedule.fault_of(squad) {
                    Some(fault) => Some(broken(squad, fault.clone())),
                    None => self.squad(squad).await.inspect_err(|_| has_ended.set(true)).map_err(Some)?,
                };
                self.rows.borrow_mut().extend(row);
            }
            self.status_of(squad).filter(|status| *status != RunStatus::Done).map_or(Ok(()), |_| Err(None))
        };
        let first = self.rows.borrow().len();
        let limit = self.cycle.max_parallel.unwrap_or(USUAL_MAX_PARALLEL);
        for (squad, outcome) in schedule.drive(limit, |squad, _| visit(squad)).await {
            match outcome {
                NodeOutcome::Failed(Some(error)) => return Err(error),
                NodeOutcome::Skipped { failed } if is_open(squad) => {
                    let what =
                        if self.status_of(&failed).is_some_and(RunStatus::is_final) { "succeed" } else { "finish" };
                    self.rows
                        .borrow_mut()
                        .push(Row::skipped(squad, format!("it needs {failed}, which did not {what}")));
                }
                _ => {}
            }
        }
        let order = schedule.phases().concat();
        self.rows.borrow_mut()[first..].sort_by_key(|row| order.iter().position(|squad| *squad == row.squad));
        Ok(())
    }

    fn status_of(&self, squad: &str) -> Option<RunStatus> {
        self.rows.borrow().iter().rfind(|row| row.squad == squad)?.status()
    }

    /// Runs a squad if it is due now, when all that it waits for has ended.
    async fn squad(&self, squad: &str) -> Result<Option<Row>> {
        let (run, store, key) = (self.run, self.run.store(), format!("{}{squad}", self.prefix));
        let decide = async || {
            let state = State::read(store)?;
            // A squad that only evaluates does its own work by evaluating, when there is other work to judge.
            let only_judges =
                self.survey.judge.as_ref().is_some_and(|judge| judge.squad == squad && !judge.has_other_work);
            let others_worked = self.rows.borrow().iter().any(|row| row.work.is_some());
            if only_judges && (others_worked || !evaluation::waiting(store, &state)?.is_empty()) {
                return Ok(None);
            }
            let takes_all = self.cycle.scope == CycleScope::All;
            Ok(Some(
                DueCheck { store, state: &state, sources: Sources::read(store)?, run: run.id(), takes_all }
                    .decide(squad),
            ))
        };
        let (why, state) = match run.effect(&format!("{key}#due"), decide).await? {
            Some(Decision::Due { why, state }) => (why, state),
            Some(Decision::Skip { why }) => return Ok(Some(Row::skipped(squad, why))),
            Some(Decision::Broken(problem)) => return Ok(Some(broken(squad, problem))),
            None => return Ok(None),
        };
        let job = SquadJob { carried: state.unfinished.clone().unwrap_or_default(), ..self.job(squad) };
        self.take_over(&key, state.stopped_in.as_ref())?;
        let work = self.attempt(&key, &job, async |crew| crew.work().await).await?;
        if work.status == RunStatus::Waiting {
            State::change(store, |state| state.squad(squad).waits_in = Some(run.id().to_owned()))?;
        } else {
            let stopped_in = self.place(&key, state.stopped_in.as_ref());
            let after = SquadState { stopped_in, ..state }.after(&work, self.is_judged(squad));
            self.settle(&key, |state| *state.squad(squad) = after).await?;
        }
        Ok(Some(Row::ran(squad, why, work)))
    }

    async fn routine(&self, key: &str, scheduled: &SquadRoutine, before: &RoutineState) -> Result<()> {
        let (store, SquadRoutine { squad, routine }) = (self.run.store(), scheduled);
        // A plain run of the whole squad also answers whatever has changed for it.
        let is_plain = routine.agents.is_empty() && routine.extra.is_empty();
        let look = async || Ok(seen_now(store, squad).ok());
        let seen = self.run.effect(&format!("{key}#seen"), look).await?.filter(|_| is_plain);
        self.take_over(key, before.stopped_in.as_ref().filter(|_| !routine.extra.contains_key("loop")))?;
        let work =
            self.dispatch(key, routine, SquadJob { carried: before.unfinished.clone(), ..self.job(squad) }).await?;
        let (stopped_in, ran) = (self.place(key, before.stopped_in.as_ref()), RoutineState::at(Timestamp::now(), true));
        let change = |state: &mut State| {
            let after = match work.status {
                RunStatus::Stopped => RoutineState { unfinished: work.turns.clone(), stopped_in, ..before.clone() },
                RunStatus::Waiting => RoutineState { waits_in: Some(self.run.id().to_owned()), ..ran },
                _ => ran,
            };
            state.routines.insert(scheduled.id(), after);
            if let Some(seen) = seen.filter(|_| work.status.is_final()) {
                let ran = SquadState { seen, ..SquadState::default() };
                *state.squad(squad) = ran.after(&work, self.is_judged(squad));
            }
        };
        // A routine that waits is settled when this run is resumed.
        if work.status == RunStatus::Waiting {
            State::change(store, change)?
        } else {
            self.settle(key, change).await?
        };
        let why = format!("its time has come: {}", routine.schedule);
        self.rows.borrow_mut().push(Row::ran(&format!("{squad}, routine {}", routine.name), why, work));
        Ok(())
    }

    /// Does what a routine's keys ask for.
    async fn dispatch(&self, key: &str, routine: &Routine, job: SquadJob) -> Result<Work> {
        if routine.extra.contains_key("loop") {
            return crate::flows::goal_loop::run_routine(self.run, key, &job.squad, routine).await;
        }
        if routine.extra.contains_key("wiki") {
            return crate::flows::wiki::run_routine(self.run, key, routine).await;
        }
        let task = routine.extra.get("task").and_then(|task| task.as_str()).map(str::to_owned);
        let job = SquadJob { agents: routine.agents.clone(), model: routine.model.clone(), task, ..job };
        self.attempt(key, &job, async |crew| crew.work().await).await
    }

    async fn evaluate(&self, judge: &Judge) -> Result<()> {
        let (key, job) = (format!("{}{}#evaluation", self.prefix, judge.squad), self.job(&judge.squad));
        let read = async || PendingEvaluations::read(self.run.store(), judge, &job.unsaved_results);
        let pending = self.run.effect(&format!("{key}#docket"), read).await?;
        let row = match pending.squads().join(", ") {
            _ if pending.squads().is_empty() && self.rows.borrow().iter().any(|row| row.squad == judge.squad) => None,
            none if none.is_empty() => Some(Row::skipped(&judge.squad, "there is no new result to judge")),
            squads => {
                let work =
                    self.attempt(&key, &job, async |crew| evaluation::evaluate(crew, judge, &pending).await).await?;
                Some(Row { is_evaluation: true, ..Row::ran(&judge.squad, format!("it judges {squads}"), work) })
            }
        };
        self.rows.borrow_mut().extend(row);
        Ok(())
    }

    fn job(&self, squad: &str) -> SquadJob {
        let rows = self.rows.borrow();
        let results = rows.iter().filter_map(|row| Some((row.squad.clone(), row.work.as_ref()?.output.clone())));
        SquadJob {
            squad: squad.to_owned(),
            parallel: self.cycle.parallel,
            is_unattended: true,
            skips_verifiers: self.cycle.verify == Some(false),
            unsaved_results: results.filter(|(_, result)| !result.is_empty() && !self.run.remembers()).collect(),
            ..SquadJob::default()
        }
    }

    /// Has the job `key` go on with the turn that an earlier try left half-way.
    fn take_over(&self, key: &str, earlier: Option<&Place>) -> Result<()> {
        earlier.map_or(Ok(()), |it| self.run.journal.adopt_unfinished(self.run.store(), &it.run, &it.key, key))
    }

    /// Where a later try finds the records of the job `key`. A cycle that got no answer at all is not kept.
    fn place(&self, key: &str, earlier: Option<&Place>) -> Option<Place> {
        let is_kept = self.run.journal.tally().has_used_tokens();
        if is_kept { Some(Place { run: self.run.id().to_owned(), key: key.to_owned() }) } else { earlier.cloned() }
    }

    fn is_judged(&self, squad: &str) -> bool {
        self.cycle.evaluate != Some(false) && self.survey.judge.as_ref().is_none_or(|judge| judge.judges(squad))
    }

    /// Does a job as one effect. Most of what ends it early is its own outcome, and leaves the other jobs to run.
    async fn attempt(
        &self,
        key: &str,
        job: &SquadJob,
        work: impl AsyncFnOnce(&Crew<'_>) -> Result<Work>,
    ) -> Result<Work> {
        let crew = Crew::new(self.run, key, job, &self.refusals);
        let act = async || {
            let work = match work(&crew).await {
                Err(error) if error.kind() == ErrorKind::Waiting || ends_the_cycle(&error) => return Err(error),
                ended => ended.unwrap_or_else(Work::from),
            };
            Ok(Work { turns: crew.turns(), ..work })
        };
        match self.run.effect(&format!("{key}#work"), act).await {
            // Not journaled, since a person's answer belongs to this run, and the job goes on when it is resumed.
            Err(error) if error.kind() == ErrorKind::Waiting => Ok(Work { turns: crew.turns(), ..error.into() }),
            work => work,
        }
    }

    async fn settle(&self, key: &str, change: impl FnOnce(&mut State)) -> Result<()> {
        self.run.effect(&format!("{key}#settle"), async || State::change(self.run.store(), change)).await
    }
}
