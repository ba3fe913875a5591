//! Reads a block that is not strict YAML key by key, and takes it where each key's meaning is plain.
//!
//! People write YAML by hand, and other tools read it loosely. No key is ever skipped.

use serde_json::Value;

use super::{
    DEEPEST, MOST_NODES, MOST_TEXT_BYTES, explain, is_over_limit, nodes_of, over_limit, refuse_split_number, strict,
    untabbed,
};
use crate::error::{Error, Result};
use crate::parse::fields::Fields;
use crate::parse::keys::{self, Key};

/// Keys whose value is a sentence, which may hold colons and run on over lines.
const PROSE_KEYS: [&str; 5] = ["description", "mission", "vibe", "acceptance_criteria", "paused_reason"];

/// The limits hold for all keys together, or each could be a small bomb of its own.
pub fn key_by_key(entries: &[Entry]) -> Result<Fields> {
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

/// An outermost key with the lines up to the next one.
pub struct Entry<'a> {
    /// Absent for text above the first key.
    key: Option<Key<'a>>,
    pub line: usize,
    more: Vec<&'a str>,
}

pub fn entries(yaml: &str, first_line: usize) -> Vec<Entry<'_>> {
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
    pub fn name(&self) -> &str {
        self.key.map_or("", |key| key.name)
    }

    pub fn limits_tools(&self) -> bool {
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
