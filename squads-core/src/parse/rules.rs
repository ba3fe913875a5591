//! What a file of rules or a skill says about itself: when it applies, and which files it imports.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fences::fences;
use super::fields::{self, Fields};
use super::{front_matter, yaml};

/// Patterns that every file matches.
const EVERYTHING: [&str; 2] = ["**", "**/*"];

/// The keys that decide when a model is shown a file.
#[derive(Debug, Default)]
pub struct Header {
    /// Its `description`, or else its first line of prose, on one line.
    pub description: String,
    /// Claude's `paths` or Copilot's `applyTo`, as they were written.
    pub patterns: Vec<String>,
    /// Whether only a person may call for it.
    pub is_for_people: bool,
}

impl Header {
    /// These are other tools' files, so front matter that cannot be read stops nothing, and counts as absent.
    pub fn of(text: &str) -> Self {
        let front = front_matter::of_definition(text).ok().flatten();
        let mut keys: Fields = front.as_ref().and_then(|it| yaml::fields(it.yaml, it.line).ok()).unwrap_or_default();
        let body = &text[front.map_or(0, |front| front.span.end)..];
        let prose = || body.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#')).map(str::to_owned);
        let description = keys.take_if("description", fields::scalar).or_else(prose).unwrap_or_default();
        let list = |value: &Value| match value {
            Value::Array(items) => items.iter().map(fields::scalar).collect(),
            one => Some(vec![fields::scalar(one)?]),
        };
        let patterns = ["paths", "applyTo"].into_iter().find_map(|key| keys.take_if(key, list)).unwrap_or_default();
        Self {
            description: on_one_line(&description),
            patterns: patterns.iter().map(|it| on_one_line(it)).filter(|it| !it.is_empty()).collect(),
            is_for_people: keys.take_if("disable-model-invocation", fields::flag).unwrap_or_default(),
        }
    }

    pub fn applies_to_every_file(&self) -> bool {
        self.patterns.iter().flat_map(|list| list.split(',')).any(|pattern| EVERYTHING.contains(&pattern.trim()))
    }
}

fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// What follows each `@` outside code and comments. It may as well be a person's handle as a path.
pub fn imports(text: &str) -> Vec<String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let unread = r"(?s:<!--.*?-->)|``.*?``|`[^`\n]*`|[\w&&\p{ascii}./\\-]@";
        Regex::new(&format!(r"{unread}|@((?:\\ |[^\s`<>()\[\]*，。；：！？、（）「」“”])+)")).expect("it is valid")
    });
    if !text.contains('@') {
        return Vec::new();
    }
    let (mut prose, mut from) = (Vec::new(), 0);
    for fence in fences(text) {
        prose.push(&text[from..fence.range.start]);
        from = fence.range.end;
    }
    prose.push(&text[from..]);
    let written = prose.into_iter().flat_map(|prose| TOKEN.captures_iter(prose)).filter_map(|found| found.get(1));
    let paths = written.filter_map(|path| path.as_str().split('#').next());
    let paths = paths.map(|path| path.trim_end_matches(['.', ',', ';', ':', '!', '?', '"', '\'', '\\']));
    let paths = paths.map(|path| path.replace("\\ ", " ").replace('\\', "/"));
    paths.filter(|path| !path.is_empty() && !path.contains(char::is_control)).collect()
}
