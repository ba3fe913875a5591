//! What the server can be told to answer.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use serde_json::{Value, json};

use crate::errors;
use crate::service::{Dialect, Service, Vendor};

/// One scripted answer.
#[derive(Debug, Clone)]
pub enum Answer {
    /// Text, to its end.
    Text(String),
    /// Calls of tools, each a name and its arguments.
    Calls(Vec<(String, Value)>),
    /// Text that the output limit stopped.
    CutOff(String),
    /// A call of the first tool offered that cannot be read: Groq's 400 `tool_use_failed`, Ollama's 500, Gemini's
    /// `MALFORMED_FUNCTION_CALL`, and elsewhere arguments that are cut-off JSON.
    GarbledCall,
    /// The error for a model that takes no tools, in the words of Ollama, vLLM, OpenRouter, Gemini or llama.cpp.
    NoTools,
    /// A prompt that a filter stopped: Gemini sends no candidate, Anthropic a `refusal`, and OpenAI a
    /// `content_filter`, which at Azure is a 400.
    Blocked,
    /// Reasoning that counts against the output limit. Under a smaller limit, there is nothing else in the answer.
    Thinks {
        /// The limit that the model needs.
        tokens: usize,
        /// The answer if the request has that limit or none.
        then: Box<Answer>,
    },
    /// Text, after which the connection closes as if all were well.
    BreakOff(String),
    /// Text, and then silence until the client leaves.
    Stall(String),
    /// The frames of text, then these bytes, after which the connection closes.
    Garbled(String, Vec<u8>),
    /// A frame of text every few milliseconds until the client leaves.
    Endless,
    /// One line of a body, as fast as the client reads and until it leaves.
    Flood {
        /// The HTTP status.
        status: u16,
        /// Counts the bytes.
        sent: Arc<AtomicUsize>,
    },
    /// Not even a status line, until the client leaves.
    Silence,
    /// These bytes in place of HTTP, after which the connection closes.
    Bytes(Vec<u8>),
    /// A refusal in the dialect's own words.
    Refuse(Refusal),
    /// Exactly this response.
    Raw {
        /// The HTTP status.
        status: u16,
        /// More headers.
        headers: Vec<(String, String)>,
        /// The body.
        body: String,
    },
}

impl Answer {
    /// Text, to its end.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// A call of one tool.
    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::Calls(vec![(tool.to_owned(), arguments)])
    }

    /// Exactly this response.
    pub fn raw(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Self {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Self::Raw { status, headers, body: body.to_string() }
    }
}

/// The ways in which model services say no.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// The key is wrong.
    Auth,
    /// The credit is used up.
    Quota,
    /// Too many requests; `Retry-After` says one second.
    RateLimit,
    /// HTTP 500.
    ServerError,
    /// HTTP 503, or Anthropic's 529.
    Overloaded,
    /// The prompt is larger than a window of 8,192 tokens.
    TooLong,
}

impl From<Refusal> for Answer {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal)
    }
}

impl Refusal {
    /// Every refusal.
    pub const ALL: [Self; 6] =
        [Self::Auth, Self::Quota, Self::RateLimit, Self::ServerError, Self::Overloaded, Self::TooLong];

    pub(crate) fn in_words_of(self, service: &Service<'_>) -> Answer {
        let (status, body) = match service.dialect {
            Dialect::Anthropic => {
                let (status, kind, message) = self.anthropic();
                (status, json!({"type": "error", "error": {"type": kind, "message": message}}))
            }
            Dialect::Gemini => {
                let (status, kind, message) = self.gemini();
                let quota = json!({
                    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
                    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}],
                });
                let details = Vec::from_iter((self == Self::Quota).then_some(quota));
                (status, json!({"error": {"code": status, "status": kind, "message": message, "details": details}}))
            }
            Dialect::Chat | Dialect::Responses | Dialect::Ollama => {
                let (status, kind, message) = self.openai();
                (status, json!({"error": {"type": kind, "code": kind, "param": null, "message": message}}))
            }
        };
        let is_relayed = service.vendor == Vendor::OpenRouter && !matches!(self, Self::Auth | Self::Quota);
        let body = if is_relayed { errors::relayed(status, &body) } else { body };
        Answer::raw(status, if self == Self::RateLimit { &[("retry-after", "1")] } else { &[] }, body)
    }

    fn anthropic(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::Auth => (401, "authentication_error", "invalid x-api-key"),
            Self::Quota => {
                (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")
            }
            Self::RateLimit => (429, "rate_limit_error", "This request would exceed your rate limit."),
            Self::ServerError => (500, "api_error", "Internal server error"),
            Self::Overloaded => (529, "overloaded_error", "Overloaded"),
            Self::TooLong => (400, "invalid_request_error", "prompt is too long: 250000 tokens > 8192 maximum"),
        }
    }

    fn openai(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::Auth => (401, "invalid_api_key", "Incorrect API key provided."),
            Self::Quota => (429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
            Self::RateLimit => (429, "rate_limit_exceeded", "Rate limit reached for requests per min."),
            Self::ServerError => (500, "server_error", "The server had an error while processing your request."),
            Self::Overloaded => (503, "server_is_overloaded", "The server is overloaded, please try again later."),
            Self::TooLong => (400, "context_length_exceeded", "This model's maximum context length is 8192 tokens."),
        }
    }

    fn gemini(self) -> (u16, &'static str, &'static str) {
        match self {
            Self::Auth => (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
            Self::Quota => (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
            Self::RateLimit => (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota. Please retry in 1s."),
            Self::ServerError => (500, "INTERNAL", "An internal error has occurred."),
            Self::Overloaded => (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            Self::TooLong => (
                400,
                "INVALID_ARGUMENT",
                "The input token count (250000) exceeds the maximum number of tokens allowed (8192).",
            ),
        }
    }
}
