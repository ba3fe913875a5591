use serde_json::{Value, json};

use crate::client::{accepts, ask, check, edited, schema, two_calls, with};

const NULL: Value = Value::Null;
const VERTEX: &str = "/v1/projects/p/locations/l/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse";

pub fn request(model: &str) -> Value {
    json!({
        "target": format!("/v1beta/models/{model}:streamGenerateContent?alt=sse"), "headers": {"x-goog-api-key": "key"},
        "body": {
            "tools": [{"functionDeclarations": [{"name": "read", "parametersJsonSchema": schema()}]}],
            "contents": [{"role": "user", "parts": [{"text": "Go."}]}],
        },
    })
}

/// The request that follows two calls.
fn next(request: &Value) -> Value {
    let parts = ask(request, two_calls()).all("/candidates/0/content/parts/0");
    let result = json!({"functionResponse": {"name": "read", "response": {"output": "Soup."}}});
    let request = edited(request, "/body/contents/-", json!({"role": "model", "parts": parts}));
    edited(&request, "/body/contents/-", json!({"role": "user", "parts": [result, result]}))
}

#[test]
fn the_envelope_and_the_schemas_are_checked() {
    let plain = &request("gemini-3-pro");
    let function = "/body/tools/0/functionDeclarations/0";
    let narrow = edited(&schema(), "/additionalProperties", NULL);
    let declared = |schema: &Value| json!({"name": "read", "parameters": schema});
    let property = |value| declared(&edited(&narrow, "/properties/minimum", value));
    let old = &edited(plain, function, declared(&narrow));
    let shaped = &with(plain, json!({"generation_config": {"response_schema": narrow}}));
    check(&[
        (plain, "/headers/x-goog-api-key", NULL, "PERMISSION_DENIED"),
        (plain, "/target", json!("/v1beta/models/gemini-3-pro:streamGenerateContent"), "no stream"),
        (plain, "/body/temperature", json!(1), "Cannot find field"),
        (plain, "/body/tools/0", json!({"googleSearch": {}}), "hosted"),
        (plain, &format!("{function}/name"), json!("1st"), "Invalid function name"),
        (plain, &format!("{function}/parameters"), narrow.clone(), "must not be set"),
        (old, function, declared(&schema()), "additionalProperties"),
        (old, function, property(json!({"const": "a"})), "Cannot find field"),
        (old, function, property(json!({"type": ["string", "null"]})), "not repeating"),
        (old, function, property(json!({"type": "integer", "enum": [1]})), "TYPE_STRING"),
        (shaped, "/body/generation_config/response_schema/$schema", json!("draft-07"), "$schema"),
    ]);
    accepts(&edited(&edited(plain, "/target", VERTEX.into()), function, declared(&schema())));
}

#[test]
fn parts_pairs_and_signatures_are_checked() {
    let second = &next(&request("gemini-3-pro"));
    let image = json!({"inlineData": {"mimeType": "image/png", "data": "AAAA"}});
    let image = &edited(second, "/body/contents/0/parts/0", image);
    let signature = "/body/contents/1/parts/0/thoughtSignature";
    check(&[
        (second, "/body/contents", NULL, "not specified"),
        (second, "/body/contents/1/role", json!("assistant"), "valid role"),
        (second, "/body/contents/0/parts/0", NULL, "must not be empty"),
        (second, "/body/contents/0/parts/0/text", NULL, "oneof"),
        (image, "/body/contents/0/parts/0/inlineData/mimeType", NULL, "MIME"),
        (image, "/body/contents/0/parts/0/inlineData/data", json!("data:image/png;base64,AAAA"), "Base64"),
        (second, "/body/contents/1/parts/0/functionCall/args", json!("{}"), "function_call.args"),
        (second, "/body/contents/2/parts/0/functionResponse/name", NULL, "Name cannot be empty"),
        (second, "/body/contents/2/parts/0/functionResponse/response", json!("Soup."), "function_response.response"),
        (second, "/body/contents/2/parts/0", NULL, "number of function response parts"),
        (second, "/body/contents/1", NULL, "immediately after a function call"),
        (second, signature, NULL, "missing a thought_signature"),
        (second, signature, json!("c2lnbmVk"), "Corrupted thought signature"),
        (second, "/target", VERTEX.into(), "Invalid thought signature"),
    ]);
    accepts(&edited(second, signature, json!("context_engineering_is_the_way_to_go")));
    accepts(&edited(&next(&request("gemini-2.5-pro")), signature, NULL));
    let prompt = json!({"role": "user", "parts": [{"text": "Again."}]});
    accepts(&edited(&edited(second, signature, NULL), "/body/contents/-", prompt));
}
