//! The markers by which an agent keeps and retires its facts.
//!
//! A fact is in every later prompt, so only capitals in a heading or in bold count. `## Facts` heads many a report.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{is_any_marker, marker};
use crate::parse::markdown::{Line, lines};
use crate::parse::words::slug;

/// What a reply asks to have done with one fact.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FactChange {
    /// Retire the fact that has these words.
    Forget(String),
    /// Keep this one.
    Keep(String),
}

/// What a reply asks for. Retiring comes first, so that a correction cannot retire itself.
pub fn fact_changes(reply: &str) -> Vec<FactChange> {
    let lines = lines(reply, 1);
    let mut changes: Vec<FactChange> = marked(&lines).flat_map(|(changes, _)| changes).collect();
    changes.retain(|(FactChange::Forget(words) | FactChange::Keep(words))| !says_there_is_none(words));
    changes.sort_by_key(|change| matches!(change, FactChange::Keep(_)));
    changes.dedup();
    changes
}

/// Models fill in each marker that a format names, even with `None` or `N/A`.
fn says_there_is_none(words: &str) -> bool {
    static NONE: LazyLock<Regex> = LazyLock::new(|| {
        let none = "none|nothing|nil|n-?a|no|not-applicable|无|暂无|没有";
        let filler =
            "new|lasting|facts?|changes?|yet|needed|for|now|this|run|time|to|add|keep|note|record|forget|retire";
        Regex::new(&format!("^(({none})(-({filler}))*)?$")).expect("it is valid")
    });
    NONE.is_match(&slug(words))
}

/// `lines` less those that change facts.
pub(super) fn without<'a>(lines: &[Line<'a>]) -> Vec<Line<'a>> {
    let mut rest = lines.to_vec();
    for (_, span) in marked(lines).collect::<Vec<_>>().into_iter().rev() {
        rest.drain(span);
    }
    rest
}

pub(in crate::parse) fn is_fact_marker(line: &Line<'_>) -> bool {
    read(line).is_some()
}

type Change = fn(String) -> FactChange;

/// The kind of a marker, and the words on its line.
fn read<'a>(line: &Line<'a>) -> Option<(Change, &'a str)> {
    let text = line.prose().filter(|text| line.heading().is_some() || text.starts_with("**"))?;
    let bare = text.trim_start_matches(['#', '*', ' ']);
    let kinds: [(_, Change); 2] = [("FACT", FactChange::Keep), ("FORGET", FactChange::Forget)];
    let (_, change) = kinds.into_iter().find(|(name, _)| bare.starts_with(name) && marker(line, name).is_some())?;
    let (label, words) = text.split_once([':', '：']).unwrap_or((text, ""));
    // The bold may end before the colon, after it, or with the line.
    let is_bold = label.matches("**").count() == 1;
    let unbold = words.strip_prefix("**").or(words.strip_suffix("**")).filter(|_| is_bold);
    Some((change, unbold.unwrap_or(words).trim()))
}

/// Each marker's changes, with its lines. One with no words on its line takes the list or the paragraph under it.
fn marked<'l>(lines: &'l [Line<'_>]) -> impl Iterator<Item = (Vec<FactChange>, Range<usize>)> + 'l {
    lines.iter().enumerate().filter_map(|(at, line)| {
        let (change, words) = read(line)?;
        if !words.is_empty() {
            return Some((vec![change(words.to_owned())], at..at + 1));
        }
        let start = at + 1 + lines[at + 1..].iter().take_while(|line| line.text.trim().is_empty()).count();
        let is_text = |line: &&Line<'_>| line.prose().is_some() && line.heading().is_none() && !is_any_marker(line);
        let end = start + lines[start..].iter().take_while(is_text).count();
        let words = |item: &[Line<'_>]| {
            let texts = item.iter().map(|line| line.item().map_or(line.text.trim(), |item| item.text));
            change(texts.collect::<Vec<_>>().join(" "))
        };
        Some((lines[start..end].chunk_by(|_, next| next.item().is_none()).map(words).collect(), at..end))
    })
}
