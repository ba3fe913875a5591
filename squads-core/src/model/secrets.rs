//! Keeps keys out of everything that is shown, sent or saved.

use std::borrow::Cow;

use memchr::memmem::Finder;
use serde::Serialize;
use serde_json::Value;

use super::Env;
use crate::error::{Error, Result};

const PLACEHOLDER: &str = "[redacted]";

/// The secret values of an environment, ready to be searched for.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, Finder<'static>)>);

impl Secrets {
    pub fn of(env: &Env) -> Self {
        let mut secrets = Self::default();
        secrets.add(env);
        secrets
    }

    /// Adds those of `env`. The longest come first, since one may hold another.
    pub fn add(&mut self, env: &Env) {
        self.0.extend(env.secrets().into_iter().map(|secret| (secret.to_owned(), Finder::new(secret).into_owned())));
        self.0.sort_by_key(|(secret, _)| std::cmp::Reverse(secret.len()));
    }

    pub fn redact<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, (secret, finder)| match finder.find(text.as_bytes()) {
            Some(_) => text.replace(secret, PLACEHOLDER).into(),
            None => text,
        })
    }

    /// `text` with a zero byte for each byte of a secret, so that all else stays where it is.
    pub fn masked(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (secret, _)| text.replace(secret, &"\0".repeat(secret.len())))
    }

    /// `value` as JSON, with no secret in any of its strings.
    pub fn redact_json(&self, value: &impl Serialize) -> Result<Value> {
        let mut value = serde_json::to_value(value).map_err(|error| Error::failed(error.to_string()))?;
        let mut pending = vec![&mut value];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => *text = self.redact(std::mem::take(text)).into_owned(),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(value)
    }

    /// `error` with no secret in its message.
    pub fn redact_error(&self, error: Error) -> Error {
        error.map_message(|message| self.redact(message).into_owned())
    }

    /// How many bytes at the end of a stream to hold back, because a secret may begin in them.
    pub fn undecided(&self, text: &str) -> usize {
        let starts = self.0.iter().flat_map(|(secret, _)| secret.char_indices().map(|(end, _)| &secret[..end]));
        starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0)
    }
}
