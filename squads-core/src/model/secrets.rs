//! Keeps secrets out of what is shown, sent or saved.
//!
//! A key is taken out wherever it stands. A plain value such as `postgres` is an ordinary word too, so it is
//! masked only where a file or a program assigns it, and never in what a person or a model says.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use memchr::memmem::Finder;
use serde::Serialize;
use serde_json::Value;

use super::Env;
use super::secret_values::{Kind, given_keys, names_a_credential, secrets_in};
use crate::error::{Error, Result};

/// What stands in place of a secret.
pub const REDACTED: &str = "[redacted]";
/// How far before a value its name is looked for, in bytes.
const LONGEST_ASSIGNMENT: usize = 200;

/// The secret values of an environment, ready to be searched for. The longest come first, since one may hold another.
#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

#[derive(Clone)]
struct Secret {
    variable: String,
    value: String,
    kind: Kind,
    finder: Finder<'static>,
}

impl Secrets {
    pub(crate) fn of(env: &Env) -> Self {
        let mut secrets = Self::default();
        secrets.add(env);
        secrets
    }

    pub(crate) fn add(&mut self, env: &Env) {
        env.iter().chain(env.overruled()).for_each(|(variable, value)| self.add_named(variable, value));
    }

    pub(crate) fn add_named(&mut self, name: &str, value: &str) {
        self.insert(name, secrets_in(name, value));
    }

    /// The same for a value that an MCP server is given, which is taken for a key also if it only looks like one.
    pub(crate) fn add_given(&mut self, name: &str, value: &str) {
        self.add_named(name, value);
        self.insert(name, Vec::from_iter(given_keys(name, value).into_iter().map(|key| (key.to_owned(), Kind::Key))));
    }

    fn insert(&mut self, variable: &str, secrets: Vec<(String, Kind)>) {
        for (value, kind) in secrets.into_iter().flat_map(|(value, kind)| spellings(value).map(|it| (it, kind))) {
            if !self.0.iter().any(|known| known.value == value && known.variable == variable) {
                let place = self.0.partition_point(|known| known.value.len() >= value.len());
                let finder = Finder::new(&value).into_owned();
                self.0.insert(place, Secret { variable: variable.to_owned(), value, kind, finder });
            }
        }
    }

    /// `text` without keys.
    pub fn redact<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.keys().fold(text.into(), |text, secret| secret.replaced(text, REDACTED))
    }

    /// What a file or a program says, without keys and without the plain values that it assigns.
    pub fn mask<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, secret| secret.replaced(text, REDACTED))
    }

    /// The same with every line where it was, though a key has several.
    pub(crate) fn mask_in_place<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, secret| match secret.value.matches('\n').count() {
            0 => secret.replaced(text, REDACTED),
            line_ends => secret.replaced(text, &[REDACTED, &"\n".repeat(line_ends)].concat()),
        })
    }

    /// The variables whose values [`mask`](Self::mask) takes out of `text`.
    pub(crate) fn masked_in(&self, text: &str) -> BTreeSet<String> {
        variables_in(self.0.iter(), text)
    }

    /// The variables whose values [`redact`](Self::redact) takes out of `text`.
    pub(crate) fn keys_in(&self, text: &str) -> BTreeSet<String> {
        variables_in(self.keys(), text)
    }

    /// The same for the strings of `value`.
    pub(crate) fn keys_in_json(&self, value: &Value) -> BTreeSet<String> {
        match value {
            Value::String(text) => self.keys_in(text),
            Value::Array(items) => items.iter().flat_map(|item| self.keys_in_json(item)).collect(),
            Value::Object(fields) => fields
                .iter()
                .flat_map(|(name, field)| [self.keys_in(name), self.keys_in_json(field)])
                .flatten()
                .collect(),
            _ => BTreeSet::new(),
        }
    }

    /// `text` with a zero byte for each that [`mask`](Self::mask) hides, so that all else stays where it is.
    pub(crate) fn blanked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(text.into(), |text, secret| secret.replaced(text, &"\0".repeat(secret.value.len())))
    }

    /// `value` as JSON, with no key in any of its strings.
    pub(crate) fn redact_json(&self, value: &impl Serialize) -> Result<Value> {
        let mut value = serde_json::to_value(value).map_err(|error| Error::failed(error.to_string()))?;
        let mut pending = vec![&mut value];
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) => *text = self.redact(std::mem::take(text)).into_owned(),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => {
                    fields.retain(|name, _| self.keys_in(name).is_empty());
                    pending.extend(fields.values_mut());
                }
                _ => {}
            }
        }
        Ok(value)
    }

    /// `error` with no key in its message.
    pub(crate) fn redact_error(&self, error: Error) -> Error {
        error.map_message(|message| self.redact(message).into_owned())
    }

    /// How many bytes at the end of a stream to hold back, because a key may begin in them.
    pub(crate) fn undecided(&self, text: &str) -> usize {
        let starts = self.keys().flat_map(|Secret { value, .. }| value.char_indices().map(|(end, _)| &value[..end]));
        starts.filter(|start| text.ends_with(start)).map(str::len).max().unwrap_or(0)
    }

    /// Each key, after the name of its variable.
    pub(crate) fn named_keys(&self) -> impl Iterator<Item = (&str, &str)> {
        self.keys().map(|secret| (&*secret.variable, &*secret.value))
    }

    fn keys(&self) -> impl Iterator<Item = &Secret> {
        self.0.iter().filter(|secret| secret.kind == Kind::Key)
    }
}

