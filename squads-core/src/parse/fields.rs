//! Typed access to the keys of a YAML map, in any letter case, with the line in each error.
//!
//! Reading a key takes it out, so what is left at the end is what nobody understood.

use std::str::FromStr;

use jiff::{Span, SpanRelativeTo, Unit};
use serde::Deserialize;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::typography::in_curly_quotes;
use super::{keys, stray};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Caps, Extra, Money, Tier, number};
use crate::policy::PathPatterns;

const WIDE_COMMAS: [char; 2] = ['，', '、'];

/// One key with its value.
pub struct Field {
    /// Its name.
    pub key: String,
    /// What stands after that.
    pub value: Value,
    /// Where it is, from 1.
    pub line: usize,
}

impl Field {
    /// Says that the value is not `what`.
    pub(crate) fn must_be(&self, what: &str, example: &str) -> Error {
        let doubt = self.value.as_str().and_then(number::doubt).map(|doubt| format!(", and {doubt}"));
        Error::file(format!("`{}` must be {what}{}", self.key, doubt.unwrap_or_default()))
            .at_line(self.line)
            .with_hint(format!("write it like `{}: {example}`", self.key))
    }

    /// The keys under this one. Errors about them name this key's line.
    pub(crate) fn into_fields(self, example: &str) -> Result<Fields> {
        match self.value {
            Value::Object(map) => Fields::new(map.into_iter().map(|(key, value)| (key, value, self.line))),
            _ => Err(self.must_be("a group of keys", example)),
        }
    }

    /// Each group of keys in a list of them.
    pub fn into_groups(self, example: &str) -> Result<Vec<Fields>> {
        let Value::Array(items) = self.value else { return Err(self.must_be("a list", &format!("[{example}]"))) };
        let groups = items.into_iter().map(|value| Self { key: self.key.clone(), value, line: self.line });
        groups.map(|group| group.into_fields(&format!("[{example}]"))).collect()
    }
}

/// The keys of a map that have not been read yet.
#[derive(Default)]
pub struct Fields(Vec<Field>);

impl Fields {
    /// From keys, values and lines. A key may come twice only with the same value.
    pub(crate) fn new(entries: impl IntoIterator<Item = (String, Value, usize)>) -> Result<Self> {
        let mut fields: Vec<Field> = Vec::new();
        let mut places = foldhash::HashMap::default();
        for (key, value, line) in entries {
            match fields.get(*places.entry(keys::folded(&key)).or_insert(fields.len())) {
                None => fields.push(Field { key, value, line }),
                Some(first) if first.value == value => {}
                Some(first) => {
                    return Err(Error::file(format!("`{key}` is given twice"))
                        .at_line(line)
                        .with_hint(format!("keep either this one or the one on line {}", first.line)));
                }
            }
        }
        Ok(Self(fields))
    }

    /// Takes a key out, even if it has no value.
    pub(crate) fn take_even_empty(&mut self, key: &str) -> Option<Field> {
        Some(self.0.remove(self.0.iter().position(|field| keys::same(&field.key, key))?))
    }

    /// Takes a key out. One with no value counts as absent.
    pub fn take(&mut self, key: &str) -> Option<Field> {
        let is_empty = |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        self.take_even_empty(key).filter(|field| !is_empty(&field.value))
    }

