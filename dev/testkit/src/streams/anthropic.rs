//! Anthropic's Messages.

use serde_json::{Value, json};

use super::{Ending, Frames, Turn, event, pieces, words};
use crate::json::{list, text};
use crate::models::Claude;
use crate::thinking::Conversation;

pub fn frames(turn: &Turn<'_>) -> Frames {
    let service = turn.service;
    let conversation = turn.reasons.then(|| Conversation::of(service, list(&service.body["messages"])));
    let usage = |written: u64| {
        json!({
            "input_tokens": 800, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 0,
            "output_tokens": written,
        })
    };
    let mut message = json!({
        "id": turn.id("msg", 0), "type": "message", "role": "assistant", "model": service.model, "content": [],
        "stop_reason": null, "stop_sequence": null, "usage": usage(1),
    });
    if let Some(Conversation { stale, .. }) = conversation.as_ref().filter(|read| !read.stale.is_empty()) {
        let dropped = |path| json!({"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"});
        message["input_transformations"] = stale.iter().map(dropped).collect();
    }
    let mut frames = vec![event("message_start", json!({"message": message})), event("ping", json!({}))];
    for (index, block) in content(turn, conversation).into_iter().enumerate() {
        let (start, deltas) = split(turn, block);
        frames.push(event("content_block_start", json!({"index": index, "content_block": start})));
        frames.extend(deltas.iter().map(|delta| event("content_block_delta", json!({"index": index, "delta": delta}))));
        frames.push(event("content_block_stop", json!({"index": index})));
    }
    let reason = turn.stop_reason(["end_turn", "tool_use", "max_tokens", "refusal"]);
    let mut delta = json!({"stop_reason": reason, "stop_sequence": null});
    if turn.ending == Ending::Blocked {
        delta["stop_details"] = json!({"type": "refusal", "category": "general_harms", "explanation": null});
    }
    let end = event("message_delta", json!({"delta": delta, "usage": usage(turn.written)}));
    (frames, vec![end, event("message_stop", json!({}))])
}

/// The blocks of the message, with thinking before each if there is a conversation to bind it to.
fn content(turn: &Turn<'_>, conversation: Option<Conversation>) -> Vec<Value> {
    let mark = conversation.as_ref().map(Conversation::mark).unwrap_or_default();
    let calls = turn.calls.iter().enumerate().map(|(index, (name, input))| {
        json!({"type": "tool_use", "id": turn.id("toolu", index) + &mark, "name": name, "input": input})
    });
    let text = turn.has_text().then(|| json!({"type": "text", "text": turn.text}));
    let said: Vec<Value> = text.into_iter().chain(calls).collect();
    let Some(conversation) = conversation else { return said };
    let by_default = Claude::named(turn.service.model).is_none_or(|claude| claude.shows_thinking_by_default());
    let is_shown = turn.service.body["thinking"]["display"].as_str().map_or(by_default, |way| way == "summarized");
    let thinking = json!({"type": "thinking", "thinking": if is_shown { turn.reasoning() } else { "" }});
    let mut content: Vec<Value> = said.into_iter().flat_map(|block| [thinking.clone(), block]).collect();
    if content.is_empty() {
        content.push(thinking);
    }
    conversation.sign(&mut content);
    content
}

/// A block as it starts, and the deltas that fill it.
fn split(turn: &Turn<'_>, mut block: Value) -> (Value, Vec<Value>) {
    match text(&block["type"]) {
        "text" => {
            let deltas = words(turn.text).map(|word| json!({"type": "text_delta", "text": word}));
            (json!({"type": "text", "text": ""}), deltas.collect())
        }
        "thinking" => {
            let deltas =
                words(text(&block["thinking"])).map(|word| json!({"type": "thinking_delta", "thinking": word}));
            let signature = json!({"type": "signature_delta", "signature": block["signature"]});
            (json!({"type": "thinking", "thinking": "", "signature": ""}), deltas.chain([signature]).collect())
        }
        _ => {
            let arguments = turn.arguments(&std::mem::replace(&mut block["input"], json!({})));
            // The first piece is empty, and a call with no arguments has no other.
            let pieces = [String::new()].into_iter().chain(pieces(if arguments == "{}" { "" } else { &arguments }));
            (block, pieces.map(|piece| json!({"type": "input_json_delta", "partial_json": piece})).collect())
        }
    }
}
