//! Changes a goal or a key in a person's file, and no other line.
//!
//! These only propose a text. Whoever saves it reads it back first, and keeps it only if it means what was meant.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{NoExpand, Regex};

use super::keys::{self, Key};
use super::markdown::{self, Line};
use super::{front_matter, goals};
use crate::error::Result;
use crate::model::Goal;

const MOST_PLACES: usize = 8;

/// `text` with `new` in place of `range`, which lies at the start of a line or the end of the text.
fn spliced(text: &str, range: Range<usize>, new: &str) -> String {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let line_end = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
    [before, line_end, new, after].concat()
}

/// The ways to add an open goal to a `SQUAD.md` that has `goals`, best first.
pub fn with_new_goal<'a>(text: &'a str, goals: &[Goal], goal: &str) -> impl Iterator<Item = String> + use<'a> {
    let lines = markdown::lines(text, 1);
    let mut places = Vec::new();
    let are_neighbours = |a: &Goal, b: &Goal| {
        lines.get(a.line..b.line - 1).is_some_and(|between| between.iter().all(|line| line.heading().is_none()))
    };
    let last_under_each_heading = goals.chunk_by(are_neighbours).filter_map(<[Goal]>::last);
    // From both ends, since each place costs a reading of the file and lists of finished goals pile up.
    let lasts: Vec<&Line> = last_under_each_heading.filter_map(|goal| lines.get(goal.line - 1)).collect();
    for first in lasts.iter().rev().take(MOST_PLACES).chain(lasts.first()).copied() {
        let indent = keys::indent(first.text);
        let belongs = |line: &&Line| match first.item() {
            Some(_) => !line.text.trim().is_empty() && keys::indent(line.text) > indent,
            None => line.text.contains('|'),
        };
        let last = lines[first.number..].iter().take_while(belongs).last().unwrap_or(first);
        let marker =
            next_marker(first).map_or("\n- [ ] ".into(), |marker| format!("{}{marker}", &first.text[..indent]));
        places.push((last.span_in(text).end, format!("{marker}{goal}\n")));
    }
    let is_title = |line: &&Line| line.heading().is_some_and(|(level, it)| level > 1 && markdown::label(it) == "goals");
    match lines.iter().find(is_title) {
        Some(title) => {
            let goes_on = |line: &&Line| line.heading().is_none() && !front_matter::is_rule(line.text);
            let preface = lines[title.number..].iter().take_while(goes_on).filter(|line| !line.text.trim().is_empty());
            let end = preface.last().unwrap_or(title).span_in(text).end;
            places.extend(["- [ ] ", "- "].map(|marker| (end, format!("\n{marker}{goal}\n"))));
        }
        None => {
            let gap = if text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
            places.push((text.len(), format!("{gap}## Goals\n\n- [ ] {goal}\n")));
        }
    }
    places.into_iter().map(|(at, new)| spliced(text, at..at, &new))
}

/// How the item after this one would start.
fn next_marker(line: &Line) -> Option<String> {
    let (item, bullet) = (line.item()?, line.text.split_whitespace().next()?);
    let digits = bullet.trim_end_matches(['.', ')']);
    let bullet = digits
        .parse::<u32>()
        .map_or(bullet.to_owned(), |it| format!("{}{}", u64::from(it) + 1, &bullet[digits.len()..]));
    Some(format!("{bullet} {}", if item.checked.is_some() { "[ ] " } else { "" }))
}

