//! What the inbox lists, who is told of it, and what follows from an answer.

mod answers;
mod items;
mod news;

use std::sync::Arc;

use serde_json::json;
use squads_core::flows::{Autopilot, RunTarget};
use squads_core::ops::{Inbox, InboxKind, InboxView};
use squads_core::provider::{Reply, Request, Speaker};
use squads_core::providers::Scripted;
use squads_core::{RunOptions, RunResult};

use crate::support::{Fixture, calling};

const FAILED: &str = "## STATUS: FAILED the site is down";

/// Two squads, and a git that only notes how it was called.
fn squads() -> Fixture {
    Fixture::new().agent("a/one", "Work.").agent("b/one", "Work.").program("git", "echo \"$*\" >> git.log")
}

fn options(model: &Arc<Scripted>) -> RunOptions {
    RunOptions::with_provider(model.clone())
}

fn always(reply: &str) -> Arc<Scripted> {
    Arc::new(Scripted::always(reply))
}

/// Runs `line` and then answers.
fn running(request: &Request, line: &str) -> Reply {
    match request.messages.iter().any(|message| message.role == Speaker::Tool) {
        true => "It is done.".into(),
        false => calling("shell", json!({ "command": line })),
    }
}

/// `b/one` commits, and the others just answer.
fn committing() -> Arc<Scripted> {
    Arc::new(Scripted::from_fn(|request| {
        Ok(if request.agent == "b/one" { running(request, "git commit -am Fix") } else { "Nothing new.".into() })
    }))
}

fn run(fixture: &Fixture, target: &str, options: RunOptions) -> RunResult {
    fixture.open().start(RunTarget::new(target, None), options).untyped().wait().unwrap()
}

fn cycle(fixture: &Fixture, options: RunOptions) -> RunResult {
    fixture.open().autopilot(Autopilot { once: true, ..Autopilot::default() }, options).untyped().wait().unwrap()
}

fn inbox(fixture: &Fixture) -> InboxView {
    fixture.open().call(Inbox::default()).unwrap()
}

fn needs(fixture: &Fixture) -> Vec<InboxKind> {
    inbox(fixture).needs_you.iter().map(|item| item.kind).collect()
}
