//! Reads a streamed answer, and says truthfully how it ended.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use genai::adapter::AdapterKind;
use genai::chat::{self, ChatFrameSink, ChatStream, ChatStreamEvent, FrameCtx, RawFrameRef, StopReason, StreamEnd};
use serde_json::{Value, json};

use super::Http;
use super::bounded::{self, Flood};
use super::client::root_cause;
use super::request::{plain_turn, thinks_unseen};
use crate::error::Error;
use crate::model::Usage;
use crate::provider::{Failure, Progress, ProviderTurn, Remedy, Reply, Request, Spent, ToolCall, Update};
use crate::providers::refusal::Refusal;
use crate::threads::locked;
use crate::tokens::count_tokens;

/// Several times what the longest answer takes at a frame for each token.
const LONGEST_STREAM: usize = 128 << 20;
const FRAME_BYTES: usize = 64;
/// No text has more bytes for each of its tokens, on average.
const MOST_BYTES_PER_TOKEN: u64 = 8;

/// Keeps what genai misses from servers that are loose with OpenAI's format: usage that comes in a
/// chunk of its own with a choice, and a finish that no `[DONE]` follows.
#[derive(Clone, Default)]
pub struct Tap {
    end: Arc<Mutex<StreamEnd>>,
    /// Of all frames, since reasoning and the arguments of calls are kept as well as text.
    bytes: Arc<AtomicUsize>,
    frames: Arc<AtomicUsize>,
}

impl ChatFrameSink for Tap {
    fn on_frame(&self, _: &FrameCtx, frame: RawFrameRef<'_>) {
        // An empty frame counts too, or an endless run of them would never be too long.
        self.bytes.fetch_add(frame.data.len() + FRAME_BYTES, Ordering::Relaxed);
        self.frames.fetch_add(1, Ordering::Relaxed);
        let Some(frame) = frame.json().filter(|frame| frame["choices"].is_array()) else { return };
        let mut end = locked(&self.end);
        if frame["usage"].is_object() {
            end.captured_usage = serde_json::from_value(frame["usage"].clone()).ok();
        }
        if let Some(reason) = frame["choices"][0]["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            end.captured_stop_reason = Some(reason.to_owned().into());
        }
    }
}

impl Tap {
    fn take(&self) -> StreamEnd {
        std::mem::take(&mut locked(&self.end))
    }
}

impl Http {
    pub(super) async fn read(
        &self,
        stream: ChatStream,
        request: &Request,
        adapter: AdapterKind,
        tap: &Tap,
        progress: &Progress<'_>,
    ) -> Result<Reply, Failure> {
        // For these, genai makes up an end when the connection closes.
        let needs_a_reason = matches!(adapter, AdapterKind::Gemini | AdapterKind::Ollama | AdapterKind::OpenAIResp);
        let (mut text, mut reasoning, mut has_calls) = (String::new(), String::new(), false);
        let is_last = |event: &genai::Result<ChatStreamEvent>| matches!(event, Ok(ChatStreamEvent::End(_)));
        let mut events = bounded::events(stream, Arc::clone(&tap.frames), is_last)?;
        let end = loop {
            let Some(event) = events.recv().await else {
                break Some(tap.take()).filter(|end| end.captured_stop_reason.is_some() && !has_calls);
            };
            let event = event.map_err(|Flood| self.broke_off("the server sent something that has no end"))?;
            match event.map_err(|error| self.failure(&error))? {
                _ if tap.bytes.load(Ordering::Relaxed) > LONGEST_STREAM => {
                    let error = Error::failed(format!("{}: the answer passed {} MB", self.name, LONGEST_STREAM >> 20));
                    return Err(Failure::from(error).having_spent(Spent::Unknown));
                }
                ChatStreamEvent::Chunk(chunk) => {
                    progress(Update::Text(&chunk.content));
                    text.push_str(&chunk.content);
                }
                ChatStreamEvent::ReasoningChunk(chunk) => reasoning.push_str(&chunk.content),
                ChatStreamEvent::ToolCallChunk(_) => has_calls = true,
                ChatStreamEvent::End(end) if needs_a_reason && end.captured_stop_reason.is_none() => break None,
                ChatStreamEvent::End(mut end) => {
                    end.captured_usage = end.captured_usage.or(tap.take().captured_usage);
                    break Some(end);
                }
                _ => {}
            }
        };
        let reply =
            self.reply(text, end.ok_or_else(|| self.broke_off("the server closed the connection"))?, request)?;
        Ok(Reply { usage: with_reasoning(&reply, &reasoning, request), ..reply })
    }

