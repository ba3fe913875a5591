//! Wakes an agent when there is mail or a task for it.
//!
//! It is no run itself: each wake-up is one. While nothing happens it only asks the file system
//! whether a few folders have changed. Each thing wakes its agent once, and carries the length of the
//! chain of wake-ups that led to it, so agents who keep answering each other come to a stop.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::play::play_in_place;
use super::{FlowEntry, RunTarget};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{RunResult, RunStatus};
use crate::model::Money;
use crate::ops::{from_json, to_json};
use crate::step::{Event, Host, Link, RunOptions};
use crate::store::{Call, Memo, Watch, files};

const NAME: &str = "watch";
const TASK: &str = "Deal with what is in your inbox. Do your own part, and hand the rest to whoever's job it is.";
const POLL: Duration = Duration::from_millis(200);
/// How long an agent that found no money waits before it looks again.
const WITHOUT_MONEY: Duration = Duration::from_secs(15 * 60);
const USUAL_CHAIN: usize = 12;
const USUAL_PARALLEL: usize = 4;

/// Runs each agent when mail or a task comes for it, until it is cancelled. It spends nothing in between.
///
/// The budget is that of each wake-up. The result has the cost of all.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WatchInboxes {
    /// Whether to end as soon as nothing is left to do, as a rehearsal does.
    pub once: bool,
    /// The most wake-ups that may follow from each other with no word from a person. The default is 12.
    pub max_chain: Option<usize>,
    /// How many agents may run at once. The default is 4.
    pub max_parallel: Option<usize>,
}

impl WatchInboxes {
    pub(crate) fn entry() -> FlowEntry {
        FlowEntry {
            name: NAME,
            parameters: Self::json_schema,
            drive: Some(|host, link, parameters, options| {
                async move { from_json::<Self>(NAME, parameters)?.keep(host, link, options).await }.boxed_local()
            }),
            ..FlowEntry::of::<RunTarget>()
        }
    }

    async fn keep(self, host: Arc<Host>, link: &Link, options: RunOptions) -> Result<RunResult> {
        let store = &host.store;
        let _only_one = files::lock_soon(&store.writable_state("watch.lock")?)?
            .ok_or_else(|| Error::usage("this workspace is being watched already").with_hint("end that watch first"))?;
        let mut rota = Rota::new(link, options.is_rehearsal());
        let wake = async |agent: String| {
            let parameters = to_json(&RunTarget::new(&agent, Some(TASK)))?;
            // Nobody sits by a watch to answer it.
            let options = RunOptions { interactive: false, ..options.clone() };
            play_in_place(Arc::clone(&host), link, FlowEntry::of::<RunTarget>(), parameters, options).await
        };
        let (calls, mut running) = (Memo::new(1), FuturesUnordered::new());
        loop {
            let is_cancelled = link.cancel.is_cancelled();
            if !is_cancelled {
                match calls.get(&(), |watch| store.calls(watch).map(Arc::new)) {
                    Ok(calls) => rota.hear(&calls, |call| store.agent_behind(call)),
                    Err(problem) => rota.say(problem.to_string()),
                }
                let room = self.max_parallel.unwrap_or(USUAL_PARALLEL).max(1).saturating_sub(running.len());
                for agent in rota.due(self.max_chain.unwrap_or(USUAL_CHAIN), room) {
                    running.push(wake(agent.clone()).map(|ended| (agent, ended)));
                }
            }
            if running.is_empty() && (is_cancelled || self.once || options.is_rehearsal()) {
                return Ok(rota.result(is_cancelled));
            }
            tokio::select! {
                Some((agent, ended)) = running.next() => {
                    let defined = store.agent(&mut Watch::default(), &agent).ok();
                    let cooldown = defined.and_then(|(_, agent)| agent.cooldown_seconds).unwrap_or(0);
                    rota.ended(agent, ended, Duration::from_secs(cooldown))?;
                }
                () = link.cancel.cancelled(), if !is_cancelled => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }
}

/// A call that still stands.
struct Heard {
    /// Which wake-up of its chain it would be, from 1.
    depth: usize,
    /// Whether the agent made it itself.
    is_own: bool,
    is_answered: bool,
    is_mail: bool,
}

/// Who is to be woken, and what has come of it.
struct Rota<'a> {
    link: &'a Link,
    /// By agent and by the call's key.
    heard: BTreeMap<String, HashMap<String, Heard>>,
    /// Of each agent's latest wake-up, since the team was last at rest.
    depths: HashMap<String, usize>,
    awake: HashSet<String>,
    /// Since when an agent is not to be woken, and for how long.
    resting: HashMap<String, (Instant, Duration)>,
    last_said: String,
    wake_ups: usize,
    total: RunResult,
}

impl<'a> Rota<'a> {
    fn new(link: &'a Link, rehearsal: bool) -> Self {
        let (flow, started) = (NAME.to_owned(), format!("{:.0}", Timestamp::now()));
        Self {
            link,
            heard: BTreeMap::new(),
            depths: HashMap::new(),
            awake: HashSet::new(),
            resting: HashMap::new(),
            last_said: String::new(),
            wake_ups: 0,
            total: RunResult { flow, started, rehearsal, cost: Some(Money::ZERO), ..RunResult::default() },
        }
    }

