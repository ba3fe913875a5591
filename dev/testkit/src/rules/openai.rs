//! What OpenAI's two dialects share.

use serde_json::Value;

use super::{Broken, Checked, is_base64, is_name, schema};
use crate::json::{is_among, text, unknown_key};
use crate::service::{Dialect, Service, Vendor};

/// As the SDK's `AzureOpenAI` client sends it.
pub fn azure(service: &Service<'_>) -> Checked {
    let request = service.request;
    if service.vendor != Vendor::Azure {
        return Ok(());
    }
    let deployment = request.path.split_once("/deployments/").map(|(_, rest)| rest.split_once('/'));
    let is_whole = |(name, rest): (&str, &str)| !name.is_empty() && rest == "chat/completions";
    if deployment.is_some_and(|parts| !parts.is_some_and(is_whole) || request.parameter("api-version").is_empty()) {
        return Err(Broken::new("Resource not found").with_status(404));
    }
    if request.header("api-key").is_empty() && !request.has_bearer() {
        return Err(
            Broken::new("Access denied due to invalid subscription key or wrong API endpoint.").with_status(401)
        );
    }
    Ok(())
}

/// `at` is empty or ends with a dot.
pub fn known_keys(value: &Value, at: &str, known: &str) -> Checked {
    match unknown_key(value, known) {
        Some(key) => {
            Err(Broken { code: Some("unknown_parameter"), ..Broken::new(format!("Unknown parameter: '{at}{key}'.")) })
        }
        None => Ok(()),
    }
}

/// pydantic-ai's `profiles/openai.py`.
pub fn reasoning(service: &Service<'_>) -> Checked {
    let Some(gpt) = service.gpt() else { return Ok(()) };
    let is_chat = service.dialect == Dialect::Chat;
    let unsupported = |param, value: &dyn std::fmt::Display| {
        let message = format!("Unsupported value: '{param}' does not support {value} with this model.");
        Err(Broken::new(message).about(param, "unsupported_value"))
    };
    if let Some(effort) = service.effort().filter(|effort| !gpt.takes_effort(effort) || (is_chat && *effort == "max")) {
        return unsupported(if is_chat { "reasoning_effort" } else { "reasoning.effort" }, &format!("'{effort}'"));
    }
    for (param, default) in
        [("temperature", 1.0), ("top_p", 1.0), ("presence_penalty", 0.0), ("frequency_penalty", 0.0)]
    {
        if let Some(value) = service.body[param].as_f64().filter(|value| *value != default && service.reasons()) {
            return unsupported(param, &value);
        }
    }
    Ok(())
}

/// The SDK's `function_definition.py`.
pub fn function(function: &Value, at: &str) -> Checked {
    let name = name(function, at)?;
    if function["strict"] == true && !function["parameters"].is_null() {
        schema::openai_strict(&function["parameters"], &format!("function '{name}'"))?;
    }
    Ok(())
}

/// The SDK's `response_format_text_json_schema_config_param.py`. `spec` holds the name and the schema.
pub fn format(kind: &Value, spec: &Value, at: &str, prompt: &Value) -> Checked {
    match text(kind) {
        "json_schema" => {
            let name = name(spec, at)?;
            require!(spec["schema"].is_object(), "Missing required parameter: '{at}.schema'.");
            if spec["strict"] == true {
                schema::openai_strict(&spec["schema"], &format!("response_format '{name}'"))?;
            }
        }
        // Quoted in pydantic-ai's `_responses_model.py`.
        "json_object" => {
            require!(
                prompt.to_string().to_lowercase().contains("json"),
                "Messages must contain the word 'json' in some form, to use a format of type 'json_object'."
            );
        }
        _ => {}
    }
    Ok(())
}

fn name<'a>(named: &'a Value, at: &str) -> Result<&'a str, Broken> {
    let name = text(&named["name"]);
    require!(!named["name"].is_null(), "Missing required parameter: '{at}.name'.");
    require!(is_name(name, 64), "Invalid '{at}.name': expected at most 64 characters that match '^[a-zA-Z0-9_-]+$'.");
    Ok(name)
}

/// The SDK's `response_input_image_param.py`: a whole URL, or base64 in a data URL.
pub fn image_url(url: &Value, at: &str) -> Checked {
    let url = text(url);
    let is_image = data_url_type(url).is_some_and(|kind| is_among(kind, "image/png image/jpeg image/gif image/webp"));
    require!(is_image || url.starts_with("http"), "Invalid '{at}': expected a URL, or an image in a base64 data URL.");
    Ok(())
}

/// The SDK's `response_input_file_param.py`, and error text for the name and the data URL.
pub fn file(file: &Value, at: &str) -> Checked {
    if file["file_id"].is_null() && file["file_url"].is_null() {
        require!(
            data_url_type(text(&file["file_data"])).is_some(),
            "Invalid '{at}.file_data'. Expected a base64-encoded data URL with a valid file MIME type."
        );
        require!(file["filename"].is_string(), "Missing required parameter: '{at}.filename'.");
    }
    Ok(())
}

fn data_url_type(url: &str) -> Option<&str> {
    url.strip_prefix("data:")?.split_once(";base64,").filter(|(_, data)| is_base64(data)).map(|(kind, _)| kind)
}