    fn reply(&self, text: String, end: StreamEnd, request: &Request) -> Result<Reply, Failure> {
        let usage = end.captured_usage.as_ref().and_then(usage);
        let spent = usage.map_or(Spent::Unknown, |usage| Spent::Known { usage, cost: None });
        let cut_off = match &end.captured_stop_reason {
            Some(StopReason::ContentFilter(reason)) => {
                let error = Error::failed(format!("{}: the model refused to answer ({reason})", self.name));
                return Err(Failure::from(error).having_spent(spent));
            }
            Some(StopReason::Other(reason)) if !reason.is_empty() && !reason.starts_with("eos") => {
                return Err(self.broke_off(reason).having_spent(spent));
            }
            reason => matches!(reason, Some(StopReason::MaxTokens(_))),
        };
        let calls = end.captured_tool_calls().unwrap_or_default();
        let is_well_formed = calls.iter().all(|call| call.fn_arguments.is_object());
        let tool_calls: Vec<ToolCall> = calls.into_iter().map(tool_call).collect();
        let turn = end.into_assistant_message_for_tool_use().filter(|_| is_well_formed).map(|turn| json!(turn));
        let provider_turn = turn
            .filter(|turn| *turn != json!(plain_turn(&text, &tool_calls)))
            .map(|turn| ProviderTurn { source: self.source(request), turn, ..ProviderTurn::default() });
        Ok(Reply { text, usage, tool_calls, cut_off, provider_turn, ..Reply::default() })
    }

    fn failure(&self, error: &genai::Error) -> Failure {
        let judge = |refusal: Refusal| refusal.into_failure(&self.name, &self.access.key_hint());
        match error {
            genai::Error::HttpError { status, body, headers, .. } => {
                let retry_after = headers.get("retry-after").and_then(|value| value.to_str().ok()).map(str::to_owned);
                let body = serde_json::from_str(body).unwrap_or_else(|_| json!(body));
                judge(Refusal { status: Some(status.as_u16()), retry_after, ..refusal(&body) })
            }
            genai::Error::ChatResponse { body, .. } => match judge(refusal(body)) {
                failure if matches!(failure.remedy, Remedy::Shorten { .. }) => failure,
                failure => failure.having_spent(Spent::Unknown),
            },
            genai::Error::WebStream { error, .. } => {
                match (error.downcast_ref(), error.downcast_ref::<reqwest::Error>()) {
                    (Some(inner), _) => self.failure(inner),
                    (_, Some(cause)) if cause.is_connect() => {
                        let host = cause.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
                        let failure =
                            Failure::unreachable(format!("{}: cannot reach {host}: {}", self.name, root_cause(cause)));
                        Failure {
                            remedy: if cause.is_timeout() { Remedy::Retry { after: None } } else { failure.remedy },
                            ..failure
                        }
                    }
                    _ => self.broke_off(&root_cause(&**error)),
                }
            }
            genai::Error::StreamParse { serde_error, .. } => self.broke_off(&serde_error.to_string()),
            other => self.broke_off(&other.to_string()),
        }
    }

    fn broke_off(&self, why: &str) -> Failure {
        Failure::retryable(format!("{}: the answer broke off: {why}", self.name), None).having_spent(Spent::Unknown)
    }
}

/// The usage of `reply`, with the reasoning that its server did not count. The step counts the rest.
fn with_reasoning(reply: &Reply, reasoning: &str, request: &Request) -> Option<Usage> {
    let is_counted = |usage: &Usage| usage.output_tokens >= reasoning.len() as u64 / MOST_BYTES_PER_TOKEN;
    let output_tokens = match reply.usage {
        Some(usage) if is_counted(&usage) => return Some(usage),
        None if thinks_unseen(&request.model) => request.max_output_tokens,
        None if reasoning.is_empty() => return None,
        _ => count_tokens(&[reasoning, &reply.text, &json!(reply.tool_calls).to_string()].concat(), &request.model),
    };
    Some(Usage { output_tokens: output_tokens as u64, ..reply.usage.unwrap_or_default() })
}

fn refusal(body: &Value) -> Refusal {
    let places = [&body["error"]["message"], &body["message"], &body["error"], &body["detail"], body];
    let message = places.into_iter().find_map(Value::as_str).map_or_else(|| body.to_string(), str::to_owned);
    Refusal { details: body.to_string(), ..Refusal::saying(message) }
}

fn tool_call(call: &chat::ToolCall) -> ToolCall {
    let arguments = if call.fn_arguments == "" { json!({}) } else { call.fn_arguments.clone() };
    ToolCall { id: call.call_id.clone(), name: call.fn_name.clone(), arguments }
}

/// genai counts cached tokens among the prompt's. A count of no prompt tokens is no count.
fn usage(usage: &chat::Usage) -> Option<Usage> {
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| u64::try_from(tokens).ok()).unwrap_or(0);
    let prompt = count(usage.prompt_tokens);
    let details = usage.prompt_tokens_details.as_ref();
    let cache_read_tokens = count(details.and_then(|details| details.cached_tokens));
    let cache_write_tokens = count(details.and_then(|details| details.cache_creation_tokens));
    (prompt > 0).then(|| Usage {
        input_tokens: prompt.saturating_sub(cache_read_tokens + cache_write_tokens),
        cache_read_tokens,
        cache_write_tokens,
        // Some servers count reasoning only in the total.
        output_tokens: count(usage.completion_tokens).max(count(usage.total_tokens).saturating_sub(prompt)),
    })
}
