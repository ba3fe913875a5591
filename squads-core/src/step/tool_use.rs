//! Makes the calls that a reply asks for. Each result is an effect, so a resumed step makes no call again.
//!
//! A call that may change something is journaled before it starts, too. If its result never follows,
//! only the model can tell whether it is safe to repeat.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Event;
use super::call::Screened;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::model::{REDACTED, value_of};
use crate::ops::approval;
use crate::ops::inputs::ToolsAtWork;
use crate::provider::ToolCall;
use crate::tools::{SeenLines, ToolOutcome, ToolOutput, only_looks};

const MOST_CALLS_IN_A_REPLY: usize = 100;
const MASK_NOTE: &str = "\n[Above, [redacted] stands for";
const CUT_SHORT: &str = "The outcome is unknown: the run was interrupted during this call, which may have taken \
    effect in whole, in part or not at all. Look before you repeat it.";

/// What a call came to, as it is journaled.
#[derive(Serialize, Deserialize)]
pub struct ToolResult {
    #[serde(flatten)]
    pub output: ToolOutput,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_lines: Option<SeenLines>,
}

impl Turn<'_> {
    /// The results of the calls in the `number`th reply, which are made in order.
    pub async fn use_tools(&mut self, number: usize, screened: &Screened) -> Result<Vec<ToolOutput>> {
        let calls = &screened.reply.tool_calls;
        if calls.len() > MOST_CALLS_IN_A_REPLY {
            return Err(Error::failed(format!("{} made {} calls in one turn", self.spec.agent, calls.len())));
        }
        let (mut outputs, mut read) = (Vec::<ToolOutput>::with_capacity(calls.len()), Vec::new());
        for (index, call) in calls.iter().enumerate() {
            let key = format!("{}#tool-{number}-{}", self.summary.key, index + 1);
            let keys = screened.keys_in_calls.get(index).cloned().unwrap_or_default();
            let ToolResult { output, seen_lines } = self.use_tool(&key, call, &keys).await?;
            // The model wrote its other calls before it saw what this one read.
            match seen_lines {
                Some(seen_lines) if only_looks(&call.name) => read.push((seen_lines, &call.id)),
                Some(seen_lines) => {
                    read.retain(|(earlier, _): &(SeenLines, _)| earlier.path != seen_lines.path);
                    self.seen.add(seen_lines, &call.id);
                }
                None => {}
            }
            self.seen.has_met_a_placeholder |= output.text.contains(MASK_NOTE);
            outputs.push(output);
            // A command queued its push without knowing how its commit would end.
            if super::mcp::is_queued(call) && outputs.iter().any(|output| output.is_error) {
                break;
            }
        }
        read.into_iter().for_each(|(seen_lines, id)| self.seen.add(seen_lines, id));
        Ok(outputs)
    }

    /// `keys` are the variables whose values the model put in its arguments.
    async fn use_tool(&self, key: &str, call: &ToolCall, keys: &BTreeSet<String>) -> Result<ToolResult> {
        let (run, toolbox, ToolCall { name, arguments, .. }) = (self.run, self.toolbox(), call);
        let (begun, needs_approval) = (format!("{key}-begun"), toolbox.needs_approval(name, arguments));
        let make = async || {
            let mut refusal = ToolOutcome::refusing_keys(name, keys);
            let _no_other_git = match &needs_approval {
                Some(words) if refusal.is_none() && !run.journal.can_replay(&begun) => {
                    let (decided, lock) = run.decision(key, &self.spec.agent, words, toolbox.workdir).await?;
                    refusal = decided.refusal().map(|refusal| ToolOutcome::denied(&refusal));
                    Some(lock)
                }
                _ if toolbox
                    .words(name, arguments)
                    .is_some_and(|words| words.first().is_some_and(|it| it == "git")) =>
                {
                    Some(run.lock_git().await?)
                }
                _ => None,
            };
            run.link.emit(Event::Tool { key: self.summary.key.clone(), name: name.clone() });
            let outcome = match refusal {
                Some(refusal) => refusal,
                None if only_looks(name) => toolbox.call(name, arguments).await,
                None if run.begin_once(&begun)? => {
                    let _own = ToolsAtWork::briefly(run.store(), &self.agent, arguments);
                    toolbox.call(name, arguments).await
                }
                None => {
                    run.notice(format!("{}: a call of `{name}` was cut short, and is not made again", self.spec.agent));
                    ToolOutcome {
                        output: ToolOutput { text: CUT_SHORT.into(), is_error: true },
                        ..ToolOutcome::default()
                    }
                }
            };
            self.reported(name, outcome)
        };
        let result = run.effect(key, make).await?;
        if let Some(words) = needs_approval {
            approval::forget_call(run.store(), run.id(), key, &words);
        }
        Ok(result)
    }

    /// Tells the user of a denial or a masked value, and fits the result for the model. A full disk ends the step instead.
    pub fn reported(&self, tool: &str, outcome: ToolOutcome) -> Result<ToolResult> {
        if let Some(error) = outcome.out_of_room {
            return Err(error);
        }
        let (agent, masked) = (&self.spec.agent, outcome.masked.clone());
        if outcome.is_denied {
            self.run.notice(format!("{agent}: {}", outcome.output.text));
        }
        let mut result = self.fitted(outcome)?;
        if !masked.is_empty() && result.output.text.contains(REDACTED) {
            self.run.notice(format!("{agent}: {} was masked in a result of `{tool}`", value_of(&masked)));
            result.output.text += &format!("{MASK_NOTE} {}, which is a secret.]", value_of(&masked));
        }
        Ok(result)
    }
}
