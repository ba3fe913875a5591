//! What the server was asked.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::json::field;
use crate::rules;
use crate::service::{Dialect, Service};

/// A request as the server got it.
#[derive(Debug, Clone)]
pub struct Received {
    /// The path, without its query.
    pub path: String,
    /// The query, without its `?`.
    pub query: String,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    /// The body, or null if it is not JSON.
    pub body: Value,
}

impl Received {
    /// The agent whose prompt it is, as `squad/agent`.
    pub fn agent(&self) -> String {
        let body = self.body.to_string();
        body.split("Your role (").nth(1).and_then(|rest| rest.split(')').next()).unwrap_or_default().to_owned()
    }

    /// Whether `text` is in any string of the body.
    pub fn mentions(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }

    /// Why its service would refuse it, for a request that no client sends.
    pub fn violation(&self) -> Option<String> {
        rules::check(&Service::of(self).expect("the path is a model's")).err().map(|broken| broken.message)
    }

    /// The most tokens that the model may write, in whichever field the dialect has for it.
    pub fn output_limit(&self) -> Option<u64> {
        let body = &self.body;
        let gemini = field(field(body, "generationConfig"), "maxOutputTokens");
        let limits = match Dialect::of_path(&self.path)? {
            Dialect::Chat => vec![&body["max_completion_tokens"], &body["max_tokens"]],
            Dialect::Responses => vec![&body["max_output_tokens"]],
            Dialect::Anthropic => vec![&body["max_tokens"]],
            Dialect::Gemini => vec![gemini],
            Dialect::Ollama => vec![&body["options"]["num_predict"]],
        };
        limits.into_iter().find_map(Value::as_u64)
    }

    /// The value of a header, or nothing.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// The value of a parameter in the query, or nothing.
    pub(crate) fn parameter(&self, name: &str) -> &str {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
    }

    pub(crate) fn has_bearer(&self) -> bool {
        self.header("authorization").starts_with("Bearer ")
    }
}
