//! Follows a run to its end: shows its progress, answers its questions, and turns signals into a cancel.

use std::collections::VecDeque;
use std::io;

use squads_core::flows::Flow;
use squads_core::model::{Money, Usage};
use squads_core::{Error, Event, Result, RunHandle, RunOptions, RunResult, RunStatus, StepSummary};
use tokio::task::JoinSet;

use crate::console::table;
use crate::progress::Progress;
use crate::{App, Exit};

/// Starts `flow` and follows it [`to_the_end`].
pub fn play(app: &App, flow: impl Flow, options: RunOptions) -> Result<Exit> {
    to_the_end(app, &app.workspace()?.start(flow, options.clone()).untyped(), &options)
}

/// Follows the run, prints its result and gives the exit code.
pub fn to_the_end(app: &App, run: &RunHandle, options: &RunOptions) -> Result<Exit> {
    let result = events(app, run, !options.dry_run, |_| {})?;
    app.console.show(&result, |result| {
        if options.dry_run && !result.steps.is_empty() { forecast(result) } else { result.output.clone() }
    })?;
    Ok(conclude(app, &result))
}

/// Follows the run, passing each event to `also` after it has been shown.
pub fn events(app: &App, run: &RunHandle, shows_steps: bool, mut also: impl FnMut(&Event)) -> Result<RunResult> {
    let runtime = runtime()?;
    let mut progress = Progress::new(&app.console);
    runtime.block_on(async {
        let (mut interrupted, mut is_cancelled) = (std::pin::pin!(interrupt()), false);
        // Events wait while a question is open, so that they do not write over it.
        let (mut question, mut held) = (None::<String>, VecDeque::new());
        // A read cannot be taken back, so that of a withdrawn question serves the next one.
        let mut reading = JoinSet::new();
        let mut has_ended = false;
        while !has_ended {
            tokio::select! {
                biased;
                () = &mut interrupted, if !is_cancelled => {
                    is_cancelled = true;
                    run.cancel();
                }
                Some(line) = reading.join_next() => {
                    question.take().and_then(|key| run.reply(&key, line.ok().flatten()).ok());
                }
                event = run.next_event() => match event {
                    None => has_ended = true,
                    Some(Event::QuestionWithdrawn { key, .. }) => {
                        held.retain(|event| !matches!(event, Event::Question { key: asked, .. } if *asked == key));
                        if question.take_if(|asked| *asked == key).is_some() {
                            app.console.note("(This needs no answer any more.)");
                        }
                    }
                    Some(event) => held.push_back(event),
                },
            }
            while let Some(event) = held.pop_front_if(|_| question.is_none() || has_ended) {
                if let Event::Question { key, text, .. } = event {
                    progress.clear();
                    app.console.note(format_args!("\n{text}"));
                    question = Some(key);
                    if reading.is_empty() {
                        reading.spawn_blocking(read_answer);
                    }
                    continue;
                }
                if shows_steps || matches!(event, Event::Notice { .. }) {
                    progress.show(&event);
                }
                also(&event);
            }
        }
    });
    progress.clear();
    // A read of standard input may still be waiting.
    runtime.shutdown_background();
    run.wait()
}

pub fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| Error::failed(error.to_string()))
}

pub fn read_answer() -> Option<String> {
    Some(io::stdin().lines().next()?.ok()?.trim().to_owned())
}

/// Ctrl-C, or a polite request to end.
#[cfg(unix)]
pub async fn interrupt() {
    use tokio::signal::unix::{SignalKind, signal};
    match (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) {
        (Ok(mut interrupt), Ok(mut terminate)) => tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        },
        _ => std::future::pending().await,
    }
}

#[cfg(not(unix))]
pub async fn interrupt() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

/// Says how the run ended, what it cost and where its files are.
pub fn conclude(app: &App, result: &RunResult) -> Exit {
    if let Some(error) = &result.error {
        app.console.note(format_args!("error: {error}"));
    }
    if let Some(branch) = result.branch.as_ref().filter(|branch| !result.output.contains(*branch)) {
        app.console.note(format_args!("The work is on the branch {branch}"));
    }
    if let Some(pull) = &result.pull_request {
        app.console.note(format_args!("Its draft pull request is {}", pull.url));
    }
    if let Some(path) = &result.path {
        app.console.note(format_args!(
            "{}: {}. Prompts and answers are in {path}",
            result.status,
            spending(&result.usage, result.cost)
        ));
        if !result.status.is_final() {
            app.console.note(format_args!("Take it up again with `squads resume {}`", result.id));
        }
    }
    exit(result)
}

/// The exit code of what runs until it is told to stop, where Ctrl-C is the ordinary end.
pub fn exit_of_service(result: &RunResult) -> Exit {
    if result.status == RunStatus::Cancelled { Exit::Done } else { exit(result) }
}

fn exit(result: &RunResult) -> Exit {
    match (result.status, &result.error) {
        (RunStatus::Done, _) => Exit::Done,
        (_, Some(error)) => error.kind().into(),
        (_, None) => Exit::Failed,
    }
}

fn forecast(result: &RunResult) -> String {
    let total = result.steps.iter().map(|step| step.worst_case).sum::<Option<Money>>();
    let rows = steps(&result.steps, "AT MOST", |step| step.worst_case);
    let most = match total {
        Some(total) => format!("These calls could cost at most {total}"),
        None => "A model's price is unknown, so its calls run under a token cap".to_owned(),
    };
    format!("{rows}\n\n{most}. Tool calls and further rounds add more, within the budget.")
}

pub fn steps(steps: &[StepSummary], heading: &str, amount: fn(&StepSummary) -> Option<Money>) -> String {
    let row = |step: &StepSummary| {
        [
            step.agent.clone(),
            step.provider.clone(),
            step.model.clone(),
            step.prompt_tokens.to_string(),
            cost(amount(step)),
        ]
    };
    table(["AGENT", "PROVIDER", "MODEL", "PROMPT", heading], steps.iter().map(row))
}

pub fn spending(usage: &Usage, spent: Option<Money>) -> String {
    format!("{} tokens in, {} out, cost {}", usage.prompt_tokens(), usage.output_tokens, cost(spent))
}

pub fn cost(cost: Option<Money>) -> String {
    cost.map_or("unknown".to_owned(), |cost| cost.to_string())
}
