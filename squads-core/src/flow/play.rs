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
use crate::journal::{Journal, Record, RunResult};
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
}

impl Player {
    pub fn new(host: Arc<Host>, link: Link, mut options: RunOptions) -> Result<Self> {
        tools::check_names(&options.tools, host.operations.iter().map(|entry| entry.name))?;
        if let Some(temperature) = options.temperature.filter(|it| !(0.0..f64::INFINITY).contains(it)) {
            return Err(Error::usage(format!("{temperature} is no temperature")).with_hint("give one from 0 up"));
        }
        check_metadata(&options.metadata)?;
        options.memory = options.memory.or_else(|| host.store.chosen_memory.clone());
        let host = host.with_memory(options.memory.as_ref())?;
        Ok(Self { host: if options.is_rehearsal() { host.scratch_copy()? } else { host }, link, options })
    }

    /// Plays a new run. A mistake that is found before anything has happened is an error, and leaves no run behind.
    pub async fn play<F: Flow>(&self, flow: &F) -> Result<RunResult> {
        let secrets = &self.host.store.secrets;
        let target = secrets.redact(flow.target()).into_owned();
        self.play_erased(target, secrets.redact_json(flow)?, Playable::of::<F>()).await
    }

    async fn play_erased(&self, target: String, parameters: Value, flow: Playable) -> Result<RunResult> {
        let (Self { host, link, options }, store) = (self.clone(), &self.host.store);
        let recorded = store.secrets.redact_json(&options)?;
        let journal = Journal::create(store, flow.name, target, parameters, recorded, options.tools.names())?;
        let run = Run::new(host, link, options, journal);
        match perform(&run, flow).await {
            Err(error) if !run.journal.tally().has_begun && is_mistake(&error) => {
                run.journal.discard();
                Err(store.located(error))
            }
            outcome => conclude(&run, flow, outcome).await,
        }
    }
}

/// Plays the run `id` again, unless it has finished. It must be of one of the `flows`.
pub async fn resume(Player { host, link, options }: &Player, flows: &[Playable], id: &str) -> Result<RunResult> {
    if options.is_rehearsal() {
        return Err(
            Error::usage("a run cannot be resumed as a rehearsal").with_hint("`squads runs ID` shows where it stands")
        );
    }
    let (journal, last_word) = Journal::resume(&host.store, id)?;
    if options.memory.as_ref().is_some_and(|memory| serde_json::json!(memory) != journal.start.options["memory"]) {
        return Err(Error::usage(format!("the run {id} was started with another memory"))
            .with_hint("leave `memory` out, and it keeps its own"));
    }
    if let Some(result) = last_word.filter(|result| result.status.is_final()) {
        link.emit(Event::RunFinished { result: Box::new(result.clone()) });
        return Ok(result);
    }
    let name = &journal.start.flow;
    let flow = flows.iter().find(|flow| flow.name == name).copied().ok_or_else(|| {
        Error::usage(format!("the run {id} is of the flow `{name}`, which is not built in"))
            .with_hint("resume it from the program that started it")
    })?;
    if let Some(tool) = journal.start.tools.iter().find(|tool| !options.tools.names().contains(tool)) {
        return Err(Error::usage(format!("the run {id} needs the tool `{tool}` of the program that started it"))
            .with_hint("resume it from that program, with the same `tools`"));
    }
    let first: RunOptions = from_json("the run's options", journal.start.options.clone())?;
    if !options.attachments.is_empty() && options.attachments != first.attachments {
        return Err(Error::usage(format!("the run {id} keeps the attachments that it was started with"))
            .with_hint("leave them out, or start a new run"));
    }
    if options.branch && !first.branch {
        return Err(Error::usage(format!("the run {id} was started without `--branch`, and cannot move to one"))
            .with_hint(format!("finish it as it began, with `squads resume {id}`")));
    }
    let options = options.clone().or(first);
    let run = Run::new(host.with_memory(options.memory.as_ref())?, link.clone(), options, journal);
    conclude(&run, flow, perform(&run, flow).await).await
}

fn is_mistake(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Usage | ErrorKind::File | ErrorKind::Auth)
}

/// Dropping the flow's future is what ends its calls and its child processes.
async fn perform(run: &Run, flow: Playable) -> Result<Outcome<Value>> {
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
        outcome = AssertUnwindSafe((flow.play)(run, start.parameters.clone())).catch_unwind() => {
            outcome.unwrap_or_else(|panic| Err(of_panic(&*panic)))
        }
    }
}

/// A fault in a program can be mended, so its run can be resumed.
fn of_panic(panic: &dyn Any) -> Error {
    let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Error::usage(format!("the run panicked: {}", said.unwrap_or("no reason was given")))
}

async fn conclude(run: &Run, flow: Playable, outcome: Result<Outcome<Value>>) -> Result<RunResult> {
    let Outcome { status, output, value, messages, error, details } =
        outcome.unwrap_or_else(|error| Outcome { messages: run.take_conversation(), ..error.into() });
    let branch = run.leave_branch(status).await.unwrap_or_else(|error| {
        run.notice(format!("its worktree is left as it is: {}", run.store().located(error)));
        None
    });
    // A flow that makes a worktree itself names the branch in its details.
    let own_branch = || details.as_ref().filter(|it| it.get("base").is_some())?["branch"].as_str().map(str::to_owned);
    run.journal.hide_live();
    if status.is_final() {
        run.withdraw_approvals();
    }
    if let Err(error) = run.journal.finish_exports() {
        run.notice(format!("the readable copies of this run are not complete: {error}"));
    }
    let secrets = &run.store().secrets;
    let mut result = RunResult {
        output: if run.options.dry_run { String::new() } else { secrets.redact(output).into_owned() },
        value: secrets.redact_json(&value)?,
        messages: from_json("the messages", secrets.redact_json(&messages)?)?,
        error: error.map(|error| secrets.redact_error(run.store().located(error))),
        branch: branch.or_else(own_branch),
        details: secrets.redact_json(&details)?,
        rehearsal: run.is_rehearsal(),
        ..RunResult::so_far(&run.journal.start, run.journal.tally().clone(), status)
    };
    result.path.take_if(|_| run.is_rehearsal());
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
