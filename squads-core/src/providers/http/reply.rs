//! Says truthfully how an answer ended, and what it cost.

use rig_core::ProviderError;
use rig_core::completion::{self, CompletionResponse, FinishReason};
use rig_core::message::{AssistantContent, Reasoning, ToolCall as Call};
use serde_json::{Value, json};

use super::Http;
use super::aside::Aside;
use super::history::History;
use super::transport::Fault;
use crate::error::{Error, ErrorCode};
use crate::model::{Money, Usage};
use crate::provider::{Failure, Remedy, Reply, Request, Spent, ToolCall};
use crate::providers::catalog::ModelId;
use crate::providers::refusal::Refusal;
use crate::tokens::count_tokens;

/// No text has more bytes for each of its tokens, on average.
const MOST_BYTES_PER_TOKEN: u64 = 8;
/// Where services put their words for people, the innermost cause first.
const PLACES: [&str; 7] =
    ["/error/message", "/response/error/message", "/message", "/error", "/detail", "/0/error/message", ""];

impl Http {
    /// `limit` is the output limit that was sent.
    pub(super) fn reply(
        &self,
        response: CompletionResponse,
        aside: Aside,
        request: &Request,
        limit: usize,
        history: &History,
    ) -> Result<Reply, Failure> {
        let (usage, raw) = (usage(&response.usage), &response.raw);
        // With the user's own key behind it, OpenRouter states only its fee.
        let states_cost = self.service.vendor.name == "openrouter" && raw["usage"]["is_byok"] != true;
        let cost =
            response.usage.cost.filter(|_| states_cost).map(|it| Money::from_micros((it.total * 1e6).ceil() as u64));
        let is_incomplete = raw["status"] == "incomplete" && raw["incomplete_details"].is_null();
        // In the Responses dialect, llama.cpp calls an answer complete that its limit has ended.
        let is_at_limit = usage.is_some_and(|usage| usage.output_tokens == limit as u64);
        let cut_off = response.finish_reason() == Some(FinishReason::Length) || is_incomplete || is_at_limit;
        if let Some(failure) = self.fault_in(&response, aside.error.as_ref()).filter(|_| !cut_off) {
            return Err(failure.having_spent(usage.map_or(Spent::Unknown, |usage| Spent::Known { usage, cost })));
        }
        let mut blocks = response.choice.clone();
        if !aside.thinking_blocks.is_empty() {
            let signed = json!({ "thinking_blocks": aside.thinking_blocks });
            blocks.insert(0, AssistantContent::Reasoning(Reasoning::default()).with_native(signed));
        }
        let reply = Reply {
            text: answer(&response.choice),
            tool_calls: response.tool_calls().map(tool_call).collect(),
            notices: Vec::from_iter(aside.error.map(|it| format!("{}: {}", self.name, cause(&json!({ "error": it }))))),
            provider_turn: history.next_turn(response.head().with_stop(None).with_content(blocks)),
            model: response.origin.response_model.clone(),
            usage,
            cost,
            cut_off,
        };
        Ok(Reply { usage: with_reasoning(&reply, &response.reasoning(), request), ..reply })
    }

    /// Why a response that came to its end is neither an answer nor calls. `error` came beside it.
    fn fault_in(&self, response: &CompletionResponse, error: Option<&Value>) -> Option<Failure> {
        let (raw, calls) = (&response.raw, response.tool_calls().count());
        let mut parts =
            listed(&raw["output"]).flat_map(|item| listed(&item["content"])).chain([&raw["choices"][0]["message"]]);
        let refusal = parts.find_map(|part| part["refusal"].as_str().filter(|said| !said.is_empty()));
        // rig leaves out a call that has no name.
        let written = listed(&raw["candidates"][0]["content"]["parts"]).filter(|it| it["functionCall"].is_object());
        let written = written.chain(listed(&raw["choices"][0]["message"]["tool_calls"])).count();
        let is_on_its_way = response.finish_reason() == Some(FinishReason::ToolCalls)
            || raw["stop_reason"] == "pause_turn"
            || texts(&response.choice).last().is_some_and(|(is_commentary, _)| is_commentary);
        Some(match (response.finish_reason(), error, refusal.or(response.error.as_deref())) {
            (Some(FinishReason::ContentFilter), _, said) => {
                self.declined(said.or(raw["candidates"][0]["finishReason"].as_str()).unwrap_or("content_filter"))
            }
            (_, Some(error), _) => self.refused(None, None, &json!({ "error": error })),
            (.., Some(said)) if refusal.is_some() => self.declined(said),
            (.., Some(said)) => self.refused(None, None, &json!(said)),
            (Some(FinishReason::Other(reason)), ..) if !reason.starts_with("eos") => {
                match self.refused(None, None, &json!(reason)) {
                    garbled if garbled.error.code() == Some(ErrorCode::GarbledCall) => garbled,
                    _ if matches!(&*reason, "RECITATION" | "LANGUAGE") => self.declined(&reason),
                    _ => self.broke_off(&reason),
                }
            }
            _ if calls < written || calls == 0 && is_on_its_way => {
                let problem = format!("{}: the model set out to call a tool, and no call could be read", self.name);
                Error::failed(problem).with_code(ErrorCode::GarbledCall).into()
            }
            _ => return None,
        })
    }

