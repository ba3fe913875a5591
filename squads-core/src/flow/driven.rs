//! A flow whose body is in another language. Its program sends each step and effect as a request.
//!
//! The body is run again on every entry, and a request that is on record gets what it got before.

use std::sync::Mutex;

use futures::channel::mpsc::UnboundedReceiver;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use serde_json::Value;

use super::play::{check_options, outcome_of, with_outcome};
use super::{Outcome, Playable, Player, Run, asked};
use crate::error::{Error, ErrorCode, ErrorKind, Result};
use crate::journal::{DRIVEN, Record, RunResult, Tally};
use crate::model::Usage;
use crate::ops::to_json;
use crate::step::{Link, RunOptions};
use crate::threads::locked;

/// In bytes.
const LONGEST_NAME: usize = 256;
/// Ends the key of a part's result.
const PART: &str = "#part";

pub enum Request {
    Part(Box<Part>),
    /// The body has ended, perhaps with an error.
    End(Option<Error>),
}

/// A step or an effect, whose caller follows it like a run.
pub struct Part {
    pub name: String,
    pub work: Work,
    pub link: Link,
    pub finish: Box<dyn FnOnce(Result<RunResult>) + Send>,
}

pub enum Work {
    Child { flow: Playable<'static>, parameters: Value, options: Box<RunOptions> },
    Effect,
}

impl Player {
    pub async fn drive(&self, requests: UnboundedReceiver<Request>) -> Result<RunResult> {
        let requests = Mutex::new(Some(requests));
        let flow = Playable {
            name: DRIVEN,
            is_announced: false,
            pacing: &[],
            play: &|run, _| serve(run, locked(&requests).take().expect("a run is played once")).boxed_local(),
            target: |_| Ok(DRIVEN.to_owned()),
        };
        self.play_erased(DRIVEN.to_owned(), Value::Null, flow).await
    }
}

/// Parts that are under way when the body ends may finish, so that what they have paid for is kept.
async fn serve(run: &Run, mut requests: UnboundedReceiver<Request>) -> Result<Outcome<Value>> {
    let (mut under_way, mut stop) = (FuturesUnordered::new(), None);
    let raised = loop {
        tokio::select! {
            biased;
            request = requests.next() => match request {
                Some(Request::Part(part)) => under_way.push(take(run, *part)),
                Some(Request::End(raised)) => break raised,
                None => return Err(cancelled("flow")),
            },
            Some(stopped) = under_way.next() => stop = stop.or(stopped),
        }
    };
    drop(requests);
    while let Some(stopped) = under_way.next().await {
        stop = stop.or(stopped);
    }
    // A body can hear of a cancel from one of its parts, and end, before this run has looked for it.
    let cancel = run.link.cancel.is_cancelled().then(|| cancelled("flow"));
    cancel.or(raised).or(stop).map_or(Ok(Outcome::default()), Err)
}

/// Gives the error of a part that has yet to be finished, so that the flow is not taken for done.
async fn take(run: &Run, Part { name, work, link, finish }: Part) -> Option<Error> {
    let result = match (key_of(&name), work) {
        (Err(error), _) => Err(error),
        (Ok(key), Work::Effect) => effect(run, &key, &link).await,
        (Ok(key), Work::Child { flow, parameters, options }) => {
            child(run, &key, flow, parameters, *options, link).await
        }
    };
    let stop = result.as_ref().ok().filter(|it| !it.status.is_final()).and_then(|it| it.error.clone());
    finish(result.map_err(|error| run.store().secrets.redact_error(run.store().located(error))));
    // The program chose these two ends itself.
    stop.filter(|stop| stop.kind() != ErrorKind::Cancelled && stop.code() != Some(ErrorCode::ChildBudget))
}

/// `name` without the characters that give a key its shape, so that no part lies within another.
fn key_of(name: &str) -> Result<String> {
    if name.trim().is_empty() || name.len() > LONGEST_NAME {
        return Err(Error::usage(format!("the name of a step or an effect must have from 1 to {LONGEST_NAME} bytes")));
    }
    Ok(name.replace('%', "%25").replace('/', "%2F").replace('#', "%23"))
}

fn cancelled(what: &str) -> Error {
    Error::new(ErrorKind::Cancelled, format!("the {what} was cancelled"))
}

/// A question tells the program to act, and its answer is the value, as JSON text that keeps every digit.
async fn effect(run: &Run, key: &str, link: &Link) -> Result<RunResult> {
    let act = async || {
        let value = link.cancel.run_until_cancelled(link.ask(key, String::new())).await.flatten();
        value.ok_or_else(|| {
            // It has raised, and may be tried again.
            run.release(key);
            cancelled("effect")
        })
    };
    let output = run.effect(key, "null".to_owned(), act).await?;
    Ok(RunResult { output, ..RunResult::default() })
}

async fn child(
    whole: &Run,
    key: &str,
    flow: Playable<'_>,
    parameters: Value,
    options: RunOptions,
    link: Link,
) -> Result<RunResult> {
    check_options(&whole.host, &options)?;
    let (run, secrets) = (whole.for_caller(key, link, options)?, &whole.store().secrets);
    let (target, parameters) = ((flow.target)(&parameters)?, secrets.redact_json(&parameters)?);
    let record = whole.claim(key, PART)?;
    check_same(whole, &run, key, flow, &parameters)?;
    if let Some(result) = whole.journal.replay::<RunResult>(&record)? {
        whole.add_steps(&result.steps);
        return Ok(result);
    }
    let target = secrets.redact(target);
    let result = run.observed_as(flow.name, &target, play_part(&run, flow, &target, parameters)).await?;
    if result.status.is_final() { whole.journaled(&record, 0, async || Ok(result)).await } else { Ok(result) }
}

async fn play_part(run: &Run, flow: Playable<'_>, target: &str, parameters: Value) -> Result<RunResult> {
    let played = run.link.cancel.run_until_cancelled((flow.play)(run, parameters)).await;
    let outcome = outcome_of(run, played.unwrap_or_else(|| Err(cancelled("step"))));
    let (steps, mut usage) = (run.steps(), Usage::default());
    steps.iter().for_each(|step| usage += step.usage);
    let so_far = RunResult {
        flow: flow.name.to_owned(),
        target: target.to_owned(),
        memory: run.store().memory_key().map(str::to_owned),
        cost: run.cost(),
        usage,
        steps,
        notices: run.notices_of_part(),
        ..RunResult::so_far(&run.journal.start, Tally::default(), outcome.status)
    };
    with_outcome(run, so_far, outcome)
}

fn check_same(whole: &Run, part: &Run, key: &str, flow: Playable<'_>, parameters: &Value) -> Result<()> {
    let (record, now) = (whole.key_of(key) + "#asked", part.redacted(part.options())?);
    let now = asked::digests(flow.name, &now, parameters, flow.pacing);
    let is_on_record = part.is_resumed() || whole.journal.can_replay(&(whole.key_of(key) + PART));
    let before = whole.journal.replay(&record)?.filter(|_| is_on_record);
    match before.as_ref().map(|before| asked::difference(before, &now)) {
        Some(Some(name)) => Err(Error::usage(format!("the step `{key}` is on record, and differs in its {name}"))
            .with_hint(
                "take what changes between entries, such as the time, from an effect; or give the step a new name",
            )),
        Some(None) => Ok(()),
        None => whole.journal.append(&[Record::Value { key: record, value: to_json(&now)? }]),
    }
}
