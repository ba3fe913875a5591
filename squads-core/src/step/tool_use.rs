//! Makes the calls that a reply asks for. Each result is an effect, so a resumed step makes no call again.
//!
//! A call that may change something is journaled before it starts, too. If its result never follows,
//! only the model can tell whether it is safe to repeat.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Event;
use super::call::Screened;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::journal::Record;
use crate::model::{REDACTED, value_of};
use crate::ops::approval::{self, ApprovalRequest};
use crate::ops::inbox::OutsideAction;
use crate::ops::inputs::ToolsAtWork;
use crate::parse::shell::When;
use crate::process::command_line;
use crate::provider::{Attachment, ToolCall};
use crate::tool::{Access, CallPlan, as_object};
use crate::tools::{self, SeenLines, Shell, ToolOutcome, ToolOutput, Toolbox};

const MOST_AT_ONCE: usize = 8;
const MOST_CALLS_IN_A_REPLY: usize = 100;

/// What a call came to, as it is journaled.
#[derive(Serialize, Deserialize)]
pub struct ToolResult {
    #[serde(flatten)]
    pub output: ToolOutput,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen_lines: Option<SeenLines>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Whether it has a placeholder for a secret, which the model may copy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_masked: bool,
}

impl From<ToolOutput> for ToolResult {
    fn from(output: ToolOutput) -> Self {
        Self { output, seen_lines: None, attachments: Vec::new(), is_masked: false }
    }
}

/// One call of a reply, before it is made.
pub struct Planned<'a> {
    pub key: String,
    pub call: &'a ToolCall,
    pub plan: CallPlan,
    /// The variables whose values the model put in its arguments.
    pub keys: BTreeSet<String>,
}

