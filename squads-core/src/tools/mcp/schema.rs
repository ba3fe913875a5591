//! Makes a server's schemas fit for model services, which refuse a whole request for one tool that they dislike.

use schemars::Schema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::{Map, Value, json};

use crate::provider::ToolSpec;

const LONGEST_DESCRIPTION: usize = 4_000;
const LONGEST_PROPERTY: usize = 64;
/// Anthropic and OpenAI take none of these at the top of a schema.
const NOT_AT_THE_TOP: [&str; 6] = ["anyOf", "oneOf", "allOf", "not", "enum", "$ref"];

/// The tool with the slips of older drafts mended. The server still checks each call by its own schema.
pub fn spec(description: &str, parameters: Map<String, Value>) -> ToolSpec {
    let mut schema = Schema::from(parameters);
    RecursiveTransform(mend).transform(&mut schema);
    schema.insert("type".to_owned(), "object".into());
    let description = &description[..description.floor_char_boundary(LONGEST_DESCRIPTION)];
    ToolSpec::new("", description.trim(), std::mem::take(schema.ensure_object()))
}

fn mend(schema: &mut Schema) {
    let Some(keys) = schema.as_object_mut() else { return };
    keys.retain(|key, value| match key.as_str() {
        "required" => value.is_array(),
        "properties" | "items" => value.is_object(),
        "description" => value.is_string(),
        "exclusiveMinimum" | "exclusiveMaximum" => value.is_number(),
        _ => true,
    });
    let kinds = keys.get("type").map(|kind| kind.as_array().map_or(std::slice::from_ref(kind), Vec::as_slice));
    if kinds.is_some_and(|kinds| kinds.iter().any(|kind| kind == "array")) {
        keys.entry("items").or_insert_with(|| json!({}));
    }
}

/// Whether services take the schema. Any other can only be shown to a model as text.
pub fn is_portable(ToolSpec { parameters, .. }: &ToolSpec) -> bool {
    let is_plain = |name: &String| {
        (1..=LONGEST_PROPERTY).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    NOT_AT_THE_TOP.iter().all(|keyword| parameters.get(keyword).is_none())
        && parameters["properties"].as_object().into_iter().flat_map(Map::keys).all(is_plain)
}