    /// `has_begun` says whether any of the answer came first.
    pub(super) fn failure(&self, error: &ProviderError, aside: Option<Value>, has_begun: bool) -> Failure {
        if let Some(said) = error.provider_response() {
            let body = serde_json::from_str(&said.body).unwrap_or_else(|_| json!(said.body));
            let wait = said.headers.as_ref().and_then(|headers| headers.get("retry-after")?.to_str().ok());
            // Google's refusal of a prompt comes as a success with no candidate.
            if said.refusal || said.transient.is_some() && said.status.is_none() && body.is_string() {
                return self.declined(&cause(&body));
            }
            let failure = self.refused(said.status.map(|status| status.as_u16()), wait, &body);
            return if has_begun { failure.having_spent(Spent::Unknown) } else { failure };
        }
        let fault = if let ProviderError::Request(cause) = error { cause.downcast_ref() } else { None };
        match (fault, aside, error) {
            (Some(fault @ Fault::Unreachable { timed_out, .. }), ..) => {
                let failure = Failure::unreachable(format!("{}: {fault}", self.name));
                Failure { remedy: if *timed_out { Remedy::Retry { after: None } } else { failure.remedy }, ..failure }
            }
            (Some(Fault::Endless), ..) => {
                Failure::from(Error::failed(format!("{}: {}", self.name, Fault::Endless))).having_spent(Spent::Unknown)
            }
            (_, Some(error), _) => self.refused(None, None, &json!({ "error": error })).having_spent(Spent::Unknown),
            (Some(fault), ..) => self.broke_off(&fault.to_string()),
            (.., ProviderError::Truncated) => self.broke_off("the server closed the connection"),
            (.., other) => self.broke_off(&other.to_string()),
        }
    }

    fn refused(&self, status: Option<u16>, retry_after: Option<&str>, body: &Value) -> Failure {
        // In a stream, the status can only be in the body.
        let named =
            || body["error"]["code"].as_u64().and_then(|it| it.try_into().ok()).filter(|it| (400..600).contains(it));
        let (status, retry_after) = (status.or_else(named), retry_after.map(str::to_owned));
        Refusal { status, retry_after, details: body.to_string(), message: cause(body) }
            .into_failure(&self.name, &self.service.access.key_hint())
    }

    fn declined(&self, why: &str) -> Failure {
        Error::failed(format!("{}: the model refused to answer ({why})", self.name)).into()
    }

    fn broke_off(&self, why: &str) -> Failure {
        Failure::retryable(format!("{}: the answer broke off: {why}", self.name), None).having_spent(Spent::Unknown)
    }
}

/// A service's words for people, with those of the service behind it.
fn cause(body: &Value) -> String {
    let own =
        PLACES.iter().find_map(|place| body.pointer(place)?.as_str()).map_or_else(|| body.to_string(), str::to_owned);
    match &body["error"]["metadata"]["raw"] {
        Value::Null => own,
        Value::String(raw) => {
            format!("{own}: {}", serde_json::from_str(raw).map_or_else(|_| raw.clone(), |raw| cause(&raw)))
        }
        raw => format!("{own}: {}", cause(raw)),
    }
}

fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Each with whether it is commentary, which OpenAI's models give on their way to an answer.
fn texts(blocks: &[AssistantContent]) -> impl Iterator<Item = (bool, &str)> {
    blocks.iter().filter_map(|block| match block {
        AssistantContent::Text(text) => {
            Some((block.native_item().is_some_and(|it| it["phase"] == "commentary"), &*text.text))
        }
        _ => None,
    })
}

fn answer(blocks: &[AssistantContent]) -> String {
    let is_all_commentary = texts(blocks).all(|(is_commentary, _)| is_commentary);
    texts(blocks).filter(|(is_commentary, _)| *is_commentary == is_all_commentary).map(|(_, text)| text).collect()
}

/// Arguments that are no JSON stay text, so that no tool is called with a part of them.
fn tool_call(Call { id, function, .. }: &Call) -> ToolCall {
    let arguments = function.invalid_arguments.clone().map_or_else(|| function.arguments_value(), Value::String);
    ToolCall { id: id.to_string(), name: function.name.to_string(), arguments }
}

/// The usage of `reply`, with the reasoning that its server did not count. The step counts the rest.
fn with_reasoning(reply: &Reply, reasoning: &str, request: &Request) -> Option<Usage> {
    let is_counted = |usage: &Usage| usage.output_tokens >= reasoning.len() as u64 / MOST_BYTES_PER_TOKEN;
    let output_tokens = match reply.usage {
        Some(usage) if is_counted(&usage) => return Some(usage),
        None if ModelId::read(&request.model).is_some_and(|id| id.thinks_unseen()) => request.max_output_tokens,
        None if reasoning.is_empty() => return None,
        _ => count_tokens(&[reasoning, &reply.text, &json!(reply.tool_calls).to_string()].concat(), &request.model),
    };
    Some(Usage { output_tokens: output_tokens as u64, ..reply.usage.unwrap_or_default() })
}

/// rig counts cached tokens among the prompt's. A count of no prompt tokens is no count.
fn usage(usage: &completion::Usage) -> Option<Usage> {
    let prompt = usage.input_tokens.filter(|tokens| *tokens > 0)?;
    let cache_read_tokens = usage.cached_input_tokens.unwrap_or(0);
    let cache_write_tokens = usage.cache_creation_input_tokens.unwrap_or(0);
    Some(Usage {
        input_tokens: prompt.saturating_sub(cache_read_tokens).saturating_sub(cache_write_tokens),
        cache_read_tokens,
        cache_write_tokens,
        // Some servers count reasoning only in the total.
        output_tokens: usage.output_tokens.max(usage.total_tokens.map(|it| it.saturating_sub(prompt))).unwrap_or(0),
    })
}
