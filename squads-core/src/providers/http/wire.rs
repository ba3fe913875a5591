//! Picks rig's encoder and decoder for a service, and mends the bodies that it writes where a service wants otherwise.

use rig_core::completion::{CompletionRequest, ReplayTarget};
use rig_core::providers::anthropic::{self, AnthropicConfig, ToolInputStreaming};
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::gemini::completion::GenerateContent;
use rig_core::providers::ollama::{self, OllamaConfig};
use rig_core::providers::openai::responses_api::wire::Responses;
use rig_core::providers::openai::{OpenAIConfig, wire as openai};
use rig_core::streaming::CompletionStream;
use rig_core::{Model, ProviderError};
use serde_json::{Value, json};

use super::endpoint::{Dialect, Endpoint};
use super::history::HIDDEN_SIGNATURE;
use super::transport::Call;
use crate::model::Vendor;
use crate::providers::catalog::ModelId;

/// What Google takes in place of the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

/// Its address and its key are left out, since the transport has those.
#[derive(Clone)]
pub enum Wire {
    Chat(openai::Chat),
    Responses(Responses),
    Anthropic(anthropic::Messages),
    Gemini(GenerateContent),
    Ollama(ollama::Chat),
}

macro_rules! on_each {
    ($wire:expr, $name:ident => $body:expr) => {
        match $wire {
            Wire::Chat($name) => $body,
            Wire::Responses($name) => $body,
            Wire::Anthropic($name) => $body,
            Wire::Gemini($name) => $body,
            Wire::Ollama($name) => $body,
        }
    };
}

impl Wire {
    pub fn new(vendor: &Vendor, dialect: Dialect, model: &str) -> Self {
        // A cloud's spelling would hide from rig what the model takes.
        let known = ModelId::read(model).filter(|_| [&Vendor::BEDROCK, &Vendor::VERTEX].contains(&vendor));
        let model = known.map_or(model.to_owned(), |id| id.name);
        match dialect {
            Dialect::Chat => Self::Chat(openai::Chat::new(openai_config(vendor, &model), model)),
            Dialect::Responses => Self::Responses(Responses::new(openai_config(&Vendor::OPENAI, &model), model)),
            Dialect::Anthropic => {
                let ways =
                    if vendor.name == "minimax" { &anthropic::wire::MINIMAX } else { &anthropic::wire::ANTHROPIC };
                Self::Anthropic(anthropic::Messages {
                    provider: AnthropicConfig::with_key(ways, ""),
                    model,
                    default_max_tokens: Some(4_096),
                    prompt_caching: true,
                    static_prefix_cache_ttl: None,
                    strict_tools: false,
                    // With it the service does not check that a call's arguments are JSON, and gateways refuse it.
                    tool_input_streaming: ToolInputStreaming::Off,
                })
            }
            Dialect::Gemini => Self::Gemini(GenerateContent::new(GeminiConfig::new(""), model)),
            Dialect::Ollama => Self::Ollama(ollama::Chat::new(OllamaConfig::new(), model)),
        }
    }

    pub fn target(&self) -> &dyn ReplayTarget {
        on_each!(self, wire => wire)
    }

    /// An error means that nothing was sent.
    pub fn stream(&self, call: Call, request: CompletionRequest) -> Result<CompletionStream, Box<ProviderError>> {
        on_each!(self, wire => Model::new(wire.clone(), call).stream(request).map_err(Box::new))
    }
}

fn openai_config(vendor: &Vendor, model: &str) -> OpenAIConfig {
    let name = match vendor.name {
        "kimi" => "moonshot",
        "mimo" => "xiaomimimo",
        "bigmodel" => "zai",
        name => name,
    };
    let mut ways = *openai::by_name(name).unwrap_or(&openai::OPENAI);
    // Small servers end a stream with `[DONE]` alone.
    ways.quirks.done_without_finish_reason = true;
    if ModelId::read(model).is_some_and(|id| matches!(id.maker.name, "deepseek" | "kimi")) && ways.name == "openai" {
        ways.quirks.reasoning_field = Some("reasoning_content");
    }
    OpenAIConfig::with_key(&ways, "")
}

