//! Errors in the form that each service gives them.

use serde_json::{Value, json};

use crate::Answer;
use crate::rules::Broken;
use crate::service::{Dialect, Service, Vendor};
use crate::streams::GARBLED_ARGUMENTS;

pub fn for_broken_rule(service: &Service<'_>, broken: &Broken) -> Answer {
    let Broken { status, message, param, code } = broken;
    let openai = json!({"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}});
    let body = match (service.dialect, service.vendor) {
        (Dialect::Anthropic, _) => anthropic(*status, message),
        (Dialect::Gemini, _) => google(*status, message),
        (Dialect::Ollama, _) => json!({"error": message}),
        // In OpenAI's dialect, Google puts its error in a list.
        (_, Vendor::Google) => json!([google(*status, message)]),
        (_, Vendor::OpenRouter) if service.model.starts_with("anthropic/") => {
            relayed(*status, &anthropic(*status, message))
        }
        (_, Vendor::OpenRouter) if service.model.starts_with("google/") => relayed(*status, &google(*status, message)),
        (_, Vendor::OpenRouter) => relayed(*status, &openai),
        (_, Vendor::Azure) if *status != 400 => json!({"error": {"code": status.to_string(), "message": message}}),
        (_, Vendor::Mistral) => {
            json!({"object": "error", "message": message, "type": "invalid_request_error", "code": code})
        }
        (_, Vendor::Cerebras) => openai["error"].clone(),
        _ => openai,
    };
    Answer::raw(*status, &[], body)
}

/// The error that `answer` is at this service, if it is no stream.
pub fn for_answer(service: &Service<'_>, answer: &Answer) -> Option<Answer> {
    let (status, body) = match (answer, service.vendor) {
        (Answer::Refuse(refusal), _) => return Some(refusal.in_words_of(service)),
        (Answer::NoTools, _) => no_tools(service),
        (Answer::GarbledCall, Vendor::Groq) => {
            let error = json!({
                "message": "Failed to call a function. Please adjust your prompt. \
                            See 'failed_generation' for more details.",
                "type": "invalid_request_error", "code": "tool_use_failed",
                "failed_generation": format!("<function={}>{GARBLED_ARGUMENTS}", service.first_tool()),
            });
            (400, json!({"error": error}))
        }
        (Answer::GarbledCall, Vendor::Ollama) => {
            let message =
                format!("error parsing tool call: raw='{GARBLED_ARGUMENTS}', err=unexpected end of JSON input");
            (500, ollama(service, &message))
        }
        (Answer::Blocked, Vendor::Azure) => {
            let message = "The response was filtered due to the prompt triggering Azure OpenAI's content management \
                           policy. Please modify your prompt and retry.";
            (400, json!({"error": {"message": message, "type": null, "param": "prompt", "code": "content_filter"}}))
        }
        _ => return None,
    };
    Some(Answer::raw(status, &[], body))
}

fn no_tools(service: &Service<'_>) -> (u16, Value) {
    let model = service.model;
    let error = |code: u16, kind, message| (code, json!({"error": {"code": code, "message": message, "type": kind}}));
    match service.vendor {
        Vendor::Ollama => (400, ollama(service, &format!("registry.ollama.ai/library/{model} does not support tools"))),
        Vendor::OpenRouter => {
            (404, json!({"error": {"message": "No endpoints found that support tool use.", "code": 404}}))
        }
        Vendor::Google => (400, google(400, &format!("Function calling is not enabled for models/{model}"))),
        Vendor::Vllm => error(
            400,
            "BadRequestError",
            "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set",
        ),
        _ => error(500, "server_error", "tools param requires --jinja flag"),
    }
}

/// OpenRouter says only that the provider failed, and has the cause in `metadata.raw`.
pub fn relayed(status: u16, cause: &Value) -> Value {
    let metadata = json!({"raw": cause.to_string(), "provider_name": "Google"});
    json!({"error": {"message": "Provider returned error", "code": status, "metadata": metadata}})
}

fn anthropic(status: u16, message: &str) -> Value {
    let kind = if status == 401 { "authentication_error" } else { "invalid_request_error" };
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": "req_scripted"})
}

fn google(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        _ => "INVALID_ARGUMENT",
    };
    json!({"error": {"code": status, "message": message, "status": kind}})
}

fn ollama(service: &Service<'_>, message: &str) -> Value {
    match service.dialect {
        Dialect::Ollama => json!({"error": message}),
        _ => json!({"error": {"message": message, "type": "api_error", "param": null, "code": null}}),
    }
}
