//! What Claude's thinking blocks are bound to, after Anthropic's "Preserved thinking" and "Prefix checks" pages.
//!
//! A block's prefix is `system`, `tools` and every block before it, without `cache_control`. Thinking blocks may be
//! left out from the front, but not from between others.

use std::borrow::Cow;

use serde_json::{Value, json};

use crate::json::{list, text};
use crate::models::Claude;
use crate::service::Service;
use crate::signature::Hash;

/// What a signature says of its block.
pub struct Seal {
    id: Hash,
    model: Hash,
    prefix: Hash,
    previous: Hash,
    /// The message that the block came in.
    pub turn: Hash,
}

const NO_BLOCK: Hash = Hash(0);

impl Seal {
    fn signature(&self, thinking: &str) -> String {
        let fields = [self.id, self.model, self.prefix, self.previous, self.turn].map(Hash::hex).concat();
        format!("{fields}{}", Hash::of(&json!([fields, thinking])).hex())
    }

    /// Nothing if the signature is not ours, or the text has changed.
    pub fn of(block: &Value) -> Option<Self> {
        let signature = text(&block["signature"]);
        let field = |index: usize| u64::from_str_radix(signature.get(index * 16..)?.get(..16)?, 16).ok().map(Hash);
        let seal = Self { id: field(0)?, model: field(1)?, prefix: field(2)?, previous: field(3)?, turn: field(4)? };
        (seal.signature(block["thinking"].as_str()?) == signature).then_some(seal)
    }
}

/// A conversation, as far as it has been read.
#[derive(Clone)]
pub struct Conversation {
    model: Hash,
    prefix: Hash,
    previous: Hash,
    /// The places of blocks that are bound to another conversation.
    pub stale: Vec<String>,
}

impl Conversation {
    pub fn of(service: &Service<'_>, messages: &[Value]) -> Self {
        let body = service.body;
        let start = json!([bound_parts(&blocks(&body["system"])), bound_parts(list(&body["tools"]))]);
        let model = Hash::of(&service.model.into());
        let mut this = Self { model, prefix: Hash::of(&start), previous: NO_BLOCK, stale: Vec::new() };
        let binds = Claude::named(service.model).is_some_and(|claude| claude.binds_thinking());
        for (index, message) in messages.iter().enumerate() {
            for (place, block) in blocks(&message["content"]).iter().enumerate() {
                if !is_thinking(block) {
                    this.add(&message["role"], block);
                }
                // Another model's block is dropped with no error.
                let Some(seal) = Seal::of(block).filter(|seal| binds && seal.model == model) else { continue };
                if seal.prefix == this.prefix && [seal.previous, NO_BLOCK].contains(&this.previous) {
                    this.previous = seal.id;
                } else {
                    this.stale.push(format!("messages.{index}.content.{place}"));
                }
            }
        }
        this
    }

    fn add(&mut self, role: &Value, block: &Value) {
        self.prefix = self.prefix.and(role).and(&bound_part(block));
    }

    /// Ends the id of a call that came with thinking. It no longer fits once the conversation before the call has
    /// changed, and then a client is right to leave the thinking out.
    pub fn mark(&self) -> String {
        self.prefix.and(&self.model.0.into()).short()
    }

    /// Signs the thinking blocks of the next message.
    pub fn sign(mut self, content: &mut [Value]) {
        let turn = turn_hash(content);
        for (place, block) in content.iter_mut().enumerate() {
            if is_thinking(block) {
                let id = self.prefix.and(&json!([turn.0, place]));
                let seal = Seal { id, model: self.model, prefix: self.prefix, previous: self.previous, turn };
                block["signature"] = seal.signature(text(&block["thinking"])).into();
                self.previous = id;
            } else {
                self.add(&"assistant".into(), block);
            }
        }
    }
}

pub fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking" || block["type"] == "redacted_thinking"
}

/// Blank text is left out, because it may not be sent back.
pub fn turn_hash(content: &[Value]) -> Hash {
    let is_blank = |block: &&Value| block["type"] == "text" && text(&block["text"]).trim().is_empty();
    Hash::of(&content.iter().filter(|block| !is_blank(block)).map(bound_part).collect())
}

/// A string is short for one text block.
pub fn blocks(content: &Value) -> Cow<'_, [Value]> {
    match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})].into(),
        _ => list(content).into(),
    }
}

fn bound_parts(blocks: &[Value]) -> Value {
    blocks.iter().map(bound_part).collect()
}

fn bound_part(block: &Value) -> Value {
    match text(&block["type"]) {
        "text" => block["text"].clone(),
        "thinking" => json!([block["thinking"]]),
        "tool_use" => json!([block["id"], block["name"], block["input"]]),
        "tool_result" => {
            json!([block["tool_use_id"], block["is_error"] == true, bound_parts(&blocks(&block["content"]))])
        }
        _ => {
            let mut block = block.clone();
            block.as_object_mut().map(|fields| fields.remove("cache_control"));
            block
        }
    }
}
