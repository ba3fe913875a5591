//! What gateways add to the frames of the chat dialect, which rig passes over.

use serde_json::{Value, json};

#[derive(Default)]
pub struct Aside {
    /// An error that came beside a piece of the answer, as OpenRouter sends it.
    pub error: Option<Value>,
    /// Claude's signed thinking, as LiteLLM sends it and wants it back.
    pub thinking_blocks: Vec<Value>,
    /// The text of the block whose signature is yet to come.
    unsigned: String,
}

impl Aside {
    pub fn take_in(&mut self, frame: &str) {
        let may_have_any = frame.contains("\"error\"") || frame.contains("\"thinking_blocks\"");
        let Some(frame) = may_have_any.then(|| serde_json::from_str::<Value>(frame).ok()).flatten() else { return };
        let choice = &frame["choices"][0];
        if let Some(error) = [&frame["error"], &choice["error"]].into_iter().find(|error| error.is_object()) {
            self.error = Some(error.clone());
        }
        for block in choice["delta"]["thinking_blocks"].as_array().into_iter().flatten() {
            match (block["thinking"].as_str(), block["signature"].as_str().filter(|it| !it.is_empty())) {
                (None, None) => self.thinking_blocks.push(block.clone()),
                (Some(text), None) => self.unsigned += text,
                // Some versions repeat the whole text with its signature.
                (text, Some(signature)) => {
                    let (before, text) = (std::mem::take(&mut self.unsigned), text.unwrap_or_default());
                    let thinking = if text == before { before } else { before + text };
                    self.thinking_blocks
                        .push(json!({ "type": "thinking", "thinking": thinking, "signature": signature }));
                }
            }
        }
    }
}
