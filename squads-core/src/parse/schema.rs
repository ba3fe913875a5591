//! JSON in a model's answer, and the JSON Schemas that it is held to.

use serde_json::Value;

use super::markers::ReplyFormat;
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
    split_at_json(answer).map(|(value, [_, json, _])| (value, json))
}

/// Whether the JSON of `answer` may be only an example or a first try, since more JSON stands beside it.
pub fn has_other_json(answer: &str) -> bool {
    split_at_json(answer).is_ok_and(|(_, [before, _, after])| {
        before.lines().chain(after.lines()).any(|line| line.trim_start().starts_with(['{', '[']))
    })
}

/// Whether `answer` ends with its JSON, markers aside, and has none before it. Any word after it may take it back.
pub fn ends_with_its_json(answer: &str) -> bool {
    split_at_json(answer).is_ok_and(|(_, [before, _, after])| {
        !before.contains(['{', '[']) && ReplyFormat::FULL.strip(after).trim().is_empty()
    })
}

/// The value, with the text before it, its own, and the text after it and its fence.
fn split_at_json(answer: &str) -> serde_json::Result<(Value, [&str; 3])> {
    let is_bare = answer.trim_start().starts_with(['{', '[', '"']);
    let fenced = answer.split_once("```").and_then(|(before, rest)| Some((before, rest.split_once('\n')?.1)));
    let (before, text) = fenced.filter(|_| !is_bare).unwrap_or(("", answer));
    let text = text.trim_start();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next().unwrap_or_else(|| serde_json::from_str(""))?;
    let (json, rest) = text.split_at(values.byte_offset());
    // "3 or 4" and "true, I think" only start as JSON does.
    let goes_on = rest.lines().next().is_some_and(|line| !line.trim_matches([' ', '`']).is_empty());
    if goes_on && !value.is_object() && !value.is_array() {
        return Err(serde::de::Error::custom("more words follow the value on its line"));
    }
    Ok((value, [before, json, rest.trim_start().trim_start_matches('`')]))
}
