use serde_json::{Value, json};
use squads_testkit::Answer;

use crate::client::{accepts, ask, check, edited, schema, two_calls, with};

const NULL: Value = Value::Null;

pub fn request(model: &str) -> Value {
    json!({
        "target": "/v1/messages", "headers": {"x-api-key": "key", "anthropic-version": "2023-06-01"},
        "body": {
            "model": model, "max_tokens": 4096, "stream": true, "system": "Be brief.",
            "tools": [{"name": "read", "input_schema": schema()}], "messages": [{"role": "user", "content": "Go."}],
        },
    })
}

/// The request that follows two calls.
fn next(request: &Value) -> Value {
    let response = ask(request, two_calls());
    let mut content = response.all("/content_block");
    for (index, block) in content.iter_mut().enumerate() {
        let joined = |key: &str| -> String {
            let events = response.events().into_iter().filter(|event| event["index"] == index);
            events.filter_map(|event| event["delta"][key].as_str().map(str::to_owned)).collect()
        };
        if block["type"] == "thinking" {
            (block["thinking"], block["signature"]) = (joined("thinking").into(), joined("signature").into());
        } else {
            block["input"] = serde_json::from_str(&joined("partial_json")).unwrap();
        }
    }
    let result = |id| json!({"type": "tool_result", "tool_use_id": id, "content": "Soup."});
    let results: Value = response.all("/content_block/id").iter().map(result).collect();
    let request = edited(request, "/body/messages/-", json!({"role": "assistant", "content": content}));
    edited(&request, "/body/messages/-", json!({"role": "user", "content": results}))
}

fn without_thinking(request: &Value, message: usize) -> Value {
    let remove = |request, place| edited(&request, &format!("/body/messages/{message}/content/{place}"), NULL);
    [2, 0].into_iter().fold(request.clone(), remove)
}

#[test]
fn the_envelope_and_the_tools_are_checked() {
    let plain = &request("claude-haiku-4-5");
    let vertex = &json!({
        "target": "/v1/projects/p/locations/l/publishers/anthropic/models/claude-opus-5-5:streamRawPredict",
        "headers": {"authorization": "Bearer key"},
        "body": with(plain, json!({"model": null, "anthropic_version": "vertex-2023-10-16"}))["body"],
    });
    let beta = edited(plain, "/headers/anthropic-beta", json!("context-management-2025-06-27"));
    let beta = &with(&beta, json!({"context_management": {}}));
    let format = &with(plain, json!({"output_config": {"format": {"type": "json_schema", "schema": schema()}}}));
    let strict = &edited(plain, "/body/tools/0/strict", json!(true));
    let mark = json!({"type": "text", "text": "Rule.", "cache_control": {"type": "ephemeral"}});
    let cached = &with(plain, json!({"system": vec![mark; 4]}));
    check(&[
        (plain, "/headers/x-api-key", NULL, "authentication_error"),
        (plain, "/headers/anthropic-version", NULL, "anthropic-version"),
        (plain, "/body/model", NULL, "model: Field required"),
        (plain, "/body/max_tokens", NULL, "max_tokens: Field required"),
        (plain, "/body/stream", NULL, "no stream"),
        (plain, "/body/stop", json!([]), "stop: Extra inputs"),
        (beta, "/headers/anthropic-beta", NULL, "context_management: Extra inputs"),
        (vertex, "/headers/authorization", NULL, "authentication_error"),
        (vertex, "/body/anthropic_version", NULL, "anthropic_version: Field required"),
        (vertex, "/body/model", json!("claude-opus-5-5"), "model: Extra inputs"),
        (vertex, "/body/temperature", json!(0.2), "deprecated"),
        (plain, "/body/tools/0/name", json!("files.read"), "should match pattern"),
        (plain, "/body/tools/0/input_schema", NULL, "input_schema"),
        (plain, "/body/tools/0/type", json!("function"), "Input tag 'function'"),
        (plain, "/body/tools/-", plain["body"]["tools"][0].clone(), "must be unique"),
        (plain, "/body/tools/0", json!({"type": "web_search_20250305", "name": "web_search"}), "hosted"),
        (strict, "/body/tools/0/input_schema/additionalProperties", NULL, "explicitly set to false"),
        (cached, "/body/tools/0/cache_control", json!({"type": "ephemeral"}), "Found 5"),
        (format, "/body/output_config/schema", schema(), "Extra inputs"),
        (format, "/body/output_config/format/type", json!("json_object"), "'json_schema'"),
        (format, "/body/output_config/format/name", json!("answer"), "Extra inputs"),
        (format, "/body/output_config/format/schema", NULL, "Field required"),
        (format, "/body/output_config/format/schema/oneOf", json!([]), "'oneOf'"),
        (format, "/body/output_config/format/schema/minItems", json!(2), "'minItems'"),
        (format, "/body/output_config/format/schema/properties/minimum/maxLength", json!(9), "'maxLength'"),
    ]);
}

