//! Ollama's own API, which sends a line of JSON for each frame.

use serde_json::{Value, json};

use super::{Frames, Turn, words};

pub fn frames(turn: &Turn<'_>) -> Frames {
    let frame = |key: &str, value: Value| {
        let mut message = json!({"role": "assistant", "content": ""});
        message[key] = value;
        json!({"model": turn.service.model, "created_at": "2027-01-15T08:00:00Z", "message": message, "done": false})
    };
    let thinking = words(turn.reasoning()).map(|word| frame("thinking", word.into()));
    let text = words(turn.text).map(|word| frame("content", word.into()));
    let calls = turn.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let function = json!({"index": index, "name": name, "arguments": arguments});
        frame("tool_calls", json!([{"id": turn.id("call", index), "function": function}]))
    });
    let mut end = frame("content", "".into());
    // Ollama has no filter, so a blocked prompt is an empty answer.
    (end["done"], end["done_reason"]) = (true.into(), turn.stop_reason(["stop", "stop", "length", "stop"]).into());
    (end["prompt_eval_count"], end["eval_count"]) = (1000.into(), turn.written.into());
    (thinking.chain(text).chain(calls).map(|frame| format!("{frame}\n")).collect(), vec![format!("{end}\n")])
}

/// What `/api/show` says of every model.
pub fn show() -> Value {
    json!({
        "details": {"format": "gguf", "family": "qwen3", "parameter_size": "8.2B", "quantization_level": "Q4_K_M"},
        "model_info": {"general.architecture": "qwen3", "qwen3.context_length": 40_960},
        "capabilities": ["completion", "tools", "thinking"],
    })
}
