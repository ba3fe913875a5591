//! Keeps a conversation within its model's window.
//!
//! Nothing is touched while all fits, so that each request extends the last and providers' caches hit.
//! Then the prompt gives up to half of the room, old tool results shrink and the oldest rounds go, until
//! the conversation has room to grow for many turns. At last the newest results are cut, only as far as they must be.

use std::ops::Range;
use std::sync::Arc;

use super::prompt::prompt_ceiling;
use super::tool_use::ToolResult;
use super::turn::Turn;
use crate::context::{self, Keep, Layer};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::{Message, Speaker};
use crate::tool::{Page, ResultNotes};
use crate::tools::{ToolOutcome, numbered};

/// One tool result takes at most this many tokens, or a third of the room.
const LONGEST_RESULT: usize = 12_000;
/// What is left of an old result.
const STUB_TOKENS: usize = 80;
/// What a chat template adds to each further message, generously.
const MESSAGE_TOKENS: usize = 16;
/// No text has this many bytes in a token, so a longer one need not be counted to know that it is too long.
const MOST_BYTES_PER_TOKEN: usize = 128;

impl Turn<'_> {
    /// The most tokens that the prompt, the tools and the conversation take together.
    pub fn request_tokens(&self) -> usize {
        let later = self.request.messages.iter().skip(1).map(|message| self.size_of(message));
        self.summary.prompt_tokens + self.tool_tokens + self.attachment_tokens() + later.sum::<usize>()
    }

    /// Compiles the prompt for the room that the tools leave. If it needs their room too, they go.
    pub fn fit_prompt(&mut self) -> Result<()> {
        let room = self.room.saturating_sub(self.attachment_tokens());
        match self.compile_within(room.saturating_sub(self.tool_tokens)) {
            Err(error) if error.kind() == ErrorKind::Usage && self.tool_tokens > 0 && !self.has_used_tools() => {
                self.compile_within(room)?;
                self.go_without_tools("its window has no room for them")
                    .map_err(|error| error.with_kind(ErrorKind::Usage))
            }
            compiled => compiled,
        }
    }

    /// Takes note that the model found the request too long, since its count or its window is not what we took it for.
    pub fn lower_room(&mut self, window: Option<usize>) {
        self.window = window.unwrap_or(self.window).min(self.window);
        let (room, sent) = (prompt_ceiling(&self.run.store().settings, self.window), self.request_tokens());
        self.room = if room < sent { room } else { self.tool_tokens + (sent - self.tool_tokens) * 2 / 3 };
        let (agent, room) = (&self.spec.agent, self.room);
        self.run.notice(format!("{agent}: the model found the prompt too long, so it is fitted to {room} tokens"));
    }

    /// Makes the request fit.
    pub fn make_room(&mut self) -> Result<()> {
        if self.excess() == 0 {
            return Ok(());
        }
        if self.request.messages.len() == 1 {
            self.fit_prompt().map_err(|error| error.with_kind(ErrorKind::Failed))?;
            return self.show_prompt();
        }
        self.run
            .notice(format!("{}: the conversation outgrew the window, so its older parts are cut", self.spec.agent));
        // Pinned layers may not fit in half.
        let half = self.room.saturating_sub(self.tool_tokens) / 2;
        let mut ceilings = [half, half * 3 / 2].into_iter();
        if ceilings.any(|ceiling| ceiling < self.summary.prompt_tokens && self.compile_within(ceiling).is_ok()) {
            self.show_prompt()?;
        }
        let newest = |messages: &[Message]| messages.iter().rposition(|it| it.role == Speaker::Assistant).unwrap_or(0);
        let well_under = self.room * 3 / 5;
        self.shrink_results(0..newest(&self.request.messages), STUB_TOKENS, well_under)?;
        let goal = if self.excess() > 0 { well_under } else { self.room };
        while let Some(round) = oldest_round(&self.request.messages).filter(|_| self.request_tokens() > goal) {
            self.request
                .messages
                .drain(round)
                .filter_map(|gone| gone.tool_call_id)
                .for_each(|id| Arc::make_mut(&mut self.seen).forget(&id));
        }
        let results = newest(&self.request.messages) + 1..self.request.messages.len();
        let taken: usize = self.request.messages[results.clone()].iter().map(|it| self.count(&it.content)).sum();
        self.shrink_results(results.clone(), taken.saturating_sub(self.excess()) / results.len().max(1), self.room)?;
        match self.excess() {
            0 => Ok(()),
            _ => Err(Error::failed(format!("the last turn of {} does not fit its model's window", self.spec.agent))
                .with_hint("use a model with a larger window")),
        }
    }

    /// A tool's result, cut if it is long. What it shows of a file is cut with it.
    pub fn fitted(&self, ToolOutcome { mut output, notes, .. }: ToolOutcome) -> Result<ToolResult> {
        let ResultNotes { keep, page, mut seen_lines, attachments, .. } = notes;
        let limit = (self.room.saturating_sub(self.tool_tokens) / 3).min(LONGEST_RESULT);
        let cut = match page.map(|_| Keep::Head).or(keep) {
            Some(keep) => self.cut(&output.text, keep, limit)?,
            None => self.cut_middle(&output.text, limit)?,
        };
        if let Some(mut cut) = cut {
            if let Some(page) = page {
                let (whole, way_on) = way_on(page, &output.text, &cut);
                cut += &way_on;
                seen_lines.iter_mut().for_each(|it| it.lines.end = it.lines.end.min(page.line - 1 + whole));
            }
            output.text = cut;
        }
        Ok(ToolResult { output, seen_lines, attachments, is_masked: false })
    }

    /// One end of `text` in `limit` tokens, unless it fits as it is.
    pub fn cut(&self, text: &str, keep: Keep, limit: usize) -> Result<Option<String>> {
        (!self.fits(text, limit)).then(|| self.end_of(text, keep, limit)).transpose()
    }

    /// Both ends of `text` in `limit` tokens, unless it fits as it is. A program's first error and its summary lie there.
    pub fn cut_middle(&self, text: &str, limit: usize) -> Result<Option<String>> {
        let ends = || Ok(self.end_of(text, Keep::Head, limit / 2)? + &self.end_of(text, Keep::Tail, limit / 2)?);
        (!self.fits(text, limit)).then(ends).transpose()
    }

    fn fits(&self, text: &str, limit: usize) -> bool {
        text.len() <= limit * MOST_BYTES_PER_TOKEN && self.count(text) <= limit
    }

    fn end_of(&self, text: &str, keep: Keep, limit: usize) -> Result<String> {
        let cut = context::fit(&[Layer::new("Part of the output", text).keep(keep)], limit, &self.request.model)?.text;
        Ok(if cut.is_empty() { "[cut]".to_owned() } else { cut })
    }

    /// Cuts the tool results among these messages, oldest first, until the request takes no more than `goal`.
    fn shrink_results(&mut self, among: Range<usize>, limit: usize, goal: usize) -> Result<()> {
        for index in among {
            let is_over = self.request_tokens() > goal;
            let message = &mut self.request.messages[index];
            if message.role == Speaker::Tool && is_over && !std::mem::take(&mut message.attachments).is_empty() {
                message.content = "[The file was taken out to make room.]".to_owned();
            }
            let message = &self.request.messages[index];
            if message.role == Speaker::Tool
                && self.request_tokens() > goal
                && let Some(cut) = self.cut(&message.content, Keep::Head, limit)?
            {
                Arc::make_mut(&mut self.seen).forget(message.tool_call_id.as_deref().unwrap_or_default());
                self.request.messages[index].content = cut;
            }
        }
        Ok(())
    }

    fn compile_within(&mut self, ceiling: usize) -> Result<()> {
        self.spec.ceiling = Some(ceiling);
        self.prompt = self.run.host.compile_once(&self.spec)?;
        Ok(())
    }

    fn excess(&self) -> usize {
        self.request_tokens().saturating_sub(self.room)
    }

    fn size_of(&self, Message { content, tool_calls, provider_turn, .. }: &Message) -> usize {
        let calls = if tool_calls.is_empty() { 0 } else { self.count(&serde_json::json!(tool_calls).to_string()) };
        let with_reasoning = provider_turn.as_ref().map_or(0, |own| own.tokens as usize);
        (self.count(content) + calls).max(with_reasoning) + MESSAGE_TOKENS
    }
}

