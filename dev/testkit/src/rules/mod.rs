//! What each service refuses.
//!
//! Each rule names its source. "SDK" is the vendor's Python package, and "error text" is the service's own message
//! as public bug reports quote it.

/// Refuses the request with a 400 and this message unless the condition holds.
macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::rules::Broken::new(format!($($message)+)));
        }
    };
}

mod anthropic;
mod anthropic_messages;
mod chat;
mod chat_vendors;
mod gemini;
mod ollama;
mod openai;
mod responses;
mod schema;

use crate::service::{Dialect, Service};

/// A broken rule, in the service's words.
pub struct Broken {
    pub status: u16,
    pub message: String,
    pub param: Option<&'static str>,
    pub code: Option<&'static str>,
}

pub type Checked = Result<(), Broken>;

impl Broken {
    fn new(message: impl Into<String>) -> Self {
        Self { status: 400, message: message.into(), param: None, code: None }
    }

    fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    fn about(self, param: &'static str, code: &'static str) -> Self {
        Self { param: Some(param), code: Some(code), ..self }
    }
}

pub fn check(service: &Service<'_>) -> Checked {
    require!(service.body.is_object(), "The request body is not valid JSON.");
    let streams = match service.dialect {
        Dialect::Gemini => service.request.parameter("alt") == "sse",
        Dialect::Ollama => service.body["stream"] != false,
        _ => service.body["stream"] == true,
    };
    require!(streams, "testkit: the request asks for no stream, and this server has no other answers");
    match service.dialect {
        Dialect::Anthropic => anthropic::check(service),
        Dialect::Chat => chat::check(service),
        Dialect::Responses => responses::check(service),
        Dialect::Gemini => gemini::check(service),
        Dialect::Ollama => ollama::check(service),
    }
}

/// The service would take it and search by itself, so the client's own tool would never be called.
fn refuse_hosted_search(is_hosted: bool) -> Checked {
    require!(!is_hosted, "testkit: the vendor's hosted web_search stands in place of a function tool");
    Ok(())
}

/// Whether `name` matches `^[a-zA-Z0-9_-]{1,longest}$`.
fn is_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

fn is_base64(data: &str) -> bool {
    !data.is_empty()
        && data.trim_end_matches('=').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte))
}
