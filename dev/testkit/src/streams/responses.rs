//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{COMMENTARY, CREATED, Ending, Frames, Turn, event, pieces, words};
use crate::json::{list, text};
use crate::signature::sign;

pub fn frames(turn: &Turn<'_>) -> Frames {
    let items = items(turn);
    let mut response = json!({
        "id": turn.id("resp", 0), "object": "response", "created_at": CREATED, "model": turn.service.model,
        "status": "in_progress", "error": null, "incomplete_details": null, "output": [], "usage": null,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let mut events = vec![("created", json!({"response": response})), ("in_progress", json!({"response": response}))];
    for (index, item) in items.iter().enumerate() {
        let (start, steps) = split(item);
        events.push(("output_item.added", json!({"output_index": index, "item": start})));
        for (name, mut step) in steps {
            (step["item_id"], step["output_index"]) = (item["id"].clone(), index.into());
            events.push((name, step));
        }
        events.push(("output_item.done", json!({"output_index": index, "item": item})));
    }
    let reason = turn.stop_reason(["", "", "max_output_tokens", "content_filter"]);
    let status = if reason.is_empty() { "completed" } else { "incomplete" };
    if !reason.is_empty() {
        response["incomplete_details"] = json!({"reason": reason});
    }
    (response["status"], response["output"]) = (status.into(), items.into());
    response["usage"] = json!({
        "input_tokens": 1000, "input_tokens_details": {"cached_tokens": 200, "cache_write_tokens": 0},
        "output_tokens": turn.written,
        "output_tokens_details": {"reasoning_tokens": turn.reasoned()}, "total_tokens": 1000 + turn.written,
    });
    events.push((status, json!({"response": response})));
    let numbered = events.into_iter().enumerate().map(|(number, (name, mut value))| {
        value["sequence_number"] = number.into();
        event(&format!("response.{name}"), value)
    });
    let mut frames: Vec<String> = numbered.collect();
    let end = frames.split_off(frames.len() - 1);
    (frames, end)
}

fn items(turn: &Turn<'_>) -> Vec<Value> {
    let service = turn.service;
    let mut items = Vec::new();
    if turn.reasons {
        let mut item = json!({"type": "reasoning", "id": turn.id("rs", 0), "summary": []});
        if service.body["reasoning"]["summary"].is_string() {
            item["summary"] = json!([{"type": "summary_text", "text": turn.reasoning()}]);
        }
        if list(&service.body["include"]).iter().any(|wish| wish == "reasoning.encrypted_content") {
            item["encrypted_content"] = sign(service, &turn.id("sealed", 0), "").into();
        }
        items.push(item);
    }
    let has_phases = turn.is_strict && service.gpt().is_some_and(|gpt| gpt.has_phases());
    if turn.has_text() || (has_phases && !turn.calls.is_empty()) {
        let (said, phase) = if turn.has_text() { (turn.text, "final_answer") } else { (COMMENTARY, "commentary") };
        let mut item = json!({
            "type": "message", "id": turn.id("msg", 0), "role": "assistant",
            "status": if turn.ending == Ending::CutOff { "incomplete" } else { "completed" },
            "content": [{"type": "output_text", "text": said, "annotations": [], "logprobs": []}],
        });
        if has_phases {
            item["phase"] = phase.into();
        }
        items.push(item);
    }
    for (index, (name, arguments)) in turn.calls.iter().enumerate() {
        let (kind, prefix, key, value) = match arguments {
            // A tool that takes plain text, as Codex's `apply_patch` does.
            Value::String(input) => ("custom_tool_call", "ctc", "input", input.clone()),
            _ => ("function_call", "fc", "arguments", turn.arguments(arguments)),
        };
        items.push(json!({
            "type": kind, "id": turn.id(prefix, index), "call_id": turn.call_id(index), "name": name, key: value,
            "status": "completed",
        }));
    }
    items
}

/// An item as it starts, and the events that fill it.
fn split(item: &Value) -> (Value, Vec<(&'static str, Value)>) {
    let mut start = item.clone();
    let mut steps = Vec::new();
    match text(&item["type"]) {
        "reasoning" => {
            start["summary"] = json!([]);
            // The SDK warns that `encrypted_content` may be incomplete until the item is done.
            if let Some(sealed) = item["encrypted_content"].as_str() {
                start["encrypted_content"] = sealed[..8].into();
            }
            for part in list(&item["summary"]) {
                let empty = json!({"type": "summary_text", "text": ""});
                let delta = |word| ("reasoning_summary_text.delta", json!({"summary_index": 0, "delta": word}));
                steps.push(("reasoning_summary_part.added", json!({"summary_index": 0, "part": empty})));
                steps.extend(words(text(&part["text"])).map(delta));
                steps.push(("reasoning_summary_text.done", json!({"summary_index": 0, "text": part["text"]})));
                steps.push(("reasoning_summary_part.done", json!({"summary_index": 0, "part": part})));
            }
            return (start, steps);
        }
        "message" => {
            start["content"] = json!([]);
            let part = &item["content"][0];
            let empty = json!({"type": "output_text", "text": "", "annotations": [], "logprobs": []});
            let delta = |word| ("output_text.delta", json!({"content_index": 0, "delta": word, "logprobs": []}));
            steps.push(("content_part.added", json!({"content_index": 0, "part": empty})));
            steps.extend(words(text(&part["text"])).map(delta));
            steps.push(("output_text.done", json!({"content_index": 0, "text": part["text"], "logprobs": []})));
            steps.push(("content_part.done", json!({"content_index": 0, "part": part})));
        }
        kind => {
            let (key, delta, done) = match kind {
                "function_call" => ("arguments", "function_call_arguments.delta", "function_call_arguments.done"),
                _ => ("input", "custom_tool_call_input.delta", "custom_tool_call_input.done"),
            };
            start[key] = "".into();
            steps.extend(pieces(text(&item[key])).iter().map(|piece| (delta, json!({"delta": piece}))));
            steps.push((done, json!({key: item[key]})));
        }
    }
    start["status"] = "in_progress".into();
    (start, steps)
}
