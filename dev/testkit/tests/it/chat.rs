use serde_json::{Value, json};

use crate::client::{accepts, ask, check, edited, schema, two_calls, with};

const NULL: Value = Value::Null;

pub fn request(model: &str) -> Value {
    json!({
        "target": "/v1/chat/completions", "headers": {"authorization": "Bearer key"},
        "body": {
            "model": model, "stream": true, "stream_options": {"include_usage": true},
            "tools": [{"type": "function", "function": {"name": "read", "parameters": schema()}}],
            "messages": [{"role": "user", "content": "Go."}],
        },
    })
}

pub fn at(prefix: &str, model: &str) -> Value {
    edited(&request(model), "/target", format!("{prefix}/chat/completions").into())
}

pub fn azure() -> Value {
    let request = edited(&request("gpt-4.1"), "/headers", json!({"api-key": "key"}));
    edited(&request, "/target", json!("/openai/deployments/mine/chat/completions?api-version=2024-10-21"))
}

/// The request that follows two calls.
fn next(request: &Value) -> Value {
    let response = ask(request, two_calls());
    let mut calls: Vec<Value> = Vec::new();
    for piece in response.all("/choices/0/delta/tool_calls/0") {
        if piece["id"].is_string() {
            calls.push(edited(&piece, "/index", NULL));
        } else {
            let arguments = &mut calls.last_mut().unwrap()["function"]["arguments"];
            *arguments = [&*arguments, &piece["function"]["arguments"]].map(|it| it.as_str().unwrap()).concat().into();
        }
    }
    assert_eq!(calls[0]["function"]["arguments"], r#"{"path":"a é.txt"}"#);
    let mut message = json!({"role": "assistant", "content": null, "tool_calls": calls});
    if response.body.contains("reasoning_content") {
        message["reasoning_content"] = response.joined("/choices/0/delta/reasoning_content").into();
    }
    if response.body.contains("reasoning_details") {
        message["reasoning_details"] = response.all("/choices/0/delta/reasoning_details/0").into();
    }
    let results = calls.iter().map(|call| json!({"role": "tool", "tool_call_id": call["id"], "content": "Soup."}));
    [message].into_iter().chain(results).fold(request.clone(), |all, one| edited(&all, "/body/messages/-", one))
}

#[test]
fn openai_checks_the_settings() {
    let plain = &with(&request("gpt-4.1"), json!({"max_tokens": 99}));
    let off = &with(&request("gpt-5.6-sol"), json!({"reasoning_effort": "none"}));
    let warm = &with(off, json!({"temperature": 0.2, "tools": null}));
    let spec = json!({"name": "answer", "strict": true, "schema": schema()});
    let format = &with(plain, json!({"response_format": {"type": "json_schema", "json_schema": spec}}));
    let object = with(plain, json!({"response_format": {"type": "json_object"}}));
    let object = &edited(&object, "/body/messages/0/content", json!("Give JSON."));
    let strict = &edited(plain, "/body/tools/0/function/strict", json!(true));
    let property = "/body/response_format/json_schema/schema/properties/minimum";
    check(&[
        (plain, "/body/model", NULL, "model parameter"),
        (plain, "/body/messages", NULL, "'messages'"),
        (plain, "/body/top_k", json!(1), "unknown_parameter"),
        (plain, "/body/model", json!("gpt-5.1"), "max_completion_tokens"),
        (plain, "/body/reasoning_effort", json!("low"), "unsupported_value"),
        (off, "/body/reasoning_effort", NULL, "Function tools with reasoning_effort"),
        (&request("gpt-5.5"), "/body/reasoning_effort", json!("low"), "Function tools with reasoning_effort"),
        (off, "/body/model", json!("gpt-6.2-sol"), "does not support 'none'"),
        (warm, "/body/reasoning_effort", json!("low"), "'temperature'"),
        (warm, "/body/tool_choice", json!("auto"), "only allowed when"),
        (plain, "/body/tools/0/function/name", json!("files.read"), "function.name"),
        (strict, "/body/tools/0/function/parameters/required", NULL, "Missing 'minimum'"),
        (object, "/body/messages/0/content", json!("Go."), "the word 'json'"),
        (format, "/body/response_format/json_schema/name", NULL, "json_schema.name"),
        (format, "/body/response_format/json_schema/schema", NULL, "json_schema.schema"),
        (format, "/body/response_format/json_schema/schema/type", json!("array"), "must be a JSON Schema"),
        (format, property, json!({"type": "object"}), "'additionalProperties'"),
        (format, property, json!({"oneOf": []}), "'oneOf' is not permitted"),
        (format, property, json!({}), "'type' key"),
        (format, property, json!({"type": "array"}), "missing items"),
        (format, property, json!({"type": "string", "format": "uri"}), "valid format"),
        (format, property, json!({"$ref": "#", "description": "More."}), "$ref cannot"),
        (&azure(), "/target", json!("/openai/deployments/mine/chat/completions"), "Resource not found"),
        (&azure(), "/target", json!("/openai/deployments/chat/completions?api-version=1"), "Resource not found"),
        (&azure(), "/headers/api-key", NULL, "Access denied"),
    ]);
}

#[test]
fn openai_checks_the_messages() {
    let second = &next(&request("gpt-4.1"));
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}});
    let file = json!({"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}});
    let media = &edited(second, "/body/messages/0/content", json!([image, file]));
    check(&[
        (second, "/body/messages/0/role", json!("model"), "role"),
        (second, "/body/messages/0/content", NULL, "expected a string"),
        (second, "/body/messages/1/tool_calls", json!([]), "empty array"),
        (second, "/body/messages/1/tool_calls/0/id", "x".repeat(41).into(), "too long"),
        (second, "/body/messages/1/tool_calls/0/function/arguments", json!({}), "expected a string"),
        (second, "/body/messages/1", NULL, "must be a response"),
        (second, "/body/messages/3", NULL, "must be followed by tool messages"),
        (second, "/body/messages/2/content", json!([image]), "not allowed for role 'tool'"),
        (media, "/body/messages/0/content/0/image_url/url", json!("AAAA"), "data URL"),
        (media, "/body/messages/0/content/1/file/filename", NULL, "filename"),
    ]);
}

#[test]
fn each_vendor_wants_its_own_reasoning_back() {
    let (deepseek, kimi) = (&next(&request("deepseek-v4-flash")), &next(&request("kimi-k3")));
    let (groq, cerebras) =
        (&next(&at("/openai/v1", "openai/gpt-oss-120b")), &next(&at("/cerebras/v1", "gpt-oss-120b")));
    let claude = &next(&request("anthropic/claude-sonnet-5.5"));
    let (routed, gemini) = (&next(&request("google/gemini-3.8-flash")), &next(&request("gemini-3.8-flash")));
    let signature = "/body/messages/1/tool_calls/0/extra_content/google/thought_signature";
    let mistral = &next(&request("mistral-large-latest"));
    let id = mistral["body"]["messages"][2]["tool_call_id"].as_str().unwrap();
    let renamed: Value = serde_json::from_str(&mistral["body"].to_string().replace(id, "call_1")).unwrap();
    check(&[
        (deepseek, "/body/messages/1/reasoning_content", NULL, "must be passed back"),
        (deepseek, "/body/messages/1/reasoning_content", json!(" "), "has a blank"),
        (kimi, "/body/messages/1/reasoning_content", NULL, "reasoning_content is missing"),
        (groq, "/body/messages/1/reasoning_content", json!("Hm."), "is unsupported"),
        (groq, "/body/messages/1/reasoning_details", json!([]), "is unsupported"),
        (cerebras, "/body/messages/1/reasoning_content", json!("Hm."), "is unsupported"),
        (claude, "/body/messages/1/reasoning_details", NULL, "lost its reasoning_details"),
        (claude, "/body/messages/1/reasoning_details/0", NULL, "Invalid `signature`"),
        (claude, "/body/messages/1/reasoning_details/0", NULL, r#""raw":"{"#),
        (routed, "/body/messages/1/reasoning_details", NULL, "missing a thought_signature"),
        (routed, "/body/messages/1/reasoning_details/0/data", json!("AAAA"), "Corrupted"),
        (gemini, signature, NULL, "missing a thought_signature"),
        (gemini, signature, json!("AAAA"), "Corrupted"),
        (mistral, "/body", renamed, "length of 9"),
    ]);
    accepts(&edited(gemini, signature, json!("skip_thought_signature_validator")));
    accepts(&next(&request("deepseek-chat")));
}
