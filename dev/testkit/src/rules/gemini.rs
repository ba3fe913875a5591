//! Gemini's `streamGenerateContent`, at Google and on Vertex.

use serde_json::Value;

use super::{Broken, Checked, is_base64, is_name, refuse_hosted_search, schema};
use crate::json::{camel_case, entries, field, is_among, list, text};
use crate::models::gemini_version;
use crate::service::{Service, Vendor};
use crate::signature::{is_google_bypass, is_signed};

/// What the SDK's `models.py` sends.
const KEYS: &str = "model contents systemInstruction tools toolConfig safetySettings generationConfig cachedContent \
    labels serviceTier modelArmorConfig";
const PART_DATA: &str = "text inlineData fileData functionCall functionResponse executableCode codeExecutionResult";

pub fn check(service: &Service<'_>) -> Checked {
    let (request, body) = (service.request, service.body);
    let is_vertex = service.vendor == Vendor::Vertex;
    if request.header("x-goog-api-key").is_empty() && request.parameter("key").is_empty() && !request.has_bearer() {
        return Err(Broken::new("Method doesn't allow unregistered callers.").with_status(if is_vertex {
            401
        } else {
            403
        }));
    }
    for (key, _) in entries(body) {
        require!(
            is_among(&camel_case(key), KEYS),
            "Invalid JSON payload received. Unknown name \"{key}\": Cannot find field."
        );
    }
    for (index, tool) in list(&body["tools"]).iter().enumerate() {
        refuse_hosted_search(!field(tool, "googleSearch").is_null())?;
        for (place, declared) in list(field(tool, "functionDeclarations")).iter().enumerate() {
            function(declared, &format!("tools[{index}].function_declarations[{place}]"), is_vertex)?;
        }
    }
    let config = field(body, "generationConfig");
    schema::gemini(field(config, "responseSchema"), "generation_config.response_schema", is_vertex)?;
    let contents = list(&body["contents"]);
    require!(!contents.is_empty(), "* GenerateContentRequest.contents: contents is not specified");
    contents.iter().enumerate().try_for_each(|(index, content)| shape(content, &format!("contents[{index}]")))?;
    pairs(contents)?;
    let is_prompt = |content: &Value| content["role"] != "model" && having(content, "functionResponse").is_empty();
    let turn_start = contents.iter().rposition(is_prompt).unwrap_or(0);
    for (index, content) in contents.iter().enumerate() {
        for (place, part) in having(content, "functionCall").into_iter().enumerate() {
            let name = text(&field(part, "functionCall")["name"]);
            signature(service, field(part, "thoughtSignature"), name, index > turn_start && place == 0)?;
        }
    }
    Ok(())
}

/// The SDK's `FunctionDeclaration`. `parametersJsonSchema` takes any JSON Schema.
fn function(function: &Value, at: &str, is_vertex: bool) -> Checked {
    let name = text(&function["name"]);
    let starts_well = name.starts_with(|letter: char| letter.is_ascii_alphabetic() || letter == '_');
    require!(starts_well && is_name(&name.replace(['.', ':'], "_"), 128), "{at}.name: Invalid function name.");
    require!(
        function["parameters"].is_null() || field(function, "parametersJsonSchema").is_null(),
        "{at}: parameters_json_schema must not be set when parameters is set."
    );
    schema::gemini(&function["parameters"], &format!("{at}.parameters"), is_vertex)
}

/// The SDK's `Content`, `Part`, `Blob`, `FunctionCall` and `FunctionResponse`.
fn shape(content: &Value, at: &str) -> Checked {
    let role = content["role"].as_str().unwrap_or("user");
    require!(is_among(role, "user model"), "Please use a valid role: user, model.");
    require!(
        !list(&content["parts"]).is_empty(),
        "* GenerateContentRequest.{at}.parts: contents.parts must not be empty."
    );
    for (place, part) in list(&content["parts"]).iter().enumerate() {
        let at = format!("{at}.parts[{place}]");
        let kinds = entries(part).filter(|(key, _)| is_among(&camel_case(key), PART_DATA)).count();
        require!(kinds == 1, "{at}.data: required oneof field 'data' must have one initialized field");
        let (blob, call, result) =
            (field(part, "inlineData"), field(part, "functionCall"), field(part, "functionResponse"));
        if !blob.is_null() {
            require!(text(field(blob, "mimeType")).contains('/'), "{at}.inline_data: Unsupported MIME type.");
            require!(
                is_base64(text(&blob["data"])),
                "Invalid value at '{at}.inline_data.data' (TYPE_BYTES), Base64 decoding failed"
            );
        }
        require!(
            call["args"].is_null() || call["args"].is_object(),
            "Invalid value at '{at}.function_call.args' (Struct)"
        );
        if !result.is_null() {
            require!(!text(&result["name"]).is_empty(), "{at}.function_response.name: Name cannot be empty.");
            require!(result["response"].is_object(), "Invalid value at '{at}.function_response.response' (Struct)");
        }
    }
    Ok(())
}

fn having<'a>(content: &'a Value, kind: &str) -> Vec<&'a Value> {
    list(&content["parts"]).iter().filter(|part| !field(part, kind).is_null()).collect()
}

/// Error text.
fn pairs(contents: &[Value]) -> Checked {
    let mut calls = 0;
    // The null stands for the end, where no call may be open either.
    for content in contents.iter().chain([&Value::Null]) {
        let results = having(content, "functionResponse").len();
        require!(
            results == 0 || calls > 0,
            "Please ensure that function response turn comes immediately after a function call turn."
        );
        require!(
            results == calls,
            "Please ensure that the number of function response parts is equal to the number of function call parts of \
             the function call turn."
        );
        calls = having(content, "functionCall").len();
    }
    Ok(())
}

/// pydantic-ai's `models/google.py`, and litellm's `rejected_thought_signature_retry.py`. Gemini 3 needs a signature
/// on the first call of each step since the last prompt, and takes only those of the same backend.
pub fn signature(service: &Service<'_>, signature: &Value, tool: &str, is_needed: bool) -> Checked {
    let signature = text(signature);
    if signature.is_empty() {
        require!(
            !is_needed || gemini_version(service.model) < Some((3, 0)),
            "Function call is missing a thought_signature in functionCall parts. This is required for tools to work \
             correctly. Additional data, function call `default_api:{tool}`."
        );
    } else {
        let flaw = if service.vendor == Vendor::Vertex { "Invalid" } else { "Corrupted" };
        require!(is_google_bypass(signature) || is_signed(service, signature, tool), "{flaw} thought signature.");
    }
    Ok(())
}
