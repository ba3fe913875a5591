use serde_json::{Value, json};

use crate::client::{accepts, ask, check, edited, schema, two_calls, with};

const NULL: Value = Value::Null;

pub fn request(model: &str) -> Value {
    json!({
        "target": "/v1/responses", "headers": {"authorization": "Bearer key"},
        "body": {
            "model": model, "stream": true, "store": false, "include": ["reasoning.encrypted_content"],
            "tools": [{"type": "function", "name": "read", "parameters": schema()}],
            "input": [{"role": "user", "content": "Go."}],
        },
    })
}

/// The request that follows two calls: the prompt, reasoning, commentary, the calls and their outputs.
fn next(request: &Value) -> Value {
    let output = ask(request, two_calls()).all("/response/output").pop().unwrap();
    let items = output.as_array().unwrap();
    let result = |call: &Value| json!({"type": "function_call_output", "call_id": call["call_id"], "output": "Soup."});
    let results = items.iter().filter(|item| item["type"] == "function_call").map(result);
    items.iter().cloned().chain(results).fold(request.clone(), |all, one| edited(&all, "/body/input/-", one))
}

#[test]
fn settings_and_tools_are_checked() {
    let plain = &request("gpt-6.2-sol");
    let loose = edited(plain, "/body/tools/0/strict", json!(false));
    let loose = &edited(&loose, "/body/tools/0/parameters/required", NULL);
    let format = json!({"type": "json_schema", "name": "answer", "strict": true, "schema": schema()});
    let format = &with(plain, json!({"text": {"format": format}}));
    check(&[
        (plain, "/body/model", NULL, "'model'"),
        (plain, "/body/input", NULL, "'input'"),
        (plain, "/body/max_tokens", json!(99), "Unknown parameter: 'max_tokens'"),
        (plain, "/body/stream_options", json!({"include_usage": true}), "stream_options.include_usage"),
        (plain, "/body/max_output_tokens", json!(15), ">= 16"),
        (plain, "/body/temperature", json!(0.2), "'temperature'"),
        (plain, "/body/reasoning", json!({"effort": "minimal"}), "'minimal'"),
        (plain, "/body/tools/0", json!({"type": "web_search"}), "hosted"),
        (plain, "/body/tools/0/name", NULL, "tools[0].name"),
        (loose, "/body/tools/0/strict", NULL, "has no `strict`"),
        (loose, "/body/tools/0/strict", json!(true), "Missing 'minimum'"),
        (format, "/body/text/format/name", NULL, "text.format.name"),
        (format, "/body/text/format/schema/additionalProperties", NULL, "'additionalProperties'"),
    ]);
}

#[test]
fn items_are_checked() {
    let second = &next(&request("gpt-6.2-sol"));
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AAAA"});
    let file = json!({"type": "input_file", "filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"});
    let media = &edited(second, "/body/input/0/content", json!([image, file]));
    let no_ids = &edited(&edited(second, "/body/input/3/id", NULL), "/body/input/4/id", NULL);
    let reasoning = second["body"]["input"][1].clone();
    check(&[
        (second, "/body/input/0/role", json!("tool"), "role"),
        (second, "/body/input/2/tool_calls", json!([]), "Unknown parameter"),
        (second, "/body/input/2/content/0/type", json!("input_text"), "output_text"),
        (second, "/body/input/2/phase", NULL, "lost its `phase`"),
        (second, "/body/input/3/id", json!("call_1"), "begins with 'fc'"),
        (second, "/body/input/3/arguments", json!({}), "expected a string"),
        (second, "/body/input/5/output", json!({}), "expected a string"),
        (second, "/body/input/3", NULL, "No tool call found"),
        (second, "/body/input/5", NULL, "No tool output found"),
        (second, "/body/input/1/summary", NULL, "input[1].summary"),
        (second, "/body/input/1/encrypted_content", NULL, "not persisted"),
        (second, "/body/input/1/encrypted_content", json!("sealed_1"), "invalid_encrypted_content"),
        (second, "/body/input/1", NULL, "required 'reasoning' item"),
        (second, "/body/input/-", reasoning, "required following item"),
        (no_ids, "/body/input/1", NULL, "lost the reasoning"),
        (media, "/body/input/0/content/0/image_url", json!({"url": "http://localhost/a.png"}), "image_url"),
        (media, "/body/input/0/content/1/file_data", json!("AAAA"), "data URL"),
        (media, "/body/input/0/content/1/filename", NULL, "filename"),
    ]);
    accepts(&next(second));
    accepts(&next(&request("gpt-4.1")));
    accepts(&next(&with(&request("gpt-6.2-sol"), json!({"store": true, "include": null}))));
}

#[test]
fn events_are_numbered_and_reasoning_is_sent_only_when_asked_for() {
    let response = ask(&with(&request("gpt-5.5"), json!({"include": null})), two_calls());
    assert_eq!(response.all("/sequence_number"), Vec::from_iter(0..response.events().len()));
    assert_eq!(response.all("/type").iter().filter(|it| *it == "response.function_call_arguments.delta").count(), 8);
    assert!(!response.body.contains("encrypted_content"));
}
