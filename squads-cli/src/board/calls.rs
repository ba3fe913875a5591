//! The operations that the page may call, and the form in which it gets their results.

use serde_json::{Value, json};
use squads_core::parse::prose;
use squads_core::{Result, Workspace};

/// An operation that the page may call.
pub struct Call {
    name: &'static str,
    /// The fields of its result that hold Markdown, which the page gets as trees. A path goes through lists.
    markdown: &'static [&'static str],
}

const fn plain(name: &'static str) -> Call {
    Call { name, markdown: &[] }
}

pub const BOARD: Call = Call { name: "board", markdown: &["briefing.text"] };
pub const INBOX: Call = plain("inbox");
pub const RUNS: Call = plain("runs");
pub const RUN_SHOW: Call = Call { name: "run_show", markdown: &["output"] };
pub const RUN_DIFF: Call = plain("run_diff");
pub const STEP_SHOW: Call = Call { name: "step_show", markdown: &["answer"] };

const ALLOWED: &[Call] = &[
    BOARD,
    INBOX,
    RUNS,
    RUN_SHOW,
    RUN_DIFF,
    STEP_SHOW,
    Call { name: "run_transcript", markdown: &["steps.replies.text"] },
    Call { name: "mail_read", markdown: &["text"] },
    plain("run_resumable"),
    plain("inbox_dismiss"),
    plain("approve"),
    plain("deny"),
    plain("stop"),
    plain("run_undo"),
    plain("task_add"),
    plain("task_done"),
    plain("task_release"),
    plain("feedback_add"),
];

impl Call {
    pub fn named(name: &str) -> Option<&'static Self> {
        ALLOWED.iter().find(|call| call.name == name)
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn make(&self, workspace: &Workspace, parameters: Value) -> Result<Value> {
        let mut result = workspace.call_json(self.name, parameters)?;
        self.markdown.iter().for_each(|path| to_tree(&mut result, path));
        // Tools' results are in there too, and the page has the transcript for them.
        if let Some(fields) = result.as_object_mut() {
            fields.remove("messages");
        }
        Ok(result)
    }
}

fn to_tree(value: &mut Value, path: &str) {
    let (field, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::String(text) if !text.is_empty() => *value = json!(prose::tree(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| to_tree(item, path)),
        Value::Object(fields) => fields.get_mut(field).into_iter().for_each(|value| to_tree(value, rest)),
        _ => {}
    }
}
