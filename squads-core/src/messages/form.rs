//! What has to be known of the vendors' messages: OpenAI's chat messages and Responses items, and Anthropic's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::Vendor;
use crate::provider::Speaker;
use crate::providers::catalog::ModelId;

const THINKING: [&str; 2] = ["thinking", "redacted_thinking"];

/// Whose form messages have. It decides where the system text goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MessageFormat {
    /// Among the messages, unless a `system` is given.
    OpenAi,
    /// In `system`.
    Anthropic,
}

impl MessageFormat {
    pub(super) fn of(messages: &[Value], model: &str) -> Self {
        let is_anthropics = |block: &Value| {
            ["tool_use", "tool_result"].iter().chain(&THINKING).any(|it| kind(block) == *it)
                || block["source"].is_object()
        };
        let is_openais = |it: &Value| !["user", "assistant"].contains(&name(it)) || it["tool_calls"].is_array();
        match () {
            () if messages.iter().flat_map(blocks).any(is_anthropics) => Self::Anthropic,
            () if messages.iter().any(is_openais) => Self::OpenAi,
            () if ModelId::read(model).is_some_and(|id| *id.maker == Vendor::ANTHROPIC) => Self::Anthropic,
            () => Self::OpenAi,
        }
    }
}

/// Its role, or else its type.
pub fn name(message: &Value) -> &str {
    message["role"].as_str().unwrap_or_else(|| kind(message))
}

pub fn kind(block: &Value) -> &str {
    block["type"].as_str().unwrap_or_default()
}

/// Who speaks, which for system text is nobody. Nothing if it is no message.
pub fn speaker(message: &Value) -> Option<Option<Speaker>> {
    Some(match (message["role"].as_str(), kind(message)) {
        (Some("system" | "developer"), _) => None,
        (Some("user"), _) if blocks(message).any(|block| kind(block) == "tool_result") => Some(Speaker::Tool),
        (Some("user"), _) => Some(Speaker::User),
        (Some("tool" | "function"), _) => Some(Speaker::Tool),
        (Some("assistant"), _) => Some(Speaker::Assistant),
        (Some(_), _) => return None,
        // Another library's message, such as LangChain's, has a type too. Its calls and results could not be told.
        (None, kind) if kind.is_empty() || message.get("content").is_some() && kind != "reasoning" => return None,
        (None, kind) if kind.ends_with("_output") || kind.ends_with("_response") => Some(Speaker::Tool),
        (None, _) => Some(Speaker::Assistant),
    })
}

/// The text of a message, without its files.
pub fn words(message: &Value) -> String {
    let texts = message["content"].as_str().into_iter().chain(blocks(message).filter_map(|it| it["text"].as_str()));
    Vec::from_iter(texts).join("\n")
}

/// Each text that a tool gave in `message`.
pub fn result_texts(message: &mut Value) -> Vec<&mut String> {
    match (message["role"] == "user", message.get("output").is_some()) {
        (true, _) => {
            let blocks = message.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten();
            blocks
                .filter(|block| kind(block) == "tool_result")
                .flat_map(|block| texts(block.get_mut("content")))
                .collect()
        }
        (false, has_output) => texts(message.get_mut(if has_output { "output" } else { "content" })),
    }
}

fn texts(content: Option<&mut Value>) -> Vec<&mut String> {
    match content {
        Some(Value::String(text)) => vec![text],
        Some(Value::Array(blocks)) => blocks.iter_mut().flat_map(|block| texts(block.get_mut("text"))).collect(),
        _ => Vec::new(),
    }
}

/// Says how many blocks are left, if there was any thinking.
pub fn remove_thinking(message: &mut Value) -> Option<usize> {
    let blocks = message.get_mut("content")?.as_array_mut()?;
    let before = blocks.len();
    blocks.retain(|block| !THINKING.contains(&kind(block)));
    (blocks.len() < before).then_some(blocks.len())
}

/// Puts `text`, which ends with a blank line, at one `end` of `content`.
pub fn add_text(content: &mut Value, text: &str, end: Side) {
    match (content, end) {
        (Value::Array(blocks), _) => {
            let is_for_responses =
                blocks.iter().any(|block| kind(block).starts_with("input_") && kind(block) != "input_audio");
            let block = json!({ "type": if is_for_responses { "input_text" } else { "text" }, "text": text });
            blocks.insert(if end == Side::Before { 0 } else { blocks.len() }, block);
        }
        (Value::String(own), Side::Before) => own.insert_str(0, text),
        (Value::String(own), Side::After) if !own.is_empty() => own.extend(["\n\n", text]),
        (nothing, _) => *nothing = text.into(),
    }
}

/// Puts `more` after `content`. Blocks stay blocks, since they may carry `cache_control`.
pub fn add_content(content: &mut Value, more: Value) {
    match more {
        Value::String(text) if !text.is_empty() => add_text(content, &text, Side::After),
        Value::Array(more) => {
            let text = content.as_str().filter(|it| !it.is_empty()).map(|it| json!({ "type": "text", "text": it }));
            let own = content.as_array().into_iter().flatten().cloned();
            *content = text.into_iter().chain(own).chain(more).collect();
        }
        _ => {}
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}
