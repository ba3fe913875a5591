//! OpenAI's Chat Completions.

use serde_json::Value;

use super::{Broken, Checked, chat_vendors, openai};
use crate::json::{is_among, list, text};
use crate::service::{Service, Vendor};

/// From the SDK's `completion_create_params.py`.
const KEYS: &str = "messages model audio frequency_penalty function_call functions logit_bias logprobs \
    max_completion_tokens max_tokens metadata modalities moderation n parallel_tool_calls prediction presence_penalty \
    prompt_cache_key prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier \
    seed service_tier stop store stream stream_options temperature tool_choice tools top_logprobs top_p user verbosity \
    web_search_options";

pub fn check(service: &Service<'_>) -> Checked {
    let messages = list(&service.body["messages"]);
    openai::azure(service)?;
    require!(!service.model.is_empty(), "you must provide a model parameter");
    require!(!messages.is_empty(), "Missing required parameter: 'messages'.");
    if service.is_openai() {
        settings(service)?;
        messages.iter().enumerate().try_for_each(|(index, message)| shape(message, &format!("messages[{index}]")))?;
    }
    // Local servers put whatever comes into their template.
    if !matches!(service.vendor, Vendor::LlamaCpp | Vendor::Ollama | Vendor::Vllm) {
        pairs(messages)?;
    }
    for (index, message) in messages.iter().enumerate() {
        // The SDK's `chat_completion_message_function_tool_call_param.py`.
        require!(
            list(&message["tool_calls"]).iter().all(|call| call["function"]["arguments"].is_string()),
            "Invalid type for 'messages[{index}].tool_calls.function.arguments': expected a string."
        );
    }
    chat_vendors::check(service, messages)
}

fn settings(service: &Service<'_>) -> Checked {
    let (body, model) = (service.body, service.model);
    let tools = list(&body["tools"]);
    openai::known_keys(body, "", KEYS)?;
    openai::reasoning(service)?;
    if let Some(gpt) = service.gpt() {
        // The SDK on `max_tokens`, and error text.
        if gpt.can_reason() && !body["max_tokens"].is_null() {
            let message = "Unsupported parameter: 'max_tokens' is not supported with this model. \
                           Use 'max_completion_tokens' instead.";
            return Err(Broken::new(message).about("max_tokens", "unsupported_parameter"));
        }
        // pydantic-ai's `openai_chat_function_tools_require_reasoning_off`.
        require!(
            tools.is_empty() || gpt.takes_tools_in_chat(service.effort()),
            "Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. \
             To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        );
    }
    for key in ["tool_choice", "parallel_tool_calls"] {
        // Error text.
        require!(
            body[key].is_null() || !tools.is_empty(),
            "Invalid value for '{key}': '{key}' is only allowed when 'tools' are specified."
        );
    }
    for (index, tool) in tools.iter().enumerate().filter(|(_, tool)| tool["type"] != "custom") {
        openai::function(&tool["function"], &format!("tools[{index}].function"))?;
    }
    let format = &body["response_format"];
    openai::format(&format["type"], &format["json_schema"], "response_format.json_schema", &body["messages"])
}

/// The SDK's `chat_completion_*_message_param.py` and `chat_completion_content_part_*_param.py`.
fn shape(message: &Value, at: &str) -> Checked {
    let role = text(&message["role"]);
    require!(
        is_among(role, "system developer user assistant tool function"),
        "Invalid value for '{at}.role': '{role}'."
    );
    let (content, calls) = (&message["content"], &message["tool_calls"]);
    require!(
        content.is_string() || content.is_array() || (content.is_null() && calls.is_array()),
        "Invalid value for '{at}.content': expected a string, got {content}."
    );
    // Error text.
    require!(calls.as_array().is_none_or(|calls| !calls.is_empty()), "Invalid '{at}.tool_calls': empty array.");
    require!(
        list(calls).iter().all(|call| text(&call["id"]).len() <= 40),
        "Invalid '{at}.tool_calls.id': string too long. Expected a string with maximum length 40."
    );
    for (place, part) in list(content).iter().enumerate() {
        let at = format!("{at}.content[{place}]");
        match (role, text(&part["type"])) {
            (_, "text") | ("assistant", "refusal") | ("user", "input_audio") => {}
            ("user", "image_url") => openai::image_url(&part["image_url"]["url"], &format!("{at}.image_url.url"))?,
            ("user", "file") => openai::file(&part["file"], &format!("{at}.file"))?,
            (_, kind) => {
                return Err(Broken::new(format!("Invalid '{at}': '{kind}' is not allowed for role '{role}'.")));
            }
        }
    }
    Ok(())
}

/// Error text.
fn pairs(messages: &[Value]) -> Checked {
    let mut open: Vec<&str> = Vec::new();
    // The null stands for the end, where no call may be open either.
    for message in messages.iter().chain([&Value::Null]) {
        if message["role"] == "tool" {
            let place = open.iter().position(|id| message["tool_call_id"] == *id).ok_or_else(|| {
                Broken::new(
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with \
                     'tool_calls'.",
                )
            })?;
            open.remove(place);
            continue;
        }
        require!(
            open.is_empty(),
            "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
             'tool_call_id'. The following tool_call_ids did not have response messages: {}",
            open.join(", ")
        );
        open.extend(list(&message["tool_calls"]).iter().map(|call| text(&call["id"])));
    }
    Ok(())
}
