//! Anthropic's Messages: the conversation.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Broken, Checked, is_base64, is_name};
use crate::json::{is_among, list, text, unknown_key};
use crate::models::Claude;
use crate::service::Service;
use crate::thinking::{Conversation, Seal, blocks, is_thinking, turn_hash};

pub fn check(service: &Service<'_>) -> Checked {
    let messages = list(&service.body["messages"]);
    let claude = Claude::named(service.model);
    require!(!messages.is_empty(), "messages: at least one message is required");
    for block in list(&service.body["system"]) {
        shape(block, "system")?;
    }
    for (index, message) in messages.iter().enumerate() {
        let (at, role) = (format!("messages.{index}"), text(&message["role"]));
        let is_system = role == "system" && claude.as_ref().is_none_or(Claude::takes_system_messages);
        require!(is_system || is_among(role, "user assistant"), "{at}: role '{role}' is not supported on this model");
        let is_prefill = role == "assistant" && index + 1 == messages.len();
        require!(
            !is_prefill || claude.as_ref().is_none_or(Claude::takes_prefill),
            "This model does not support assistant message prefill. The conversation must end with a user message."
        );
        let content = blocks(&message["content"]);
        // Error text.
        require!(
            is_prefill || !content.is_empty(),
            "{at}: all messages must have non-empty content except for the optional final assistant message"
        );
        for (place, block) in content.iter().enumerate() {
            shape(block, &format!("{at}.content.{place}"))?;
        }
    }
    cache_marks(service.body)?;
    pairs(messages)?;
    thinking(service, messages)
}

