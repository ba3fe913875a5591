//! An agent's `check`, `before`, `after` and `on_failure` keys into [`AnswerChecks`].

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::fields::{Fields, scalar};
use crate::error::{Error, Result};
use crate::model::AnswerChecks;

const KEYS: [&str; 6] = ["schema", "headings", "pattern", "command", "retries", "escalate"];

/// A key under `check` that is not known is an error, since ignoring it would let every answer pass.
pub fn checks(fields: &mut Fields) -> Result<AnswerChecks> {
    let mut checks = AnswerChecks {
        before: commands(fields, "before")?,
        after: commands(fields, "after")?,
        on_failure: commands(fields, "on_failure")?,
        ..AnswerChecks::default()
    };
    let Some(field) = fields.take("check").or_else(|| fields.take("checks")) else { return Ok(checks) };
    let (line, mut check) = (field.line, field.into_fields("{ headings: [Summary] }")?);
    checks.schema = check.take("schema").map(|field| field.value);
    checks.headings = check.titles("headings")?.unwrap_or_default();
    checks.pattern = check.text("pattern")?;
    checks.command = Some(commands(&mut check, "command")?.join(" && ")).filter(|line| !line.is_empty());
    checks.retries = check.whole_number("retries")?;
    checks.escalate = check.flag("escalate")?.unwrap_or(false);
    checks.pattern.as_deref().map(pattern).transpose().map_err(|error| error.at_line(line))?;
    match check.rest().keys().next() {
        Some(key) => Err(Error::unknown("check", key, KEYS).with_kind(crate::error::ErrorKind::File).at_line(line)),
        None => Ok(checks),
    }
}

/// In a check's pattern, `^` and `$` are the ends of any line.
pub fn pattern(text: &str) -> Result<Regex> {
    RegexBuilder::new(text).multi_line(true).crlf(true).build().map_err(|problem| {
        Error::file(format!("`pattern` is not a regular expression: {problem}")).with_hint("put it in single quotes")
    })
}

pub(super) fn commands(fields: &mut Fields, key: &str) -> Result<Vec<String>> {
    let Some(field) = fields.take(key) else { return Ok(Vec::new()) };
    let lines = match &field.value {
        Value::Array(lines) => lines.iter().map(scalar).collect(),
        line => scalar(line).map(|line| vec![line]),
    };
    lines.ok_or_else(|| field.must_be("a command or a list of commands", "[cargo test]"))
}
