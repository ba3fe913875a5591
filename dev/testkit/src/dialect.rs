//! An answer as each API streams it.

use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// What the model says in one turn.
pub struct Turn<'a> {
    /// Makes the ids of messages and calls differ between turns.
    pub number: usize,
    pub text: &'a str,
    pub calls: &'a [(String, Value)],
    pub cut_off: bool,
}

/// The frames that carry the content, and the ones that close the stream.
pub type Frames = (Vec<String>, Vec<String>);

impl Dialect {
    pub fn of_path(path: &str) -> Option<Self> {
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            ("/messages", Self::Anthropic),
            (":streamGenerateContent", Self::Gemini),
            ("/api/chat", Self::Ollama),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, dialect)| dialect)
    }

    pub fn frames(self, turn: &Turn<'_>) -> Frames {
        match self {
            Self::Chat => turn.chat(),
            Self::Responses => turn.responses(),
            Self::Anthropic => turn.anthropic(),
            Self::Gemini => turn.gemini(),
            Self::Ollama => turn.ollama(),
        }
    }
}

fn data(value: Value) -> String {
    format!("data: {value}\n\n")
}

fn event(name: &str, mut value: Value) -> String {
    value["type"] = name.into();
    format!("event: {name}\n{}", data(value))
}

impl Turn<'_> {
    fn pieces(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }

    fn calls(&self) -> impl Iterator<Item = (usize, String, &String, &Value)> {
        let id = |index| format!("call_{}_{index}", self.number);
        self.calls.iter().enumerate().map(move |(index, (name, arguments))| (index, id(index), name, arguments))
    }

    fn ending(&self, [done, calls, cut_off]: [&'static str; 3]) -> &'static str {
        match self.calls {
            _ if self.cut_off => cut_off,
            [] => done,
            _ => calls,
        }
    }

    fn chat(&self) -> Frames {
        let chunk = |delta: Value, finish: Option<&str>| {
            data(json!({"id": "chat", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}))
        };
        let text = self.pieces().map(|piece| json!({"role": "assistant", "content": piece}));
        let calls = self.calls().map(|(index, id, name, arguments)| {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
        });
        let usage = json!({
            "prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 200},
            "completion_tokens": 50, "total_tokens": 1050,
        });
        let end = vec![
            chunk(json!({}), Some(self.ending(["stop", "tool_calls", "length"]))),
            data(json!({"id": "chat", "choices": [], "usage": usage})),
            "data: [DONE]\n\n".to_owned(),
        ];
        (text.chain(calls).map(|delta| chunk(delta, None)).collect(), end)
    }

    fn responses(&self) -> Frames {
        let id = format!("msg_{}", self.number);
        let content = json!([{"type": "output_text", "text": self.text, "annotations": []}]);
        let message = json!({"type": "message", "id": id, "role": "assistant", "content": content});
        let calls = self.calls().map(|(_, id, name, arguments)| match arguments {
            // A tool that takes plain text, as Codex's `apply_patch` does.
            Value::String(input) => json!({"type": "custom_tool_call", "id": id, "call_id": id, "name": name, "input": input}),
            _ => json!({"type": "function_call", "id": id, "call_id": id, "name": name, "arguments": arguments.to_string()}),
        });
        let items: Vec<Value> = self.calls.is_empty().then_some(message).into_iter().chain(calls).collect();
        let mut frames = vec![event("response.created", json!({"response": {"id": "response"}}))];
        for (index, item) in items.iter().enumerate() {
            let mut empty = item.clone();
            empty["content"] = json!([]);
            frames.push(event("response.output_item.added", json!({"output_index": index, "item": empty})));
            frames.extend(self.pieces().map(|piece| {
                let delta = json!({"item_id": id, "output_index": index, "content_index": 0, "delta": piece});
                event("response.output_text.delta", delta)
            }));
            frames.push(event("response.output_item.done", json!({"output_index": index, "item": item})));
        }
        let status = self.ending(["completed", "completed", "incomplete"]);
        let usage = json!({
            "input_tokens": 1000, "input_tokens_details": {"cached_tokens": 200},
            "output_tokens": 50, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": 1050,
        });
        let response = json!({"id": "response", "model": "model", "status": status, "output": items, "usage": usage});
        (frames, vec![event(&format!("response.{status}"), json!({"response": response}))])
    }

    fn anthropic(&self) -> Frames {
        let usage = json!({
            "input_tokens": 800, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 0, "output_tokens": 1,
        });
        let message = json!({
            "id": format!("msg_{}", self.number), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5",
            "content": [], "stop_reason": null, "usage": usage,
        });
        let mut frames = vec![event("message_start", json!({"message": message}))];
        let mut block = |index: usize, start: Value, deltas: Vec<Value>| {
            frames.push(event("content_block_start", json!({"index": index, "content_block": start})));
            frames.extend(
                deltas.iter().map(|delta| event("content_block_delta", json!({"index": index, "delta": delta}))),
            );
            frames.push(event("content_block_stop", json!({"index": index})));
        };
        if self.calls.is_empty() {
            let deltas = self.pieces().map(|piece| json!({"type": "text_delta", "text": piece}));
            block(0, json!({"type": "text", "text": ""}), deltas.collect());
        }
        for (index, id, name, arguments) in self.calls() {
            let delta = json!({"type": "input_json_delta", "partial_json": arguments.to_string()});
            block(index, json!({"type": "tool_use", "id": id, "name": name, "input": {}}), vec![delta]);
        }
        let delta = json!({"stop_reason": self.ending(["end_turn", "tool_use", "max_tokens"])});
        let end = event("message_delta", json!({"delta": delta, "usage": {"output_tokens": 50}}));
        (frames, vec![end, event("message_stop", json!({}))])
    }

    fn gemini(&self) -> Frames {
        let candidate = |part: Value| json!({"index": 0, "content": {"role": "model", "parts": [part]}});
        let text = self.pieces().map(|piece| json!({"text": piece}));
        let calls = self.calls().map(|(_, id, name, arguments)| {
            json!({"functionCall": {"name": name, "args": arguments}, "thoughtSignature": format!("signed_{id}")})
        });
        let mut last = candidate(json!({"text": ""}));
        last["finishReason"] = self.ending(["STOP", "STOP", "MAX_TOKENS"]).into();
        let usage = json!({
            "promptTokenCount": 1000, "cachedContentTokenCount": 200, "candidatesTokenCount": 50, "totalTokenCount": 1050,
        });
        let frames = text.chain(calls).map(|part| data(json!({"candidates": [candidate(part)]})));
        (frames.collect(), vec![data(json!({"candidates": [last], "usageMetadata": usage}))])
    }

    fn ollama(&self) -> Frames {
        let text = self.pieces().map(|piece| json!({"role": "assistant", "content": piece}));
        let calls = self.calls().map(|(_, id, name, arguments)| {
            let call = json!({"id": id, "function": {"name": name, "arguments": arguments}});
            json!({"role": "assistant", "content": "", "tool_calls": [call]})
        });
        let reason = self.ending(["stop", "stop", "length"]);
        let end = json!({"done": true, "done_reason": reason, "prompt_eval_count": 1000, "eval_count": 50});
        let frames = text.chain(calls).map(|message| format!("{}\n", json!({"message": message, "done": false})));
        (frames.collect(), vec![format!("{end}\n")])
    }
}
