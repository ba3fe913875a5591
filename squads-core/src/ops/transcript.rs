//! A run as a conversation.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Operation, Scope};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::journal::{History, Record};
use crate::parse::reasoning::without_reasoning;
use crate::provider::ToolCall;

/// The heading of the last layer of a prompt.
const TASK: &str = "# Your task\n";

/// Shows what each step of a run was asked, what it said, and each tool that it called.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTranscript {
    /// The run.
    pub id: String,
}

/// A run as a conversation.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Transcript {
    /// In the order in which they began. One that has not ended is there as far as it got.
    pub steps: Vec<TranscriptStep>,
}

/// The conversation of one step.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TranscriptStep {
    /// Its place in the flow.
    pub key: String,
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// What it was asked to do. `step_show` has the whole prompt.
    pub task: String,
    /// What the model said, in order.
    pub replies: Vec<TranscriptReply>,
    /// Whether it has ended.
    pub is_finished: bool,
    /// Why it failed.
    pub error: Option<Error>,
}

/// One reply of a model, and what came of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TranscriptReply {
    /// Its text, without its reasoning.
    pub text: String,
    /// The tools that it called. Those that a vendor's command ran by itself are not known.
    pub calls: Vec<TranscriptCall>,
    /// Why it did not pass the agent's checks, if it did not.
    pub fault: Option<String>,
}

/// One call of a tool.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TranscriptCall {
    /// The tool.
    pub name: String,
    /// Its arguments.
    pub arguments: Value,
    /// What the model was told. Absent if the call has not ended.
    pub result: Option<String>,
    /// Whether it failed or was denied.
    pub is_error: bool,
}

impl Operation for RunTranscript {
    const NAME: &'static str = "run_transcript";
    type Output = Transcript;

    fn apply(self, scope: &Scope<'_>) -> Result<Transcript> {
        let history = History::of(scope.store, &self.id)?;
        let values = HashMap::from_iter(history.records.iter().filter_map(|record| match record {
            Record::Value { key, value } => Some((key.as_str(), value)),
            _ => None,
        }));
        let (mut steps, mut places) = (Vec::<TranscriptStep>::new(), HashMap::new());
        for record in &history.records {
            match record {
                Record::Prompt { key, agent, context, .. } => {
                    let (agent, task) = (agent.clone(), task_in(context));
                    let place = *places.entry(key.as_str()).or_insert(steps.len());
                    steps.resize_with(steps.len().max(place + 1), TranscriptStep::default);
                    steps[place] =
                        TranscriptStep { key: key.clone(), agent, task, ..std::mem::take(&mut steps[place]) };
                }
                Record::Value { key, value } if value.get("tool_calls").is_some() => {
                    let of_step = key.rsplit_once('#').and_then(|(step, part)| Some((*places.get(step)?, step, part)));
                    if let Some((place, step, part)) = of_step {
                        steps[place].replies.push(reply(step, part.trim_start_matches("reply-"), value, &values));
                    }
                }
                Record::Step { summary, .. } => {
                    if let Some(&place) = places.get(summary.key.as_str()) {
                        (steps[place].is_finished, steps[place].error) = (true, summary.error.clone());
                    }
                }
                _ => {}
            }
        }
        Ok(Transcript { steps })
    }
}

fn task_in(prompt: &Context) -> String {
    prompt.text.rsplit_once(TASK).map(|(_, task)| task.trim().to_owned()).unwrap_or_default()
}

/// The `n`th call in `STEP#reply-R` is journaled as `STEP#tool-R-n`, and the check of its text as `STEP#check-R`.
fn reply(step: &str, number: &str, said: &Value, values: &HashMap<&str, &Value>) -> TranscriptReply {
    let journaled = |part: String| values.get(&*format!("{step}#{part}")).copied().unwrap_or(&Value::Null);
    let call = |(ToolCall { name, arguments, .. }, index)| {
        let result = journaled(format!("tool-{number}-{index}"));
        let (is_error, result) = (result["is_error"] == true, result["text"].as_str().map(str::to_owned));
        TranscriptCall { name, arguments, result, is_error }
    };
    TranscriptReply {
        text: without_reasoning(said["text"].as_str().unwrap_or_default()).trim().to_owned(),
        calls: Vec::<ToolCall>::deserialize(&said["tool_calls"])
            .unwrap_or_default()
            .into_iter()
            .zip(1..)
            .map(call)
            .collect(),
        fault: journaled(format!("check-{number}")).as_str().map(str::to_owned),
    }
}
