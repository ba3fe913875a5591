//! The tools that an agent's file allows and forbids.
//!
//! A limit that cannot be read is an error, never "no limit". Where two limits are given, both hold.

use serde_json::Value;

use super::fields::{self, Field, Fields};
use super::keys::{self, ALLOWING, FORBIDDING};
use super::markdown::{self, Line};
use super::stray;
use super::typography::in_curly_quotes;
use crate::error::{Error, Result};

/// Tools that change nothing.
const READING: [&str; 6] = ["read", "grep", "glob", "ls", "websearch", "webfetch"];
/// With [`READING`], the names that tell a list of rights from a list of favourite software.
const CHANGING: [&str; 7] = ["write", "edit", "multiedit", "bash", "task", "todowrite", "notebookedit"];

pub struct ToolLimits {
    pub allowed: Option<Vec<String>>,
    pub forbidden: Vec<String>,
}

pub fn read(fields: &mut Fields, body: &[Line]) -> Result<ToolLimits> {
    let mut limits = ToolLimits { allowed: None, forbidden: Vec::new() };
    for field in ALLOWING.iter().filter_map(|key| fields.take_even_empty(key)) {
        match &field.value {
            Value::Object(switches) if !switches.is_empty() => limits.switch(switches, &field)?,
            _ => limits.narrow_to(names(&field)?),
        }
    }
    for field in FORBIDDING.iter().filter_map(|key| fields.take(key)) {
        limits.forbidden.extend(names(&field)?);
    }
    fields.refuse_misspelt(&[&ALLOWING[..], &FORBIDDING].concat())?;
    refuse_stray_limit(body, limits.allowed.is_some())?;
    limits.allowed = limits.allowed.or_else(|| listed(markdown::section(body, "tools")));
    Ok(limits)
}

/// The folders under `writes`, without dots and slashes around them. An empty key allows none.
pub fn folders(fields: &mut Fields) -> Result<Option<Vec<String>>> {
    fields.refuse_misspelt(&["writes"])?;
    let Some(Field { key, value, line }) = fields.take_even_empty("writes") else { return Ok(None) };
    let folder = |written: &String| folder(written).map_err(|error| error.at_line(line));
    Fields::new([(key, value, line)])?.titles("writes")?.iter().flatten().map(folder).collect::<Result<_>>().map(Some)
}

/// One of those folders.
pub fn folder(written: &str) -> Result<String> {
    let folder = written.trim_start_matches("./").trim_end_matches(['*', '/']);
    let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.contains(['*', '\\', ':', '(', ')']);
    folder.split('/').all(is_plain).then(|| folder.to_owned()).ok_or_else(|| {
        Error::file(format!("`{written}` is not a folder inside the working folder"))
            .with_hint("write it like `writes: [src, docs/api]`")
    })
}

/// Whether an agent with these tools is sure to change nothing.
pub fn only_read(tools: &[String]) -> bool {
    tools.iter().all(|tool| is_among(&READING, tool))
}

fn is_among(known: &[&str], tool: &str) -> bool {
    known.iter().any(|known| keys::same(known, tool.split('(').next().unwrap_or(tool)))
}

impl ToolLimits {
    fn narrow_to(&mut self, tools: Vec<String>) {
        self.allowed = Some(match self.allowed.take() {
            Some(before) if tools == ["*"] => before,
            Some(before) if before != ["*"] => {
                let also: foldhash::HashSet<String> = tools.iter().map(|tool| tool.to_lowercase()).collect();
                before.into_iter().filter(|tool| also.contains(&tool.to_lowercase())).collect()
            }
            _ => tools,
        });
    }

    /// `{ write: false, read: true }`.
    fn switch(&mut self, switches: &serde_json::Map<String, Value>, field: &Field) -> Result<()> {
        let mut on = Vec::new();
        for (tool, value) in switches {
            let is_on = fields::flag(value).ok_or_else(|| unreadable(field))?;
            if is_on { &mut on } else { &mut self.forbidden }.push(tool.clone());
        }
        if !on.is_empty() {
            // `"*": false` then means all the others.
            self.forbidden.retain(|tool| tool != "*" || !switches.contains_key("*"));
            self.narrow_to(on);
        }
        Ok(())
    }
}

fn unreadable(field: &Field) -> Error {
    field.must_be("a list of tools, with each bracket and quote closed", "Read, Grep, Bash(git status:*)")
}

