//! An agent's `facts.md`: one lasting fact to a line.
//!
//! A line that the agent wrote ends in a comment with its date and a checksum of its words. Once a person
//! has edited the line the checksum no longer holds, so it is theirs, like any line without one, and
//! like one under which they have indented more.

use std::ops::Range;

use super::entries::{checksum, one_line};
use super::{front_matter, markdown};

const LABEL: &str = "(your own note of ";

pub struct Fact<'a> {
    /// Without its bullet and its comment.
    pub text: &'a str,
    /// The day on which the agent noted it, if it is the agent's own.
    pub noted: Option<&'a str>,
    /// Its line in the file, with the line end.
    pub span: Range<usize>,
}

/// Every line that says something.
pub fn facts(file: &str) -> Vec<Fact<'_>> {
    let (mut start, mut facts) = (front_matter::end(file), Vec::new());
    // Line by line, so that one fact cannot open a fence round the others.
    for line in file[start..].split_inclusive('\n') {
        let span = start..start + line.len();
        start = span.end;
        let (words, comment) = without_comment(line);
        let Some(first) = markdown::lines(words, 1).pop().filter(|it| it.heading().is_none()) else { continue };
        let text = words.strip_prefix("- ").or(first.item().map(|item| item.text)).unwrap_or(words).trim();
        let goes_on = file[start..].starts_with([' ', '\t'])
            && file[start..].lines().next().is_some_and(|it| !it.trim().is_empty());
        let noted = comment.filter(|(_, sum)| !goes_on && *sum == checksum(&one_line(text))).map(|(date, _)| date);
        facts.extend((!text.is_empty()).then_some(Fact { text, noted, span }));
    }
    facts
}

/// A line's words, and the date and checksum after them.
pub fn without_comment(line: &str) -> (&str, Option<(&str, &str)>) {
    let split = || {
        let (words, comment) = line.trim_end().strip_suffix(" -->")?.rsplit_once(" <!-- noted ")?;
        Some((words, Some(comment.split_once(' ')?)))
    };
    split().unwrap_or((line.trim_end(), None))
}

/// The line for `text`. It is the agent's own if it has the day on which it was `noted`.
pub fn line(text: &str, noted: Option<&str>) -> String {
    match noted {
        Some(date) => format!("- {text} <!-- noted {date} {} -->\n", checksum(text)),
        None => format!("- {text}\n"),
    }
}

/// The file as a prompt shows it, where the agent's own lines say that they are.
pub fn labelled(file: &str) -> String {
    let mut shown = file.to_owned();
    for Fact { text, noted, span } in facts(file).into_iter().rev() {
        let line = match noted {
            Some(date) => format!("- {text} {LABEL}{date})\n"),
            None => format!("{}\n", without_comment(&file[span.clone()]).0),
        };
        shown.replace_range(span, &line);
    }
    shown
}

/// `words` without the label that a model may have copied with them.
pub fn without_label(words: &str) -> &str {
    words.split_once(LABEL).map_or(words, |(words, _)| words.trim_end())
}
