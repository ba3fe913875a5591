//! An answer as each API streams it.

mod anthropic;
mod chat;
mod gemini;
pub mod ollama;
mod responses;

use serde_json::{Value, json};

use crate::service::{Dialect, Service};
use crate::signature::{Hash, reasoning_mark};

pub const GARBLED_ARGUMENTS: &str = r#"{"path": "notes"#;
/// What a model with phases says before its calls.
pub const COMMENTARY: &str = "I'll use a tool for that.";
const REASONING: &str = "Let me think this over.";
const CREATED: u64 = 1_800_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Done,
    CutOff,
    /// The limit was reached while the model was still reasoning.
    OnlyReasoning,
    GarbledCall,
    Blocked,
}

/// What the model says in one turn.
pub struct Turn<'a> {
    service: &'a Service<'a>,
    number: usize,
    /// Keeps ids apart from those of another server, which counts from one as well.
    salt: Hash,
    is_strict: bool,
    written: u64,
    pub text: &'a str,
    pub calls: Vec<(String, Value)>,
    pub reasons: bool,
    pub ending: Ending,
}

/// The frames that carry the content, and the ones that close the stream.
pub type Frames = (Vec<String>, Vec<String>);

impl<'a> Turn<'a> {
    pub fn new(service: &'a Service<'a>, number: usize, is_strict: bool) -> Self {
        let salt = Hash::of(if is_strict { service.body } else { &Value::Null });
        let reasons = is_strict && service.reasons();
        Self {
            service,
            number,
            salt,
            is_strict,
            written: 50,
            text: "",
            calls: Vec::new(),
            reasons,
            ending: Ending::Done,
        }
    }

    pub fn garble(&mut self) {
        self.calls = vec![(self.service.first_tool().to_owned(), json!({}))];
        self.ending = Ending::GarbledCall;
        // Claude's thinking is bound to the call, which no client could send back as it came.
        self.reasons &= self.service.dialect != Dialect::Anthropic;
    }

    pub fn reason_until(&mut self, limit: u64) {
        (self.reasons, self.written, self.ending) = (true, limit, Ending::OnlyReasoning);
    }

    pub fn frames(&self) -> Frames {
        match self.service.dialect {
            Dialect::Chat => chat::frames(self),
            Dialect::Responses => responses::frames(self),
            Dialect::Anthropic => anthropic::frames(self),
            Dialect::Gemini => gemini::frames(self),
            Dialect::Ollama => ollama::frames(self),
        }
    }

    fn id(&self, prefix: &str, index: usize) -> String {
        format!("{prefix}_{}_{index}_{}", self.number, self.salt.short())
    }

    fn call_id(&self, index: usize) -> String {
        self.id("call", index) + &if self.reasons { reasoning_mark(self.service) } else { String::new() }
    }

    fn arguments(&self, arguments: &Value) -> String {
        if self.ending == Ending::GarbledCall { GARBLED_ARGUMENTS.to_owned() } else { arguments.to_string() }
    }

    fn has_text(&self) -> bool {
        self.calls.is_empty() && matches!(self.ending, Ending::Done | Ending::CutOff)
    }

    fn reasoning(&self) -> &'static str {
        if self.reasons { REASONING } else { "" }
    }

    /// How many of the written tokens are reasoning.
    fn reasoned(&self) -> u64 {
        match self.ending {
            Ending::OnlyReasoning => self.written,
            _ if self.reasons => 20,
            _ => 0,
        }
    }

    fn stop_reason(&self, [done, calls, cut_off, blocked]: [&'static str; 4]) -> &'static str {
        match self.ending {
            Ending::CutOff | Ending::OnlyReasoning => cut_off,
            Ending::Blocked => blocked,
            _ if self.calls.is_empty() => done,
            _ => calls,
        }
    }
}

fn data(value: &Value) -> String {
    format!("data: {value}\n\n")
}

fn event(name: &str, mut value: Value) -> String {
    value["type"] = name.into();
    format!("event: {name}\n{}", data(&value))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(' ')
}

/// Cuts arguments into a few pieces, none of which is JSON by itself.
fn pieces(arguments: &str) -> Vec<String> {
    let letters: Vec<char> = arguments.chars().collect();
    letters.chunks(letters.len().div_ceil(4).max(1)).map(String::from_iter).collect()
}