    /// Takes a key out only if `read` can make something of its value.
    pub(crate) fn take_if<T>(&mut self, key: &str, read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let value = read(&self.0.iter().find(|field| keys::same(&field.key, key))?.value)?;
        self.take_even_empty(key).map(|_| value)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Field> {
        self.0.iter()
    }

    fn read<T>(&mut self, key: &str, what: &str, like: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>> {
        self.take(key).map(|field| read(&field.value).ok_or_else(|| field.must_be(what, like))).transpose()
    }

    /// Text, or a list of lines.
    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.read(key, "text", "\"some words\"", |value| match value {
            Value::Array(lines) => Some(lines.iter().map(scalar).collect::<Option<Vec<_>>>()?.join("\n")),
            _ => scalar(value),
        })
    }

    /// A list, or names with commas between them.
    pub fn names(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        self.list(key, |item, _| item.split(WIDE_COMMAS).collect())
    }

    /// The same for files, whose own names can hold a wide comma, as `一、成稿.md` does.
    pub(crate) fn files(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        self.list(key, |item, _| match item.split(WIDE_COMMAS).all(|file| file.contains('.')) {
            true => item.split(WIDE_COMMAS).collect(),
            false => vec![item],
        })
    }

    /// The same for titles. Only a list that YAML reads as one item can have been typed with wide commas.
    pub(crate) fn titles(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        self.list(key, |item, is_alone| if is_alone { item.split('，').collect() } else { vec![item] })
    }

    /// Patterns for paths. Their braces hold commas, at which YAML splits a list that has no quotes.
    pub(crate) fn path_patterns(&mut self, key: &str) -> Result<Vec<String>> {
        self.refuse_misspelt(&[key])?;
        let line = self.0.iter().find(|field| keys::same(&field.key, key)).map_or(1, |field| field.line);
        let mut patterns: Vec<String> = Vec::new();
        for piece in self.titles(key)?.unwrap_or_default() {
            match patterns.last_mut().filter(|last| last.matches('{').count() > last.matches('}').count()) {
                Some(open) => open.extend([",", &piece]),
                None => patterns.push(piece),
            }
        }
        let checked = patterns.iter().try_for_each(|pattern| PathPatterns::check(pattern));
        checked.map(|()| patterns).map_err(|error| error.with_kind(ErrorKind::File).at_line(line))
    }

    /// YAML knows no wide commas, so `split` is given each item, and whether it is the only one.
    fn list(&mut self, key: &str, split: fn(&str, bool) -> Vec<&str>) -> Result<Option<Vec<String>>> {
        self.read(key, "a list of names", "[first, second]", |value| {
            let names = match value {
                Value::Array(items) => items.iter().map(scalar).collect::<Option<Vec<_>>>()?,
                _ => {
                    let text = scalar(value)?;
                    let names = text.strip_prefix('[').map_or(Some(&*text), |rest| rest.strip_suffix(']'))?;
                    names.split(',').map(|name| name.trim().trim_matches(['"', '\'']).to_owned()).collect()
                }
            };
            let names = names.iter().flat_map(|item| split(item, names.len() == 1)).map(str::trim);
            Some(
                names
                    .map(|name| in_curly_quotes(name).unwrap_or(name).to_owned())
                    .filter(|name| !name.is_empty())
                    .collect(),
            )
        })
    }

    pub(crate) fn whole_number<T: FromStr>(&mut self, key: &str) -> Result<Option<T>> {
        self.read(key, "a whole number", "2", |value| number::read(&scalar(value)?))
    }

    pub(crate) fn number(&mut self, key: &str) -> Result<Option<f64>> {
        self.read(key, "a number", "0.5", |value| number::read(&scalar(value)?).filter(|n: &f64| n.is_finite()))
    }

    /// Takes out a yes or a no.
    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", "true", flag)
    }

    pub(crate) fn tier(&mut self, key: &str) -> Result<Option<Tier>> {
        self.read(key, "cheap, default or strong", "default", |value| {
            let word = scalar(value)?;
            Tier::ALL.into_iter().find(|tier| word.eq_ignore_ascii_case(tier.name()))
        })
    }

    /// A length of time. A bare number is seconds.
    pub(crate) fn seconds(&mut self, key: &str) -> Result<Option<u64>> {
        self.read(key, "a length of time", "45m", |value| seconds(&scalar(value)?))
    }

    /// A model's name. Of several choices, in a list or joined by `|`, the first.
    pub(crate) fn model(&mut self, key: &str) -> Result<Option<String>> {
        let choices = self.text(key)?.unwrap_or_default();
        Ok(choices.split(['\n', '|']).map(str::trim).find(|choice| !choice.is_empty()).map(str::to_owned))
    }

