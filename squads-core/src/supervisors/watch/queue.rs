//! Who is to be woken, and what has come of it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::reasons::WakeReason;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{RunResult, RunStatus};
use crate::model::Money;
use crate::step::{Event, Link};

/// How long an agent that found no money waits before it looks again.
const WITHOUT_MONEY: Duration = Duration::from_secs(15 * 60);

/// The waits before each further try of a wake-up that fell short. One that used tokens gets only one more.
const BETWEEN_TRIES: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(60), Duration::from_secs(15 * 60)];

/// A reason to wake an agent that still stands.
struct Pending {
    /// Which wake-up of its chain it would be, from 1.
    depth: usize,
    /// Whether the agent made it itself.
    is_own: bool,
    is_answered: bool,
    is_mail: bool,
}

pub struct WakeQueue<'a> {
    link: &'a Link,
    /// By the agent's address, and then by the reason's key.
    pending: BTreeMap<String, HashMap<String, Pending>>,
    /// The depth of each agent's latest wake-up, since the team was last at rest.
    depths: HashMap<String, usize>,
    awake: HashSet<String>,
    /// The agents whose last wake-up has to go on before they get another, each with what it has come to.
    held: BTreeMap<String, RunResult>,
    /// By agent, the keys of the tasks that an earlier watch woke it for.
    seen: BTreeMap<String, Vec<String>>,
    /// Since when an agent is not to be woken, and for how long.
    resting: HashMap<String, (Instant, Duration)>,
    /// How many of an agent's wake-ups have fallen short in a row.
    setbacks: HashMap<String, usize>,
    /// Whose wake-up the error in `total` is of.
    blamed: Option<String>,
    last_said: String,
    wake_ups: usize,
    total: RunResult,
}

impl<'a> WakeQueue<'a> {
    pub fn new(link: &'a Link, rehearsal: bool, seen: BTreeMap<String, Vec<String>>) -> Self {
        let started = format!("{:.0}", Timestamp::now());
        Self {
            link,
            pending: BTreeMap::new(),
            depths: HashMap::new(),
            awake: HashSet::new(),
            held: BTreeMap::new(),
            seen,
            resting: HashMap::new(),
            setbacks: HashMap::new(),
            blamed: None,
            last_said: String::new(),
            wake_ups: 0,
            total: RunResult { started, rehearsal, cost: Some(Money::ZERO), ..RunResult::default() },
        }
    }

    /// Takes in the reasons that there are now.
    pub fn update(&mut self, reasons: &[WakeReason], agent_behind: impl Fn(&WakeReason) -> Option<String>) {
        let mut before = std::mem::take(&mut self.pending);
        for reason in reasons {
            let known = before.get_mut(&reason.agent).and_then(|pending| pending.remove(&reason.key));
            let pending = known.unwrap_or_else(|| {
                let cause = agent_behind(reason);
                let depth = 1 + cause.as_ref().and_then(|agent| self.depths.get(agent)).unwrap_or(&0);
                let is_own = cause.as_ref() == Some(&reason.agent);
                let is_answered = self.seen.get(&reason.agent).is_some_and(|keys| keys.contains(&reason.key));
                Pending { depth, is_own, is_answered, is_mail: reason.is_mail() }
            });
            self.pending.entry(reason.agent.clone()).or_default().insert(reason.key.clone(), pending);
        }
        // An inbox shows only so much. As long as an agent gets through some of it, it goes on with the rest.
        for (agent, _) in before.iter().filter(|(_, gone)| gone.values().any(|it| it.is_mail && it.is_answered)) {
            let left = self.pending.get_mut(agent).into_iter().flat_map(HashMap::values_mut);
            left.filter(|pending| pending.is_mail).for_each(|pending| pending.is_answered = false);
        }
        if self.awake.is_empty() {
            self.depths.clear();
        }
    }

    /// At most `room` agents to wake now.
    pub fn due(&mut self, longest_chain: usize, room: usize) -> Vec<String> {
        let (mut due, mut stopped) = (Vec::new(), Vec::new());
        self.resting.retain(|_, (since, length)| since.elapsed() < *length);
        for (agent, pending) in &mut self.pending {
            let depth = pending.values().filter(|it| !it.is_answered && !it.is_own).map(|pending| pending.depth).min();
            let is_taken = self.awake.contains(agent) || self.held.contains_key(agent);
            let is_free = !is_taken && !self.resting.contains_key(agent) && due.len() < room;
            let Some(depth) = depth.filter(|_| is_free) else { continue };
            pending.values_mut().for_each(|pending| pending.is_answered = true);
            if depth > longest_chain {
                stopped.push(agent.clone());
            } else {
                self.depths.insert(agent.clone(), depth);
                self.awake.insert(agent.clone());
                due.push(agent.clone());
            }
        }
        for agent in stopped {
            let why = format!("{agent} was not woken, since {longest_chain} wake-ups have followed from each other");
            self.fall_short(RunStatus::Blocked, Error::failed(why).with_hint("mail it yourself to go on"));
        }
        due
    }

