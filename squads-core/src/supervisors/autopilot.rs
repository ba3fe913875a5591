//! Cycle after cycle, until it is cancelled.
//!
//! It is no run itself. A cycle that has work is one, and an idle cycle leaves only a count, so nothing
//! grows while nothing happens.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Supervisor;
use super::answers::Answers;
use crate::error::{Error, ErrorKind, Result};
use crate::flow::{Flow, Outcome, Playable, Player, announce_inbox};
use crate::flows::{Cycle, CycleDetails, CycleScope};
use crate::journal::{History, RunResult, RunStatus};
use crate::model::{Money, Usage};
use crate::ops::{autopilot, count_idle_cycle};
use crate::step::Event;
use crate::store::files;

const USUAL_INTERVAL_MINUTES: f64 = 30.0;
/// How soon an answer to a request is noticed.
const ANSWER_POLL: Duration = Duration::from_millis(500);
/// A timer stands still while the machine sleeps, and routines get edited, so the clock is read this often.
const LONGEST_NAP: Duration = Duration::from_secs(20);

/// Runs a cycle at each interval, and each routine at its time, until it is cancelled.
///
/// Between cycles it resumes the runs whose requests have been answered.
/// The budget is that of each cycle. The result is the last cycle's, with the cost of all.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Autopilot {
    /// The minutes from the end of one cycle to the start of the next. The default is 30.
    pub interval_minutes: Option<f64>,
    /// Whether to end after one cycle, as a rehearsal does unless `cycles` is given.
    pub once: bool,
    /// Ends after so many cycles.
    pub cycles: Option<u64>,
    /// How many squads may run at once. The default is 2.
    pub max_parallel: Option<usize>,
    /// Whether a squad's members work at the same time.
    pub parallel: bool,
    /// Whether verifiers check their squads' work. They do, unless this is false.
    pub verify: Option<bool>,
    /// Whether the results are judged. They are, unless this is false.
    pub evaluate: Option<bool>,
}

impl Supervisor for Autopilot {
    const NAME: &'static str = "autopilot";
    type Details = CycleDetails;

    async fn supervise(self, player: &Player) -> Result<RunResult> {
        let (store, link, is_rehearsal) = (&player.host.store, &player.link, player.options.is_rehearsal());
        let interval = self.interval()?;
        let last = if self.once { Some(1) } else { self.cycles.or(is_rehearsal.then_some(1)) };
        let _only_one = files::lock_soon(&store.writable_state(autopilot::LOCK)?)?.ok_or_else(|| {
            Error::usage("an autopilot is already running in this workspace").with_hint("end that one first")
        })?;
        let (mut cost, mut usage) = (Some(Money::ZERO), Usage::default());
        let answers = Answers::new(player)?;
        let (mut number, mut began, mut next_cycle) = (0, Timestamp::now(), Timestamp::MIN);
        let mut cut_short = answers.cut_short();
        loop {
            let next = match cut_short.take() {
                Some(run) => Some(Work::Answered(run)),
                None => tokio::select! {
                    biased;
                    () = link.cancel.cancelled() => None,
                    run = answered(&answers) => Some(Work::Answered(run)),
                    scope = player.wait(began, next_cycle, interval) => Some(Work::Cycle(scope)),
                },
            };
            let scope = match next {
                Some(Work::Cycle(scope)) => scope,
                Some(Work::Answered(run)) => {
                    let (more, more_usage) = answers.take_up(&run).await;
                    cost = cost.zip(more).map(|(before, now)| before + now);
                    usage += more_usage;
                    continue;
                }
                None => {
                    let error = Some(Error::new(ErrorKind::Cancelled, "the autopilot was cancelled"));
                    let outcome = Outcome { status: RunStatus::Cancelled, error, ..Outcome::default() };
                    return Ok(RunResult { cost, usage, ..player.without_run(outcome) });
                }
            };
            if last == Some(number + 1) {
                answers.end()?;
            }
            began = Timestamp::now();
            let Self { max_parallel, parallel, verify, evaluate, .. } = &self;
            let cycle =
                Cycle { scope, max_parallel: *max_parallel, parallel: *parallel, verify: *verify, evaluate: *evaluate };
            let mut result = match player.cycle(&cycle).await {
                // A file that someone breaks at night may be mended by morning.
                Err(error) if number > 0 => player.without_run(Outcome { output: error.to_string(), ..error.into() }),
                result => result?,
            };
            number += 1;
            let idle = result.id.is_empty();
            link.emit(Event::CycleFinished { number, idle, report: result.output.clone() });
            cost = cost.zip(result.cost).map(|(before, now)| before + now);
            usage += result.usage;
            (result.cost, result.usage) = (cost, usage);

            let never_signed_in =
                number == 1 && idle && result.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::Auth);
            if last.is_some_and(|last| number >= last) || result.status == RunStatus::Cancelled || never_signed_in {
                return Ok(result);
            }
            if scope == CycleScope::Due {
                next_cycle = Timestamp::now().checked_add(interval).unwrap_or(Timestamp::MAX);
                answers.try_again();
            }
        }
    }
}

