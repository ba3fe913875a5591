//! The runs that the board's own process plays, because a person started or resumed them on the page.
//!
//! They go on when the page is closed. When the board ends they are cancelled, and can be resumed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use squads_core::flows::RunTarget;
use squads_core::ops::{self, from_json};
use squads_core::{Error, Event, Result, RunHandle, RunOptions, RunResult, RunStatus, Workspace};
use tokio::sync::oneshot;

/// How long a run is watched before it counts as under way. No event tells: a cap can refuse any call.
const FIRST_MOMENTS: Duration = Duration::from_millis(1500);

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

/// How a run stands after its first moments.
#[derive(Serialize)]
pub struct Begun {
    status: RunStatus,
    error: Option<Error>,
}

/// A run that broke off later with no result, so that no journal tells of it.
#[derive(Clone, Serialize)]
pub struct Mishap {
    id: String,
    target: String,
    error: Error,
}

pub struct Plays {
    mishaps: Mutex<Vec<Mishap>>,
    /// Absent once the board is ending.
    runs: Mutex<Option<Vec<Arc<RunHandle>>>>,
}

impl Plays {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { mishaps: Mutex::default(), runs: Mutex::new(Some(Vec::new())) })
    }

    pub async fn start(self: &Arc<Self>, workspace: &Workspace, Start { target, task }: Start) -> Result<Begun> {
        self.play(|| workspace.start(RunTarget::new(&target, Some(&task)), RunOptions::default()).untyped()).await
    }

    pub async fn resume(self: &Arc<Self>, workspace: &Workspace, asked: Resume) -> Result<Begun> {
        let Resume { id, budget, daily_budget } = asked;
        let run = workspace.call(ops::RunResumable { id: id.clone() })?;
        if !run.can_resume {
            return Err(run.obstacle.unwrap_or_else(|| Error::usage("this run has finished, or is going on already")));
        }
        let options = from_json("resume", serde_json::json!({ "budget": budget, "daily_budget": daily_budget }))?;
        self.play(|| workspace.resume(&id, options)).await
    }

    async fn play(self: &Arc<Self>, begin: impl FnOnce() -> RunHandle) -> Result<Begun> {
        let run = {
            let mut runs = self.runs();
            let runs = runs.as_mut().ok_or_else(|| Error::usage("the board is ending"))?;
            let run = Arc::new(begin());
            runs.push(Arc::clone(&run));
            run
        };
        let (sender, mut ended) = oneshot::channel();
        // A task of its own, since the request's ends with its connection.
        tokio::spawn(Arc::clone(self).follow(run, sender));
        let early = tokio::time::timeout(FIRST_MOMENTS, &mut ended).await.ok().and_then(Result::ok);
        // From here on an error becomes a mishap.
        ended.close();
        match early.or_else(|| ended.try_recv().ok()).transpose()? {
            Some(RunResult { status, error, .. }) => Ok(Begun { status, error }),
            None => Ok(Begun { status: RunStatus::Running, error: None }),
        }
    }

    async fn follow(self: Arc<Self>, run: Arc<RunHandle>, asker: oneshot::Sender<Result<RunResult>>) {
        let mut started = Default::default();
        while let Some(event) = run.next_event().await {
            match event {
                Event::RunStarted { id, target, .. } => started = (id, target),
                Event::Question { key, .. } => drop(run.reply(&key, None)),
                _ => {}
            }
        }
        self.runs().iter_mut().for_each(|runs| runs.retain(|other| !Arc::ptr_eq(other, &run)));
        if let Err(Err(error)) = asker.send(run.finish().await) {
            let (id, target) = started;
            self.mishaps().push(Mishap { id, target, error });
        }
    }

    /// Those that nobody has dismissed.
    pub fn mishaps(&self) -> MutexGuard<'_, Vec<Mishap>> {
        self.mishaps.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn dismiss(&self, id: &str) {
        self.mishaps().retain(|mishap| mishap.id != id);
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