    /// Leaves `agent` alone until `run` is taken up.
    pub fn hold(&mut self, agent: &str, run: RunResult) {
        self.awake.remove(agent);
        self.held.insert(agent.to_owned(), run);
    }

    /// At most `room` held agents that can go on now, each with the id of its run.
    pub fn take_up(&mut self, room: usize, can_go_on: impl Fn(&str, &str) -> bool) -> Vec<(String, String)> {
        self.resting.retain(|_, (since, length)| since.elapsed() < *length);
        let is_ready = |agent: &String, run: &mut RunResult| {
            (run.status == RunStatus::Waiting || !self.resting.contains_key(agent)) && can_go_on(agent, &run.id)
        };
        let ready = self.held.extract_if(.., is_ready).take(room);
        let ready: Vec<_> = ready.map(|(agent, run)| (agent, run.id)).collect();
        self.awake.extend(ready.iter().map(|(agent, _)| agent.clone()));
        ready
    }

    /// The keys of the open tasks that `agent` has been woken for.
    pub fn seen_by(&self, agent: &str) -> Vec<String> {
        let pending = self.pending.get(agent).into_iter().flatten();
        pending.filter(|(_, pending)| pending.is_answered && !pending.is_mail).map(|(key, _)| key.clone()).collect()
    }

    /// `cooldown` is the least that the agent now rests.
    pub fn ended(&mut self, agent: &str, ended: Result<RunResult>, cooldown: Duration) -> Result<()> {
        self.awake.remove(agent);
        let mut run = match ended {
            // Nothing would work, and whoever started the watch is still there to see it.
            Err(error) if error.kind() == ErrorKind::Auth && self.wake_ups == 0 => return Err(error),
            Err(error) => RunResult {
                status: RunStatus::Failed,
                error: Some(error),
                cost: Some(Money::ZERO),
                ..RunResult::default()
            },
            Ok(run) => run,
        };
        let again = self.next_try(agent, &run);
        self.resting.insert(agent.to_owned(), (Instant::now(), again.unwrap_or_default().max(cooldown)));
        match (run.status, &run.error) {
            (RunStatus::Waiting | RunStatus::Cancelled, _) => {}
            (status, Some(error)) => {
                self.fall_short(status, error.clone());
                self.blamed = Some(agent.to_owned());
            }
            (_, None) if self.blamed.take_if(|blamed| blamed == agent).is_some() => {
                (self.total.status, self.total.error) = (RunStatus::Done, None);
            }
            (_, None) => {}
        }
        if run.status == RunStatus::Waiting || run.status == RunStatus::Interrupted && again.is_some() {
            self.hold(agent, run);
            return Ok(());
        }
        self.count(&run);
        if run.rehearsal {
            self.total.steps.append(&mut run.steps);
        }
        if again.is_some() {
            let pending = self.pending.get_mut(agent).into_iter().flat_map(HashMap::values_mut);
            pending.for_each(|pending| pending.is_answered = false);
        }
        Ok(())
    }

    /// How long until `run` is tried again, if it fell short and has a try left.
    fn next_try(&mut self, agent: &str, run: &RunResult) -> Option<Duration> {
        let (is_stopped, was_free) = (run.status == RunStatus::Stopped, run.usage.total() == 0);
        if is_stopped && was_free {
            return Some(WITHOUT_MONEY);
        }
        let earlier = self.setbacks.remove(agent).unwrap_or(0);
        // One that is interrupted is resumed, and pays for nothing again.
        let may_try = match run.status {
            RunStatus::Interrupted => true,
            RunStatus::Failed | RunStatus::Stopped => was_free || earlier == 0,
            _ => false,
        };
        let wait = BETWEEN_TRIES.get(earlier).filter(|_| may_try)?;
        self.setbacks.insert(agent.to_owned(), earlier + 1);
        Some(if is_stopped { WITHOUT_MONEY } else { *wait })
    }

    fn count(&mut self, run: &RunResult) {
        self.wake_ups += usize::from(!run.steps.is_empty() || run.status.is_final() && !run.id.is_empty());
        self.total.usage += run.usage;
        self.total.cost = self.total.cost.zip(run.cost).map(|(before, now)| before + now);
    }

    fn fall_short(&mut self, status: RunStatus, error: Error) {
        self.say(error.to_string());
        (self.total.status, self.total.error, self.blamed) = (status, Some(error), None);
    }

    pub fn say(&mut self, message: String) {
        if message != self.last_said {
            self.last_said.clone_from(&message);
            self.link.emit(Event::Notice { message });
        }
    }

    /// The sum of all wake-ups, and how many there were.
    pub fn total(mut self, is_cancelled: bool) -> (RunResult, usize) {
        for run in std::mem::take(&mut self.held).into_values() {
            self.count(&run);
            if run.status == RunStatus::Waiting && self.total.error.is_none() {
                (self.total.status, self.total.error) = (run.status, run.error);
            }
        }
        if is_cancelled {
            self.total.status = RunStatus::Cancelled;
            self.total.error = Some(Error::new(ErrorKind::Cancelled, "the watch was cancelled"));
        }
        (self.total, self.wake_ups)
    }
}
