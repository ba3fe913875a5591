//! What the spans of a run, a step, a call and a tool say. Whatever is replayed from the journal has none.

use serde::Serialize;
use serde_json::{Value, json};

use super::Run;
use super::turn::{Answer, Turn};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::RunResult;
use crate::model::{Money, Usage, Vendor};
use crate::provider::{Failure, Message, Reply, Spent, ToolCall};
use crate::spans::{Fault, METADATA, Operation, Span, Trace};
use crate::tools::{self, ToolOutcome, Toolbox};

/// The conventions' own switch, and its values that put content on spans.
const CAPTURE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const CAPTURING: [&str; 3] = ["true", "span_only", "span_and_event"];

impl Run {
    /// Does `play` in the span of this run.
    pub(crate) async fn observed(&self, play: impl Future<Output = Result<RunResult>>) -> Result<RunResult> {
        self.observed_as(&self.journal.start.flow, &self.journal.start.target, play).await
    }

    /// The same for a part of it that has a caller of its own.
    pub(crate) async fn observed_as(
        &self,
        flow: &str,
        target: &str,
        play: impl Future<Output = Result<RunResult>>,
    ) -> Result<RunResult> {
        let (start, listener) = (&self.journal.start, self.options.span_listener.as_ref());
        let trace = || {
            let mut attributes = json!({
                "squads.run.id": start.id,
                "squads.rehearsal": self.is_rehearsal().then_some(true),
                "user.id": start.user,
            });
            for (key, value) in start.metadata() {
                attributes[format!("{METADATA}{key}")] = self.store().secrets.redact(value).into();
            }
            let asked = self.store().env().get(CAPTURE).unwrap_or_default().trim().to_lowercase();
            Trace { listener: listener.cloned(), has_content: CAPTURING.contains(&&*asked), attributes }
        };
        let span = Span::of_run(listener, trace, || {
            let is_resumed = if self.prefix.is_empty() { self.journal.tally().has_begun } else { self.is_resumed() };
            (target.to_owned(), json!({ "squads.run.flow": flow, "squads.run.resumed": is_resumed }))
        });
        let played = span.around(Box::pin(play)).await;
        if let Ok(result) = &played {
            span.set(|| json!({ "squads.run.status": result.status }));
        }
        span.end(|| self.fault_of(played.as_ref().map_or_else(Some, |result| result.error.as_ref())?));
        played
    }

    /// Does `turn` in the span of the step `key`.
    pub(super) async fn observed_step(
        &self,
        key: &str,
        agent: &str,
        turn: impl Future<Output = Result<Answer>>,
    ) -> Result<Answer> {
        let span = Span::start(Operation::Step, || (agent.to_owned(), json!({ "squads.step.key": key })));
        let taken = span.around(Box::pin(turn)).await;
        span.end(|| self.fault_of(taken.as_ref().map_or_else(Some, |answer| answer.summary.error.as_ref())?));
        taken
    }

    /// Waiting for a person is no fault.
    fn fault_of(&self, error: &Error) -> Option<Fault> {
        let words = [json!(error.code()), json!(error.status().map(|it| it.to_string())), json!(error.kind())];
        let kind = words.iter().find_map(Value::as_str)?.to_owned();
        let message = self.store().secrets.mask(error.message()).into_owned();
        (error.kind() != ErrorKind::Waiting).then_some(Fault { kind, message })
    }

    /// An attribute cannot hold an object, so the conventions ask for its JSON.
    fn as_attribute(&self, content: &impl Serialize) -> Option<String> {
        self.redacted(content).ok().map(|json| json.to_string())
    }
}