#[test]
fn settings_depend_on_the_model() {
    let (old, new) = (&request("claude-haiku-4-5-20251001"), &request("claude-sonnet-5-6"));
    let warm = &with(old, json!({"temperature": 0.2, "max_tokens": 64_000}));
    let budget = &with(old, json!({"thinking": {"type": "enabled", "budget_tokens": 1024}}));
    let off = &with(&request("claude-opus-5"), json!({"thinking": {"type": "disabled"}}));
    let adaptive = &with(new, json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "xhigh"}}));
    let forced = &with(old, json!({"tool_choice": {"type": "any"}}));
    check(&[
        (warm, "/body/max_tokens", json!(64_001), "64001 > 64000"),
        (warm, "/headers/anthropic-version", json!("2026-10-21"), "temperature: Extra inputs"),
        (warm, "/body/top_p", json!(0.9), "cannot both"),
        (warm, "/body/model", json!("claude-opus-4-7"), "deprecated"),
        (budget, "/body/temperature", json!(0.2), "when thinking is enabled"),
        (budget, "/body/thinking/budget_tokens", json!(1023), "1024"),
        (budget, "/body/max_tokens", json!(1024), "must be greater"),
        (budget, "/body/model", json!("claude-opus-4-7"), "thinking.type.enabled"),
        (budget, "/body/tool_choice", json!({"type": "any"}), "forces tool use"),
        (forced, "/body/model", json!("claude-opus-5-5"), "tool_choice"),
        (off, "/body/model", json!("claude-opus-5-5"), "thinking.type.disabled"),
        (off, "/body/output_config", json!({"effort": "max"}), "when thinking is disabled"),
        (adaptive, "/body/model", json!("claude-haiku-4-5"), "thinking.type.adaptive"),
        (adaptive, "/body/model", json!("claude-sonnet-4-6"), "effort level 'xhigh'"),
        (adaptive, "/body/thinking/type", NULL, "thinking.type: Field required"),
    ]);
}

