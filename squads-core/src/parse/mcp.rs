//! `.mcp.json`, as the users of Claude Code, Cursor and VS Code write it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::fields::{self, Field, Fields};
use super::keys;
use crate::error::{Error, Result};
use crate::model::McpServerConfig;

const LARGEST_FILE: usize = 1 << 20;
const SECTIONS: [&str; 2] = ["servers", "mcpServers"];
const EXAMPLE: &str = r#"write it like {"mcpServers": {"files": {"command": "npx", "args": ["…"]}}}"#;
/// Claude Code passes over a shorter time-out, which other clients would read as seconds.
const SHORTEST_TIMEOUT: u64 = 1_000;
/// Other clients' keys without which a server would have more rights, or lack its key. Each has what to do instead.
const BEYOND_US: [(&[&str], &str); 4] = [
    (
        &["tools", "include_tools", "exclude_tools", "enabled_tools", "disabled_tools"],
        "remove it, and list the tools in the agent's `tools` or `disallowed_tools`",
    ),
    (&["env_file"], r#"squads reads .env itself, so name each variable: "env": {"TOKEN": "${TOKEN}"}"#),
    (&["headers_helper", "oauth"], r#"give a token: "headers": {"Authorization": "Bearer ${TOKEN}"}"#),
    (&["sandbox_enabled"], "remove it if the server may run with all your rights"),
];

/// One server of the file.
pub struct Entry {
    pub name: String,
    pub line: usize,
    /// As much as could be read, since the keys and scripts of a broken entry need guarding too.
    pub config: McpServerConfig,
    pub problem: Option<Error>,
}

/// The servers in `text`. A mistake in one is that entry's alone.
pub fn servers(text: &str) -> Result<Vec<Entry>> {
    if text.len() > LARGEST_FILE {
        return Err(Error::file("this file is too large").with_hint("keep it within 1 MB"));
    }
    let text = plain_json(text);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let file: Value = serde_json::from_str(&text).map_err(|problem| {
        let what = problem.to_string();
        Error::file(format!("this is not JSON: {}", what.split(" at line ").next().unwrap_or_default()))
            .at_line(problem.line().max(1))
            .with_hint(EXAMPLE)
    })?;
    let mut sections = Vec::from_iter(SECTIONS.iter().filter_map(|key| file.get(key)));
    // A plugin's file has its servers at the top.
    sections.extend(sections.is_empty().then_some(&file));
    let mut entries = Vec::new();
    for section in sections {
        let servers = section.as_object().ok_or_else(|| Error::file("this lists no servers").with_hint(EXAMPLE))?;
        entries.extend(servers.iter().map(|(name, value)| {
            let (line, mut config) = (line_of(&text, name), McpServerConfig::default());
            let problem = read(value, line, &mut config).and_then(|()| check(&config)).err();
            Entry { name: name.clone(), line, config, problem }
        }));
    }
    Ok(entries)
}

/// `text` with spaces for its comments and trailing commas, which editors allow.
fn plain_json(text: &str) -> String {
    const STRING: &str = r#""(?:[^"\\\n]|\\.)*""#;
    static PASSES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"(//.*|/\*(?s:.*?)\*/)()", r"(,)(\s*[}\]])"]
            .map(|unwanted| Regex::new(&format!("{STRING}|{unwanted}")).expect("it is valid"))
    });
    let blanked = |found: &Captures<'_>| match found.get(1) {
        Some(unwanted) => unwanted.as_str().replace(|c| c != '\n', " ") + &found[2],
        None => found[0].to_owned(),
    };
    PASSES.iter().fold(text.to_owned(), |text, pass| pass.replace_all(&text, blanked).into_owned())
}

fn line_of(text: &str, name: &str) -> usize {
    let key = Value::from(name).to_string();
    let mut places = text.match_indices(&key).map(|(at, _)| at);
    let place = places.find(|at| text[at + key.len()..].trim_start().starts_with(':'));
    text[..place.unwrap_or(0)].matches('\n').count() + 1
}

