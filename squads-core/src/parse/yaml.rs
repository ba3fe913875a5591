//! YAML into values, within limits that stop an alias bomb or endless nesting at once.
//!
//! People write YAML by hand and other tools read it loosely. So a block that is not strict YAML is
//! read again key by key, and taken where each key's meaning is plain. No key is ever skipped.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::fields::Fields;
use super::keys::{self, Key};
use super::typography::straightened;
use crate::error::{Error, Result};

const DEEPEST: usize = 24;
const MOST_NODES: usize = 20_000;
const MOST_TEXT_BYTES: usize = 1 << 20;

/// Keys whose value is a sentence, which may hold colons and run on over lines.
const PROSE_KEYS: [&str; 5] = ["description", "mission", "vibe", "acceptance_criteria", "paused_reason"];

/// Strict YAML that starts on line `first_line` of its file.
pub fn value(yaml: &str, first_line: usize) -> Result<Value> {
    let yaml = &*prepared(yaml, first_line)?;
    let value = strict(yaml).or_else(|_| strict(&untabbed(yaml))).map_err(|error| explain(&error, yaml, first_line))?;
    refuse_split_number(&value, yaml, first_line).map(|()| value)
}

/// The keys of a block that starts on line `first_line` of its file.
pub fn fields(yaml: &str, first_line: usize) -> Result<Fields> {
    let yaml = &*prepared(yaml, first_line)?;
    let (entries, whole) = (entries(yaml, first_line), strict(yaml));
    whole.iter().try_for_each(|value| refuse_split_number(value, yaml, first_line))?;
    match whole {
        Ok(Value::Null) => Ok(Fields::default()),
        // An open quote can swallow the lines below it and still be YAML.
        Ok(Value::Object(map))
            if entries.iter().all(|entry| !entry.limits_tools() || map.contains_key(entry.name())) =>
        {
            let lines: foldhash::HashMap<_, _> = entries.iter().map(|entry| (entry.name(), entry.line)).collect();
            Fields::new(map.into_iter().map(|(key, value)| {
                let line = lines.get(key.as_str()).copied().unwrap_or(first_line);
                (key, value, line)
            }))
        }
        Err(error) if is_over_limit(&error) => Err(explain(&error, yaml, first_line)),
        _ => key_by_key(&entries),
    }
}

fn prepared(yaml: &str, first_line: usize) -> Result<Cow<'_, str>> {
    let yaml = if yaml.len() > MOST_TEXT_BYTES { yaml.trim_end() } else { yaml };
    if yaml.len() > MOST_TEXT_BYTES { Err(over_limit(first_line)) } else { Ok(straightened(yaml)) }
}

/// With two spaces for each tab, unless some line is indented with spaces, among which a tab could be any depth.
fn untabbed(yaml: &str) -> String {
    yaml.replace('\t', if yaml.contains("\n ") { "\t" } else { "  " })
}

/// The limits hold for all keys together, or each could be a small bomb of its own.
fn key_by_key(entries: &[Entry]) -> Result<Fields> {
    let (mut recovered, mut nodes, mut bytes) = (Vec::new(), 0, 0);
    for entry in entries {
        let value = entry.recover()?;
        for node in nodes_of(&value) {
            let keys = node.as_object().into_iter().flat_map(|map| map.keys().map(String::as_str));
            (nodes, bytes) = (nodes + 1, bytes + keys.chain(node.as_str()).map(str::len).sum::<usize>());
        }
        if nodes > MOST_NODES || bytes > MOST_TEXT_BYTES {
            return Err(over_limit(entry.line));
        }
        refuse_split_number(&value, &entry.text(), entry.line)?;
        recovered.push((entry.name().to_owned(), value, entry.line));
    }
    entries.last().map_or(Ok(()), Entry::refuse_swallowed_body)?;
    Fields::new(recovered)
}

/// `value` and all the values in it.
fn nodes_of(value: &Value) -> impl Iterator<Item = &Value> {
    let mut pending = vec![value];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.as_array().into_iter().flatten().chain(node.as_object().into_iter().flat_map(Map::values)));
        Some(node)
    })
}

/// To YAML, `{ per_run: 0,50 }` is a cap of nothing and a key `50` with no value.
fn refuse_split_number(value: &Value, yaml: &str, first_line: usize) -> Result<()> {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_rest = |(key, value): (&String, &Value)| key.starts_with(is_digit) && value.is_null();
    if !nodes_of(value).filter_map(Value::as_object).any(|map| map.iter().skip(1).any(is_rest)) {
        return Ok(());
    }
    let splits = |line: &str| {
        line.match_indices(',').any(|(at, _)| line[..at].ends_with(is_digit) && line[at + 1..].starts_with(is_digit))
    };
    yaml.lines().position(splits).map_or(Ok(()), |index| {
        Err(Error::file("inside `{ }` a comma ends a value, so it splits this number")
            .at_line(first_line + index)
            .with_hint("write a fraction with a point, as in 0.5, and thousands with no mark, as in 1000"))
    })
}

fn strict(yaml: &str) -> Result<Value, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_NODES },
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            max_nodes: MOST_NODES,
            max_events: 2 * MOST_NODES,
            max_total_scalar_bytes: MOST_TEXT_BYTES,
        },
    };
    serde_saphyr::from_str_with_options(yaml, options).map_err(Box::new)
}

fn is_over_limit(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::Error::{AliasReplayLimitExceeded, AliasReplayStackDepthExceeded, Budget};
    matches!(
        error.original_error(),
        Budget { .. } | AliasReplayLimitExceeded { .. } | AliasReplayStackDepthExceeded { .. }
    )
}