impl Turn<'_> {
    /// The results of the calls in the `number`th reply. They are made in order, but neighbours that only read at once.
    pub async fn use_tools(&mut self, number: usize, screened: &Screened) -> Result<Vec<ToolResult>> {
        let calls = &screened.reply.tool_calls;
        match calls.len() {
            0 => return Ok(Vec::new()),
            1..=MOST_CALLS_IN_A_REPLY => {}
            count => return Err(Error::failed(format!("{} made {count} calls in one turn", self.spec.agent))),
        }
        let (mut outputs, mut read) = (Vec::<ToolResult>::with_capacity(calls.len()), Vec::new());
        while outputs.len() < calls.len() {
            let batch = self.next_batch(number, screened, outputs.len());
            let results: Vec<ToolResult> = {
                let toolbox = self.toolbox();
                let uses = futures::stream::iter(&batch).map(|planned| self.use_tool(&toolbox, planned));
                uses.buffered(MOST_AT_ONCE).try_collect().await?
            };
            for (Planned { call, plan, .. }, mut result) in batch.iter().zip(results) {
                let seen = Arc::make_mut(&mut self.seen);
                match result.seen_lines.take() {
                    // The model wrote its other calls before it saw what this one read.
                    Some(lines) if plan.access == Access::Reads => read.push((lines, &call.id)),
                    Some(lines) => {
                        read.retain(|(earlier, _): &(SeenLines, _)| earlier.path != lines.path);
                        seen.add(lines, &call.id);
                    }
                    None => {}
                }
                seen.has_met_a_placeholder |= result.is_masked;
                let name = tools::operation_in(call);
                if !result.output.is_error && self.summary.tools.iter().all(|used| used != name) {
                    self.summary.tools.push(name.to_owned());
                }
                outputs.push(result);
            }
            // A command queued its push without knowing how its commit would end.
            if super::mcp::is_queued(batch[0].call) && outputs.iter().any(|it| it.output.is_error) {
                break;
            }
        }
        read.into_iter().for_each(|(lines, id)| Arc::make_mut(&mut self.seen).add(lines, id));
        Ok(outputs)
    }

    /// The call at `first`, and if it only reads, those after it that do. What a call would do depends on those before it.
    fn next_batch<'a>(&self, number: usize, screened: &'a Screened, first: usize) -> Vec<Planned<'a>> {
        let toolbox = self.toolbox();
        let mut planned = screened.reply.tool_calls.iter().enumerate().skip(first).map(|(index, call)| Planned {
            key: format!("{}#tool-{number}-{}", self.summary.key, index + 1),
            call,
            plan: toolbox.plan(&call.name, &call.arguments),
            keys: screened.keys_in_calls.get(index).cloned().unwrap_or_default(),
        });
        let (mut batch, reads) = (Vec::from_iter(planned.next()), |it: &Planned<'_>| it.plan.access == Access::Reads);
        if batch.iter().all(reads) {
            batch.extend(planned.take_while(reads));
        }
        batch
    }

    pub async fn use_tool(&self, toolbox: &Toolbox<'_>, planned: &Planned<'_>) -> Result<ToolResult> {
        let Planned { key, call, keys, .. } = planned;
        let Some(parts) = Shell::parts(&call.name, &call.arguments).filter(|_| keys.is_empty()) else {
            return self.use_whole(toolbox, planned).await;
        };
        let make = async || {
            let make_part = async |number, call: &ToolCall| {
                let (key, plan) = (format!("{key}-part-{number}"), toolbox.plan(&call.name, &call.arguments));
                self.use_whole(toolbox, &Planned { key, call, plan, keys: BTreeSet::new() }).await
            };
            self.use_parts(call, parts, make_part).await
        };
        self.effect(key, make).await
    }

    /// Makes the parts of a shell line as its `&&` and `||` say, and joins their results.
    pub async fn use_parts(
        &self,
        call: &ToolCall,
        parts: Vec<(When, Value)>,
        make: impl AsyncFn(usize, &ToolCall) -> Result<ToolResult>,
    ) -> Result<ToolResult> {
        let (mut whole, mut is_masked) = (ToolOutput::default(), false);
        for ((when, arguments), number) in parts.into_iter().zip(1..) {
            if number == 1 || when.holds(whole.is_error) {
                let result = make(number, &ToolCall { arguments, ..call.clone() }).await?;
                whole = whole.then(result.output);
                is_masked |= result.is_masked;
            }
        }
        Ok(ToolResult { is_masked, ..self.fitted(ToolOutcome { output: whole, ..ToolOutcome::default() })? })
    }

    async fn use_whole(&self, toolbox: &Toolbox<'_>, planned: &Planned<'_>) -> Result<ToolResult> {
        let (run, Planned { key, call, plan, keys }) = (self.run, planned);
        let (begun, ToolCall { name, arguments, .. }) = (format!("{key}-begun"), call);
        let make = async || {
            let mut refusal = ToolOutcome::refusing_keys(name, keys);
            let mut asks = plan.access == Access::NeedsApproval && refusal.is_none() && !run.journal.can_replay(&begun);
            if asks && toolbox.is_own(name) {
                (asks, refusal) = self.asks_approval(toolbox, planned).await?;
            }
            let _no_other_git = match () {
                () if asks => {
                    let (decided, lock) = run.decision(key, &self.request_for(planned)).await?;
                    refusal = decided.refusal().map(|refusal| ToolOutcome::denied(&refusal));
                    lock
                }
                () if plan.runs_git() => Some(run.lock_git().await?),
                () => None,
            };
            self.announce(key, call);
            let runs_a_program = plan.command.is_some() && plan.access != Access::Reads && refusal.is_none();
            let window = if runs_a_program { self.open_window(plan.runs_git()).await? } else { None };
            let began = Instant::now();
            let call_once = async {
                Ok(match refusal {
                    Some(refusal) => refusal,
                    None if plan.access == Access::Reads => toolbox.call(key, name, arguments, plan.access).await,
                    None if self.begin_once(&begun).await? => {
                        let _own = ToolsAtWork::briefly(run.store(), &self.agent, arguments);
                        toolbox.call(key, name, arguments, plan.access).await
                    }
                    None => {
                        run.notice(format!(
                            "{}: a call of `{name}` was cut short, and is not made again",
                            self.spec.agent
                        ));
                        ToolOutcome { output: ToolOutput::unknown("the run was interrupted"), ..Default::default() }
                    }
                })
            };
            let outcome = self.observed_tool(toolbox, call, call_once).await?;
            self.close_window(window).await;
            self.record_outside(key, plan, &outcome)?;
            self.reported(key, call, began, self.unless_unreadable(outcome).await)
        };
        let result = self.effect(key, make).await?;
        if plan.access == Access::NeedsApproval {
            approval::forget_call(run.store(), run.id(), key, plan.command.as_ref().map(|it| &*it.words));
        }
        Ok(result)
    }

    /// Whether a tool of the program's wants a person asked, or why it refuses. A person who was asked has the last word.
    async fn asks_approval(&self, toolbox: &Toolbox<'_>, planned: &Planned<'_>) -> Result<(bool, Option<ToolOutcome>)> {
        let (asked, Planned { key, call, .. }) = (format!("{}-asked", planned.key), planned);
        if self.run.journal.can_replay(&asked) {
            return Ok((true, None));
        }
        match toolbox.asks_approval(key, &call.name, &call.arguments).await {
            Ok(true) => self.effect(&asked, async || Ok(())).await.map(|()| (true, None)),
            unasked => Ok((false, unasked.err())),
        }
    }

    /// A file that the model cannot be given is the tool's error, so that the step goes on.
    pub async fn unless_unreadable(&self, mut outcome: ToolOutcome) -> ToolOutcome {
        for file in &outcome.notes.attachments {
            if let Err(refusal) = self.accept(file).await {
                self.run.notice(format!("{}: {}", self.spec.agent, refusal.message()));
                if outcome.notes.stands_without_files {
                    outcome.notes.attachments.clear();
                    outcome.output.text += "\n[You cannot be shown these files.]";
                    return outcome;
                }
                return ToolOutcome { output: Error::usage(refusal.message()).into(), ..ToolOutcome::default() };
            }
        }
        outcome
    }

    /// Journals that something which is not safe to repeat is about to start. Says `false` if it has started before.
    async fn begin_once(&self, key: &str) -> Result<bool> {
        let is_first = !self.run.journal.can_replay(key);
        self.effect(key, async || Ok(())).await.map(|()| is_first)
    }

    fn request_for(&self, Planned { call, plan, .. }: &Planned<'_>) -> ApprovalRequest {
        let (action, text) = match &plan.command {
            Some(command) => (format!("run `{}`", command_line(&command.words)), None),
            None => (
                format!("call `{}`", tools::mcp::tool_in(call).unwrap_or(&call.name)),
                Some(format!("{:#}", as_object(&call.arguments))),
            ),
        };
        let (command, folder) = plan.command.clone().map(|it| (it.words, it.folder)).unzip();
        let (agent, folder) = (self.spec.agent.clone(), folder.or_else(|| Some(self.request.session.workdir.clone())));
        ApprovalRequest { agent, action, text, command, folder, ..ApprovalRequest::default() }
    }

    /// Journals what the call `key` changed beyond this machine, for the inbox. The next sync saves it.
    pub fn record_outside(&self, key: &str, plan: &CallPlan, outcome: &ToolOutcome) -> Result<()> {
        let (run, ToolOutput { text, is_error }) = (self.run, &outcome.output);
        let Some(call) = plan.command.as_ref().filter(|_| !is_error) else { return Ok(()) };
        let (secrets, agent) = (&run.store().secrets, &self.spec.agent);
        let words = Vec::from_iter(call.words.iter().map(|word| secrets.redact(word).into_owned()));
        let Some(action) = OutsideAction::of(run.id(), agent, &words, text) else { return Ok(()) };
        run.journal.append(&[Record::Value { key: [key, OutsideAction::KEY].concat(), value: run.redacted(&action)? }])
    }

    /// Tells the user that the call `key` starts.
    pub fn announce(&self, key: &str, ToolCall { name, arguments, .. }: &ToolCall) {
        let (step, arguments) = (self.summary.key.clone(), self.run.redacted(arguments).unwrap_or_default());
        self.run.link.emit(Event::Tool { key: step, call: key.to_owned(), name: name.clone(), arguments });
    }

    /// Fits the result of the call `key` for the model, and tells the user of it. A fatal one ends the step instead.
    pub fn reported(&self, key: &str, call: &ToolCall, began: Instant, outcome: ToolOutcome) -> Result<ToolResult> {
        if let Some(error) = outcome.notes.fatal {
            return Err(error);
        }
        let (agent, tool, masked) = (&self.spec.agent, &call.name, outcome.notes.masked.clone());
        if outcome.is_denied {
            self.run.notice(format!("{agent}: {}", outcome.output.text));
        }
        outcome
            .notes
            .denials
            .iter()
            .for_each(|denial| self.run.notice(format!("{agent}: the sandbox stopped something: {denial}")));
        let mut result = self.fitted(outcome)?;
        if !masked.is_empty() && result.output.text.contains(REDACTED) {
            self.run.notice(format!("{agent}: {} was masked in a result of `{tool}`", value_of(&masked)));
            result.output.text +=
                &format!("\n[Above, {REDACTED} stands for {}, which is a secret.]", value_of(&masked));
            result.is_masked = true;
        }
        self.run.link.emit(Event::ToolFinished {
            key: self.summary.key.clone(),
            call: key.to_owned(),
            name: tool.clone(),
            arguments: self.run.redacted(&call.arguments)?,
            result: result.output.text.clone(),
            is_error: result.output.is_error,
            seconds: began.elapsed().as_secs_f64(),
        });
        Ok(result)
    }
}