#[test]
fn blocks_and_their_pairs_are_checked() {
    let plain = &request("claude-haiku-4-5");
    let second = &next(plain);
    let media = |kind: &str, media_type: &str| {
        let source = json!({"type": "base64", "media_type": media_type, "data": "AAAA"});
        edited(plain, "/body/messages/0/content", json!([{"type": kind, "source": source}]))
    };
    let (image, document) = (&media("image", "image/png"), &media("document", "application/pdf"));
    let prefill = &edited(plain, "/body/messages/-", json!({"role": "assistant", "content": "It is"}));
    let system = &edited(&request("claude-opus-5"), "/body/messages/-", json!({"role": "system", "content": "Hush."}));
    let note = json!({"type": "text", "text": "Note."});
    let noted = &edited(second, "/body/messages/2/content/-", note.clone());
    let first_id = second["body"]["messages"][1]["content"][0]["id"].clone();
    check(&[
        (plain, "/body/messages/0", NULL, "at least one message"),
        (plain, "/body/messages/0/content", json!([]), "non-empty content"),
        (plain, "/body/messages/0/content", json!(""), "must be non-empty"),
        (plain, "/body/messages/0/content", json!(" \n"), "non-whitespace"),
        (prefill, "/body/model", json!("claude-sonnet-4-6"), "prefill"),
        (system, "/body/model", json!("claude-sonnet-4-6"), "role 'system'"),
        (image, "/body/messages/0/content/0/type", json!("image_url"), "Input tag"),
        (image, "/body/messages/0/content/0/source", NULL, "source: Field required"),
        (image, "/body/messages/0/content/0/source/media_type", json!("image/bmp"), "media_type"),
        (image, "/body/messages/0/content/0/source/data", json!("data:image/png;base64,AAAA"), "invalid base64"),
        (document, "/body/messages/0/content/0/source/media_type", json!("text/csv"), "application/pdf"),
        (noted, "/body/messages/2/content/2/index", json!(0), "Extra inputs"),
        (second, "/body/messages/1/content/0/id", json!("functions.read:0"), "should match pattern"),
        (second, "/body/messages/1/content/0/input", json!("{}"), "dictionary"),
        (second, "/body/messages/1/content/1/id", first_id, "ids must be unique"),
        (second, "/body/messages/2/content/0/content", json!({}), "string or list"),
        (second, "/body/messages/2/content/1", NULL, "without `tool_result`"),
        (second, "/body/messages/2/content/0", note, "without `tool_result`"),
        (second, "/body/messages/1", NULL, "unexpected `tool_use_id`"),
    ]);
}

#[test]
fn thinking_comes_back_unchanged_and_in_order() {
    let second = &next(&request("claude-opus-5"));
    let content = &second["body"]["messages"][1]["content"];
    let kinds: Vec<_> = content.as_array().unwrap().iter().map(|block| &block["type"]).collect();
    assert_eq!(kinds, ["thinking", "tool_use", "thinking", "tool_use"]);
    let picked = |places: &[usize]| places.iter().map(|place| content[place].clone()).collect::<Value>();
    check(&[
        (second, "/body/messages/1/content", picked(&[0, 2, 1, 3]), "cannot be modified"),
        (second, "/body/messages/1/content", picked(&[0, 1, 3]), "cannot be modified"),
        (second, "/body/messages/1/content", picked(&[1, 3]), "lost its thinking"),
        (second, "/body/messages/1/content/0/thinking", json!("Other."), "Invalid `signature`"),
        (second, "/body/messages/1/content/0/signature", json!("c2lnbmVk"), "Invalid `signature`"),
        (second, "/body/messages/1/content/0/cache_control", json!({"type": "ephemeral"}), "Extra inputs"),
    ]);
    accepts(&with(second, json!({"system": "This model binds nothing."})));
}

#[test]
fn thinking_is_bound_to_what_came_before() {
    let third = &next(&next(&request("claude-sonnet-5-5")));
    let fourth = &next(third);
    let changed = with(third, json!({"system": "Be long."}));
    let drops = json!({"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}});
    let drops = with(&changed, json!({"thinking": drops}));
    let drops = &edited(&drops, "/headers/anthropic-beta", json!("thinking-binding-controls-2026-08-01"));
    let bound = "bound to a different conversation";
    check(&[
        (third, "/body/system", json!("Be long."), bound),
        (third, "/body/tools", NULL, bound),
        (third, "/body/messages/2/content/0/content", json!("[cut]"), bound),
        (fourth, "/body", without_thinking(fourth, 3)["body"].clone(), bound),
        (drops, "/headers/anthropic-beta", NULL, "block_binding: Extra inputs"),
        (drops, "/body/thinking/block_binding/prefix_mismatch_behavior", json!("error"), bound),
    ]);
    assert!(ask(drops, Answer::text("Done.")).body.contains("thinking_dropped"));
    accepts(&next(drops));
    accepts(&without_thinking(third, 1));
    accepts(&next(&without_thinking(&without_thinking(&changed, 1), 3)));
    accepts(&with(&changed, json!({"model": "claude-opus-5-5"})));
    let cached = json!([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}]);
    accepts(&edited(third, "/body/messages/0/content", cached));
}
