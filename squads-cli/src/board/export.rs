//! A copy of the board in one file. It holds the results of the calls that the page would make.

use serde_json::{Value, json};
use squads_core::{Result, Workspace};

use super::calls::{BOARD, Call, INBOX, RUN_DIFF, RUN_SHOW, RUNS, STEP_SHOW};
use super::page;

const RUNS_KEPT: usize = 12;
/// Each step carries its whole prompt, so this keeps a copy small enough to mail.
const STEPS_KEPT: usize = 50;

/// Patches, waiting files and tools' results are left out, since a copy is made to be sent and they hold the project's files.
pub fn static_copy(workspace: &Workspace) -> Result<String> {
    let mut calls = Vec::new();
    let mut keep = |call: Call, parameters: Value| {
        let result = call.make(workspace, parameters.clone());
        let result = if call.name() == BOARD.name() { result.map(without_files) } else { result };
        calls.push(match &result {
            Ok(result) => json!({ "operation": call.name(), "parameters": parameters, "result": result }),
            Err(problem) => json!({ "operation": call.name(), "parameters": parameters, "problem": problem }),
        });
        result
    };
    keep(BOARD, json!({}))?;
    keep(INBOX, json!({})).ok();
    let mut steps = Vec::new();
    // What is wrong with one run is shown when that run is opened.
    for id in each(&keep(RUNS, json!({ "limit": RUNS_KEPT }))?["runs"], "id") {
        keep(RUN_DIFF, json!({ "id": id, "names_only": true })).ok();
        let run = keep(RUN_SHOW, json!({ "id": id })).unwrap_or_default();
        steps.extend(each(&run["steps"], "key").rev().map(|key| json!({ "run": id, "key": key })));
    }
    for step in steps.into_iter().take(STEPS_KEPT) {
        keep(STEP_SHOW, step).ok();
    }
    page::render(&calls.into())
}

fn without_files(mut board: Value) -> Value {
    board["outputs"] = json!([]);
    board["approvals"].as_array_mut().into_iter().flatten().for_each(|request| request["diff"] = Value::Null);
    board
}

fn each<'a>(list: &'a Value, field: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
    list.as_array().into_iter().flatten().map(move |item| &item[field])
}
