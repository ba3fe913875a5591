//! The sections that squads keeps in files that people write in too.
//!
//! A section ends with a checksum of its words. Once a person has edited it the checksum no longer
//! holds, so it is their text, and is never replaced.

use std::ops::Range;

use super::entries::{harmless, is_key_mark, key_mark, one_line};
use super::fences::missing_closer;
use super::markdown::{self, Line};

/// A section as squads left it.
pub struct Section<'a> {
    /// Its heading.
    pub title: &'a str,
    /// What stands under that.
    pub body: &'a str,
    range: Range<usize>,
}

/// The sections of `text` that are still ours.
pub fn all(text: &str) -> Vec<Section<'_>> {
    let is_ours = |section: &Section<'_>, mark: &str| mark == checksum(section.title, section.body);
    marked(text).filter(|(section, mark)| is_ours(section, mark)).map(|(section, _)| section).collect()
}

/// Each heading that has a mark before the next heading, with that mark. A log's entries have this shape too.
fn marked(text: &str) -> impl Iterator<Item = (Section<'_>, &str)> {
    let mut open: Option<(&str, Range<usize>)> = None;
    markdown::lines(text, 1).into_iter().filter_map(move |line: Line<'_>| {
        if let Some((_, title)) = line.heading() {
            open = Some((title, line.span_in(text)));
        }
        let mark = line.prose().filter(|line| is_key_mark(line))?;
        let ((title, head), end) = (open.take()?, line.span_in(text));
        Some((Section { title, body: text[head.end..end.start].trim(), range: head.start..end.end }, mark))
    })
}

fn checksum(title: &str, body: &str) -> String {
    key_mark(&one_line(&format!("{title} {body}")))
}

/// Puts `body` under `title`, in place of our section of that title or else at the end.
pub fn put(text: &mut String, title: &str, body: &str) {
    let body = harmless(&without_marks(body));
    let section = format!("## {title}\n\n{body}{}\n", checksum(title, &body));
    match all(text).into_iter().rfind(|section| section.title == title) {
        Some(Section { range, .. }) => text.replace_range(range, &section),
        None => {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.extend(missing_closer(text).map(|closer| format!("{closer}\n")));
            text.extend([if text.is_empty() { "" } else { "\n" }, &section]);
        }
    }
}

/// Takes out those of our sections that `is_over` picks, each with the blank line that it came with.
pub fn remove(text: &mut String, is_over: impl Fn(&Section<'_>) -> bool) {
    let ranges: Vec<_> = all(text).into_iter().filter(is_over).map(|section| section.range).collect();
    for Range { start, end } in ranges.into_iter().rev() {
        text.replace_range(start - usize::from(text[..start].ends_with("\n\n"))..end, "");
    }
}

/// `text` without our sections, and without the marked entries whose heading ends in `entry_title`.
pub(crate) fn peoples_part(text: &str, entry_title: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for (Section { title, body, range }, mark) in marked(text) {
        if title.ends_with(entry_title) || mark == checksum(title, body) {
            kept += &text[from..range.start];
            from = range.end;
        }
    }
    kept + &text[from..]
}

/// A model may copy a mark from its prompt, and that would end its section early.
pub fn without_marks(body: &str) -> String {
    body.trim().lines().filter(|line| !is_key_mark(line.trim())).collect::<Vec<_>>().join("\n")
}