    /// Reads some of the keys under `key`. The others stay.
    pub(crate) fn within<T>(&mut self, key: &str, like: &str, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Some(field) = self.take(key) else { return read(&mut Self::default()) };
        let (key, line) = (field.key.clone(), field.line);
        let mut inner = field.into_fields(like)?;
        let result = read(&mut inner)?;
        if !inner.0.is_empty() {
            self.0.push(Field { key, value: Value::Object(inner.rest()), line });
        }
        Ok(result)
    }

    /// Whether `key` has keys under it.
    pub(crate) fn is_group(&self, key: &str) -> bool {
        self.0.iter().any(|field| keys::same(&field.key, key) && field.value.is_object())
    }

    /// The caps under `budget`.
    pub(crate) fn budget(&mut self) -> Result<Caps> {
        let caps = self.within("budget", "{ per_run: 0.50, daily: 5 }", |budget| {
            let mut cap =
                |key| budget.read(key, "an amount in dollars", "2.50", |value| Money::deserialize(value).ok());
            let per_run = [cap("per_run")?, cap("per_execution")?].into_iter().flatten().min();
            let caps = Caps { per_run, daily: cap("daily")?, weekly: cap("weekly")?, monthly: cap("monthly")? };
            budget.refuse_misspelt(&["per_run", "per_execution", "daily", "weekly", "monthly"])?;
            Ok(caps)
        })?;
        self.refuse_stray_cap("the caps are `per_run`, `daily`, `weekly` and `monthly`, indented under `budget:`")?;
        Ok(caps)
    }

    /// Refuses an amount under an unread key that names a cap, since ignoring it would lift that cap.
    pub(crate) fn refuse_stray_cap(&self, hint: &str) -> Result<()> {
        let is_cap = |key: &str, value: &Value| {
            let is_doubtful = value.as_str().and_then(number::doubt).is_some();
            stray::names_a_cap(key) && (is_doubtful || Money::deserialize(value).is_ok())
        };
        for Field { key, value, line } in &self.0 {
            let stray = match value {
                Value::Object(group) if stray::names_a_cap(key) => {
                    let cap = group.iter().find(|(inner, value)| is_cap(&format!("{key}_{inner}"), value));
                    cap.map(|(inner, _)| format!("{key}.{inner}"))
                }
                _ => is_cap(key, value).then(|| key.clone()),
            };
            if let Some(name) = stray {
                let problem = format!("`{name}` looks like a cap on spending, but would not hold");
                return Err(Error::file(problem).at_line(*line).with_hint(hint));
            }
        }
        Ok(())
    }

    /// Refuses a key that is one slip away from a limit, since ignoring it would lift that limit.
    pub(crate) fn refuse_misspelt(&self, limits: &[&str]) -> Result<()> {
        self.refuse_meant(|key| {
            limits.iter().copied().find(|limit| keys::is_within(1, key, limit) && !keys::same(key, limit))
        })
    }

    /// Refuses an unread key for which `meant` finds the key that was meant.
    pub(crate) fn refuse_meant<'a>(&self, meant: impl Fn(&str) -> Option<&'a str>) -> Result<()> {
        self.0.iter().find_map(|field| Some((field, meant(&field.key)?))).map_or(Ok(()), |(field, meant)| {
            Err(Error::file(format!("`{}` looks misspelt, and would not hold", field.key))
                .at_line(field.line)
                .with_hint(format!("did you mean `{meant}`?")))
        })
    }

    /// The keys that were not read.
    pub(crate) fn rest(self) -> Extra {
        self.0.into_iter().map(|field| (field.key, field.value)).collect()
    }
}

/// A single value as text.
pub(crate) fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A length of time such as `45m`. A bare number is seconds.
pub(crate) fn seconds(text: &str) -> Option<u64> {
    let text = text.trim().nfkc().collect::<String>().to_lowercase();
    let spelled = || text.parse::<Span>().ok()?.total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok();
    let seconds: f64 = number::read(&text).or_else(spelled)?;
    (seconds.is_finite() && seconds >= 0.0).then_some(seconds.ceil() as u64)
}

pub(crate) fn flag(value: &Value) -> Option<bool> {
    match scalar(value)?.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
