//! OpenAI's Chat Completions, with what other vendors add to it.

use serde_json::{Value, json};

use super::{CREATED, Frames, Turn, data, pieces, words};
use crate::service::Vendor;
use crate::signature::sign;

pub fn frames(turn: &Turn<'_>) -> Frames {
    let vendor = turn.service.vendor;
    let chunk = |choices: Value| {
        json!({
            "id": turn.id("chatcmpl", 0), "object": "chat.completion.chunk", "created": CREATED,
            "model": turn.service.model, "choices": choices,
        })
    };
    let choice = |delta: Value, finish: Option<&str>| {
        chunk(json!([{"index": 0, "delta": delta, "logprobs": null, "finish_reason": finish}]))
    };
    let mut frames = match vendor {
        Vendor::OpenRouter => vec![": OPENROUTER PROCESSING\n\n".to_owned()],
        _ => Vec::new(),
    };
    let text = words(turn.text).map(|word| json!({"content": word}));
    let calls = turn.calls.iter().enumerate().flat_map(|(index, (name, arguments))| call(turn, index, name, arguments));
    let deltas =
        [json!({"role": "assistant", "content": ""})].into_iter().chain(reasoning(turn)).chain(text).chain(calls);
    frames.extend(deltas.map(|delta| data(&choice(delta, None))));

    let mut end = vec![choice(json!({}), Some(turn.stop_reason(["stop", "tool_calls", "length", "content_filter"])))];
    let is_unasked = turn.is_strict && turn.service.body["stream_options"]["include_usage"] != true;
    match vendor {
        Vendor::OpenAi | Vendor::Azure if is_unasked => {}
        Vendor::DeepSeek | Vendor::Groq | Vendor::Mistral => end[0]["usage"] = usage(turn),
        _ => {
            end.push(chunk(json!([])));
            end[1]["usage"] = usage(turn);
        }
    }
    (frames, end.iter().map(data).chain(["data: [DONE]\n\n".to_owned()]).collect())
}

fn reasoning(turn: &Turn<'_>) -> Vec<Value> {
    let service = turn.service;
    let words = words(turn.reasoning());
    match service.vendor {
        _ if !turn.reasons => Vec::new(),
        Vendor::OpenAi | Vendor::Azure | Vendor::Google => Vec::new(),
        Vendor::Groq | Vendor::Cerebras | Vendor::Ollama => words.map(|word| json!({"reasoning": word})).collect(),
        Vendor::OpenRouter => {
            let is_google = service.model.starts_with("google/");
            let format = if is_google { "google-gemini-v1" } else { "anthropic-claude-v1" };
            let detail =
                |kind, key: &str, value: &str| json!([{"type": kind, key: value, "format": format, "index": 0}]);
            let mut last;
            if is_google {
                last = detail("reasoning.encrypted", "data", &sign(service, "signed", ""));
                last[0]["id"] = turn.call_id(0).into();
            } else {
                last = detail("reasoning.text", "signature", &sign(service, "signed", turn.reasoning()));
            }
            let text = words
                .map(|word| json!({"reasoning": word, "reasoning_details": detail("reasoning.text", "text", word)}));
            text.chain([json!({"reasoning": null, "reasoning_details": last})]).collect()
        }
        _ => words.map(|word| json!({"content": null, "reasoning_content": word})).collect(),
    }
}

fn call(turn: &Turn<'_>, index: usize, name: &str, arguments: &Value) -> Vec<Value> {
    let vendor = turn.service.vendor;
    let id = match vendor {
        Vendor::Mistral => turn.salt.and(&json!([turn.number, index])).hex()[..9].to_owned(),
        _ => turn.call_id(index),
    };
    let arguments = turn.arguments(arguments);
    let mut first = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}});
    // Of parallel calls, Gemini signs only the first.
    if vendor == Vendor::Google && turn.reasons && index == 0 {
        first["extra_content"] = json!({"google": {"thought_signature": sign(turn.service, "signed", name)}});
    }
    let mut rest = Vec::new();
    match vendor {
        Vendor::Google | Vendor::Groq | Vendor::Mistral | Vendor::Ollama => {
            first["function"]["arguments"] = arguments.into()
        }
        _ => rest
            .extend(pieces(&arguments).iter().map(|piece| json!({"index": index, "function": {"arguments": piece}}))),
    }
    [first].into_iter().chain(rest).map(|call| json!({"tool_calls": [call]})).collect()
}

fn usage(turn: &Turn<'_>) -> Value {
    let mut usage = json!({
        "prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 200},
        "completion_tokens": turn.written, "total_tokens": 1000 + turn.written,
    });
    match turn.service.vendor {
        // Gemini counts reasoning only in the total: pydantic-ai's `openai_chat_completion_tokens_omit_reasoning`.
        Vendor::Google => usage["completion_tokens"] = (turn.written - turn.reasoned()).into(),
        _ => usage["completion_tokens_details"] = json!({"reasoning_tokens": turn.reasoned()}),
    }
    usage
}