/// The SDK's `*_block_param.py` and `*_source_param.py`, and the errors in litellm's `anthropic/common_utils.py`.
fn shape(block: &Value, at: &str) -> Checked {
    let kind = text(&block["type"]);
    let source = &block["source"];
    let fields = match kind {
        "text" => {
            require!(!text(&block["text"]).is_empty(), "{at}: text content blocks must be non-empty");
            require!(
                !text(&block["text"]).trim().is_empty(),
                "{at}: text content blocks must contain non-whitespace text"
            );
            "text citations"
        }
        "tool_use" => {
            require!(
                is_name(text(&block["id"]), usize::MAX),
                "{at}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            );
            require!(block["input"].is_object(), "{at}.tool_use.input: Input should be a valid dictionary");
            return Ok(());
        }
        "tool_result" => {
            let content = &block["content"];
            require!(!content.is_object(), "{at}.tool_result.content: Input should be a valid string or list");
            return list(content).iter().try_for_each(|inner| shape(inner, &format!("{at}.tool_result.content")));
        }
        "image" | "document" => {
            let way = text(&source["type"]);
            let media_types = match (kind, way) {
                ("image", "base64") => "image/jpeg image/png image/gif image/webp",
                ("document", "base64") => "application/pdf",
                ("document", "text") => "text/plain",
                (_, "url" | "file") | ("document", "content") => return Ok(()),
                _ => return Err(Broken::new(format!("{at}.{kind}.source: Field required"))),
            };
            let at = format!("{at}.{kind}.source.{way}");
            require!(
                is_among(text(&source["media_type"]), media_types),
                "{at}.media_type: Input should be one of {media_types}"
            );
            require!(way == "text" || is_base64(text(&source["data"])), "{at}: invalid base64 data");
            return Ok(());
        }
        "thinking" => "thinking signature",
        _ => {
            let is_known = is_among(kind, "redacted_thinking search_result container_upload compaction tool_reference")
                || kind.ends_with("_tool_use")
                || kind.ends_with("_tool_result");
            require!(is_known, "{at}: Input tag '{kind}' found using 'type' does not match any of the expected tags");
            return Ok(());
        }
    };
    let cache = if kind == "thinking" { "" } else { "cache_control" };
    match unknown_key(block, &format!("type {fields} {cache}")) {
        Some(key) => Err(Broken::new(format!("{at}.{kind}.{key}: Extra inputs are not permitted"))),
        None => Ok(()),
    }
}

/// litellm's `anthropic_cache_control_hook.py`.
fn cache_marks(body: &Value) -> Checked {
    let content = list(&body["messages"]).iter().flat_map(|message| list(&message["content"]));
    let content = content.flat_map(|block| list(&block["content"]).iter().chain([block]));
    let places = content.chain(list(&body["system"])).chain(list(&body["tools"])).chain([body]);
    let found = places.filter(|place| !place["cache_control"].is_null()).count();
    require!(found <= 4, "A maximum of 4 blocks with cache_control may be provided. Found {found}.");
    Ok(())
}

/// Error text. Messages in a row with one role count as one, as the SDK says of `messages`.
fn pairs(messages: &[Value]) -> Checked {
    let mut seen = BTreeSet::new();
    let mut open: Vec<&str> = Vec::new();
    let mut called_at = 0;
    let unanswered = |open: &[&str], index: usize| {
        require!(
            open.is_empty(),
            "messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after: {}. \
             Each `tool_use` block must have a corresponding `tool_result` block in the next message.",
            open.join(", ")
        );
        Ok(())
    };
    for (index, message) in messages.iter().enumerate() {
        let is_assistant = message["role"] == "assistant";
        let follows_own = index > 0 && messages[index - 1]["role"] == message["role"];
        if (is_assistant && !follows_own) || (!is_assistant && message["content"].is_string()) {
            unanswered(&open, called_at)?;
        }
        for (place, block) in list(&message["content"]).iter().enumerate() {
            let at = format!("messages.{index}.content.{place}");
            match text(&block["type"]) {
                "tool_use" => {
                    require!(seen.insert(text(&block["id"])), "{at}: `tool_use` ids must be unique");
                    open.push(text(&block["id"]));
                    called_at = index;
                }
                "tool_result" => {
                    let id = text(&block["tool_use_id"]);
                    require!(
                        !is_assistant && open.contains(&id),
                        "{at}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. \
                         Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
                    );
                    open.retain(|other| *other != id);
                }
                _ if is_assistant => {}
                _ => unanswered(&open, called_at)?,
            }
        }
    }
    unanswered(&open, called_at)
}

/// The SDK's `thinking_block_param.py` and `beta_thinking_block_binding_param.py`.
fn thinking(service: &Service<'_>, messages: &[Value]) -> Checked {
    let latest = messages.iter().rposition(|message| message["role"] == "assistant");
    for (index, message) in messages.iter().enumerate() {
        let content = list(&message["content"]);
        for (place, block) in content.iter().enumerate().filter(|(_, block)| is_thinking(block)) {
            let at = format!("messages.{index}.content.{place}");
            let seal =
                Seal::of(block).ok_or_else(|| Broken::new(format!("{at}: Invalid `signature` in `thinking` block")))?;
            require!(
                Some(index) != latest || seal.turn == turn_hash(content),
                "{at}: `thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. \
                 These blocks must remain as they were in the original response."
            );
        }
    }
    let drops = service.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    if let Some(at) = Conversation::of(service, messages).stale.first() {
        require!(
            drops,
            "{at}: Invalid `signature` in `thinking` block. The block is bound to a different conversation. Remove the \
             block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\". That setting requires \
             the `thinking-binding-controls-2026-08-01` value in the `anthropic-beta` header."
        );
    }
    // Anthropic's "Thinking with tool use" page: the message goes back whole with its results.
    if let Some(index) = latest.filter(|_| service.reasons()) {
        let content = list(&messages[index]["content"]);
        let mark = Conversation::of(service, &messages[..index]).mark();
        require!(
            content.iter().any(is_thinking) || !content.iter().any(|block| text(&block["id"]).ends_with(&mark)),
            "testkit: messages.{index} lost its thinking blocks, though nothing before it has changed"
        );
    }
    Ok(())
}
