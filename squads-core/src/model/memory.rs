//! Whose memory a run has.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

/// Whose memory agents read and write. In JSON it is `true`, `false` or the key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Memory {
    /// The team's, in `.agents/memory`, with its mail and its tasks.
    Shared,
    /// None is read, and none is written.
    Off,
    /// Facts and logs that only runs with this key see, such as one customer's.
    Key(String),
}

impl Memory {
    /// The key, if it has one.
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

impl Serialize for Memory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Key(key) => serializer.serialize_str(key),
            _ => serializer.serialize_bool(*self == Self::Shared),
        }
    }
}

impl<'de> Deserialize<'de> for Memory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Bool(true) => Ok(Self::Shared),
            Value::Bool(false) => Ok(Self::Off),
            Value::String(key) => Ok(Self::Key(key)),
            other => Err(de::Error::custom(format!("`memory` is a key as text, true or false, and not {other}"))),
        }
    }
}

impl JsonSchema for Memory {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Memory".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "boolean"] })
    }
}
