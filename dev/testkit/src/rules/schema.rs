//! The parts of JSON Schema that each vendor takes.

use serde_json::Value;

use super::{Broken, Checked};
use crate::json::{camel_case, entries, is_among, list, text};

/// Checks `schema` and each schema in it. The name of a property is not mistaken for a keyword.
fn each(schema: &Value, at: &str, check: &impl Fn(&Value, &str) -> Checked) -> Checked {
    check(schema, at)?;
    for (key, value) in entries(schema) {
        match key {
            "properties" | "$defs" | "definitions" | "defs" => {
                entries(value).try_for_each(|(name, inner)| each(inner, &format!("{at}.{key}.{name}"), check))?;
            }
            "anyOf" | "any_of" | "allOf" | "oneOf" => {
                list(value).iter().try_for_each(|inner| each(inner, &format!("{at}.{key}"), check))?;
            }
            "items" => each(value, &format!("{at}.items"), check)?,
            _ => {}
        }
    }
    Ok(())
}

fn is_of_type(schema: &Value, kind: &str) -> bool {
    list(&schema["type"]).iter().chain([&schema["type"]]).any(|name| text(name).eq_ignore_ascii_case(kind))
}

fn keyword<'a>(schema: &'a Value, among: &str) -> Option<&'a str> {
    entries(schema).map(|(key, _)| key).find(|key| is_among(key, among))
}

/// litellm's `filter_anthropic_output_schema`, and the SDK's `transform_schema`.
pub fn anthropic(schema: &Value, at: &str) -> Checked {
    const REFUSED: &str = "maxItems uniqueItems contains minContains maxContains prefixItems minimum maximum \
        exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minProperties maxProperties patternProperties \
        propertyNames dependentRequired dependentSchemas unevaluatedProperties if then else not";
    each(schema, at, &|schema, _| {
        let kind = text(&schema["type"]);
        require!(schema["oneOf"].is_null(), "{at}: Schema type 'oneOf' is not supported");
        if let Some(key) = keyword(schema, REFUSED).or((schema["minItems"].as_u64() > Some(1)).then_some("minItems")) {
            return Err(Broken::new(format!("{at}: For '{kind}' type, property '{key}' is not supported")));
        }
        require!(
            !is_of_type(schema, "object") || schema["additionalProperties"] == false,
            "{at}: For 'object' type, 'additionalProperties' must be explicitly set to false"
        );
        Ok(())
    })
}

/// pydantic-ai's `OpenAIJsonSchemaTransformer`. `subject` is what the schema is for, such as `function 'read'`.
pub fn openai_strict(schema: &Value, subject: &str) -> Checked {
    const REFUSED: &str = "oneOf patternProperties unevaluatedProperties propertyNames minProperties maxProperties \
        unevaluatedItems contains minContains maxContains uniqueItems";
    const FORMATS: &str = "date-time time date duration email hostname ipv4 ipv6 uuid";
    require!(
        schema["type"] == "object",
        "Invalid schema for {subject}: schema must be a JSON Schema of 'type: \"object\"'."
    );
    each(schema, "", &|schema, at| {
        let start = format!("Invalid schema for {subject}: In context=({}),", at.trim_start_matches('.'));
        if let Some(key) = keyword(schema, REFUSED) {
            return Err(Broken::new(format!("{start} '{key}' is not permitted.")));
        }
        require!(
            keyword(schema, "type $ref anyOf allOf enum const").is_some(),
            "{start} schema must have a 'type' key."
        );
        require!(schema["$ref"].is_null() || entries(schema).count() == 1, "{start} $ref cannot have keywords.");
        require!(!is_of_type(schema, "array") || !schema["items"].is_null(), "{start} array schema missing items.");
        if let Some(format) = schema["format"].as_str().filter(|_| is_of_type(schema, "string")) {
            require!(is_among(format, FORMATS), "{start} '{format}' is not a valid format.");
        }
        require!(
            !is_of_type(schema, "object") || schema["additionalProperties"] == false,
            "{start} 'additionalProperties' is required to be supplied and to be false."
        );
        for (name, _) in entries(&schema["properties"]) {
            require!(
                list(&schema["required"]).iter().any(|required| required == name),
                "{start} 'required' is required to be supplied and to be an array including every key in properties. \
                 Missing '{name}'."
            );
        }
        Ok(())
    })
}

/// The fields of the SDK's `Schema`, which is not JSON Schema. Only Vertex has the last few.
pub fn gemini(schema: &Value, at: &str, is_vertex: bool) -> Checked {
    const FIELDS: &str = "anyOf default description enum example format items maxItems maxLength maxProperties maximum \
        minItems minLength minProperties minimum nullable pattern properties propertyOrdering required title type";
    const VERTEX_FIELDS: &str = "additionalProperties defs ref $defs $ref";
    each(schema, at, &|schema, at| {
        for (key, _) in entries(schema) {
            let name = camel_case(key);
            require!(
                is_among(&name, FIELDS) || (is_vertex && is_among(&name, VERTEX_FIELDS)),
                "Invalid JSON payload received. Unknown name \"{key}\" at '{at}': Cannot find field."
            );
        }
        require!(
            !schema["type"].is_array(),
            "Invalid JSON payload received. Unknown name \"type\" at '{at}': \
             Proto field is not repeating, cannot start list."
        );
        require!(list(&schema["enum"]).iter().all(Value::is_string), "Invalid value at '{at}.enum' (TYPE_STRING)");
        Ok(())
    })
}