fn over_limit(line: usize) -> Error {
    Error::file("this YAML is too large or too deeply nested").at_line(line).with_hint(format!(
        "keep it within {MOST_NODES} values, {DEEPEST} levels and {} MB, with aliases written out",
        MOST_TEXT_BYTES >> 20
    ))
}

fn explain(error: &serde_saphyr::Error, yaml: &str, first_line: usize) -> Error {
    // What is never closed is found to be so just past the end.
    let within = error.location().map_or(0, |at| at.line() as usize).min(yaml.trim_end().lines().count());
    let line = first_line + within.saturating_sub(1);
    if is_over_limit(error) {
        return over_limit(line);
    }
    // The parser's own place counts from the start of the block, not of the file.
    let reason = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    Error::file(format!("this is not valid YAML: {}", reason.split(" at line ").next().unwrap_or_default()))
        .at_line(line)
        .with_hint("check the indentation, close each quote and bracket, and quote a value that holds `: ` or `*`")
}

/// An outermost key with the lines up to the next one.
struct Entry<'a> {
    /// Absent for text above the first key.
    key: Option<Key<'a>>,
    line: usize,
    more: Vec<&'a str>,
}

fn entries(yaml: &str, first_line: usize) -> Vec<Entry<'_>> {
    let margin = keys::margin(yaml);
    let mut entries: Vec<Entry> = Vec::new();
    for (text, line) in yaml.lines().zip(first_line..) {
        let text = &text[keys::indent(text).min(margin)..];
        let key = Key::of_line(text).filter(|key| !entries.last().is_some_and(|last| last.quotes(key)));
        match entries.last_mut() {
            Some(last) if key.is_none() => last.more.push(text),
            None if text.trim().is_empty() || text.trim_start().starts_with('#') || text.trim_end() == "---" => {}
            _ => entries.push(Entry { key, line, more: Vec::new() }),
        }
    }
    entries
}

impl Entry<'_> {
    fn name(&self) -> &str {
        self.key.map_or("", |key| key.name)
    }

    fn limits_tools(&self) -> bool {
        keys::limits_tools(self.name())
    }

    fn is_prose(&self) -> bool {
        PROSE_KEYS.iter().any(|prose| keys::same(self.name(), prose))
    }

    /// Whether what looks like a key is a line of the sample dialogue that descriptions often hold.
    fn quotes(&self, key: &Key) -> bool {
        self.is_prose() && matches!(key.name, "user" | "assistant" | "User" | "Assistant" | "Context" | "Example")
    }

    fn numbered(&self) -> impl Iterator<Item = (&str, usize)> {
        self.more.iter().copied().zip(self.line + 1..)
    }

    /// It alone as YAML, under the name `key`.
    fn text(&self) -> String {
        let more: String = self.more.iter().flat_map(|line| ["\n", line]).collect();
        format!("key: {}{}", self.key.map_or("", |key| key.value), untabbed(&more))
    }

    fn recover(&self) -> Result<Value> {
        let Some(key) = self.key else {
            return Err(Error::file("this line is not `key: value`")
                .at_line(self.line)
                .with_hint("give it a key, or start it with `#` to make it a comment"));
        };
        let yaml = self.text();
        let error = match strict(&yaml) {
            Ok(Value::Object(mut map)) if map.len() == 1 => return Ok(map.remove("key").unwrap_or_default()),
            Ok(_) => Error::file(format!("the lines under `{}` are not part of its value", key.name))
                .at_line(self.line)
                .with_hint("indent them, or close the front matter above them with `---`"),
            Err(error) if is_over_limit(&error) => return Err(explain(&error, &yaml, self.line)),
            Err(error) => explain(&error, &yaml, self.line),
        };
        self.refuse_swallowed_limit()?;
        let is_one_line = self.more.iter().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#'));
        let is_alias = key.value.strip_prefix(['*', '&']).is_some_and(|name| name.starts_with(char::is_alphanumeric));
        let brackets = key.value.matches(['[', '{']).count();
        let is_closed = brackets <= DEEPEST && brackets == key.value.matches([']', '}']).count();
        if self.is_prose() {
            let lines: Vec<&str> = std::iter::once(key.value).chain(self.more.iter().map(|line| line.trim())).collect();
            Ok(lines.join("\n").trim().into())
        } else if is_one_line && is_closed && !is_alias && (!key.value.starts_with(['"', '\'']) || self.limits_tools())
        {
            Ok(key.value.split(" #").next().unwrap_or_default().trim_end().into())
        } else {
            Err(error)
        }
    }

    fn refuse_swallowed_limit(&self) -> Result<()> {
        let is_limit = |text: &str| {
            let word = text.trim_start().split([':', '：', '=', ' ']).next().unwrap_or_default();
            keys::limits_tools(word)
        };
        self.numbered().find(|(text, _)| is_limit(text)).map_or(Ok(()), |(_, line)| {
            Err(Error::file(format!("this line could be a tool limit or a part of `{}`", self.name()))
                .at_line(line)
                .with_hint(
                    "write a limit as `tools: Read, Grep` at the start of a line, and put a long value in quotes",
                ))
        })
    }

    /// Front matter that was never closed seems to end at the first rule of the body.
    fn refuse_swallowed_body(&self) -> Result<()> {
        let mut after_gap = self.numbered().skip_while(|(text, _)| !text.trim().is_empty());
        let paragraph = after_gap.find(|(text, _)| text.starts_with(|c: char| c.is_alphabetic() || c == '*'));
        match paragraph {
            Some((_, line)) if !self.more.iter().any(|text| text.contains("</example>")) => {
                Err(Error::file("this paragraph is inside the front matter")
                    .at_line(line)
                    .with_hint("put a line with only `---` after the last key"))
            }
            _ => Ok(()),
        }
    }
}
