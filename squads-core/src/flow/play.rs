//! Plays a flow from its first record to its last word, and ends it when it is cancelled.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use serde_json::Value;

use super::announce::announce;
use super::{Flow, Outcome, Playable};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Journal, Record, RunResult, RunStatus};
use crate::model::check_metadata;
use crate::ops::from_json;
use crate::providers::{Reach, reach};
use crate::sandbox::finish_abandoned;
use crate::step::{Event, Host, Link, Run, RunOptions};
use crate::tools;

/// How soon a run notices `squads stop`.
const STOP_POLL: Duration = Duration::from_millis(200);

/// Plays runs for one caller, who follows them all on one handle.
#[derive(Clone)]
pub struct Player {
    /// In a rehearsal, a scratch copy that all its runs share.
    pub host: Arc<Host>,
    pub link: Link,
    pub options: RunOptions,
    /// The flows whose runs a supervisor may take up.
    pub known: Vec<Playable<'static>>,
}

impl Player {
    pub fn new(host: Arc<Host>, link: Link, mut options: RunOptions) -> Result<Self> {
        check_options(&host, &options)?;
        options.memory = options.memory.or_else(|| host.store.chosen_memory.clone());
        let host = host.with_memory(options.memory.as_ref())?;
        let host = if options.is_rehearsal() { host.scratch_copy()? } else { host };
        Ok(Self { host, link, options, known: Vec::new() })
    }

    /// Plays a new run. A mistake that is found before anything has happened is an error, and leaves no run behind.
    pub async fn play<F: Flow>(&self, flow: &F) -> Result<RunResult> {
        let secrets = &self.host.store.secrets;
        let target = secrets.redact(flow.target()).into_owned();
        self.play_erased(target, secrets.redact_json(flow)?, Playable::of::<F>()).await
    }

    pub(super) async fn play_erased(&self, target: String, parameters: Value, flow: Playable<'_>) -> Result<RunResult> {
        match self.options.id.as_deref().filter(|_| !self.options.is_rehearsal()) {
            Some(id) => self.play_once(id, target, parameters, flow).await,
            None => self.begin(self.new_journal(target, parameters, flow)?, flow).await,
        }
    }

    pub(super) fn new_journal(&self, target: String, parameters: Value, flow: Playable<'_>) -> Result<Journal> {
        let (store, options) = (&self.host.store, &self.options);
        let recorded = store.secrets.redact_json(options)?;
        Journal::create(store, flow.name, target, parameters, recorded, options.tools.names())
    }

    pub(super) async fn begin(&self, journal: Journal, flow: Playable<'_>) -> Result<RunResult> {
        let Self { host, link, options, .. } = self.clone();
        let run = Run::new(host, link, options, journal);
        let play = async {
            match perform(&run, flow).await {
                Err(error) if !run.journal.tally().has_begun && is_mistake(&error) => {
                    run.journal.discard();
                    Err(run.store().located(error))
                }
                outcome => conclude(&run, flow, outcome).await,
            }
        };
        run.observed(play).await
    }
}

pub(super) fn check_options(host: &Host, options: &RunOptions) -> Result<()> {
    tools::check_names(&options.tools, host.operations.iter().map(|entry| entry.name))?;
    check_metadata(&options.metadata)?;
    match options.temperature.filter(|it| !(0.0..f64::INFINITY).contains(it)) {
        Some(wrong) => Err(Error::usage(format!("{wrong} is no temperature")).with_hint("give one from 0 up")),
        None => Ok(()),
    }
}

fn is_mistake(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Usage | ErrorKind::File | ErrorKind::Auth)
}