fn read(value: &Value, line: usize, config: &mut McpServerConfig) -> Result<()> {
    let keys = value.as_object().ok_or_else(|| Error::file("it must be an object").with_hint(EXAMPLE))?;
    let mut fields = Fields::new(keys.iter().map(|(key, value)| (key.clone(), value.clone(), line)))?;
    let outcomes = [
        take(&mut fields, "type", r#""http""#, &mut config.r#type, |value| text(value).map(Some)),
        take(&mut fields, "command", r#""npx""#, &mut config.command, |value| text(value).map(Some)),
        take(&mut fields, "args", r#"["-y", "server"]"#, &mut config.args, list),
        take(&mut fields, "env", r#"{"TOKEN": "${TOKEN}"}"#, &mut config.env, table),
        take(&mut fields, "cwd", r#""tools""#, &mut config.cwd, |value| text(value).map(Some)),
        take(&mut fields, "url", r#""https://…/mcp""#, &mut config.url, |value| text(value).map(Some)),
        take(&mut fields, "headers", r#"{"Authorization": "Bearer ${TOKEN}"}"#, &mut config.headers, table),
        take(&mut fields, "timeout", "60000", &mut config.timeout, |value| {
            value.as_u64().map(|length| (length >= SHORTEST_TIMEOUT).then_some(length))
        }),
        take(&mut fields, "approval", r#"["delete_*"]"#, &mut config.approval, |value| match value {
            Value::Bool(is_for_all) => Some(Vec::from_iter(is_for_all.then(|| "*".to_owned()))),
            names => list(names),
        }),
    ];
    outcomes.into_iter().collect::<Result<()>>()?;
    fields.refuse_misspelt(&["approval"])?;
    fields.iter().find_map(beyond_us).map_or(Ok(()), Err)
}

fn take<T>(
    fields: &mut Fields,
    key: &str,
    example: &str,
    place: &mut T,
    read: impl Fn(&Value) -> Option<T>,
) -> Result<()> {
    let unreadable =
        || Error::file(format!("`{key}` cannot be read")).with_hint(format!(r#"write it like "{key}": {example}"#));
    if let Some(field) = fields.take(key) {
        *place = read(&field.value).ok_or_else(unreadable)?;
    }
    Ok(())
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| fields::scalar(value))
}

fn list(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(text).collect()
}

fn table(value: &Value) -> Option<BTreeMap<String, String>> {
    let set = value.as_object().map(Map::iter)?.filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| Some((name.clone(), text(value)?))).collect()
}

fn beyond_us(Field { key, value, .. }: &Field) -> Option<Error> {
    let is_off = |word, off| keys::same(key, word) && fields::flag(value) == Some(off);
    if is_off("disabled", true) || is_off("enabled", false) {
        return Some(Error::file("it is switched off").with_hint(format!("remove `{key}` to use it")));
    }
    let says_nothing = value.is_null() || *value == false || *value == serde_json::json!(["*"]) && key == "tools";
    let is_empty = value.as_array().is_some_and(Vec::is_empty) && (key.starts_with("dis") || key.starts_with("ex"));
    let (_, hint) = BEYOND_US.iter().find(|(names, _)| names.iter().any(|name| keys::same(key, name)))?;
    (!says_nothing && !is_empty).then(|| Error::file(format!("squads would not hold to `{key}`")).with_hint(*hint))
}

/// Refuses a server that does not say how it is reached, or that is reached in a way that squads does not have.
pub fn check(config: &McpServerConfig) -> Result<()> {
    let kind = config.r#type.as_deref().map(keys::folded);
    let (problem, hint) = match (kind.as_deref(), &config.command, &config.url) {
        (None | Some("stdio" | "local"), Some(_), None) | (None | Some("http" | "streamablehttp"), None, Some(_)) => {
            return Ok(());
        }
        (Some("sse"), ..) => (
            "squads does not speak the older `sse` transport",
            r#"most servers also have streamable HTTP, at /mcp in place of /sse: use that with "type": "http""#,
        ),
        (None | Some("stdio" | "local" | "http" | "streamablehttp"), ..) => {
            ("it needs either a `command` or a `url`", "give `command` for the type `stdio`, and `url` for `http`")
        }
        _ => ("its `type` is unknown", "choose `stdio` or `http`"),
    };
    Err(Error::file(problem).with_hint(hint))
}

/// `text` with what `value_of` gives for each `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
pub fn expand(text: &str, mut value_of: impl FnMut(&str, Option<&str>) -> String) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{(?:env:)?([^{}]+?)(?::-([^}]*))?\}").expect("it is valid"));
    let value = |found: &Captures<'_>| value_of(&found[1], found.get(2).map(|default| default.as_str()));
    VARIABLE.replace_all(text, value).into_owned()
}
