//! The markers by which a model's reply steers a flow.
//!
//! Only a marker on a line of its own counts. One in a code fence, a quotation or an indented block
//! was quoted from somewhere, and prose never counts.

mod facts;
mod format;
mod status;
mod verdict;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

pub(super) use self::facts::is_fact_marker;
pub use self::facts::{FactChange, fact_changes};
pub use self::format::ReplyFormat;
pub(crate) use self::format::StrippedStream;
pub use self::status::{TurnEnd, gives_up, turn_end};
pub use self::verdict::{Verdict, verdict};
use super::fences::{Fence, fences};
use super::markdown::{Line, label, lines, plain};
use super::words::slug;
use crate::model::Tier;

/// Each of these ends the text under the one before, however deep its heading is.
const NAMES: [&str; 8] = ["MAIL", "BOARD", "STATUS", "VERDICT", "MEMORY", "FEEDBACK", "PRIORITIES", "BRIEFING"];

/// A task that a lead hands out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assignment {
    /// As the lead wrote it.
    pub agent: String,
    /// What to do.
    pub task: String,
    /// The tier of model that the lead chose.
    pub tier: Option<Tier>,
}

/// The lines `- worker: NAME | task: TEXT` of a reply's `plan` fences, or else of its own words.
pub fn assignments(reply: &str) -> Vec<Assignment> {
    let inside = |fence: Fence<'_>| reply[fence.range].split_once('\n').map(|(_, inside)| inside);
    let mut plans: Vec<&str> = fences(reply).filter(|fence| label(fence.opener) == "plan").filter_map(inside).collect();
    if plans.is_empty() {
        plans.push(reply);
    }
    let lines: Vec<_> = plans.into_iter().flat_map(|plan| lines(plan, 1)).collect();
    let goes_on = |_: &Line<'_>, next: &Line<'_>| {
        next.prose().is_some() && next.text.starts_with([' ', '\t']) && assignment(next).is_none()
    };
    let whole = |part: &[Line<'_>]| {
        let mut assignment = assignment(&part[0])?;
        assignment.task.extend(part[1..].iter().flat_map(|more| [" ", more.text.trim()]));
        Some(assignment)
    };
    lines.chunk_by(goes_on).filter_map(whole).collect()
}

fn assignment(line: &Line<'_>) -> Option<Assignment> {
    let text = own_words(line)?;
    let (who, what) = line.item().map_or(text, |item| item.text).split_once('|')?;
    let (tier, what) = match what.split_once('|').and_then(|(field, rest)| Some((field.split_once(':')?, rest))) {
        Some(((key, name), rest)) if label(key) == "tier" => {
            (Tier::ALL.into_iter().find(|it| it.name() == label(name)), rest)
        }
        _ => (None, what),
    };
    let ((role, agent), (key, task)) = (who.split_once([':', '：'])?, what.split_once([':', '：'])?);
    let task = task.strip_prefix("** ").unwrap_or(task).trim();
    let names_an_agent = ["worker", "scanner", "agent", "verifier"].contains(&plain(role).to_lowercase().as_str());
    (names_an_agent && label(key) == "task" && !task.is_empty()).then(|| Assignment {
        agent: plain(agent),
        task: task.to_owned(),
        tier,
    })
}

/// Whether a reply says that work remains: by its status, or by an `undone:` line under `## HANDOFF`.
pub fn leaves_work(reply: &str) -> bool {
    let is_undone = |line: &str| {
        line.split_once(':').is_some_and(|(key, what)| label(key) == "undone" && !says_there_is_none(what))
    };
    turn_end(reply) == Some(TurnEnd::Continue)
        || sections(reply, "HANDOFF").iter().any(|(_, text)| text.lines().any(is_undone))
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

/// What a reply asks to have remembered: the text under its last `## MEMORY`.
pub fn memory(reply: &str) -> Option<String> {
    sections(reply, "MEMORY").into_iter().rfind(|(value, _)| value.is_empty()).map(|(_, text)| text)
}

/// What follows a reply's last `## COMMIT:`, on that line or the next.
pub fn commit_subject(reply: &str) -> Option<&str> {
    let lines = lines(reply, 1);
    let (at, value) = lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, marker(line, "COMMIT")?)))?;
    let below = under(&lines, at, "COMMIT").iter().filter_map(|line| line.prose());
    [value].into_iter().chain(below).map(|text| text.trim_matches([' ', '"'])).find(|text| !text.is_empty())
}

/// The value of each `## NAME: value`, with the text under it. One with no text is left out.
pub fn sections<'a>(reply: &'a str, name: &str) -> Vec<(&'a str, String)> {
    let lines = lines(reply, 1);
    let section = |(at, line)| Some((marker(line, name)?, joined(under(&lines, at, name).iter())));
    lines.iter().enumerate().filter_map(section).filter(|(_, text)| !text.is_empty()).collect()
}

