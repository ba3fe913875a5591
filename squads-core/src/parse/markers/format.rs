//! Which markers a turn is asked for, and its answer without them.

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

    /// `reply` as its caller gets it: without the markers that are meant for squads, and otherwise byte for byte.
    ///
    /// A marker that was not asked for counts only as a heading in capitals. `Status: failed` may be about a payment.
    pub fn strip(self, reply: &str) -> String {
        let lines = lines(reply, 1);
        let is_heading = |at: usize, name| lines[at].heading().is_some() && is_in_capitals(&lines[at], name);
        let mut spans =
            Vec::from_iter(status::spans(&lines).filter(|it| self.status || is_heading(it.start, "STATUS")));
        spans.extend(facts::spans(&lines).filter(|it| self.memory || facts::is_fact_marker(&lines[it.start])));
        spans.extend(reply_actions::spans(&lines).filter(|it| self.memory || lines[it.start].heading().is_some()));
        for (at, line) in lines.iter().enumerate() {
            if marker(line, "MEMORY").is_some() {
                let end = at + 1 + under(&lines, at, "MEMORY").len();
                // In the middle of an answer, `## Memory` may be about a laptop.
                let is_last = marker(line, "MEMORY") == Some("") && lines.get(end).is_none_or(is_any_marker);
                let is_meant = self.memory && (is_last || is_in_capitals(line, "MEMORY"));
                spans.extend((is_meant || is_heading(at, "MEMORY")).then_some(at..end));
            } else if let Some(subject) = marker(line, "COMMIT").filter(|_| is_heading(at, "COMMIT")) {
                spans.push(at..at + 1 + if subject.is_empty() { under(&lines, at, "COMMIT").len() } else { 0 });
            }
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

fn is_in_capitals(line: &Line<'_>, name: &str) -> bool {
    line.text.trim_start_matches(['#', '*', ' ']).starts_with(name)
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
