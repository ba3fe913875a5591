//! The markers by which an agent keeps and retires its facts.
//!
//! A fact is in every later prompt, and many a report has `## Facts` or `**FACT:**`. So only `## FACT` counts anywhere.
//! The other ways in which models spell it count in the part that closes a reply.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{is_any_marker, marker, own_words, says_there_is_none};
use crate::parse::markdown::{Line, lines};
use crate::parse::words::terms;

/// What a reply asks to have done with one fact.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FactChange {
    /// Retire the fact that has these words.
    Forget(String),
    /// Both, or neither.
    Correct {
        /// Some words of the fact to retire.
        old: String,
        /// The one to keep in its place.
        new: String,
    },
    /// Keep this one.
    Keep(String),
}

/// What a reply asks for. Retiring comes first, and is a correction if a new fact shares words with it.
pub fn fact_changes(reply: &str) -> Vec<FactChange> {
    let (mut kept, mut retired) = (Vec::new(), Vec::new());
    for Marked { retires, texts, .. } in marked(&lines(reply, 1)) {
        let texts = texts.into_iter().filter(|text| !says_there_is_none(text));
        if retires { &mut retired } else { &mut kept }.extend(texts);
    }
    retired.dedup();
    kept.dedup();
    let mut kept = Vec::from_iter(kept.into_iter().map(|new| (terms(&new), new)));
    let mut changes = Vec::new();
    for old in retired {
        let own = terms(&old);
        let shared = kept.iter().map(|(words, _)| words.intersection(&own).count()).enumerate();
        changes.push(match shared.rev().filter(|(_, shared)| *shared > 0).max_by_key(|(_, shared)| *shared) {
            Some((at, _)) => FactChange::Correct { old, new: kept.remove(at).1 },
            None => FactChange::Forget(old),
        });
    }
    changes.extend(kept.into_iter().map(|(_, new)| FactChange::Keep(new)));
    changes
}

/// `lines` less those that change facts.
pub(super) fn without<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut rest = lines.to_vec();
    for span in spans(lines).rev() {
        rest.drain(span);
    }
    rest
}

/// The lines that each marker takes.
pub(super) fn spans(lines: &[Line<'_>]) -> impl DoubleEndedIterator<Item = Range<usize>> {
    marked(lines).into_iter().map(|marked| marked.span)
}

/// Whether `line` is a marker wherever it stands.
pub(in crate::parse) fn is_fact_marker(line: &Line<'_>) -> bool {
    Marker::on(line).is_some_and(|marker| marker.is_as_taught)
}

/// A line that may be a marker.
struct Marker<'a> {
    retires: bool,
    words: &'a str,
    is_as_taught: bool,
}

impl<'a> Marker<'a> {
    fn on(line: &Line<'a>) -> Option<Self> {
        static LABEL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"^[^\w>|"“]*(FACTS?|FORGET|Fact|Forget)( [0-9]+)?\** ?(?:[:：]|[-–—] |$)"#)
                .expect("it is valid")
        });
        let text = own_words(line).filter(|text| text.contains('F'))?;
        let found = LABEL.captures(text)?;
        let (label, name, is_heading) = (&found[0], &found[1], line.heading().is_some());
        // Bold or code may end before the colon, after it, or with the line.
        let open = ["**", "`"].into_iter().filter(|mark| label.matches(mark).count() == 1);
        let words = open.fold(text[label.len()..].trim(), |words, mark| {
            words.strip_prefix(mark).or(words.strip_suffix(mark)).unwrap_or(words).trim()
        });
        let is_as_taught = is_heading && ["FACT", "FORGET"].contains(&name) && found.get(2).is_none();
        let is_in_capitals = !name.contains(char::is_lowercase);
        let retires = name.eq_ignore_ascii_case("FORGET");
        (is_in_capitals || is_heading && !words.is_empty()).then_some(Self { retires, words, is_as_taught })
    }
}

/// A marker with the lines that belong to it.
struct Marked {
    retires: bool,
    texts: Vec<String>,
    span: Range<usize>,
}

/// One with no words on its line takes the list or the paragraph under it.
fn marked(lines: &[Line<'_>]) -> Vec<Marked> {
    let closing = closing_part(lines);
    let is_text = |line: &&Line<'_>| {
        line.prose().is_some() && line.heading().is_none() && !is_any_marker(line) && Marker::on(line).is_none()
    };
    let read = |(at, line): (usize, &Line<'_>)| {
        let Marker { retires, words, .. } = Marker::on(line).filter(|it| it.is_as_taught || at >= closing)?;
        if !words.is_empty() {
            let is_wrapped = |line: &&Line<'_>| is_text(line) && line.text.trim_start().starts_with(char::is_lowercase);
            let more = lines[at + 1..].iter().take_while(is_wrapped).map(|line| line.text.trim());
            let parts = Vec::from_iter([words].into_iter().chain(more));
            return Some(Marked { retires, texts: vec![parts.join(" ")], span: at..at + parts.len() });
        }
        let start = at + 1 + lines[at + 1..].iter().take_while(|line| line.text.trim().is_empty()).count();
        let end = start + lines[start..].iter().take_while(is_text).count();
        let words = |item: &[Line<'_>]| {
            Vec::from_iter(item.iter().map(|line| line.item().map_or(line.text.trim(), |item| item.text))).join(" ")
        };
        let texts = lines[start..end].chunk_by(|_, next| next.item().is_none()).map(words).collect();
        Some(Marked { retires, texts, span: at..end })
    };
    lines.iter().enumerate().filter_map(read).collect()
}

/// The line of `## MEMORY` or `## STATUS`, or of the markers just before that or before the end.
fn closing_part(lines: &[Line<'_>]) -> usize {
    let closes = |line: &Line<'_>| ["MEMORY", "STATUS"].iter().any(|name| marker(line, name).is_some());
    let end = lines.iter().position(closes).unwrap_or(lines.len());
    let body = lines[..end].iter().rposition(|line| !line.text.trim().is_empty() && Marker::on(line).is_none());
    // After a line such as `**MYTH:** …`, they are still part of the answer.
    let has_label =
        |line: &Line<'_>| line.heading().is_some() || [":**", "**:"].iter().any(|it| line.text.contains(it));
    body.map_or(0, |last| if has_label(&lines[last]) { end } else { last + 1 })
}
