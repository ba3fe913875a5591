//! YAML into values, within limits that stop an alias bomb or endless nesting at once.

mod loose;

use std::borrow::Cow;

use serde_json::{Map, Value};

use self::loose::{entries, key_by_key};
use super::fields::Fields;
use super::typography::straightened;
use crate::error::{Error, Result};

const DEEPEST: usize = 24;
const MOST_NODES: usize = 20_000;
const MOST_TEXT_BYTES: usize = 1 << 20;

/// Strict YAML that starts on line `first_line` of its file.
pub(crate) fn value(yaml: &str, first_line: usize) -> Result<Value> {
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
