//! Wakes an agent when there is mail or a task for it.
//!
//! It is no run itself: each wake-up is one. While nothing happens it only asks the file system
//! whether a few folders have changed. Each thing wakes its agent once, and carries the length of the
//! chain of wake-ups that led to it, so agents who keep answering each other come to a stop.
//!
//! `rota` says who is to be woken, and `notes` is what the next watch must know of this one.

mod notes;
mod queue;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::notes::Notes;
use self::queue::WakeQueue;
use super::play::{play_noted, resume};
use super::{FlowEntry, RunTarget};
use crate::error::{Error, Result};
use crate::journal::{RunResult, RunStatus};
use crate::ops::{from_json, to_json};
use crate::step::{Event, Host, Link, RunOptions};
use crate::store::{Memo, files};

const NAME: &str = "watch";
pub(super) const TASK: &str =
    "Deal with what is in your inbox. Do your own part, and hand the rest to whoever's job it is.";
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
        let notes = Notes::open(store)?;
        let mut queue = WakeQueue::new(link, options.is_rehearsal(), notes.seen_tasks());
        let wake = async |agent: String, unfinished: Option<String>, tasks: Vec<String>| {
            // Nobody sits by a watch to answer it.
            let (entry, options) = (FlowEntry::of::<RunTarget>(), RunOptions { interactive: false, ..options.clone() });
            if let Some(id) = unfinished {
                link.emit(Event::Notice { message: format!("taking up the run {id} of {agent}") });
                return resume(&host, link, &[entry], &id, options).await;
            }
            let parameters = to_json(&RunTarget::new(&agent, Some(TASK)))?;
            play_noted(Arc::clone(&host), link, entry, parameters, options, |id| notes.begin(&agent, id, tasks)).await
        };
        for (agent, run) in notes.unfinished() {
            queue.hold(&agent, run);
        }
        let (calls, mut running) = (Memo::new(1), FuturesUnordered::new());
        loop {
            let is_cancelled = link.cancel.is_cancelled();
            if !is_cancelled {
                match calls.get(&(), |deps| store.calls(deps).map(Arc::new)) {
                    Ok(calls) => queue.hear(&calls, |call| store.agent_behind(call)),
                    Err(problem) => queue.say(problem.to_string()),
                }
                let room = self.max_parallel.unwrap_or(USUAL_PARALLEL).max(1).saturating_sub(running.len());
                let taken_up = queue.take_up(room, |agent, run| notes.can_go_on(agent, run));
                let due = queue.due(self.max_chain.unwrap_or(USUAL_CHAIN), room - taken_up.len());
                let taken_up = taken_up.into_iter().map(|(agent, run)| (agent, Some(run)));
                for (agent, unfinished) in taken_up.chain(due.into_iter().map(|agent| (agent, None))) {
                    running.push(wake(agent.clone(), unfinished, queue.seen_by(&agent)).map(|ended| (agent, ended)));
                }
            }
            if running.is_empty() && (is_cancelled || self.once || options.is_rehearsal()) {
                return Ok(queue.result(is_cancelled));
            }
            tokio::select! {
                Some((agent, ended)) = running.next() => {
                    let defined = store.definitions().agent(&agent).ok();
                    let cooldown = defined.and_then(|(_, agent)| agent.cooldown_seconds).unwrap_or(0);
                    let status = ended.as_ref().map_or(RunStatus::Failed, |run| run.status);
                    queue.ended(&agent, ended, Duration::from_secs(cooldown))?;
                    match status {
                        RunStatus::Done | RunStatus::Blocked => notes.end(&agent, Some(queue.seen_by(&agent)))?,
                        RunStatus::Waiting | RunStatus::Interrupted => {}
                        // A run that a person stopped by its id is meant to stay so.
                        RunStatus::Cancelled if link.cancel.is_cancelled() => {}
                        _ => notes.end(&agent, None)?,
                    }
                }
                () = link.cancel.cancelled(), if !is_cancelled => {}
                () = tokio::time::sleep(POLL) => {}
            }
        }
    }
}
