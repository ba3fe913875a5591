//! Counts a request as its service would, or higher.
//!
//! OpenAI has published the framing of plain chat messages. Nobody has published how tools and calls are written out for
//! a model, so their JSON is counted, with a margin.

use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::form::kind;
use crate::context::conversation::{MESSAGE_TOKENS, TOOLS_PREAMBLE_TOKENS};
use crate::model::{Attachment, Vendor};
use crate::providers::catalog::ModelId;
use crate::tokens::count_tokens;

/// What OpenAI adds to each message, and once more for the reply.
const OPENAI_FRAMING: usize = 3;
/// Its Responses API has added about 200 tokens to a request with one small tool.
const OPENAI_TOOLS_PREAMBLE: usize = 250;
/// At low detail, OpenAI scales an image down to one of so many tiles.
const MOST_TILES: usize = 8;
/// The pages that a file is taken to have if only its address or its id is given.
const UNSEEN_PAGES: usize = 10;
/// Hidden reasoning is billed as the text that it seals, of which a token takes more than this in Base64.
const SEALED_BYTES_PER_TOKEN: usize = 4;

pub struct MessageCounter<'a> {
    pub model: &'a str,
    file_tokens: Option<usize>,
    /// Whether a file has been counted by a high estimate.
    pub has_guessed: Cell<bool>,
    /// The model, if OpenAI's own service runs it.
    openai: Option<ModelId>,
}

impl<'a> MessageCounter<'a> {
    pub fn new(model: &'a str, file_tokens: Option<usize>) -> Self {
        let openai = ModelId::read(model).filter(|id| *id.maker == Vendor::OPENAI && !id.name.contains("oss"));
        Self { model, file_tokens, has_guessed: Cell::new(false), openai }
    }

    /// What a request takes besides its messages and its tools.
    pub fn request(&self, system: Option<&Value>) -> usize {
        self.framing() + system.map_or(0, |system| self.framing() + 1 + self.content(system))
    }

    pub fn tools(&self, tools: &[Value]) -> usize {
        let preamble = if self.openai.is_some() { OPENAI_TOOLS_PREAMBLE } else { TOOLS_PREAMBLE_TOKENS };
        tools.iter().map(|tool| self.json(tool)).reduce(|a, b| a + b).map_or(0, |tokens| tokens + preamble)
    }

    pub fn message(&self, message: &Value) -> usize {
        self.framing() + self.fields(message)
    }

    /// Whether OpenAI's published rule covers the model and all of `messages`.
    pub fn is_exact(&self, messages: &[Value]) -> bool {
        let is_plain = |(key, value): (&String, &Value)| {
            value.is_null() || value.is_string() && ["role", "content", "name"].contains(&key.as_str())
        };
        self.openai.as_ref().is_some_and(|id| id.name.starts_with("gpt-") && id.version < (5, 0))
            && messages.iter().filter_map(Value::as_object).flatten().all(is_plain)
    }

    fn framing(&self) -> usize {
        if self.openai.is_some() { OPENAI_FRAMING } else { MESSAGE_TOKENS }
    }

    fn fields(&self, object: &Value) -> usize {
        let field = |(key, value): (&String, &Value)| match (key.as_str(), value) {
            (_, Value::Null) | ("cache_control", _) => 0,
            ("content" | "output", _) => self.content(value),
            ("name", Value::String(name)) => 1 + count_tokens(name, self.model),
            ("signature" | "encrypted_content", Value::String(sealed)) => sealed.len() / SEALED_BYTES_PER_TOKEN,
            (_, Value::String(text)) => count_tokens(text, self.model),
            _ => self.json(value),
        };
        object.as_object().into_iter().flatten().map(field).sum()
    }

    fn content(&self, content: &Value) -> usize {
        let file = |estimate: usize| {
            self.has_guessed.set(self.file_tokens.is_none());
            self.file_tokens.unwrap_or(estimate)
        };
        match (content, kind(content)) {
            (Value::String(text), _) => count_tokens(text, self.model),
            (Value::Array(blocks), _) => blocks.iter().map(|block| self.content(block)).sum(),
            (_, "image" | "image_url" | "input_image" | "computer_screenshot") => {
                let is_small = [&content["image_url"], content].iter().any(|it| it["detail"] == "low");
                file(
                    Attachment::image_tokens(self.model)
                        / if is_small && self.openai.is_some() { MOST_TILES } else { 1 },
                )
            }
            (_, "document") if matches!(kind(&content["source"]), "text" | "content") => self.fields(content),
            (_, "document" | "file" | "input_file" | "input_audio") => {
                file(pages_of(content) * Attachment::PAGE_TOKENS)
            }
            (_, "tool_use" | "tool_result") => self.message(content),
            (Value::Object(_), _) => self.fields(content),
            _ => self.json(content),
        }
    }

    fn json(&self, value: &Value) -> usize {
        count_tokens(&value.to_string(), self.model)
    }
}

fn pages_of(block: &Value) -> usize {
    let places = [&block["source"]["data"], &block["file"]["file_data"], &block["file_data"]];
    let base64 = places.into_iter().find_map(Value::as_str).and_then(|data| data.rsplit(',').next());
    let bytes = base64.and_then(|base64| BASE64_STANDARD.decode(base64).ok());
    bytes.and_then(|bytes| Attachment::new("application/pdf", bytes).pages).unwrap_or(UNSEEN_PAGES)
}
