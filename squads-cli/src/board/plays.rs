//! The runs that the board's own process plays, because a person started or resumed them on the page.
//!
//! They go on when the page is closed. When the board ends they are cancelled, and can be resumed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Deserialize;
use squads_core::flows::RunTarget;
use squads_core::ops::{self, from_json};
use squads_core::{Error, Event, Result, RunHandle, RunOptions, RunResult, Workspace};
use tokio::sync::oneshot;

/// All that the page may choose for a new run.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    target: String,
    task: String,
}

/// All that the page may choose for a run that goes on.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    id: String,
    budget: Option<String>,
    daily_budget: Option<String>,
}

pub struct Plays {
    /// Absent once the board is ending.
    runs: Mutex<Option<Vec<Arc<RunHandle>>>>,
}

impl Plays {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { runs: Mutex::new(Some(Vec::new())) })
    }

    /// Gives the run's id at its first step. A mistake before that, such as a missing key, leaves no run to look at.
    pub async fn start(self: &Arc<Self>, workspace: &Workspace, Start { target, task }: Start) -> Result<String> {
        let run = || workspace.start(RunTarget::new(&target, Some(&task)), RunOptions::default()).untyped();
        self.play(run, |event| matches!(event, Event::StepStarted { .. })).await
    }

    pub async fn resume(self: &Arc<Self>, workspace: &Workspace, asked: Resume) -> Result<String> {
        let Resume { id, budget, daily_budget } = asked;
        let run = workspace.call(ops::RunResumable { id: id.clone() })?;
        if !run.can_resume {
            return Err(run.obstacle.unwrap_or_else(|| Error::usage("this run has finished, or is going on already")));
        }
        let options = from_json("resume", serde_json::json!({ "budget": budget, "daily_budget": daily_budget }))?;
        self.play(|| workspace.resume(&id, options), |event| matches!(event, Event::RunStarted { .. })).await
    }

    async fn play(
        self: &Arc<Self>,
        begin: impl FnOnce() -> RunHandle,
        is_under_way: fn(&Event) -> bool,
    ) -> Result<String> {
        let run = {
            let mut runs = self.runs();
            let runs = runs.as_mut().ok_or_else(|| Error::usage("the board is ending"))?;
            let run = Arc::new(begin());
            runs.push(Arc::clone(&run));
            run
        };
        let (plays, (sender, under_way)) = (Arc::clone(self), oneshot::channel());
        // A task of its own, since the request's ends with its connection.
        let followed = tokio::spawn(async move {
            let (mut sender, mut own_id) = (Some(sender), String::new());
            while let Some(event) = run.next_event().await {
                match &event {
                    Event::RunStarted { id, .. } => own_id.clone_from(id),
                    Event::Question { key, .. } => drop(run.reply(key, None)),
                    _ => {}
                }
                sender.take_if(|_| is_under_way(&event)).map(|sender| sender.send(own_id.clone()));
            }
            plays.runs().iter_mut().for_each(|runs| runs.retain(|other| !Arc::ptr_eq(other, &run)));
            run.finish().await.map(|result| result.id)
        });
        match under_way.await {
            Ok(id) => Ok(id),
            Err(_) => followed.await.map_err(|error| Error::failed(error.to_string()))?,
        }
    }

    /// Cancels every run and waits for it. Gives those that are left unfinished.
    pub async fn end(&self) -> Vec<RunResult> {
        let runs = self.runs().take().unwrap_or_default();
        runs.iter().for_each(|run| run.cancel());
        let mut unfinished = Vec::new();
        for run in runs {
            unfinished.extend(run.finish().await.ok().filter(|result| !result.status.is_final()));
        }
        unfinished
    }

    fn runs(&self) -> MutexGuard<'_, Option<Vec<Arc<RunHandle>>>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