/// Dropping the flow's future is what ends its calls and its child processes.
pub(super) async fn perform(run: &Run, flow: Playable<'_>) -> Result<Outcome<Value>> {
    let start = &run.journal.start;
    run.link.emit(Event::RunStarted { id: start.id.clone(), target: start.target.clone() });
    if run.options.rehearse {
        run.notice("this is a rehearsal: a scripted model plays on a scratch copy, and nothing is spent or changed");
    }
    for breach in finish_abandoned(run.store().root()) {
        run.notice(format!("before squads was killed, {breach}"));
    }
    if run.options.dry_run {
        let original = run.store().original();
        for Reach { what, file } in reach(&original, &original.definitions().teams()?.0) {
            run.notice(file.map(|file| file + ": ").unwrap_or_default() + &what);
        }
    }
    let settings = &run.store().settings;
    run.journal.set_live_caps(run.options.run_cap(settings), run.options.daily_cap(settings));
    let asked_to_stop = async {
        loop {
            tokio::time::sleep(STOP_POLL).await;
            run.journal.show_live();
            if run.journal.is_asked_to_stop() {
                break;
            }
        }
    };
    let play = async { Ok(proposed(run, (flow.play)(run, start.parameters.clone()).await?).await) };
    let cancelled = Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"));
    tokio::select! {
        biased;
        () = run.link.cancel.cancelled() => cancelled,
        () = asked_to_stop => cancelled,
        outcome = AssertUnwindSafe(play).catch_unwind() => outcome.unwrap_or_else(|panic| Err(of_panic(&*panic))),
    }
}

/// Work that is to end in a pull request is not done without one.
pub(super) async fn proposed<T>(run: &Run, outcome: Outcome<T>) -> Outcome<T> {
    if outcome.status == RunStatus::Done
        && let Err(error) = Box::pin(run.propose_branch()).await
    {
        return Outcome { status: error.kind().into(), error: Some(error), ..outcome };
    }
    outcome
}

/// A fault in a program can be mended, so its run can be resumed.
fn of_panic(panic: &dyn Any) -> Error {
    let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Error::usage(format!("the run panicked: {}", said.unwrap_or("no reason was given")))
}

/// `result` with what the flow of `run` came to, and no secret.
pub(super) fn with_outcome(run: &Run, result: RunResult, outcome: Outcome<Value>) -> Result<RunResult> {
    let (Outcome { status, output, value, messages, error, details }, secrets) = (outcome, &run.store().secrets);
    // A flow that makes a worktree itself names the branch in its details.
    let own_branch = || details.as_ref().filter(|it| it.get("base").is_some())?["branch"].as_str().map(str::to_owned);
    Ok(RunResult {
        status,
        output: if run.options.dry_run { String::new() } else { secrets.redact(output).into_owned() },
        value: secrets.redact_json(&value)?,
        messages: from_json("the messages", secrets.redact_json(&messages)?)?,
        error: error.map(|error| secrets.redact_error(run.store().located(error))),
        branch: result.branch.or_else(own_branch),
        pull_request: run.pull_request(),
        details: secrets.redact_json(&details)?,
        rehearsal: run.is_rehearsal(),
        path: result.path.filter(|_| !run.is_rehearsal()),
        ..result
    })
}

/// A flow that ends with an error still gives its caller the conversation so far.
pub(super) fn outcome_of(run: &Run, played: Result<Outcome<Value>>) -> Outcome<Value> {
    played.unwrap_or_else(|error| Outcome { messages: run.take_conversation(), ..error.into() })
}

pub(super) async fn conclude(run: &Run, flow: Playable<'_>, played: Result<Outcome<Value>>) -> Result<RunResult> {
    let outcome = outcome_of(run, played);
    let status = outcome.status;
    let branch = run.leave_branch(status).await.unwrap_or_else(|error| {
        run.notice(format!("its worktree is left as it is: {}", run.store().located(error)));
        None
    });
    run.journal.hide_live();
    if status.is_final() {
        run.withdraw_approvals();
    }
    if let Err(error) = run.journal.finish_exports() {
        run.notice(format!("the readable copies of this run are not complete: {error}"));
    }
    let so_far = RunResult::so_far(&run.journal.start, run.journal.tally().clone(), status);
    let mut result = with_outcome(run, RunResult { branch, ..so_far }, outcome)?;
    let last_word = RunResult { steps: Vec::new(), notices: Vec::new(), ..result.clone() };
    run.journal.commit(&[Record::End(Box::new(last_word))])?()?;
    if flow.is_announced
        && let Err(error) = announce(run.store(), &result).await
    {
        run.link.emit(Event::Notice { message: error.message().to_owned() });
        result.notices.push(error.message().to_owned());
    }
    run.link.emit(Event::RunFinished { result: Box::new(result.clone()) });
    Ok(result)
}
