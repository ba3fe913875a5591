//! OpenAI's Responses.

use serde_json::Value;

use super::{Broken, Checked, openai, refuse_hosted_search, schema};
use crate::json::{is_among, list, text};
use crate::service::Service;
use crate::signature::{is_signed, reasoning_mark};
use crate::streams::COMMENTARY;

/// From the SDK's `response_create_params.py`.
const KEYS: &str = "access_programs background background_options context_management conversation image include input \
    instructions max_output_tokens max_tool_calls metadata model moderation parallel_tool_calls previous_response_id \
    prompt prompt_cache_key prompt_cache_options prompt_cache_retention reasoning safety_identifier service_tier \
    storage_routing store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user";

pub fn check(service: &Service<'_>) -> Checked {
    let body = service.body;
    openai::azure(service)?;
    require!(!service.model.is_empty(), "Missing required parameter: 'model'.");
    require!(!body["input"].is_null(), "Missing required parameter: 'input'.");
    openai::known_keys(body, "", KEYS)?;
    openai::known_keys(&body["stream_options"], "stream_options.", "include_obfuscation")?;
    openai::reasoning(service)?;
    // Error text.
    require!(
        service.request.output_limit().is_none_or(|limit| limit >= 16),
        "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
    );
    let format = &body["text"]["format"];
    openai::format(&format["type"], format, "text.format", &body["input"])?;
    for (index, offered) in list(&body["tools"]).iter().enumerate() {
        tool(offered, &format!("tools[{index}]"))?;
    }
    let input = list(&body["input"]);
    input.iter().enumerate().try_for_each(|(index, item)| shape(item, &format!("input[{index}]")))?;
    if body["previous_response_id"].is_null() {
        pairs(input)?;
    }
    reasoning(service, input)
}

fn tool(tool: &Value, at: &str) -> Checked {
    refuse_hosted_search(text(&tool["type"]).starts_with("web_search"))?;
    if tool["type"] != "function" {
        return Ok(());
    }
    openai::function(tool, at)?;
    // OpenAI's function calling guide: with no `strict`, the schema is made strict if it can be.
    require!(
        tool["strict"].is_boolean()
            || tool["parameters"].is_null()
            || schema::openai_strict(&tool["parameters"], at).is_ok(),
        "testkit: {at} has no `strict`, so the service would make its optional parameters required"
    );
    Ok(())
}

/// The SDK's `response_input_item_param.py`.
fn shape(item: &Value, at: &str) -> Checked {
    let required = |keys: &[&str]| match keys.iter().find(|key| item[key].is_null()) {
        Some(key) => Err(Broken::new(format!("Missing required parameter: '{at}.{key}'."))),
        None => Ok(()),
    };
    match item["type"].as_str().unwrap_or("message") {
        "message" => {
            let role = text(&item["role"]);
            require!(is_among(role, "user assistant system developer"), "Invalid value for '{at}.role': '{role}'.");
            required(&["content"])?;
            openai::known_keys(item, &format!("{at}."), "type role content id status phase")?;
            // The SDK on `phase`: it goes back with each message that had it.
            let is_commentary = item["content"] == COMMENTARY || item["content"][0]["text"] == COMMENTARY;
            require!(
                role != "assistant" || !is_commentary || item["phase"] == "commentary",
                "testkit: {at} lost its `phase`, so the model would take commentary for a final answer"
            );
            parts(&item["content"], role == "assistant", &format!("{at}.content"))
        }
        "function_call" => {
            required(&["call_id", "name", "arguments"])?;
            require!(item["arguments"].is_string(), "Invalid type for '{at}.arguments': expected a string.");
            // Error text.
            require!(
                item["id"].as_str().is_none_or(|id| id.starts_with("fc")),
                "Invalid '{at}.id': {}. Expected an ID that begins with 'fc'.",
                item["id"]
            );
            Ok(())
        }
        "function_call_output" => {
            required(&["call_id", "output"])?;
            require!(!item["output"].is_object(), "Invalid type for '{at}.output': expected a string or an array.");
            parts(&item["output"], false, &format!("{at}.output"))
        }
        "reasoning" => required(&["summary"]),
        _ => Ok(()),
    }
}

fn parts(content: &Value, is_assistant: bool, at: &str) -> Checked {
    let known = if is_assistant { "output_text refusal" } else { "input_text input_image input_file input_audio" };
    for (place, part) in list(content).iter().enumerate() {
        let (at, kind) = (format!("{at}[{place}]"), text(&part["type"]));
        require!(is_among(kind, known), "Invalid value for '{at}.type': '{kind}'. Supported values are: {known}.");
        match kind {
            "input_image" if part["file_id"].is_null() => {
                openai::image_url(&part["image_url"], &format!("{at}.image_url"))?
            }
            "input_file" => openai::file(part, &at)?,
            _ => {}
        }
    }
    Ok(())
}

/// Error text, as pydantic-ai quotes it.
fn pairs(input: &[Value]) -> Checked {
    let mut open = Vec::new();
    for item in input {
        let id = text(&item["call_id"]);
        match text(&item["type"]) {
            "function_call" | "custom_tool_call" => open.push(id),
            "function_call_output" | "custom_tool_call_output" => {
                require!(open.contains(&id), "No tool call found for function call output with call_id {id}.");
                open.retain(|other| *other != id);
            }
            _ => {}
        }
    }
    require!(open.is_empty(), "No tool output found for function call {}.", open[0]);
    Ok(())
}

/// The SDK's `response_reasoning_item_param.py`, and error text.
fn reasoning(service: &Service<'_>, input: &[Value]) -> Checked {
    let is_stored = service.body["store"] != false;
    let turn_start = input.iter().rposition(|item| item["role"] == "user").unwrap_or(0);
    let mark = reasoning_mark(service);
    // Whether the output of one response, as far as it has been read, has its reasoning.
    let mut has_reasoning = false;
    for (index, item) in input.iter().enumerate() {
        let (kind, id) = (text(&item["type"]), text(&item["id"]));
        if kind == "reasoning" {
            encrypted(service, item, is_stored)?;
            let next = input.get(index + 1).unwrap_or(&Value::Null);
            require!(
                next["role"] == "assistant" || next["type"] == "reasoning" || text(&next["type"]).ends_with("_call"),
                "Item '{id}' of type 'reasoning' was provided without its required following item."
            );
            has_reasoning = true;
        } else if kind.ends_with("_call") && !has_reasoning && text(&item["call_id"]).ends_with(&mark) {
            require!(id.is_empty(), "Item '{id}' of type '{kind}' was provided without its required 'reasoning' item.");
            require!(is_stored || index < turn_start, "testkit: input[{index}] lost the reasoning that came with it");
        } else if kind.ends_with("_output") || item["role"] == "user" {
            has_reasoning = false;
        }
    }
    Ok(())
}

fn encrypted(service: &Service<'_>, item: &Value, is_stored: bool) -> Checked {
    let id = text(&item["id"]);
    match item["encrypted_content"].as_str() {
        Some(content) if !is_signed(service, content, "") => {
            let message = format!("The encrypted content for item {id} could not be verified.");
            Err(Broken::new(message).about("input", "invalid_encrypted_content"))
        }
        None if !is_stored => {
            let message = format!(
                "Item with id '{id}' not found. Items are not persisted when `store` is set to false. \
                 Try again with `store` set to true, or remove this item from your input."
            );
            Err(Broken::new(message).with_status(404))
        }
        _ => Ok(()),
    }
}
