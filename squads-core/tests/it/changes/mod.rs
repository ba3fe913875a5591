//! The record of what steps do to files, and taking it back.

mod overlaps;
mod property;
mod recording;
mod secrets;
mod undoing;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::ops::{RunChanges, RunDiff, RunUndo, UndoReport};
use squads_core::providers::Scripted;
use squads_core::{RunHandle, RunOptions, RunStatus};

use crate::support::{Fixture, calling};

const AGENT: &str = "team/ana";
const COMMIT: &str =
    "git init -q -b main; git config user.name t; git config user.email t@t; git add -A; git commit -qm Start";

type Call = (&'static str, Value);

/// A workspace whose agent may run `sh`, after the shell line `setup`.
fn project(setup: &str) -> Fixture {
    let fixture = Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\nprograms: [sh]\n---\nWork.");
    fixture.sh(setup);
    // The record has to hold for what a sandbox would stop, too.
    fixture.var("PATH", "/usr/bin:/bin").var("SQUADS_SANDBOX", "off")
}

/// A call that runs `script`, which is kept outside the workspace.
fn program(fixture: &Fixture, script: &str) -> Call {
    let name = format!("../scripts/{}", blake3::hash(script.as_bytes()));
    fixture.write(&name, script);
    ("shell", json!({ "command": format!("sh -e {}", fixture.path(name).display()) }))
}

fn write(path: &str, content: &str) -> Call {
    ("file_write", json!({ "path": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> Call {
    ("file_edit", json!({ "path": path, "old": old, "new": new }))
}

fn making(model: Scripted, agent: &str, calls: &[Call]) -> Scripted {
    calls.iter().fold(model, |model, (name, arguments)| model.then(agent, calling(name, arguments.clone())))
}

fn start(fixture: &Fixture, calls: &[Call]) -> RunHandle {
    let model = Arc::new(making(Scripted::always("Done."), AGENT, calls));
    let options = RunOptions { remember: Some(false), ..RunOptions::with_provider(model) };
    fixture.open().start(RunTarget::new(AGENT, Some("Work.")), options).untyped()
}

/// The id of a run in which the agent has made these calls, all with success.
fn run(fixture: &Fixture, calls: &[Call]) -> String {
    let result = start(fixture, calls).wait().unwrap();
    assert_eq!(result.status, RunStatus::Done, "{result:?}");
    let transcript = fixture.open().call(squads_core::ops::RunTranscript { id: result.id.clone() }).unwrap();
    let made = Vec::from_iter(transcript.steps[0].replies.iter().flat_map(|reply| &reply.calls));
    assert!(made.len() == calls.len() && made.iter().all(|call| !call.is_error), "{made:#?}");
    result.id
}

fn diff(fixture: &Fixture, id: &str) -> RunChanges {
    fixture.open().call(RunDiff { id: id.into(), ..RunDiff::default() }).unwrap()
}

fn patch(fixture: &Fixture, id: &str) -> String {
    diff(fixture, id).files.into_iter().filter_map(|file| file.patch).collect()
}

/// Such as `added a, deleted b`.
fn changed(fixture: &Fixture, id: &str) -> String {
    Vec::from_iter(diff(fixture, id).files.iter().map(|file| format!("{} {}", file.kind, file.path))).join(", ")
}

fn undo(fixture: &Fixture, id: &str) -> UndoReport {
    fixture.open().call(RunUndo { id: id.into(), confirmed: true, ..RunUndo::default() }).unwrap()
}

/// Such as `Restored a, Refused b`.
fn outcomes(report: &UndoReport) -> String {
    Vec::from_iter(report.files.iter().map(|file| format!("{:?} {}", file.outcome, file.path))).join(", ")
}

/// The mode and the bytes of all that is in the workspace, but for what squads writes by itself.
fn tree(fixture: &Fixture) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let is_ours = |name: &std::ffi::OsStr| name == ".squads" || name == ".agents";
    let all = walkdir::WalkDir::new(fixture.root()).into_iter().filter_entry(|entry| !is_ours(entry.file_name()));
    let read = |path: PathBuf| {
        let metadata = path.symlink_metadata().unwrap();
        let target = fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
        let bytes = if metadata.is_file() { fs::read(&path).unwrap() } else { target.unwrap_or_default() };
        (path.strip_prefix(fixture.root()).unwrap().to_owned(), (metadata.mode(), bytes))
    };
    all.map(|entry| read(entry.unwrap().into_path())).collect()
}

fn wait_for(fixture: &Fixture, path: &str, run: &RunHandle) {
    while !fixture.path(path).exists() {
        assert!(!matches!(run.poll_event(Duration::from_millis(5)), Poll::Ready(None)), "{:?}", run.wait());
    }
}
