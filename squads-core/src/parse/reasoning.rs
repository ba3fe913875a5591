//! Takes out of a reply the reasoning that a server left in its text.

use std::borrow::Cow;
use std::ops::Range;

use super::fences::fences;

/// What opens and what closes reasoning in the chat templates of open models.
const MARKS: [(&str, &str); 13] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|start|>assistant<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<|channel|>analysis", "<|channel|>final<|message|>"),
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<scratchpad>", "</scratchpad>"),
];
/// So many of the last marks could be tags of a document too, and count only at the start.
const ORDINARY_TAGS: usize = 3;
/// What some templates put around the answer that follows.
const ANSWER_MARKS: [(&str, &str); 3] = [
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|channel|>final<|message|>", "<|return|>"),
];

/// `reply` without its reasoning. One that never ends its reasoning has not answered. A mark in code is only quoted.
pub fn without_reasoning(reply: &str) -> Cow<'_, str> {
    let mut answer = after_unopened(reply).unwrap_or(reply);
    while let Some((start, closer)) = opening(answer) {
        answer = find(&answer[start..], closer).map_or("", |at| answer[start + at + closer.len()..].trim_start());
    }
    for (opener, closer) in ANSWER_MARKS {
        answer = answer.strip_prefix(opener).map_or(answer, |rest| rest.trim().trim_end_matches(closer).trim_end());
    }
    let blocks = later_blocks(answer);
    if blocks.is_empty() {
        return answer.into();
    }
    let starts = [0].into_iter().chain(blocks.iter().map(|block| block.end));
    let ends = blocks.iter().map(|block| block.start).chain([answer.len()]);
    starts.zip(ends).map(|(start, end)| &answer[start..end]).collect::<String>().trim_end().to_owned().into()
}

/// Passes on the pieces of a streamed reply, but for reasoning at its start.
#[derive(Default)]
pub struct AnswerStream {
    held: String,
    /// What will end the reasoning that is going on.
    closer: Option<&'static str>,
    has_begun: bool,
}

impl AnswerStream {
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(if self.held.is_empty() && !self.has_begun { piece.trim_start() } else { piece });
        while !self.has_begun {
            match (self.closer, opening(&self.held)) {
                (Some(closer), _) => {
                    let found = find(&self.held, closer);
                    let done = found.map_or(self.held.len().saturating_sub(closer.len()), |at| at + closer.len());
                    self.held.drain(..self.held.floor_char_boundary(done));
                    if found.is_none() {
                        return String::new();
                    }
                    (self.closer, self.held) = (None, self.held.trim_start().to_owned());
                }
                (None, Some((_, closer))) => self.closer = Some(closer),
                (None, None) if MARKS.iter().any(|(opener, _)| opener.starts_with(self.held.trim_start())) => {
                    return String::new();
                }
                (None, None) => self.has_begun = true,
            }
        }
        std::mem::take(&mut self.held)
    }
}

/// Where the reasoning that `text` opens with starts, and what closes it.
fn opening(text: &str) -> Option<(usize, &'static str)> {
    let start = text.len() - text.trim_start().len();
    let opens = |opener: &str| text[start..].get(..opener.len()).is_some_and(|it| it.eq_ignore_ascii_case(opener));
    MARKS.iter().find(|(opener, _)| opens(opener)).map(|(opener, closer)| (start + opener.len(), *closer))
}

fn find(text: &str, mark: &str) -> Option<usize> {
    text.as_bytes().windows(mark.len()).position(|window| window.eq_ignore_ascii_case(mark.as_bytes()))
}

/// What follows reasoning that only closes, since the template itself opened it.
fn after_unopened(reply: &str) -> Option<&str> {
    MARKS[..MARKS.len() - ORDINARY_TAGS].iter().find_map(|(opener, closer)| {
        let (before, after) = reply.split_once(closer)?;
        // Reasoning ends with a sentence, or a blank line follows it. A mark that a text only names does neither.
        let ends_a_sentence = before.trim_end_matches('\n').ends_with(['.', '!', '?', '。', '！', '？']);
        let is_in_a_sentence = !ends_a_sentence && !before.trim().is_empty() && !after.starts_with("\n\n");
        let is_code = || fences(reply).any(|fence| fence.is_closed && fence.range.contains(&before.len()));
        (!before.contains(opener) && !is_in_a_sentence && !is_code()).then(|| after.trim_start())
    })
}

/// The reasoning that starts on a later line, outside code, in order.
fn later_blocks(answer: &str) -> Vec<Range<usize>> {
    let (mut blocks, mut code, mut at) = (Vec::new(), fences(answer).peekable(), 0);
    while at < answer.len() {
        while code.next_if(|fence| fence.range.end <= at).is_some() {}
        let rest = &answer[at..];
        let opens = |(opener, closer): &&(&str, &str)| {
            let inside = rest.strip_prefix(opener).filter(|inside| !inside.starts_with(' '));
            inside.is_some_and(|inside| inside.starts_with('\n') || inside.contains(closer))
        };
        let marks = MARKS[..MARKS.len() - ORDINARY_TAGS].iter().find(opens);
        match marks.filter(|_| code.peek().is_none_or(|fence| at < fence.range.start)) {
            Some((_, closer)) => {
                let after = rest.split_once(closer).map_or("", |(_, after)| after.trim_start());
                blocks.push(at..answer.len() - after.len());
                at = answer.len() - after.len();
            }
            None => at += rest.find('\n').map_or(rest.len(), |end| end + 1),
        }
    }
    blocks
}
