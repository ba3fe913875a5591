//! A request as genai takes it, without the options that its model would reject.

use genai::adapter::AdapterKind;
use genai::chat::{
    self, CacheControl, ChatMessage, ChatOptions, ChatRequest, ContentPart, MessageContent, ReasoningEffort, Tool,
    ToolResponse,
};
use serde::Deserialize;
use serde_json::json;

use crate::provider::{Message, Request, Speaker, ToolCall};

/// A turn whose own form came from `source` goes back in that form, with its signed reasoning.
pub fn chat(request: &Request, adapter: AdapterKind, source: &str) -> ChatRequest {
    let system = (!request.system.is_empty()).then(|| ChatMessage::system(&request.system));
    let turns = request.messages.iter().map(|message| turn(message, source));
    let mut messages: Vec<ChatMessage> = system.into_iter().chain(turns).collect();
    if matches!(adapter, AdapterKind::Anthropic | AdapterKind::OpenAIResp) {
        let mark = |message: &mut ChatMessage| message.options = Some(CacheControl::Ephemeral.into());
        messages.first_mut().filter(|_| !request.system.is_empty()).map(mark);
        // With tools, the next request repeats all of this one.
        messages.last_mut().filter(|_| adapter == AdapterKind::Anthropic && !request.tools.is_empty()).map(mark);
    }
    let tools = request.tools.iter().map(|tool| {
        Tool::new(tool.name.clone()).with_description(&tool.description).with_schema(tool.parameters.clone())
    });
    let chat = ChatRequest::new(messages);
    if request.tools.is_empty() { chat } else { chat.with_tools(tools) }
}

fn turn(message: &Message, source: &str) -> ChatMessage {
    match message.role {
        Speaker::User if message.attachments.is_empty() => ChatMessage::user(&message.content),
        Speaker::User => {
            let files = message.attachments.iter();
            let files = files.map(|it| ContentPart::from_binary_base64(&it.media_type, &*it.base64, it.name.clone()));
            ChatMessage::user(Vec::from_iter(files.chain([ContentPart::Text(message.content.clone())])))
        }
        Speaker::Tool => ToolResponse::new(message.tool_call_id.clone().unwrap_or_default(), &message.content).into(),
        Speaker::Assistant => {
            let own = message.provider_turn.as_ref().filter(|own| own.source == source);
            let own = own.and_then(|own| ChatMessage::deserialize(&own.turn).ok());
            own.unwrap_or_else(|| plain_turn(&message.content, &message.tool_calls))
        }
    }
}

/// A model's turn as any service takes it.
pub fn plain_turn(text: &str, calls: &[ToolCall]) -> ChatMessage {
    let text = (!text.is_empty()).then(|| ContentPart::Text(text.to_owned()));
    let calls = calls.iter().map(|call| {
        ContentPart::ToolCall(chat::ToolCall {
            call_id: call.id.clone(),
            fn_name: call.name.clone(),
            fn_arguments: if call.arguments.is_object() { call.arguments.clone() } else { json!({}) },
            thought_signatures: None,
        })
    });
    ChatMessage::assistant(MessageContent::from_parts(text.into_iter().chain(calls).collect::<Vec<_>>()))
}

pub fn options(request: &Request, adapter: AdapterKind) -> ChatOptions {
    let model = request.model.rsplit('/').next().unwrap_or_default();
    let (takes_effort, takes_temperature) = match (model.split('-').next().unwrap_or_default(), version(model)) {
        ("claude", version) if version >= (4, 6) => (true, version == (4, 6) && request.effort.is_none()),
        ("gpt", (5.., _)) | ("o1" | "o3" | "o4", _) => (!model.contains("chat"), false),
        ("gemini", (3.., _)) => (true, true),
        ("kimi", _) => (false, false),
        _ => (false, true),
    };
    let effort = request.effort.as_deref().filter(|_| takes_effort).and_then(ReasoningEffort::from_keyword);
    // Given no effort, genai takes the end of a name such as `qwen-max` for one. It sends no budget to these APIs.
    let keeps_the_name = !matches!(adapter, AdapterKind::Anthropic | AdapterKind::Gemini | AdapterKind::Ollama)
        && ReasoningEffort::from_model_name(&request.model).0.is_some();
    ChatOptions {
        temperature: request.temperature.filter(|_| takes_temperature),
        reasoning_effort: effort.or(keeps_the_name.then_some(ReasoningEffort::Budget(0))),
        max_tokens: u32::try_from(request.max_output_tokens).ok().filter(|limit| *limit > 0),
        ..ChatOptions::default()
    }
    .with_capture_usage(true)
    .with_capture_content(true)
    .with_capture_tool_calls(true)
    // At OpenAI this asks for summaries, which only verified organisations may have.
    .with_capture_reasoning_content(!request.tools.is_empty() && adapter != AdapterKind::OpenAIResp)
}

/// Whether the model pays for reasoning that it shows only in short, or not at all.
pub fn thinks_unseen(model: &str) -> bool {
    let model = model.rsplit('/').next().unwrap_or_default();
    match (model.split('-').next().unwrap_or_default(), version(model)) {
        ("claude", version) => version >= (4, 6),
        ("gpt", (5.., _)) | ("o1" | "o3" | "o4", _) => !model.contains("chat"),
        ("gemini", version) => version >= (2, 5),
        _ => false,
    }
}

/// `(4, 5)` for `claude-sonnet-4-5-20250929` and for `gpt-4.5`.
fn version(model: &str) -> (u8, u8) {
    let mut numbers = model.split(['-', '.']).filter_map(|word| word.parse().ok());
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
}
