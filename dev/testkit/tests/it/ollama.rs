use serde_json::{Value, json};

use crate::client::{ask, check, edited, two_calls};

pub fn request(model: &str) -> Value {
    let messages = json!([{"role": "user", "content": "Go.", "images": ["AAAA"]}]);
    json!({"target": "/api/chat", "body": {"model": model, "messages": messages}})
}

#[test]
fn types_are_checked() {
    let response = ask(&request("qwen3"), two_calls());
    assert!(response.head.contains("application/x-ndjson") && !response.joined("/message/thinking").is_empty());
    let message = json!({"role": "assistant", "tool_calls": response.all("/message/tool_calls/0")});
    let second = &edited(&request("qwen3"), "/body/messages/-", message);
    check(&[
        (second, "/body/model", Value::Null, "model is required"),
        (second, "/body/stream", json!(false), "no stream"),
        (second, "/body/format", json!("json_object"), "invalid format"),
        (second, "/body/messages/0/content", json!([]), "messages.content"),
        (second, "/body/messages/0/images/0", json!("data:image/png;base64,AAAA"), "illegal base64"),
        (second, "/body/messages/1/tool_calls/0/function/arguments", json!("{}"), "function.arguments"),
    ]);
}

#[test]
fn a_model_is_shown() {
    let response = ask(&json!({"target": "/api/show"}), two_calls());
    assert_eq!(response.all("/model_info/qwen3.context_length"), [40_960]);
}
