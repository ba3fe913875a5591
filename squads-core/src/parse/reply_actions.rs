//! The markers by which a model that can only write text sends mail and works the task board.
//!
//! They follow the rules of [`markers`](super::markers), and must be in capitals even in a heading.

use std::ops::Range;

use super::markdown::{Line, lines, plain};
use super::markers::{is_fact_marker, joined, marker};
use crate::model::MailPriority;

/// What an agent is told. Spelled so that a model which copies it out has set no marker.
pub const FORMAT: &str = "To send mail, write a line `## MAIL: recipient | subject` and the message under it; \
    the recipient is an agent, or `human` for any person. For the task board, write a line \
    `## BOARD: add agent | title`, `## BOARD: claim id`, `## BOARD: done id | note` or `## BOARD: block id | reason`.";

/// The markers that end the text under another.
const MARKERS: [&str; 6] = ["MAIL", "BOARD", "MEMORY", "STATUS", "VERDICT", "HANDOFF"];

/// One thing that a reply asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are those of the operation")]
pub enum ReplyAction {
    /// [`MailSend`](crate::ops::MailSend).
    Mail { to: String, subject: String, priority: MailPriority, text: String },
    /// [`TaskAdd`](crate::ops::TaskAdd).
    Add { to: Option<String>, title: String, text: String },
    /// [`TaskClaim`](crate::ops::TaskClaim).
    Claim { id: String },
    /// [`TaskDone`](crate::ops::TaskDone).
    Done { id: String, note: Option<String> },
    /// [`TaskBlock`](crate::ops::TaskBlock).
    Block { id: String, reason: String },
    /// A marker line that says none of these.
    Unclear(String),
}

/// What a reply asks for, in order.
pub fn actions(reply: &str) -> Vec<ReplyAction> {
    if !reply.contains("MAIL") && !reply.contains("BOARD") {
        return Vec::new();
    }
    marked(&lines(reply, 1)).map(|(action, _)| action).collect()
}

/// The lines that each marker takes, with the text that it sends.
pub(super) fn spans<'l>(lines: &'l [Line<'_>]) -> impl Iterator<Item = Range<usize>> + 'l {
    marked(lines).filter_map(|(action, span)| match action {
        ReplyAction::Mail { .. } | ReplyAction::Add { .. } => Some(span),
        ReplyAction::Unclear(_) => None,
        _ => Some(span.start..span.start + 1),
    })
}

fn marked<'l>(lines: &'l [Line<'_>]) -> impl Iterator<Item = (ReplyAction, Range<usize>)> + 'l {
    lines.iter().enumerate().filter_map(|(at, line)| {
        let (to_send, to_post) = (in_capitals(line, "MAIL"), in_capitals(line, "BOARD"));
        let value = plain(to_send.or(to_post)?);
        let is_text =
            |line: &&Line<'_>| MARKERS.iter().all(|name| in_capitals(line, name).is_none()) && !is_fact_marker(line);
        let end = at + 1 + lines[at + 1..].iter().take_while(is_text).count();
        let text = joined(lines[at + 1..end].iter());
        let read = if to_send.is_some() { mail(&value, text) } else { board(&value, text) };
        Some((read.unwrap_or_else(|| ReplyAction::Unclear(line.text.trim().to_owned())), at..end))
    })
}

fn in_capitals<'a>(line: &Line<'a>, name: &str) -> Option<&'a str> {
    marker(line, name).filter(|_| line.text.trim_start_matches(['#', '*', ' ']).starts_with(name))
}

fn halves(value: &str) -> (&str, Option<&str>) {
    match value.split_once(['|', '｜']) {
        Some((first, rest)) => (first.trim(), Some(rest.trim()).filter(|rest| !rest.is_empty())),
        None => (value.trim(), None),
    }
}

fn mail(value: &str, text: String) -> Option<ReplyAction> {
    let (to, subject) = halves(value);
    let subject = subject?;
    let ranked = subject.rsplit_once('|').and_then(|(subject, word)| Some((subject, MailPriority::named(word)?)));
    let (subject, priority) = ranked.unwrap_or((subject, MailPriority::Normal));
    Some(ReplyAction::Mail { to: to.to_owned(), subject: subject.trim().to_owned(), priority, text })
}

fn board(value: &str, text: String) -> Option<ReplyAction> {
    let (command, words) = halves(value);
    let (verb, name) = command.split_once(' ').map_or((command, None), |(verb, name)| (verb, Some(name.trim())));
    let (name, words) = (name.map(str::to_owned), words.map(str::to_owned));
    Some(match verb.to_lowercase().as_str() {
        "add" => ReplyAction::Add { to: name, title: words?, text },
        "claim" => ReplyAction::Claim { id: name? },
        "done" => ReplyAction::Done { id: name?, note: words },
        "block" => ReplyAction::Block { id: name?, reason: words? },
        _ => return None,
    })
}
