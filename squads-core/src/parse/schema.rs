//! JSON in a model's answer, and the JSON Schemas that it is held to.

use serde_json::Value;

use crate::error::{Error, Result};

const ADDRESS: &str = "urn:squads:answer";

/// A JSON Schema that is known to be sound. Its `format`s are checked too.
pub struct Validator(boon::Schemas, boon::SchemaIndex);

impl Validator {
    /// Compiles `schema`, which errors call `name`.
    pub fn new(name: &str, schema: &Value) -> Result<Self> {
        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.enable_format_assertions();
        // With no scheme registered, a `$ref` can open no file and no address.
        compiler.use_loader(Box::new(boon::SchemeUrlLoader::new()));
        let invalid = |problem: boon::CompileError| {
            Error::usage(format!("{name} is not a JSON Schema: {problem:#}")).with_hint("correct it")
        };
        compiler.add_resource(ADDRESS, schema.clone()).map_err(invalid)?;
        let index = compiler.compile(ADDRESS, &mut schemas).map_err(invalid)?;
        Ok(Self(schemas, index))
    }

    /// Why `value` does not fit, if it does not.
    pub fn fault_in(&self, value: &Value) -> Option<String> {
        self.0.validate(value, self.1).err().map(|problem| format!("{problem:#}"))
    }
}

/// The JSON that an answer starts with, or else that of its first fence, with its text as it was written.
pub fn json_in(answer: &str) -> serde_json::Result<(Value, &str)> {
    let is_bare = answer.trim_start().starts_with(['{', '[', '"']);
    let fenced = answer.split_once("```").and_then(|(_, rest)| rest.split_once('\n')).filter(|_| !is_bare);
    let text = fenced.map_or(answer, |(_, body)| body).trim_start();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    let (json, rest) = text.split_at(values.byte_offset());
    // "3 or 4" and "true, I think" only start as JSON does.
    let goes_on = rest.lines().next().is_some_and(|line| !line.trim_matches([' ', '`']).is_empty());
    if goes_on && !value.is_object() && !value.is_array() {
        return Err(serde::de::Error::custom("more words follow the value on its line"));
    }
    Ok((value, json))
}