/// The lines that belong to the marker `name` on line `at`.
fn under<'l, 'a>(lines: &'l [Line<'a>], at: usize, name: &str) -> &'l [Line<'a>] {
    let depth = lines[at].heading().map_or(2, |(level, _)| level);
    let ends = |line: &Line<'_>| {
        NAMES.iter().chain([&name]).any(|name| marker(line, name).is_some())
            || line.heading().is_some_and(|(level, _)| level <= depth)
    };
    let rest = &lines[at + 1..];
    &rest[..rest.iter().position(ends).unwrap_or(rest.len())]
}

/// What a reply says to the rest of the team. That is its agent's own notes only if it has nothing else.
pub fn for_others(reply: &str) -> String {
    Some(for_anyone(reply)).filter(|text| !text.is_empty()).or_else(|| memory(reply)).unwrap_or_default()
}

/// All of a reply but its status, its commit's subject and the notes that its agent keeps for itself.
pub fn for_anyone(reply: &str) -> String {
    let mut lines = Vec::from_iter(status::without(&facts::without(&lines(reply, 1))).copied());
    if let Some(at) = lines.iter().rposition(|line| marker(line, "MEMORY").is_some_and(str::is_empty)) {
        lines.drain(at..=at + under(&lines, at, "MEMORY").len());
    }
    for at in (0..lines.len()).rev() {
        lines.drain(format::commit_at(&lines, at).unwrap_or_default());
    }
    lines.retain(|line| line.heading().is_some() || marker(line, "COMMIT").is_none_or(str::is_empty));
    joined(lines.iter())
}

/// The names after the last `## NAME:` of a reply, on that line or in a list under it.
pub fn listed(reply: &str, name: &str) -> Option<Vec<String>> {
    let lines = lines(reply, 1);
    let (at, value) = lines.iter().enumerate().rev().find_map(|(at, line)| Some((at, marker(line, name)?)))?;
    let below = lines[at + 1..].iter().filter(|line| line.prose().is_some()).map_while(|line| Some(line.item()?.text));
    let written: Vec<&str> =
        if value.is_empty() { below.collect() } else { value.split([',', '，', '、', '→']).collect() };
    let names = written.iter().map(|name| name.trim_matches([' ', '`', '*', '"', '[', ']', '.']).to_owned());
    Some(names.filter(|name| !name.is_empty()).collect::<Vec<_>>()).filter(|names| !names.is_empty())
}

/// A reply without its status markers, so that they steer nothing when it is read again.
pub fn without_status(reply: &str) -> String {
    joined(status::without(&lines(reply, 1)))
}

/// A reply without the markers that change its agent's facts.
pub fn without_facts(reply: &str) -> String {
    joined(facts::without(&lines(reply, 1)).iter())
}

pub(super) fn joined<'l, 'a: 'l>(lines: impl Iterator<Item = &'l Line<'a>>) -> String {
    lines.map(|line| line.text).collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// A line such as `**Verdict:** ❌ no`, in any letter case, or a heading with the value on the next line.
struct Labelled<'a> {
    name: &'a str,
    value: &'a str,
    /// The lines that it takes.
    span: Range<usize>,
}

impl<'a> Labelled<'a> {
    fn at(lines: &[Line<'a>], at: usize) -> Option<Self> {
        let line = &lines[at];
        let text = own_words(line).filter(|text| !text.starts_with(['>', '|', '"', '“']))?;
        let (name, value) = text.split_once([':', '：']).or(text.split_once(" - ")).unwrap_or((text, ""));
        let (name, value) = (bare(name), bare(value));
        // A list speaks of other things, unless it is in capitals as markers are.
        if line.item().is_some() && name.contains(|c: char| !c.is_ascii_uppercase()) {
            return None;
        }
        if !value.is_empty() {
            return Some(Self { name, value, span: at..at + 1 });
        }
        let next = (at + 1..lines.len()).take(3).find(|next| !lines[*next].text.trim().is_empty())?;
        let value = own_words(&lines[next]).filter(|text| lines[next].heading().is_none() && !text.starts_with('>'))?;
        Some(Self { name, value: bare(value), span: at..next + 1 })
    }
}

/// Without the emphasis, emoji and brackets around it. A question mark stays, since it takes a word back.
fn bare(text: &str) -> &str {
    let is_mark =
        |c: char| c.is_whitespace() || "*_`".contains(c) || !c.is_ascii() && !c.is_alphanumeric() && c != '？';
    text.trim_start_matches(|c: char| !c.is_alphanumeric()).trim_end_matches(is_mark)
}

/// What follows the first of `phrases` that `value` starts with, in any letter case and with `_` for a space.
fn after_any<'a>(value: &'a str, phrases: &str) -> Option<&'a str> {
    phrases.split('|').find_map(|phrase| {
        let (start, rest) = value.split_at_checked(phrase.len())?;
        let is_whole = !phrase.is_ascii() || !rest.starts_with(|c: char| c.is_ascii_alphanumeric());
        (start.replace(['_', '-'], " ").eq_ignore_ascii_case(phrase) && is_whole).then_some(rest)
    })
}

/// Whether `line` starts one of the sections that markers make.
fn is_any_marker(line: &Line<'_>) -> bool {
    NAMES.iter().chain(&["HANDOFF"]).any(|name| marker(line, name).is_some()) || is_fact_marker(line)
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