fn names(field: &Field) -> Result<Vec<String>> {
    let names = match &field.value {
        Value::Null | Value::Bool(false) => Some(Vec::new()),
        Value::String(text) => written(text.trim()),
        // YAML splits `[Bash(git add:*, x)]` at the comma, so the items are joined and split again.
        Value::Array(items) => {
            let items: Option<Vec<String>> = items.iter().map(fields::scalar).collect();
            items.and_then(|items| split(&items.join(", "), is_comma))
        }
        _ => None,
    };
    names.ok_or_else(|| unreadable(field))
}

/// Names in one piece of text: between commas, or else between spaces.
fn written(text: &str) -> Option<Vec<String>> {
    if text.eq_ignore_ascii_case("none") {
        return Some(Vec::new());
    }
    let text = text.strip_prefix('[').map_or(Some(text), |rest| rest.strip_suffix(']'))?;
    match split(text, |c| is_comma(c) || matches!(c, ';' | '；' | '\n'))? {
        names if names.len() == 1 && !text.starts_with(['"', '\'']) => split(&names[0], char::is_whitespace),
        names => Some(names),
    }
}

fn is_comma(c: char) -> bool {
    matches!(c, ',' | '，' | '、')
}

/// Splits outside round brackets. Nothing if a bracket or a quote is left open.
fn split(text: &str, is_separator: impl Fn(char) -> bool) -> Option<Vec<String>> {
    let mut depth = 0_isize;
    let parts = text.split(|c| {
        depth += isize::from(c == '(') - isize::from(c == ')');
        depth == 0 && is_separator(c)
    });
    let name = |part: &str| {
        let unquoted = ['"', '\'', '`'].iter().find_map(|quote| part.strip_prefix(*quote)?.strip_suffix(*quote));
        let name = unquoted.or(in_curly_quotes(part)).unwrap_or(part);
        let is_closed = name.matches('(').count() == name.matches(')').count();
        let has_stray_mark = name
            .split('(')
            .next()
            .is_some_and(|tool| tool.contains(['"', '\'', '[', ']', '{', '}', '“', '”', '【', '［', '（']));
        (is_closed && !has_stray_mark).then(|| name.to_owned())
    };
    parts.map(str::trim).filter(|part| !part.is_empty()).map(name).collect()
}

/// A limit just outside the front matter, as when a `---` is missing or mistyped, must not pass as prose.
fn refuse_stray_limit(body: &[Line], has_list: bool) -> Result<()> {
    let missed = if has_list { FORBIDDING.to_vec() } else { [&ALLOWING[..], &FORBIDDING].concat() };
    stray::refuse_outside(body, "tool limit", |key, is_block| {
        is_among(&missed, key.name) && (is_block || key.is_lower_case())
    })
}

/// The tools in a `## Tools` section, unless it is about something else. An unticked box is a tool withheld.
fn listed(section: &[Line]) -> Option<Vec<String>> {
    let mut entries: Vec<_> =
        markdown::outer_items(section).into_iter().map(|(_, item)| (item.text, item.checked)).collect();
    if entries.is_empty() {
        entries.extend(section.iter().find_map(Line::prose).map(|text| (text, None)));
    }
    let (mut tools, mut is_limit) = (Vec::new(), false);
    for (text, checked) in entries {
        let names = named_in(text);
        let is_known =
            |name: &String| is_among(&READING, name) || is_among(&CHANGING, name) || name.starts_with("mcp__");
        let says_none = markdown::label(text) == "none";
        is_limit |= checked.is_some() || says_none || names.iter().any(is_known);
        if checked != Some(false) && !says_none {
            tools.extend(names);
        }
    }
    is_limit.then_some(tools)
}

/// The names that an entry such as "`Read`, `Grep` - look at files" starts with.
fn named_in(entry: &str) -> Vec<String> {
    let entry = entry.replace(char::is_whitespace, " ");
    let names = [" - ", " — ", " – ", ": ", "：", " (", "（"]
        .iter()
        .fold(&*entry, |text, mark| text.split(mark).next().unwrap_or(text));
    let names = names.replace("**", "");
    if names.starts_with('`') {
        return names.split('`').skip(1).step_by(2).map(str::to_owned).collect();
    }
    let mut names = split(names.trim_end_matches(':'), is_comma).unwrap_or_default();
    names.retain(|name| name.split('(').next().is_some_and(|tool| !tool.contains(' ')));
    names
}
