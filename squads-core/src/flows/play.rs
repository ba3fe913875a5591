//! Plays a flow from its first record to its last word, and ends it when it is cancelled.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::announce::announce;
use super::{FlowEntry, Outcome};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Journal, Record, RunResult};
use crate::ops::from_json;
use crate::providers::{Reach, reach};
use crate::step::{Event, Host, Link, Run, RunOptions};

/// How soon a run notices `squads stop`.
const STOP_POLL: Duration = Duration::from_millis(200);

/// Plays a new run. A mistake that is found before anything has happened is an error, and leaves no run behind.
pub async fn play(
    host: &Arc<Host>,
    link: &Link,
    flow: FlowEntry,
    parameters: Value,
    options: RunOptions,
) -> Result<RunResult> {
    let host = if options.is_rehearsal() { host.scratch_copy()? } else { Arc::clone(host) };
    match flow.drive {
        Some(drive) => drive(Arc::clone(&host), link, parameters, options).await.map_err(|it| host.store.located(it)),
        None => play_in_place(host, link, flow, parameters, options).await,
    }
}

/// [`play`], where `host` is already a scratch copy if this is a rehearsal.
pub(super) async fn play_in_place(
    host: Arc<Host>,
    link: &Link,
    flow: FlowEntry,
    parameters: Value,
    options: RunOptions,
) -> Result<RunResult> {
    play_noted(host, link, flow, parameters, options, |_| Ok(())).await
}

/// [`play_in_place`], where `note` is given the run's id before the run does anything.
pub(super) async fn play_noted(
    host: Arc<Host>,
    link: &Link,
    flow: FlowEntry,
    parameters: Value,
    options: RunOptions,
    note: impl FnOnce(&str) -> Result<()>,
) -> Result<RunResult> {
    let secrets = &host.store.secrets;
    let (parameters, recorded) = (secrets.redact_json(&parameters)?, secrets.redact_json(&options)?);
    let journal = Journal::create(&host.store, flow.name, (flow.target)(&parameters)?, parameters, recorded)?;
    note(&journal.start.id).inspect_err(|_| journal.discard())?;
    let run = Run::new(host, link.clone(), options, journal);
    match perform(&run, flow).await {
        Err(error) if !run.journal.tally().has_begun && is_mistake(&error) => {
            run.journal.discard();
            Err(run.store().located(error))
        }
        outcome => conclude(&run, outcome).await,
    }
}

/// Plays the run `id` again, unless it has finished.
pub async fn resume(
    host: &Arc<Host>,
    link: &Link,
    flows: &[FlowEntry],
    id: &str,
    options: RunOptions,
) -> Result<RunResult> {
    if options.is_rehearsal() {
        return Err(
            Error::usage("a run cannot be resumed as a rehearsal").with_hint("`squads runs ID` shows where it stands")
        );
    }
    let (journal, last_word) = Journal::resume(&host.store, id)?;
    if let Some(result) = last_word.filter(|result| result.status.is_final()) {
        link.emit(Event::RunFinished { result: Box::new(result.clone()) });
        return Ok(result);
    }
    let name = &journal.start.flow;
    let flow = flows.iter().find(|flow| flow.name == name).ok_or_else(|| {
        Error::usage(format!("the run {id} is of the flow `{name}`, which is not built in"))
            .with_hint("resume it from the program that started it")
    })?;
    let options = options.or(from_json("the run's options", journal.start.options.clone())?);
    let run = Run::new(Arc::clone(host), link.clone(), options, journal);
    conclude(&run, perform(&run, *flow).await).await
}

fn is_mistake(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Usage | ErrorKind::File | ErrorKind::Auth)
}

/// Dropping the flow's future is what ends its calls and its child processes.
async fn perform(run: &Run, flow: FlowEntry) -> Result<Outcome> {
    let start = &run.journal.start;
    run.link.emit(Event::RunStarted { id: start.id.clone(), target: start.target.clone() });
    if run.options.rehearse {
        run.notice("this is a rehearsal: a scripted model plays on a scratch copy, and nothing is spent or changed");
    }
    if run.options.dry_run {
        let original = run.store().original();
        for Reach { what, file } in reach(&original, &original.definitions().teams()?.0) {
            run.notice(file.map(|file| file + ": ").unwrap_or_default() + &what);
        }
    }
    let asked_to_stop = async {
        loop {
            tokio::time::sleep(STOP_POLL).await;
            run.journal.show_live();
            if run.journal.is_asked_to_stop() {
                break;
            }
        }
    };
    let cancelled = Err(Error::new(ErrorKind::Cancelled, "the run was cancelled"));
    tokio::select! {
        biased;
        () = run.link.cancel.cancelled() => cancelled,
        () = asked_to_stop => cancelled,
        outcome = (flow.play)(run, start.parameters.clone()) => outcome,
    }
}

async fn conclude(run: &Run, outcome: Result<Outcome>) -> Result<RunResult> {
    let Outcome { status, output, error, details } = outcome.unwrap_or_else(Outcome::from);
    run.journal.hide_live();
    if let Err(error) = run.journal.finish_exports() {
        run.notice(format!("the readable copies of this run are not complete: {error}"));
    }
    let secrets = &run.store().secrets;
    let mut result = RunResult {
        output: if run.options.dry_run { String::new() } else { secrets.redact(output).into_owned() },
        error: error.map(|error| secrets.redact_error(run.store().located(error))),
        details: secrets.redact_json(&details)?,
        rehearsal: run.is_rehearsal(),
        ..RunResult::so_far(&run.journal.start, run.journal.tally().clone(), status)
    };
    result.path.take_if(|_| run.is_rehearsal());
    let last_word = RunResult { steps: Vec::new(), notices: Vec::new(), ..result.clone() };
    run.journal.commit(&[Record::End(Box::new(last_word))])?;
    if let Err(error) = announce(run.store(), &result).await {
        run.link.emit(Event::Notice { message: error.message().to_owned() });
        result.notices.push(error.message().to_owned());
    }
    run.link.emit(Event::RunFinished { result: Box::new(result.clone()) });
    Ok(result)
}
