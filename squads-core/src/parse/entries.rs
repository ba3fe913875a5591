//! The dated entries of a log in memory: where they lie, and how a new one is worded.

use std::ops::Range;

use jiff::civil::Date;

use super::dates::{End, EntryDate, heading_date, item_date, newest_end};
use super::fences::missing_closer;
use super::markdown::{self, Line};
use super::{front_matter, keys};

/// In characters. A longer title is cut.
pub const LONGEST_TITLE: usize = 200;

/// The end of a whole log that holds its newest entries.
pub(crate) fn newest(text: &str) -> End {
    let entries = &text[front_matter::end(text)..];
    newest_end(entries, entries)
}

/// The entries of a log, in the order of the file: its highest dated headings, else its dated items.
///
/// The title, the front matter and sections without a date belong to no entry.
pub(crate) fn dated(text: &str) -> Vec<(EntryDate, Range<usize>)> {
    let lines = markdown::lines(&text[front_matter::end(text)..], 1);
    let has_one_title = lines.iter().filter(|line| level_of(line) == Some(1)).nth(1).is_none();
    let is_title = |level| level == 1 && has_one_title;
    let dated_headings = lines.iter().filter(|line| heading_date(line.text).is_some());
    let top = dated_headings.filter_map(level_of).filter(|level| !is_title(*level)).min();
    let date_of = |line: &Line| match top {
        Some(_) => (level_of(line) == top).then(|| heading_date(line.text))?,
        None => line.prose().and_then(|_| item_date(line.text)),
    };
    let ends = |first: &Line, line: &Line| match top {
        Some(top) => level_of(line).is_some_and(|level| level <= top),
        None if first.item().is_some() => line.prose().is_some() && keys::indent(line.text) == 0,
        None => line.heading().is_some(),
    };
    let entry = |part: &[Line]| {
        let (first, date) = (&part[0], date_of(&part[0])?);
        let last = part[1..].iter().take_while(|line| !ends(first, line)).last().unwrap_or(first);
        Some((date, first.span_in(text).start..last.span_in(text).end))
    };
    lines.chunk_by(|_, next| date_of(next).is_none()).filter_map(entry).collect()
}

/// Any memory file in pieces that can be read alone, each with its first line. They end at headings and rules.
pub(crate) fn passages(text: &str) -> Vec<(usize, &str)> {
    let start = front_matter::end(text);
    let lines = markdown::lines(&text[start..], text[..start].matches('\n').count() + 1);
    let is_rule = |line: &Line| line.prose().is_some_and(front_matter::is_rule);
    let opens = |line: &Line| level_of(line).is_some_and(|level| level <= 2 || heading_date(line.text).is_some());
    let passage = |part: &[Line]| {
        let mut written = part.iter().filter(|line| !line.text.trim().is_empty() && !is_key_mark(line.text));
        let first = written.next()?;
        let last = written.next_back().or((level_of(first) != Some(1)).then_some(first))?;
        Some((first.number, text[first.span_in(text).start..last.span_in(text).end].trim_end()))
    };
    lines.split(is_rule).flat_map(|part| part.chunk_by(|_, next| !opens(next))).filter_map(passage).collect()
}

fn level_of(line: &Line) -> Option<usize> {
    line.heading().map(|(level, _)| level)
}

/// The comment that ends an entry which must be written only once.
pub(crate) fn key_mark(key: &str) -> String {
    format!("<!-- {} -->", checksum(key))
}

pub(super) fn checksum(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..12].to_owned()
}

/// Whether `line` is a [`key_mark`].
pub(crate) fn is_key_mark(line: &str) -> bool {
    let key = line.strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->"));
    key.is_some_and(|key| key.len() == 12 && key.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// `text` with a blank line for each [`key_mark`], which tells a model nothing.
pub(crate) fn without_key_marks(text: String) -> String {
    let unmarked = |line| if is_key_mark(str::trim_end(line)) { "\n" } else { line };
    if text.contains("<!-- ") { text.split_inclusive('\n').map(unmarked).collect() } else { text }
}

/// `text` with single spaces for all its white space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A whole entry, ending in a line break.
pub(crate) fn entry(date: Date, title: &str, body: &str) -> String {
    let mut title = one_line(title);
    if let Some((end, _)) = title.char_indices().nth(LONGEST_TITLE) {
        title.replace_range(end.., "…");
    }
    match harmless(body.trim_start_matches('\n').trim_end()) {
        body if body.is_empty() => format!("## {date}: {title}\n"),
        body => format!("## {date}: {title}\n\n{body}"),
    }
}

/// `body` with nothing in it that would start another entry, or swallow the next.
pub(super) fn harmless(body: &str) -> String {
    let underlines = |text: &str| ['-', '='].iter().any(|mark| text.len() > 1 && text.trim_matches(*mark).is_empty());
    let mut safe = String::with_capacity(body.len() + 1);
    for line in markdown::lines(body, 1) {
        let text = match line.heading() {
            Some((_, words)) => &format!("**{words}**"),
            None if line.prose().is_some_and(underlines) => "",
            None => line.text,
        };
        // At the margin, a date would count as one of the log's own, and could turn its order round.
        let indent = if heading_date(text).or_else(|| item_date(text)).is_some() { " " } else { "" };
        safe.extend([indent, text, "\n"]);
    }
    safe.extend(missing_closer(body).map(|closer| format!("{closer}\n")));
    safe
}