    fn hear(&mut self, calls: &[Call], agent_behind: impl Fn(&Call) -> Option<String>) {
        let mut before = std::mem::take(&mut self.heard);
        for call in calls {
            let known = before.get_mut(&call.agent).and_then(|heard| heard.remove(&call.key));
            let heard = known.unwrap_or_else(|| {
                let cause = agent_behind(call);
                let depth = 1 + cause.as_ref().and_then(|agent| self.depths.get(agent)).unwrap_or(&0);
                let is_own = cause.as_ref() == Some(&call.agent);
                Heard { depth, is_own, is_answered: false, is_mail: call.is_mail() }
            });
            self.heard.entry(call.agent.clone()).or_default().insert(call.key.clone(), heard);
        }
        // An inbox shows only so much. As long as an agent gets through some of it, it goes on with the rest.
        for (agent, _) in before.iter().filter(|(_, gone)| gone.values().any(|it| it.is_mail && it.is_answered)) {
            let left = self.heard.get_mut(agent).into_iter().flat_map(HashMap::values_mut);
            left.filter(|heard| heard.is_mail).for_each(|heard| heard.is_answered = false);
        }
        if self.awake.is_empty() {
            self.depths.clear();
        }
    }

    /// At most `room` agents to wake now.
    fn due(&mut self, longest_chain: usize, room: usize) -> Vec<String> {
        let (mut due, mut stopped) = (Vec::new(), Vec::new());
        self.resting.retain(|_, (since, length)| since.elapsed() < *length);
        for (agent, heard) in &mut self.heard {
            let depth = heard.values().filter(|it| !it.is_answered && !it.is_own).map(|heard| heard.depth).min();
            let is_free = !self.awake.contains(agent) && !self.resting.contains_key(agent) && due.len() < room;
            let Some(depth) = depth.filter(|_| is_free) else { continue };
            heard.values_mut().for_each(|heard| heard.is_answered = true);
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

    fn ended(&mut self, agent: String, ended: Result<RunResult>, mut rest: Duration) -> Result<()> {
        self.awake.remove(&agent);
        match ended {
            // Nothing would work, and whoever started the watch is still there to see it.
            Err(error) if error.kind() == ErrorKind::Auth && self.wake_ups == 0 => return Err(error),
            Err(error) => self.fall_short(RunStatus::Failed, error),
            Ok(result) => {
                self.wake_ups += 1;
                self.total.usage += result.usage;
                self.total.cost = self.total.cost.zip(result.cost).map(|(before, now)| before + now);
                if result.status == RunStatus::Stopped && result.usage.total() == 0 {
                    rest = rest.max(WITHOUT_MONEY);
                    let heard = self.heard.get_mut(&agent).into_iter().flat_map(HashMap::values_mut);
                    heard.for_each(|heard| heard.is_answered = false);
                }
                if result.rehearsal {
                    self.total.steps.extend(result.steps);
                }
                if let Some(error) = result.error.filter(|_| result.status != RunStatus::Cancelled) {
                    self.fall_short(result.status, error);
                }
            }
        }
        self.resting.insert(agent, (Instant::now(), rest));
        Ok(())
    }

    fn fall_short(&mut self, status: RunStatus, error: Error) {
        self.say(error.to_string());
        (self.total.status, self.total.error) = (status, Some(error));
    }

    fn say(&mut self, message: String) {
        if message != self.last_said {
            self.last_said.clone_from(&message);
            self.link.emit(Event::Notice { message });
        }
    }

    fn result(mut self, is_cancelled: bool) -> RunResult {
        if is_cancelled {
            self.total.status = RunStatus::Cancelled;
            self.total.error = Some(Error::new(ErrorKind::Cancelled, "the watch was cancelled"));
        }
        let (output, details) = (format!("Wake-ups: {}.", self.wake_ups), json!({ "wake_ups": self.wake_ups }));
        RunResult { output, details, ..self.total }
    }
}