/// `value` with the line ends of a Windows file, and as JSON text has it with and without characters past ASCII.
fn spellings(value: String) -> [String; 4] {
    let quoted = Value::from(&*value).to_string();
    let escaped = &quoted[1..quoted.len() - 1];
    let in_ascii = escaped.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte @ ..0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    [value.replace('\n', "\r\n"), escaped.to_owned(), in_ascii.collect(), value]
}

/// Such as "the value of A and B".
pub fn value_of(variables: &BTreeSet<String>) -> String {
    format!("the value of {}", Vec::from_iter(variables.iter().map(String::as_str)).join(" and "))
}

fn variables_in<'a>(secrets: impl Iterator<Item = &'a Secret>, text: &str) -> BTreeSet<String> {
    secrets.filter(|secret| secret.places(text).next().is_some()).map(|secret| secret.variable.clone()).collect()
}

impl Secret {
    fn places(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let places = self.finder.find_iter(text.as_bytes()).map(|at| at..at + self.value.len());
        places.filter(move |place| self.kind == Kind::Key || self.is_assigned(&text[..place.start], &text[place.end..]))
    }

    fn replaced<'a>(&self, text: Cow<'a, str>, placeholder: &str) -> Cow<'a, str> {
        let (mut replaced, mut from) = (String::new(), 0);
        for place in self.places(&text) {
            replaced.extend([&text[from..place.start], placeholder]);
            from = place.end;
        }
        if from == 0 { text } else { (replaced + &text[from..]).into() }
    }

    /// Whether the value between these texts is an address's password, or is given to its own name or a credential's.
    fn is_assigned(&self, before: &str, after: &str) -> bool {
        let is_name_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_ASSIGNMENT))..];
        if after.starts_with('@') && before.ends_with(':') {
            return before.trim_end_matches(|c: char| !c.is_whitespace() && c != '/').ends_with("://");
        }
        let left = before.trim_end_matches([' ', '\t', '"', '\'', '`', ']', '=', ':', '>']);
        let name = &left[left.trim_end_matches(is_name_part).len()..];
        let letters = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
        before[left.len()..].contains(['=', ':'])
            && !after.starts_with(is_name_part)
            && (letters(name) == letters(&self.variable) || names_a_credential(name))
    }
}
