//! How an agent says that its turn ended.
//!
//! `STATUS` in capitals is the marker that agents are asked for, and counts anywhere. In another spelling it may be
//! a part of the document that the agent wrote, so it counts only where a reply signs off.

use std::ops::Range;

use super::{Labelled, after_any, is_any_marker, own_words};
use crate::parse::front_matter::is_rule;
use crate::parse::markdown::{Line, lines};

const NAMES: &str = "status|final status|task status|overall status|状态";
const DONE: &str = "done|completed|complete|finished|successful|success|succeeded|ok|approved|完成|已完成";
const CONTINUE: &str = "continue|继续";
const BLOCKED: &str = "blocked|阻塞|受阻|被阻塞";
const FAILED: &str = "failed|failure|fail|error|incomplete|not done|not completed|aborted|失败|未完成";

/// How an agent ended its turn.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TurnEnd {
    Done,
    Continue,
    Blocked(String),
    /// It says so, or its status is none that is known. With that status.
    Failed(String),
}

impl TurnEnd {
    /// Whether the work was not done, and will not be.
    pub fn falls_short(&self) -> bool {
        matches!(self, Self::Blocked(_) | Self::Failed(_))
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
    let bare_block = || lines.iter().find_map(|line| own_words(line)?.strip_prefix("BLOCKED:"));
    marked.or_else(|| bare_block().map(|reason| TurnEnd::Blocked(reason.trim().to_owned())))
}

/// The lines that are no status.
pub(super) fn without<'l, 'a>(lines: &'l [Line<'a>]) -> impl Iterator<Item = &'l Line<'a>> {
    let mut is_status = vec![false; lines.len()];
    statuses(lines).for_each(|status| is_status[status.span].fill(true));
    lines.iter().zip(is_status).filter_map(|(line, is_status)| (!is_status).then_some(line))
}

fn statuses(lines: &[Line<'_>]) -> impl Iterator<Item = Status> {
    let first = lines.iter().position(|line| line.prose().is_some());
    let last_heading = lines.iter().rposition(|line| line.heading().is_some() && !is_any_marker(line));
    (0..lines.len()).filter_map(move |at| {
        let Labelled { name, value, span } =
            Labelled::at(lines, at).filter(|it| after_any(it.name, NAMES) == Some(""))?;
        let (line, known) = (&lines[at], known_end(value));
        let next = lines[span.end..].iter().find(|line| !line.text.trim().is_empty() && !is_rule(line.text));
        let ends_reply = next.is_none_or(is_any_marker);
        let is_marker = name == "STATUS" && !line.text.trim_start().starts_with('`');
        let is_shouted = value.len() > 1 && value.bytes().take(2).all(|byte| byte.is_ascii_uppercase());
        // Below `Order: A7`, a status is that order's.
        let is_a_field = at > 0
            && line.heading().is_none()
            && Labelled::at(lines, at - 1).is_some_and(|it| it.span.end == at && !it.name.contains(' '));
        let is_styled = is_shouted || line.text.trim_start().starts_with(['#', '*']);
        // "Status: blocked tickets fell" is a sentence.
        let signs_off = ends_reply
            && !is_a_field
            && (is_styled || value.split([',', '.', '-', '—', '(']).next().is_some_and(|it| !it.trim().contains(' ')));
        let counts = match known {
            Some(_) => is_marker || signs_off || is_shouted && (first == Some(at) || last_heading <= Some(at)),
            None if span.len() > 1 => false,
            None if is_marker => ends_reply || line.heading().is_some(),
            None => signs_off && is_styled,
        };
        counts.then(|| Status { end: known.unwrap_or_else(|| TurnEnd::Failed(value.to_owned())), is_marker, span })
    })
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
