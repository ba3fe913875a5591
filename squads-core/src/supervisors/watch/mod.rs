//! Wakes an agent when there is mail or a task for it.
//!
//! It is no run itself: each wake-up is one. While nothing happens it only asks the file system
//! whether a few folders have changed. Each thing wakes its agent once, and carries the length of the
//! chain of wake-ups that led to it, so agents who keep answering each other come to a stop.

mod queue;
mod reasons;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::queue::WakeQueue;
use super::Supervisor;
use crate::error::{Error, Result};
use crate::flow::{Flow, Playable, Player};
use crate::flows::WakeUp;
use crate::journal::{History, RunResult, RunStatus, candidates, run_ids};
use crate::model::Money;
use crate::ops::{approval, from_json, to_json};
use crate::step::{Event, RunOptions};
use crate::store::{Memo, Store, files};

const POLL: Duration = Duration::from_millis(200);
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

/// What a watch did.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WatchDetails {
    /// How often it woke an agent.
    pub wake_ups: usize,
}

impl Supervisor for WatchInboxes {
    const NAME: &'static str = "watch";
    type Details = WatchDetails;

    async fn supervise(self, player: &Player) -> Result<RunResult> {
        // Nobody sits by a watch to answer it.
        let player = &Player { options: RunOptions { interactive: false, ..player.options.clone() }, ..player.clone() };
        let (store, link, is_rehearsal) = (&*player.host.store, &player.link, player.options.is_rehearsal());
        let _only_one = files::lock_soon(&store.writable_state("watch.lock")?)?
            .ok_or_else(|| Error::usage("this workspace is being watched already").with_hint("end that watch first"))?;
        let (unfinished, mut seen) = (unfinished_wake_ups(store)?, store.task_board().seen()?);
        unfinished.values().for_each(|(it, _)| seen.entry(it.agent.clone()).or_default().extend(it.tasks.clone()));
        let mut queue = WakeQueue::new(link, is_rehearsal, seen);
        unfinished.into_iter().for_each(|(agent, (_, run))| queue.hold(&agent, run));

        let wake = async |agent: String, unfinished: Option<String>, tasks: Vec<String>| {
            let Some(id) = unfinished else { return player.play(&WakeUp { agent, tasks }).await };
            link.emit(Event::Notice { message: format!("taking up the run {id} of {agent}") });
            player.resume(&[Playable::of::<WakeUp>()], &id).await
        };
        let (all_reasons, mut running) = (Memo::new(1), FuturesUnordered::new());
        loop {
            let is_cancelled = link.cancel.is_cancelled();
            if !is_cancelled {
                match all_reasons.get(&(), |deps| reasons::all(store, deps).map(Arc::new)) {
                    Ok(reasons) => queue.update(&reasons, |reason| reason.agent_behind(store)),
                    Err(problem) => queue.say(problem.to_string()),
                }
                let room = self.max_parallel.unwrap_or(USUAL_PARALLEL).max(1).saturating_sub(running.len());
                let taken_up = queue.take_up(room, |agent, run| can_go_on(store, agent, run));
                let due = queue.due(self.max_chain.unwrap_or(USUAL_CHAIN), room - taken_up.len());
                let taken_up = taken_up.into_iter().map(|(agent, run)| (agent, Some(run)));
                for (agent, unfinished) in taken_up.chain(due.into_iter().map(|agent| (agent, None))) {
                    running.push(wake(agent.clone(), unfinished, queue.seen_by(&agent)).map(|ended| (agent, ended)));
                }
            }
            if running.is_empty() && (is_cancelled || self.once || is_rehearsal) {
                let (total, wake_ups) = queue.total(is_cancelled);
                let (flow, output) = (Self::NAME.to_owned(), format!("Wake-ups: {wake_ups}."));
                return Ok(RunResult { flow, output, details: to_json(&WatchDetails { wake_ups })?, ..total });
            }
            tokio::select! {
                Some((agent, ended)) = running.next() => {
                    let defined = store.definitions().agent(&agent).ok();
                    let cooldown = defined.and_then(|(_, agent)| agent.cooldown_seconds).unwrap_or(0);
                    queue.ended(&agent, ended, Duration::from_secs(cooldown))?;
                }
                () = link.cancel.cancelled(), if !is_cancelled => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }
}

/// By agent, the latest wake-up that an earlier watch left to be resumed, with where it stands.
fn unfinished_wake_ups(store: &Store) -> Result<BTreeMap<String, (WakeUp, RunResult)>> {
    let mut unfinished = BTreeMap::new();
    for history in candidates(store, run_ids(store)?, |_| false).filter_map(|id| History::of(store, &id).ok()) {
        let RunResult { id, status, error, .. } = history.result();
        // One that a person stopped by its id is meant to stay so, and one that ran out of money starts afresh.
        let goes_on = !status.is_final() && status != RunStatus::Stopped && !history.was_asked_to_stop();
        if goes_on && history.start.flow == WakeUp::NAME && history.start.user == store.user {
            let wake_up: WakeUp = from_json(WakeUp::NAME, history.start.parameters)?;
            // What it has cost is the earlier watch's.
            let run = RunResult { id, status, error, cost: Some(Money::ZERO), ..RunResult::default() };
            unfinished.entry(wake_up.agent.clone()).or_insert((wake_up, run));
        }
    }
    unfinished.retain(|agent, (_, run)| !has_woken_since(store, agent, &run.id));
    Ok(unfinished)
}

fn has_woken_since(store: &Store, agent: &str, run: &str) -> bool {
    let later = run_ids(store).into_iter().flatten().take_while(|id| id.as_str() > run);
    let mut later =
        candidates(store, later, |label| label.involves(agent)).filter_map(|id| History::of(store, &id).ok());
    later.any(|History { start, .. }| start.flow == WakeUp::NAME && start.target == agent && start.user == store.user)
}

/// Whether nothing keeps the run waiting: no open request, no pause, and no person who has resumed it.
fn can_go_on(store: &Store, agent: &str, run: &str) -> bool {
    let is_asking = approval::waiting(store).is_ok_and(|open| open.iter().any(|asked| asked.run == run));
    let is_paused = || store.definitions().agent(agent).is_ok_and(|(squad, _)| squad.paused);
    !is_asking && !store.is_running(run) && !is_paused()
}
