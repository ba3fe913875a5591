//! Has a service hold its model's answer to a JSON Schema, where it can still write every field that the schema names.

use serde_json::{Map, Value, json};

use super::endpoint::Dialect;
use crate::model::Vendor;
use crate::provider::Request;
use crate::providers::catalog::ModelId;

/// These say what shape a value has, in ways that services do not take.
const UNCARRIED: [&str; 8] =
    ["allOf", "oneOf", "not", "if", "patternProperties", "prefixItems", "dependentSchemas", "unevaluatedProperties"];

/// Those that both Anthropic and OpenAI know.
const FORMATS: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// The field of the body that asks for the request's schema, with its value.
pub fn option(request: &Request, dialect: Dialect) -> Option<(&'static str, Value)> {
    let (original, mut is_strict) = (request.output_schema.as_ref()?, true);
    let schema = closed(original, &mut is_strict).filter(|schema| schema["type"] == "object")?;
    let is_since = |maker, version| ModelId::read(&request.model).is_some_and(|id| id.is_since(maker, version));
    // Elsewhere the schema would keep the model from calling its tools.
    let goes_with_tools = match dialect {
        Dialect::Anthropic | Dialect::Gemini => {
            is_since(&Vendor::ANTHROPIC, (4, 5)) || is_since(&Vendor::GEMINI, (3, 0))
        }
        _ => is_since(&Vendor::OPENAI, (4, 0)),
    };
    (goes_with_tools || request.tools.is_empty()).then(|| match dialect {
        Dialect::Anthropic => ("output_config", json!({ "format": { "type": "json_schema", "schema": schema } })),
        Dialect::Responses => {
            let format = json!({ "type": "json_schema", "name": "answer", "strict": is_strict, "schema": schema });
            ("text", json!({ "format": format }))
        }
        Dialect::Chat => {
            let named = json!({ "name": "answer", "strict": is_strict, "schema": schema });
            ("response_format", json!({ "type": "json_schema", "json_schema": named }))
        }
        Dialect::Gemini => {
            ("generationConfig", json!({ "responseMimeType": "application/json", "responseJsonSchema": schema }))
        }
        Dialect::Ollama => ("format", schema),
    })
}

/// The shape that `schema` gives, with no field but those it names. Bounds and patterns are left to our own check.
///
/// `is_strict` becomes false if any field is optional.
fn closed(schema: &Value, is_strict: &mut bool) -> Option<Value> {
    let (fields, mut kept) = (schema.as_object()?, Map::new());
    for (keyword, value) in fields {
        let value = match &**keyword {
            // pydantic and schemars describe a nested type there, and OpenAI takes nothing beside a `$ref`.
            "description" if fields.contains_key("$ref") => continue,
            "type" | "enum" | "const" | "required" | "description" => value.clone(),
            "format" if FORMATS.iter().any(|format| value == format) => value.clone(),
            // Closed one by one, the choices would rule out the fields beside them.
            "anyOf" | "$ref" if fields.contains_key("properties") => return None,
            "items" => closed(value, is_strict)?,
            "$ref" => value.clone(),
            "anyOf" => value.as_array()?.iter().map(|it| closed(it, is_strict)).collect::<Option<_>>()?,
            "properties" | "$defs" | "definitions" => {
                let each = value.as_object()?.iter().map(|(name, it)| Some((name.clone(), closed(it, is_strict)?)));
                Value::Object(each.collect::<Option<_>>()?)
            }
            "additionalProperties" if *value != false => return None,
            keyword if UNCARRIED.contains(&keyword) => return None,
            _ => continue,
        };
        kept.insert(keyword.clone(), value);
    }
    let may_be =
        |kind: &str| schema["type"] == kind || schema["type"].as_array().is_some_and(|it| it.contains(&json!(kind)));
    if may_be("object") {
        let (named, required) =
            (schema["properties"].as_object()?, schema["required"].as_array().into_iter().flatten());
        let required: Vec<&str> = required.filter_map(Value::as_str).collect();
        if named.is_empty() || !required.iter().all(|name| named.contains_key(*name)) {
            return None;
        }
        *is_strict &= required.len() == named.len();
        kept.insert("additionalProperties".into(), false.into());
    }
    let has_shape = ["type", "enum", "const", "anyOf", "$ref"].iter().any(|keyword| kept.contains_key(*keyword));
    (has_shape && (!may_be("array") || kept.contains_key("items"))).then_some(kept.into())
}