pub fn adjust(body: &mut Value, vendor: &Vendor, endpoint: &Endpoint, model: &str, is_reasoning_alias: bool) {
    let Some(fields) = body.as_object_mut() else { return };
    fields.retain(|_, value| !value.is_null());
    if let Some(named) = fields.get_mut("model") {
        *named = endpoint.deployment.as_deref().unwrap_or(model).into();
    }
    match endpoint.dialect {
        Dialect::Anthropic => {
            // It needs a beta that clouds and gateways lack. Thinking that no longer fits is left out instead.
            fields.get_mut("thinking").and_then(Value::as_object_mut).map(|it| it.shift_remove("block_binding"));
            if *vendor == Vendor::VERTEX {
                fields.shift_remove("model");
                fields.insert("anthropic_version".into(), "vertex-2023-10-16".into());
            }
        }
        Dialect::Chat => {
            if let Some(limit) = is_reasoning_alias.then(|| fields.shift_remove("max_tokens")).flatten() {
                fields.insert("max_completion_tokens".into(), limit);
            }
            let messages = fields.get_mut("messages").and_then(Value::as_array_mut);
            adjust_chat(messages.map_or(&mut [], Vec::as_mut_slice), vendor, ModelId::read(model));
        }
        Dialect::Gemini => {
            let contents = fields.get_mut("contents").and_then(Value::as_array_mut).into_iter().flatten();
            let parts = contents.filter_map(|content| content["parts"].as_array_mut()).flatten();
            for part in parts.filter_map(Value::as_object_mut) {
                if let Some(signature) = part.shift_remove(HIDDEN_SIGNATURE) {
                    part.insert("thoughtSignature".into(), signature);
                }
            }
        }
        Dialect::Responses | Dialect::Ollama => {}
    }
}

fn adjust_chat(messages: &mut [Value], vendor: &Vendor, id: Option<ModelId>) {
    let is_since = |maker, version| id.as_ref().is_some_and(|id| id.is_since(maker, version));
    let (is_claude, last) = (is_since(&Vendor::ANTHROPIC, (0, 0)), messages.len().saturating_sub(1));
    for (index, message) in messages.iter_mut().enumerate() {
        let is_system = message["role"] == "system";
        // Not every server takes it in parts.
        if is_system && message["content"].is_array() {
            message["content"] = message["content"][0]["text"].take();
        }
        if is_claude && (is_system || index == last) {
            mark_for_cache(&mut message["content"]);
        }
        if matches!(vendor.name, "groq" | "cerebras") {
            message.as_object_mut().map(|fields| fields.shift_remove("reasoning_content"));
        }
        if vendor.name == "mistral" {
            message.get_mut("tool_call_id").into_iter().for_each(to_mistrals_id);
            let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
            calls.for_each(|call| to_mistrals_id(&mut call["id"]));
        }
        if is_since(&Vendor::GEMINI, (3, 0))
            && vendor.name != "openrouter"
            && let Some(Value::Object(call)) = message.pointer_mut("/tool_calls/0")
        {
            call.entry("extra_content").or_insert_with(|| json!({ "google": { "thought_signature": UNSIGNED } }));
        }
    }
}

/// Some of its models take only nine letters and digits, which another model's call does not have.
fn to_mistrals_id(id: &mut Value) {
    if let Some(other) = id.as_str().filter(|id| id.len() != 9 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    {
        *id = blake3::hash(other.as_bytes()).to_hex()[..9].into();
    }
}

/// Behind OpenRouter and LiteLLM too, Claude caches only up to a mark.
fn mark_for_cache(content: &mut Value) {
    if content.is_string() {
        *content = json!([{ "type": "text", "text": content.take() }]);
    }
    if let Some(Value::Object(part)) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        part.insert("cache_control".into(), json!({ "type": "ephemeral" }));
    }
}
