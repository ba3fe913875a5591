//! The settings of the sandbox.

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// Whether there is a sandbox, and what it opens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum SandboxSettings {
    /// There is one, if this machine has one.
    On(SandboxOpenings),
    /// Programs run with all the rights of the account, and agents get no free shell.
    Off(SandboxOff),
}

/// The word that turns the sandbox off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxOff {
    /// `off`.
    Off,
}

/// What every line and program in the sandbox gets beyond the usual. A path starts at the workspace's root, at `~` or at `/`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxOpenings {
    /// Files and folders to read. One in the working folder is no longer masked.
    pub read: Vec<String>,
    /// Files and folders to read and write.
    pub write: Vec<String>,
    /// Whether lines with no grant have the network too.
    pub network: bool,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self::On(SandboxOpenings::default())
    }
}

impl<'de> Deserialize<'de> for SandboxSettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null | Value::Bool(true) => Ok(Self::default()),
            Value::Bool(false) => Ok(Self::Off(SandboxOff::Off)),
            Value::String(word) if word == "off" => Ok(Self::Off(SandboxOff::Off)),
            Value::Object(keys) => {
                let tidied = keys.into_iter().map(|(key, value)| tidied(key.to_lowercase(), value));
                serde_json::from_value(tidied.collect()).map(Self::On).map_err(D::Error::custom)
            }
            _ => Err(D::Error::custom("expected `off`, or the keys `read`, `write` and `network`")),
        }
    }
}

/// With `yes` as true, and one path as a list of one.
fn tidied(key: String, value: Value) -> (String, Value) {
    let value = match (&*key, value.as_str().map(str::to_lowercase).as_deref()) {
        ("network", Some(word @ ("yes" | "on" | "true" | "no" | "off" | "false"))) => {
            matches!(word, "yes" | "on" | "true").into()
        }
        ("read" | "write", Some(_)) => vec![value].into(),
        _ => value,
    };
    (key, value)
}