/// How many lines of `text` stand whole in its `cut`, and how the model gets what follows.
fn way_on(page: Page, text: &str, cut: &str) -> (usize, String) {
    let blank = text.lines().take_while(|line| line.trim().is_empty()).count();
    let kept = || cut.lines().skip(1).skip_while(|line| line.trim().is_empty());
    let whole = kept().zip(text.lines().skip(blank)).take_while(|(a, b)| a.trim() == b.trim()).count();
    let of_first_line = kept().next().and_then(numbered::split).map(|(_, shown)| shown.chars().count());
    let way_on = match page.column.zip(of_first_line).filter(|_| whole == 0) {
        Some((column, shown)) => Page::go_on(page.all_lines, page.line, Some(column + shown)),
        None => Page::go_on(page.all_lines, page.line + blank + whole.max(1), None),
    };
    (blank + whole, way_on)
}

/// The oldest reply with what answered it. The prompt, the last reply and the user's last words are in none.
fn oldest_round(messages: &[Message]) -> Option<Range<usize>> {
    let last_words = messages.iter().rposition(|message| message.role == Speaker::User)?;
    let next_reply = |after: usize| (after + 1..messages.len()).find(|at| messages[*at].role == Speaker::Assistant);
    let before = next_reply(1).filter(|end| *end < last_words).map(|end| 1..end);
    before.or_else(|| Some(last_words + 1..next_reply(last_words + 1)?))
}