impl Turn<'_> {
    /// Puts its model on the span of its step.
    pub fn observe_model(&self) {
        Span::current().set(|| self.model_attributes());
    }

    fn model_attributes(&self) -> Value {
        let provider = &self.summary.provider;
        let conventional = Vendor::named(provider).map_or(&**provider, |vendor| match vendor.name {
            "azure" => "azure.ai.openai",
            "bedrock" => "aws.bedrock",
            "gemini" => "gcp.gemini",
            "mistral" => "mistral_ai",
            "vertex" => "gcp.vertex_ai",
            "xai" => "x_ai",
            same => same,
        });
        json!({
            "gen_ai.provider.name": conventional,
            "gen_ai.request.model": self.summary.model,
            "squads.provider": provider,
        })
    }

    /// Starts the span of one try for the reply `key`. If it is cut short it costs `at_most`, as in the ledger.
    pub fn start_call(&self, key: &str, at_most: Option<Money>) -> Span {
        let request = &self.request;
        let span = Span::start(Operation::Call, || {
            let mut attributes = self.model_attributes();
            attributes["gen_ai.request.max_tokens"] = request.max_output_tokens.into();
            attributes["gen_ai.request.temperature"] = request.temperature.into();
            attributes["gen_ai.output.type"] = request.output_schema.as_ref().map(|_| "json").into();
            attributes["squads.attempt"] = self.run.journal.tally().attempts(key).into();
            (request.model.clone(), attributes)
        });
        span.set_spending(None, at_most);
        span.set_content(|| {
            let messages = Vec::from_iter(request.messages.iter().map(input_message));
            json!({
                "gen_ai.system_instructions": self.run.as_attribute(&parts(&request.system, &[])),
                "gen_ai.input.messages": self.run.as_attribute(&messages),
            })
        });
        span
    }

    /// Ends it. The `usage` and the `cost` are those of the ledger, so they are a worst case if the provider gave none.
    pub fn end_call(&self, span: Span, answered: &Result<Reply, Failure>, usage: Usage, cost: Option<Money>) {
        let is_known = answered.as_ref().err().is_none_or(|failure| matches!(failure.spent, Spent::Known { .. }));
        span.set_spending(is_known.then_some(usage), cost);
        if let Ok(reply) = answered {
            let reason = match () {
                () if reply.cut_off => "length",
                () if reply.tool_calls.is_empty() => "stop",
                () => "tool_call",
            };
            span.set(|| {
                let model = reply.model.as_ref().map(|model| self.run.store().secrets.redact(model));
                json!({ "gen_ai.response.finish_reasons": [reason], "gen_ai.response.model": model })
            });
            span.set_content(|| {
                let parts = parts(&reply.text, &reply.tool_calls);
                let said = json!([{ "role": "assistant", "parts": parts, "finish_reason": reason }]);
                json!({ "gen_ai.output.messages": self.run.as_attribute(&said) })
            });
        }
        span.end(|| self.run.fault_of(&answered.as_ref().err()?.error));
    }

    /// Does `work` in the span of a call of a tool.
    pub async fn observed_tool(
        &self,
        toolbox: &Toolbox<'_>,
        call: &ToolCall,
        work: impl Future<Output = Result<ToolOutcome>>,
    ) -> Result<ToolOutcome> {
        let span = Span::start(Operation::Tool, || {
            // Any other name is the model's own words.
            let is_known = |name: &&str| {
                toolbox.is_operation_or_own(name)
                    || tools::names().any(|known| known == *name)
                    || self.request.tools.iter().any(|offered| offered.name == *name)
            };
            let name = [tools::operation_in(call), &call.name].into_iter().find(is_known).unwrap_or("unknown");
            let id = Some(&call.id).filter(|_| !super::mcp::is_queued(call));
            (name.to_owned(), json!({ "gen_ai.tool.type": "function", "gen_ai.tool.call.id": id }))
        });
        span.set_content(|| json!({ "gen_ai.tool.call.arguments": self.run.as_attribute(&call.arguments) }));
        let made = span.around(Box::pin(work)).await;
        if let Some(outcome) = made.as_ref().ok().filter(|outcome| !outcome.output.is_error) {
            span.set_content(|| json!({ "gen_ai.tool.call.result": outcome.output.text }));
        }
        span.end(|| match &made {
            Ok(ToolOutcome { output, is_denied, notes }) if notes.fatal.is_none() => {
                let kind = if *is_denied { "denied" } else { "tool_error" };
                output.is_error.then(|| Fault { kind: kind.to_owned(), message: output.text.clone() })
            }
            Ok(outcome) => self.run.fault_of(outcome.notes.fatal.as_ref()?),
            Err(error) => self.run.fault_of(error),
        });
        made
    }
}

/// In the conventions' form, without its attachments.
fn input_message(said: &Message) -> Value {
    let parts = match &said.tool_call_id {
        Some(id) => vec![json!({ "type": "tool_call_response", "id": id, "response": said.content })],
        None => parts(&said.content, &said.tool_calls),
    };
    json!({ "role": said.role, "parts": parts })
}

fn parts(text: &str, calls: &[ToolCall]) -> Vec<Value> {
    let text = (!text.is_empty()).then(|| json!({ "type": "text", "content": text }));
    let call = |it: &ToolCall| json!({ "type": "tool_call", "id": it.id, "name": it.name, "arguments": it.arguments });
    text.into_iter().chain(calls.iter().map(call)).collect()
}
