//! The markers by which a model's reply steers a flow.
//!
//! Only a marker on a line of its own counts. One in a code fence, a quotation or an indented block
//! was quoted from somewhere, and prose never counts.

use super::markdown::{Line, lines};

/// How an agent ended its turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnEnd {
    Done,
    Continue,
    Blocked(String),
}

/// The last status marker of a reply.
pub fn turn_end(reply: &str) -> Option<TurnEnd> {
    let lines = lines(reply, 1);
    let marked = lines.iter().rev().find_map(status);
    let bare_block = || lines.iter().find_map(|line| own_words(line)?.strip_prefix("BLOCKED:"));
    marked.or_else(|| bare_block().map(|reason| TurnEnd::Blocked(reason.trim().to_owned())))
}

/// What a reply asks to have remembered: the text under its last `## MEMORY`.
pub fn memory(reply: &str) -> Option<String> {
    let lines = lines(reply, 1);
    let start = lines.iter().rposition(|line| marker(line, "MEMORY").is_some_and(str::is_empty))?;
    let depth = lines[start].heading().map_or(2, |(level, _)| level);
    let continues = |line: &&Line<'_>| status(line).is_none() && line.heading().is_none_or(|(level, _)| level > depth);
    Some(joined(lines[start + 1..].iter().take_while(continues))).filter(|text| !text.is_empty())
}

/// A reply without its status markers, so that they steer nothing when it is read again.
pub fn without_status(reply: &str) -> String {
    joined(lines(reply, 1).iter().filter(|line| status(line).is_none()))
}

pub(super) fn joined<'a>(lines: impl Iterator<Item = &'a Line<'a>>) -> String {
    lines.map(|line| line.text).collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn status(line: &Line<'_>) -> Option<TurnEnd> {
    let value = marker(line, "STATUS")?;
    let (word, rest) = value.split_at(value.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(value.len()));
    // A model that copies out the choices has not chosen.
    let is_menu = rest.contains("BLOCKED") || rest.contains("CONTINUE");
    match word.to_ascii_uppercase().as_str() {
        "DONE" if !is_menu => Some(TurnEnd::Done),
        "CONTINUE" if !is_menu => Some(TurnEnd::Continue),
        "BLOCKED" => Some(TurnEnd::Blocked(rest.trim_matches([' ', ':', '-', '—', '*']).to_owned())),
        _ => None,
    }
}

/// What follows `name` on a line such as `## NAME: value` or `**NAME:** value`.
///
/// Outside a heading the name must be in capitals, since `Status: done` is how reports speak of other things.
pub(super) fn marker<'a>(line: &Line<'a>, name: &str) -> Option<&'a str> {
    let text = own_words(line)?.trim_start_matches(['#', '*', ' ']);
    let (word, rest) = text.split_at_checked(name.len())?;
    let is_named = if line.heading().is_some() { word.eq_ignore_ascii_case(name) } else { word == name };
    let rest = rest.trim_start_matches('*');
    (is_named && (rest.is_empty() || rest.starts_with([':', '：'])))
        .then(|| rest.trim_matches([':', '：', '*', '`', ' ']))
}

fn own_words<'a>(line: &Line<'a>) -> Option<&'a str> {
    line.prose().filter(|_| !line.text.starts_with("    ") && !line.text.starts_with('\t'))
}
