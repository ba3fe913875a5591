//! Which markers a turn is asked for, and its answer without them.

use std::ops::Range;

use super::{facts, is_any_marker, marker, status, under};
use crate::model::Agent;
use crate::parse::markdown::{Line, lines};
use crate::parse::reply_actions;

// Both are spelled so that a model which copies them out has set no marker.
const MEMORY: &str = " Under `## MEMORY`, note briefly where the work stands. A rule or preference that stays true is \
    a fact instead: a line `## FACT: ` and one sentence in your last reply puts it in all your later prompts, and a \
    line `## FORGET: ` and its words retires it.";
const STATUS: &str = " End with a line `## STATUS: ` and DONE, or CONTINUE if work remains, or BLOCKED and the reason.";

/// The markers that are meant for squads, and not for whoever gets the answer.
const PRIVATE: [&str; 7] = ["STATUS", "MEMORY", "FACT", "FORGET", "COMMIT", "MAIL", "BOARD"];

/// The markers that a turn is asked for. The default is none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReplyFormat {
    /// `## MEMORY`, `## FACT:` and `## FORGET:`.
    pub memory: bool,
    /// `## STATUS:`.
    pub status: bool,
}

impl ReplyFormat {
    /// Notes for memory, and a status.
    pub const FULL: Self = Self { memory: true, status: true };
    /// Only notes for memory.
    pub const NOTES: Self = Self { memory: true, status: false };

    /// The markers that `agent` is asked for when it runs alone, in a run that `remembers` or does not.
    pub fn solo(agent: &Agent, remembers: bool) -> Self {
        Self { memory: true, status: agent.reports_status }.suited_to(agent, remembers)
    }

    /// Those of these markers that `agent` can use, in a run that `remembers` or does not.
    #[must_use]
    pub fn suited_to(self, agent: &Agent, remembers: bool) -> Self {
        match agent.answers_in_json() {
            true => Self::default(),
            false => Self { memory: self.memory && agent.memory && remembers, ..self },
        }
    }

    /// The paragraph that asks for them, which stands before a task.
    pub fn instructions(self) -> String {
        let asked = |is_asked, words| if is_asked { words } else { "" };
        match self == Self::default() {
            true => String::new(),
            false => {
                ["Reply with your result.", asked(self.memory, MEMORY), asked(self.status, STATUS), "\n\n"].concat()
            }
        }
    }

    /// Those that are read in the answer of `agent` alone. If it reports a status, one counts after JSON too.
    #[must_use]
    pub fn read_for(self, agent: &Agent) -> Self {
        Self { status: self.status || agent.reports_status, ..self }
    }

    /// `reply` as its caller gets it: without these markers, and otherwise byte for byte.
    ///
    /// What was not asked for is no marker. `## STATUS: FAILED` may be about a payment.
    pub fn strip(self, reply: &str) -> String {
        let (lines, mut spans) = (lines(reply, 1), Vec::new());
        if self.status {
            spans.extend(status::spans(&lines).chain((0..lines.len()).filter_map(|at| commit_at(&lines, at))));
        }
        if self.memory {
            spans.extend(facts::spans(&lines).chain(reply_actions::spans(&lines)).chain(notes(&lines)));
        }
        if spans.is_empty() {
            return reply.to_owned();
        }
        let mut is_kept = vec![true; lines.len()];
        spans.into_iter().for_each(|span| is_kept[span].fill(false));
        let kept = reply.split_inclusive('\n').zip(is_kept).filter_map(|(line, is_kept)| is_kept.then_some(line));
        kept.collect::<String>().trim_start_matches(['\r', '\n']).trim_end().to_owned()
    }
}

pub(super) fn commit_at(lines: &[Line<'_>], at: usize) -> Option<Range<usize>> {
    let subject =
        marker(&lines[at], "COMMIT").filter(|_| lines[at].heading().is_some() && is_in_capitals(&lines[at]))?;
    let below = || under(lines, at, "COMMIT").iter().position(|line| line.prose().is_some());
    Some(at..at + 1 + subject.is_empty().then(below).flatten().map_or(0, |blank| blank + 1))
}

/// The sections of notes for memory. One that stands among others like it is a part of the answer, as of a laptop.
fn notes(lines: &[Line<'_>]) -> impl Iterator<Item = Range<usize>> {
    let own = || lines.iter().filter(|line| line.prose().is_some() && !is_any_marker(line));
    let is_label = |line: &Line<'_>| is_in_capitals(line) && line.text.contains([':', '：', '*']);
    let (has_headings, has_labels) = (own().any(|line| line.heading().is_some()), own().any(is_label));
    let last = lines.iter().rposition(|line| marker(line, "MEMORY").is_some());
    lines.iter().enumerate().filter_map(move |(at, line)| {
        let is_bare = marker(line, "MEMORY")?.is_empty();
        let end = at + 1 + under(lines, at, "MEMORY").len();
        let next = lines.get(end).filter(|next| !is_any_marker(next));
        let is_notes = match (line.heading().is_some(), is_in_capitals(line)) {
            (true, true) if is_bare => !next.is_some_and(is_in_capitals),
            _ if last != Some(at) => false,
            (true, is_in_capitals) => (is_bare || is_in_capitals) && !has_headings,
            (false, _) => is_bare && next.is_none() && !has_labels,
        };
        is_notes.then_some(at..end)
    })
}

/// Whether the words of `line` are in capitals, up to its first colon.
fn is_in_capitals(line: &Line<'_>) -> bool {
    let name = line.text.split([':', '：']).next().unwrap_or_default();
    name.contains(char::is_uppercase) && !name.contains(char::is_lowercase)
}

/// Passes on the pieces of a streamed reply, up to the first line that may be a marker. The rest waits for the whole.
#[derive(Default)]
pub(crate) struct StrippedStream {
    reply: String,
    /// How much of it has been passed on.
    passed: usize,
    /// Where the first line starts that is not known to be plain text.
    unchecked: usize,
}

impl StrippedStream {
    pub fn push(&mut self, piece: &str) -> &str {
        self.reply.push_str(piece);
        let end = loop {
            let rest = &self.reply[self.unchecked..];
            match rest.find('\n') {
                _ if may_be_marker(rest) => break self.unchecked,
                Some(length) => self.unchecked += length + 1,
                None => break self.reply.len(),
            }
        };
        // Blank lines before a marker go with it.
        let end = self.reply[..end].trim_end().len().max(self.passed);
        &self.reply[std::mem::replace(&mut self.passed, end)..end]
    }

    /// What is left to pass on, now that the reply is whole.
    pub fn finish(self, format: ReplyFormat) -> String {
        format.strip(&self.reply).strip_prefix(&self.reply[..self.passed]).unwrap_or_default().to_owned()
    }
}

/// Whether the line that `text` starts with is a marker, or may turn out to be one.
fn may_be_marker(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '\n');
    PRIVATE.iter().any(|name| match text.split_at_checked(name.len()) {
        Some((word, rest)) => {
            let is_a_label = rest.is_empty() || rest.starts_with([':', '：', '*', '\r', '\n']);
            word == *name || word.eq_ignore_ascii_case(name) && is_a_label
        }
        None => name.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text)),
    })
}