enum Work {
    Cycle(CycleScope),
    /// A run whose request has been answered.
    Answered(String),
}

async fn answered(answers: &Answers<'_>) -> String {
    loop {
        match answers.next() {
            Some(run) => return run,
            None => tokio::time::sleep(ANSWER_POLL).await,
        }
    }
}

impl Autopilot {
    fn interval(&self) -> Result<SignedDuration> {
        let minutes = self.interval_minutes.unwrap_or(USUAL_INTERVAL_MINUTES);
        let interval = SignedDuration::try_from_secs_f64(minutes * 60.0).ok().filter(SignedDuration::is_positive);
        interval
            .ok_or_else(|| Error::usage(format!("{minutes} minutes is no interval")).with_hint("give one above zero"))
    }
}

impl Player {
    /// Takes up the last cycle if it was cut short, and else plays a new one if there is work.
    async fn cycle(&self, cycle: &Cycle) -> Result<RunResult> {
        let store = &self.host.store;
        let is_cut_short = |id: &String| {
            let status = History::of(store, id).map(|history| history.result().status);
            matches!(status, Ok(RunStatus::Interrupted | RunStatus::Cancelled))
        };
        let result = if let Some(id) = Cycle::last(store)?.filter(is_cut_short) {
            self.link.emit(Event::Notice { message: format!("taking up the cycle {id}, which was cut short") });
            self.resume(&[Playable::of::<Cycle>()], &id).await?
        } else if let Some(outcome) = cycle.idle(store)? {
            if let Err(error) = announce_inbox(store).await {
                self.link.emit(Event::Notice { message: error.message().to_owned() });
            }
            self.without_run(outcome)
        } else {
            self.play(cycle).await?
        };
        let is_cut_short = matches!(result.status, RunStatus::Interrupted | RunStatus::Cancelled);
        if is_cut_short || !result.steps.is_empty() || result.usage.total() > 0 || result.cost != Some(Money::ZERO) {
            return Ok(result);
        }
        // A day with no money left would otherwise leave an empty run at every interval.
        if !result.id.is_empty() {
            History::of(store, &result.id)?.discard()?;
        }
        count_idle_cycle(store)?;
        Ok(RunResult { id: String::new(), path: None, ..result })
    }

    fn without_run(&self, Outcome { status, output, error, details, .. }: Outcome<CycleDetails>) -> RunResult {
        let secrets = &self.host.store.secrets;
        RunResult {
            flow: Cycle::NAME.to_owned(),
            started: format!("{:.0}", Timestamp::now()),
            status,
            output: secrets.redact(output).into_owned(),
            error: error.map(|error| secrets.redact_error(error)),
            details: secrets.redact_json(&details).unwrap_or_default(),
            cost: Some(Money::ZERO),
            rehearsal: self.options.is_rehearsal(),
            ..RunResult::default()
        }
    }

    /// Waits for the next cycle, or for a routine's time if that comes first. A rehearsal does not wait.
    async fn wait(&self, since: Timestamp, next_cycle: Timestamp, interval: SignedDuration) -> CycleScope {
        loop {
            let now = Timestamp::now();
            let until_cycle = next_cycle.duration_since(now);
            // More than an interval to go means that the clock was set back.
            if !until_cycle.is_positive() || until_cycle > interval || self.options.is_rehearsal() {
                return CycleScope::Due;
            }
            let routine = Cycle::next_routine(&self.host.store, since).map(|time| time.duration_since(now));
            match routine.map_or(until_cycle, |routine| routine.min(until_cycle)) {
                nap if nap.is_positive() => tokio::time::sleep(nap.unsigned_abs().min(LONGEST_NAP)).await,
                _ => return CycleScope::Routines,
            }
        }
    }
}