/// `text` with `goal` marked as done, unless it stands in a table with no column for that.
pub fn with_goal_done(text: &str, goal: &Goal) -> Option<String> {
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\bstatus[:：][^|]*[^|\s]").expect("a valid pattern"));
    with_goal_line(text, goal, (&["status", "progress"], "done"), |marker, words| {
        if let Some((bullet, _)) = marker.split_once(markdown::BOX_OPENS) {
            return format!("{bullet}[x] {words}");
        }
        // One box would hide the list's other goals, so this takes the form that `goals.md` has.
        let (title, _) = goals::split_progress(words);
        let (title, progress) = words.split_at(title.trim_end().len());
        let details = title.strip_prefix("**").and_then(|rest| rest.split_once("**")).map(|(_, details)| details);
        let title = match details {
            Some(details) if STATUS.is_match(details) => {
                format!(
                    "{}{}",
                    &title[..title.len() - details.len()],
                    STATUS.replace(details, NoExpand("status: done"))
                )
            }
            Some(details) if details.is_empty() || details.contains('|') => format!("{title} | status: done"),
            _ => format!("**{}** | status: done", title.replace("**", "")),
        };
        format!("{marker}{title}{progress}")
    })
}

/// `text` with the progress of `goal` replaced, unless it stands in a table with no column for that.
pub fn with_goal_progress(text: &str, goal: &Goal, progress: &str) -> Option<String> {
    with_goal_line(text, goal, (&["progress"], progress), |marker, words| {
        format!("{marker}{} (progress: {progress})", goals::split_progress(words).0.trim_end())
    })
}

/// A table's row gets `cell` in the first of `columns` that it has. `item` rewrites a list's marker and words.
fn with_goal_line(
    text: &str,
    goal: &Goal,
    (columns, cell): (&[&str], &str),
    item: impl FnOnce(&str, &str) -> String,
) -> Option<String> {
    let lines = markdown::lines(text, 1);
    let line = lines.get(goal.line - 1)?;
    let written = line.text.trim_end();
    let new = match line.item() {
        Some(found) => item(&written[..written.len() - found.text.len()], found.text),
        None => {
            let row = markdown::rows(&lines).into_iter().find(|row| row.line == line.number)?;
            let column = columns.iter().find_map(|column| row.position(column))?;
            let escaped = written.replace("\\|", "\0");
            let mut cells: Vec<&str> = escaped.split('|').collect();
            let cell = format!(" {} ", cell.replace('|', "\0"));
            *cells.get_mut(column + usize::from(written.trim_start().starts_with('|')))? = &cell;
            cells.join("|").replace('\0', "\\|")
        }
    };
    let start = line.span_in(text).start;
    Some(spliced(text, start..start + written.len(), &new))
}

/// `text` with a key of its front matter changed. `change` gets and gives the value as YAML; none is no key.
///
/// Front matter is made for the first key, and goes with the last.
pub fn with_key(text: &str, name: &str, change: impl FnOnce(Option<&str>) -> Option<String>) -> Result<String> {
    let Some(front) = front_matter::of_definition(text)? else {
        return Ok(change(None).map_or(text.to_owned(), |value| format!("---\n{name}: {value}\n---\n{text}")));
    };
    let (lines, margin) = (markdown::lines(front.yaml, 1), keys::margin(front.yaml));
    let key_of =
        |line: &Line<'_>| Key::of_line(line.text.trim()).map(|key| (key.name.to_owned(), key.value.to_owned()));
    let mut outer = lines.iter().filter(|line| keys::indent(line.text) <= margin);
    let found = outer.find_map(|line| Some((line, key_of(line).filter(|(other, _)| keys::same(other, name))?)));
    let (range, name, old) = match &found {
        Some((first, (name, value))) => {
            let more = lines[first.number..].iter().take_while(|line| keys::indent(line.text) > margin);
            (first.span_in(text).start..more.last().unwrap_or(first).span_in(text).end, name.as_str(), Some(&**value))
        }
        None => {
            let opening = text[front.span.start..].find('\n').map_or(0, |end| end + 1);
            let end = front.span.start + opening + front.yaml.len();
            (end..end, name, None)
        }
    };
    Ok(match change(old) {
        Some(value) => spliced(text, range, &format!("{}{name}: {value}\n", " ".repeat(margin))),
        None if range.len() == front.yaml.len() => spliced(text, front.span, ""),
        None => spliced(text, range, ""),
    })
}

/// Any text as one line of YAML that reads back the same.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
