//! Agents that act: their tools, the conversation around them, checked answers and tiers.

mod approvals;
mod checks;
mod closed;
mod conversation;
mod drift;
mod edits;
mod files;
mod foreign_limits;
mod models;
mod moves;
mod reading;
mod searching;
mod secrets;
mod telling;
mod web;
mod writes;

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::provider::Speaker;
use squads_core::providers::Scripted;
use squads_core::{RunOptions, RunResult};

use crate::support::{Fixture, calling};

pub const AGENT: &str = "team/ana";
pub const KEY: &str = "sk-planted-0123456789abcdef";

/// A workspace with one agent and a key, and the system's programs on its `PATH`.
pub fn with_agent(front_matter: &str) -> Fixture {
    let fixture = Fixture::new().agent(AGENT, &format!("---\nmodel: gpt-4o\n{front_matter}\n---\nYou do the work."));
    fixture.file(".env", format!("OTHER_API_KEY={KEY}\n")).var("PATH", "/usr/bin:/bin")
}

/// Makes the workspace a repository with all its files in one commit.
pub fn commit_all(fixture: &Fixture) {
    fixture
        .sh("git init -q -b main; git config user.name t; git config user.email t@t; git add -A; git commit -qm Start");
}

fn read(path: &str) -> (&'static str, Value) {
    ("file_read", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("file_write", json!({ "path": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("file_edit", json!({ "path": path, "old": old, "new": new }))
}

pub fn shell(command: &str) -> (&'static str, Value) {
    ("shell", json!({ "command": command }))
}

/// `text` as `file_read` shows it.
fn numbered(text: &str) -> String {
    Vec::from_iter(text.lines().zip(1..).map(|(line, number)| format!("{number}→{line}"))).join("\n")
}

/// A model that makes these calls, one a turn, and then says that it is done.
pub fn making(calls: &[(&str, Value)]) -> Arc<Scripted> {
    let then = |model: Scripted, (name, arguments): &(&str, Value)| model.then(AGENT, calling(name, arguments.clone()));
    Arc::new(calls.iter().fold(Scripted::always("Done."), then))
}

pub fn run_with(fixture: &Fixture, options: RunOptions) -> squads_core::Result<RunResult> {
    futures::executor::block_on(fixture.open().run(AGENT, Some("Do it."), options))
}

pub fn run(fixture: &Fixture, model: &Arc<Scripted>) -> RunResult {
    run_with(fixture, RunOptions::with_provider(model.clone())).unwrap()
}

/// The tool results in the last request that `model` got.
pub fn told(model: &Scripted) -> Vec<String> {
    let messages = model.requests().pop().unwrap().messages.into_iter();
    messages.filter(|message| message.role == Speaker::Tool).map(|message| message.content).collect()
}

/// What each of these calls gives.
pub fn results(fixture: &Fixture, calls: &[(&str, Value)]) -> Vec<String> {
    let model = making(calls);
    let result = run(fixture, &model);
    assert_eq!(result.output, "Done.", "{result:?}");
    let results = told(&model);
    assert_eq!(results.len(), calls.len());
    results
}

#[track_caller]
fn assert_denied(results: &[String]) {
    for (result, index) in results.iter().zip(0..) {
        assert!(result.starts_with("denied "), "call {index}: {result}");
    }
}
