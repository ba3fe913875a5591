//! Undoes what word processors and input methods do to YAML: curly quotes, wide colons and unusual spaces.
//!
//! Only the marks that give YAML its shape are changed. The words of a value stay, and so does each line's number.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::keys;

const OPENING_QUOTES: [char; 5] = ['“', '”', '„', '‘', '«'];
const CLOSING_QUOTES: [char; 4] = ['”', '“', '’', '»'];

/// Inside brackets: a mark, and the key and the quoted value that follow it, if they do.
static IN_BRACKETS: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"(?<key>[A-Za-z_][A-Za-z0-9_-]*)\s*(?:：|:\s)\s*";
    let quoted = r#"(?<quoted>[“”„«][^“”„«»]*[”“»]|‘[^‘’]*’|"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')"#;
    Regex::new(&format!(r"(?<mark>[\[{{,，])\s*(?:{key})?{quoted}?")).expect("a valid pattern")
});

/// `yaml` as it would have been typed in a plain editor.
pub fn straightened(yaml: &str) -> Cow<'_, str> {
    if yaml.is_ascii() {
        return yaml.into();
    }
    let mut straight = String::with_capacity(yaml.len());
    // Lines that are indented beyond the key of a value that has begun are more of that value.
    let mut value_beyond = None;
    for line in yaml.lines() {
        // Past its indent, a line of a value may start with wide spaces, as Chinese paragraphs do.
        let is_inside = value_beyond.is_some_and(|margin| keys::indent(line) > margin);
        let line = if is_inside { line.into() } else { plain_indent(line) };
        let (indent, words) = line.split_at(line.len() - line.trim_start().len());
        if words.is_empty() || value_beyond.is_some_and(|margin| indent.len() > margin) {
            straight.extend([indent, words, "\n"]);
            continue;
        }
        let item = words.strip_prefix('-').filter(|rest| rest.starts_with(char::is_whitespace));
        let (dash, words) = match item {
            Some(rest) => (format!("-{}", indent_of(rest)), rest.trim()),
            None => (String::new(), words.trim_end()),
        };
        let (key, value) = key_of(words).map_or((String::new(), words), |(key, value)| (format!("{key}: "), value));
        let has_begun = !value.is_empty() && !value.starts_with(['#', '&']);
        value_beyond = has_begun.then_some(indent.len() + if key.is_empty() { 0 } else { dash.len() });
        let value = if key.is_empty() && dash.is_empty() { value.into() } else { straight_value(value) };
        straight.extend([indent, &dash, &key, &*value, "\n"]);
    }
    straight.into()
}

/// `line` with spaces and tabs only in its indent.
pub fn plain_indent(line: &str) -> Cow<'_, str> {
    if line.is_ascii() { line.into() } else { (indent_of(line) + line.trim_start()).into() }
}

fn indent_of(line: &str) -> String {
    line.chars().take_while(|c| c.is_whitespace()).map(|space| if space == '\t' { space } else { ' ' }).collect()
}

/// A wide colon ends only a key in Latin letters, since Chinese prose is written with it too, as in `9：30` and `Q：`.
fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once([':', '：'])?;
    let is_wide = line[key.len()..].starts_with('：');
    let key = key.trim_end();
    let is_word = key.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/'));
    let is_spaced = value.chars().next().is_none_or(char::is_whitespace);
    let is_latin = key.len() > 1 && key.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_digit());
    (is_word && !key.is_empty() && if is_wide { is_latin } else { is_spaced }).then_some((key, value.trim()))
}

fn straight_value(value: &str) -> Cow<'_, str> {
    let (before_remark, _) = value.split_once(" #").unwrap_or_default();
    match in_straight_quotes(value).or_else(|| in_straight_quotes(before_remark.trim_end())) {
        Some(quoted) => quoted.into(),
        None if !value.is_ascii() && value.starts_with(['[', '{']) => straight_brackets(value),
        None => value.into(),
    }
}

/// A wide comma is a part of the words around it, unless it stands before a key or beside a quote.
fn straight_brackets(value: &str) -> Cow<'_, str> {
    let mut quote_end = None;
    IN_BRACKETS.replace_all(value, |found: &Captures| {
        let (whole, key, quoted) = (found.get_match(), found.name("key"), found.name("quoted"));
        let follows_quote = std::mem::replace(&mut quote_end, quoted.map(|it| it.end())) == Some(whole.start());
        let mark = match &found["mark"] {
            "，" if key.is_some() || quoted.is_some() || follows_quote => ",",
            "，" => return whole.as_str().to_owned(),
            mark => mark,
        };
        let gap = if whole.as_str()[found["mark"].len()..].starts_with(char::is_whitespace) { " " } else { "" };
        let key = key.map(|key| format!("{}: ", key.as_str())).unwrap_or_default();
        let quoted = quoted.map_or("", |quoted| quoted.as_str());
        [mark, gap, &key, in_straight_quotes(quoted).as_deref().unwrap_or(quoted)].concat()
    })
}

fn in_straight_quotes(curly: &str) -> Option<String> {
    in_curly_quotes(curly).map(|words| format!("'{}'", words.replace('\'', "''")))
}

/// What stands between one pair of curly quotes, if that is all of `text`.
pub fn in_curly_quotes(text: &str) -> Option<&str> {
    let words = text.strip_prefix(OPENING_QUOTES)?.strip_suffix(CLOSING_QUOTES)?;
    (!words.contains(OPENING_QUOTES)).then_some(words)
}
