//! How an agent says that its turn ended.
//!
//! `STATUS` in capitals is the marker that agents are asked for, and counts anywhere. In another spelling it may be
//! a part of the document that the agent wrote, so it counts only where a reply signs off.

use std::ops::Range;

use super::{Labelled, after_any, is_any_marker, own_words};
use crate::parse::front_matter::is_rule;
use crate::parse::markdown::{Line, lines};

const NAMES: &str = "status|final status|task status|overall status|状态";
const DONE: &str = "done|completed|complete|task completed|task complete|finished|successful|success|succeeded|ok|\
    approved|verified|passed|pass|fixed|resolved|implemented|完成|已完成|成功";
const CONTINUE: &str = "continue|继续";
const BLOCKED: &str = "blocked|阻塞|受阻|被阻塞";
const FAILED: &str = "failed|failure|fail|error|incomplete|partially|partial|partly|not done|not completed|unable|\
    could not|cannot|aborted|失败|未完成";

/// How an agent ended its turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnEnd {
    /// It has finished.
    Done,
    /// Work remains.
    Continue,
    /// It cannot go on, for this reason.
    Blocked(String),
    /// With the words that say so.
    Failed(String),
    /// A value that is none of the known ones, which counts as a failure.
    Unknown(String),
}

impl TurnEnd {
    /// Whether the work was not done, and will not be.
    pub fn falls_short(&self) -> bool {
        matches!(self, Self::Blocked(_) | Self::Failed(_) | Self::Unknown(_))
    }
}

struct Status {
    end: TurnEnd,
    is_marker: bool,
    span: Range<usize>,
}

/// The last status of a reply. The marker itself beats any other spelling.
pub fn turn_end(reply: &str) -> Option<TurnEnd> {
    let lines = lines(reply, 1);
    let marked = statuses(&lines).max_by_key(|status| status.is_marker).map(|status| status.end);
    let bare_block = || lines.iter().find_map(|line| own_words(line)?.trim_start_matches('*').strip_prefix("BLOCKED:"));
    marked.or_else(|| bare_block().map(|reason| TurnEnd::Blocked(reason.trim_matches(['*', ' ']).to_owned())))
}

/// Whether the marker itself says that the work was not done. For a reply that is a document, and was asked for none.
pub fn gives_up(reply: &str) -> bool {
    let last = statuses(&lines(reply, 1)).filter(|status| status.is_marker).last();
    last.is_some_and(|status| matches!(status.end, TurnEnd::Blocked(_) | TurnEnd::Failed(_)))
}

/// The lines that are no status.
pub(super) fn without<'l, 'a>(lines: &'l [Line<'a>]) -> impl Iterator<Item = &'l Line<'a>> {
    let mut is_status = vec![false; lines.len()];
    spans(lines).for_each(|span| is_status[span].fill(true));
    lines.iter().zip(is_status).filter_map(|(line, is_status)| (!is_status).then_some(line))
}

/// The lines that each status takes.
pub(super) fn spans(lines: &[Line<'_>]) -> impl Iterator<Item = Range<usize>> {
    statuses(lines).map(|status| status.span)
}

fn statuses(lines: &[Line<'_>]) -> impl Iterator<Item = Status> {
    let first = lines.iter().position(|line| line.prose().is_some());
    let last_heading = lines.iter().rposition(|line| line.heading().is_some() && !is_any_marker(line));
    let labelled = (0..lines.len()).filter_map(|at| Labelled::at(lines, at));
    let labelled: Vec<_> = labelled.filter(|it| after_any(it.name, NAMES) == Some("")).collect();
    // A document with several tells of several things.
    let is_the_only_one = labelled.len() == 1;
    labelled.into_iter().filter_map(move |Labelled { name, value, span }| {
        let (at, known) = (span.start, known_end(value));
        let (line, is_heading) = (&lines[at], lines[at].heading().is_some());
        let next = lines[span.end..].iter().find(|line| !line.text.trim().is_empty() && !is_rule(line.text));
        let ends_reply = next.is_none_or(is_any_marker);
        let is_marker = name == "STATUS" && !line.text.trim_start().starts_with('`');
        let is_shouted = value.len() > 1 && value.bytes().take(2).all(|byte| byte.is_ascii_uppercase());
        // Below `Order: A7` or `### Ticket 7`, a status is that thing's.
        let is_a_field = at > 0 && !is_heading && Labelled::at(lines, at - 1).is_some_and(|it| it.span.end == at);
        let above = lines[..at].iter().rfind(|line| !line.text.trim().is_empty());
        let is_of_a_section = above.is_some_and(|line| line.heading().is_some());
        // "Status: blocked tickets fell" and "Status: error handling added" are sentences.
        let is_a_word = is_shouted || [DONE, CONTINUE, BLOCKED, FAILED].iter().any(|words| ends_clause(value, words));
        let counts = match &known {
            Some(_) if is_marker => true,
            Some(_) if is_a_field || !is_a_word => false,
            Some(_) if ends_reply || is_shouted && (first == Some(at) || last_heading <= Some(at)) => true,
            Some(end) => end.falls_short() && is_the_only_one && !is_heading && !is_of_a_section,
            None if span.len() > 1 => false,
            None if is_marker => ends_reply || is_heading,
            None => is_shouted && ends_reply && !is_a_field,
        };
        counts.then(|| Status { end: known.unwrap_or_else(|| TurnEnd::Unknown(value.to_owned())), is_marker, span })
    })
}

/// Whether `value` starts with one of `words`, and no further word follows that without a mark between them.
fn ends_clause(value: &str, words: &str) -> bool {
    after_any(value, words).is_some_and(|rest| !rest.trim_start_matches([' ', '*']).starts_with(char::is_alphanumeric))
}

fn known_end(value: &str) -> Option<TurnEnd> {
    // A model that copies out the choices has not chosen.
    let is_chosen = |rest: &&str| {
        let rest = rest.trim_start_matches([' ', ',', '*', '`']);
        !rest.starts_with(['|', '/', '?']) && !rest.starts_with("or ")
    };
    if let Some(reason) = after_any(value, BLOCKED) {
        return Some(TurnEnd::Blocked(reason.trim_matches([' ', ':', '：', '-', '—', '*', '`']).to_owned()));
    }
    [(FAILED, TurnEnd::Failed(value.to_owned())), (CONTINUE, TurnEnd::Continue), (DONE, TurnEnd::Done)]
        .into_iter()
        .find_map(|(words, end)| after_any(value, words).filter(is_chosen).map(|_| end))
}
