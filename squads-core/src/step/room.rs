//! Keeps a conversation within its working limit and its model's window.
//!
//! Nothing is touched while all fits, so that each request extends the last and providers' caches hit. Then the older
//! rounds go in one large cut, which leaves room to grow for many turns. Only the window can force more: the prompt gives
//! up to half of it, and at last the newest results are shortened, as far as they must be.

use super::cuts::{Cut, Notes};
use super::prompt::prompt_ceiling;
use super::tool_use::ToolResult;
use super::turn::Turn;
use crate::context::Keep;
use crate::context::conversation::{Goal, MESSAGE_TOKENS, MessageSize, both_ends, end_of, fair_cap, to_drop};
use crate::error::{Error, ErrorKind, Result};
use crate::provider::{Message, Speaker};
use crate::tool::{Page, ResultNotes};
use crate::tools::{ReadAgain, ToolOutcome, numbered};

/// One tool result takes at most this many tokens, or a third of the room.
const LONGEST_RESULT: usize = 12_000;
const DEFAULT_WORKING_LIMIT: usize = 100_000;
/// So many of the latest rounds outlast a cut, unless they would leave little room to grow.
const LATEST_ROUNDS: usize = 3;
/// What the notes on a cut get in a small window, if that is at most a fifth of the conversation's room.
const SHORT_NOTES: usize = 600;
/// What the line takes that says where the whole of a shortened result is, generously.
const POINTER_TOKENS: usize = 40;
/// No text has this many bytes in a token, so a longer one need not be counted to know that it is too long.
const MOST_BYTES_PER_TOKEN: usize = 128;

impl Turn<'_> {
    /// The most tokens that the prompt, the tools and the conversation take together.
    pub fn request_tokens(&self) -> usize {
        let later = self.request.messages.iter().skip(1).map(|message| self.size_of(message));
        let opening = self.summary.prompt_tokens + self.count(&self.cuts.notes.text);
        opening + self.tool_tokens + self.attachment_tokens() + later.sum::<usize>()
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
        let (room, sent) = (prompt_ceiling(self.run.output_limit(), self.window), self.request_tokens());
        self.room = if room < sent { room } else { self.tool_tokens + (sent - self.tool_tokens) * 2 / 3 };
        let (agent, room) = (&self.spec.agent, self.room);
        self.run.notice(format!("{agent}: the model found the prompt too long, so it is fitted to {room} tokens"));
    }

    /// Makes the request for the reply `key` fit.
    pub async fn make_room(&mut self, key: &str) -> Result<()> {
        if self.request.messages.len() == 1 {
            if self.excess() > 0 {
                self.fit_prompt().map_err(|error| error.with_kind(ErrorKind::Failed))?;
                self.show_prompt()?;
            }
            return Ok(());
        }
        if self.excess() > 0 {
            // Pinned layers may not fit in half.
            let half = self.room.saturating_sub(self.tool_tokens) / 2;
            let mut ceilings = [half, half * 3 / 2].into_iter();
            if ceilings.any(|ceiling| ceiling < self.summary.prompt_tokens && self.compile_within(ceiling).is_ok()) {
                self.show_prompt()?;
            }
        }
        self.drop_older_rounds(key).await?;
        self.shorten_newest_results(key).await?;
        if self.excess() > 0 && !self.cuts.notes.text.is_empty() {
            let notes = Notes { text: String::new(), ..self.cuts.notes.clone() };
            self.make_cut(key, Cut { notes, ..Cut::default() }).await?;
        }
        match self.excess() {
            0 => Ok(()),
            _ => Err(Error::failed(format!("the last turn of {} does not fit its model's window", self.spec.agent))
                .with_hint("use a model with a larger window")),
        }
    }

    /// The large cut, if the conversation has outgrown its room.
    async fn drop_older_rounds(&mut self, key: &str) -> Result<()> {
        let messages = &self.request.messages;
        let fixed = self.summary.prompt_tokens + self.tool_tokens + self.tokens_of_files(&messages[0]);
        let limit = self.run.store().settings.max_conversation_tokens.filter(|tokens| *tokens > 0);
        let limit = limit.unwrap_or(DEFAULT_WORKING_LIMIT);
        // A vendor's command keeps a session of its own, which a cut would end.
        let limit = if self.is_session() { usize::MAX } else { limit };
        // However long the prompt is, the conversation gets half, or it would be cut on every turn.
        let room = limit.saturating_sub(fixed).max(limit / 2).min(self.room.saturating_sub(fixed));
        if self.request_tokens() <= fixed + room {
            return Ok(());
        }
        let mut sizes = Vec::from_iter(messages.iter().map(|message| MessageSize {
            tokens: self.size_of(message) + self.tokens_of_files(message),
            speaker: Some(message.role),
        }));
        sizes[0].speaker = None;
        let from = |first: usize| sizes[first..].iter().map(|size| size.tokens).sum::<usize>();
        let replies = (1..messages.len()).rev().filter(|at| messages[*at].role == Speaker::Assistant);
        let latest = replies.take(LATEST_ROUNDS).map(from).filter(|tokens| *tokens <= room * 2 / 5).max();
        let kept = latest.unwrap_or(0).max(room / 6);
        let (needed, wanted) = (self.excess(), from(1).saturating_sub(kept));
        let dropped = to_drop(&sizes, Goal { needed, wanted, task_room: room / 20 });
        let (freed, fits_window) = (dropped.iter().map(|at| sizes[*at].tokens).sum::<usize>(), needed == 0);
        // A small cut would cost the cache and a summary, and gain little.
        if dropped.is_empty() || fits_window && freed < room / 4 {
            return Ok(());
        }
        let notes = (room / 20).max(SHORT_NOTES.min(room / 5));
        let Some(cut) = self.cut_with_notes(dropped, notes, fits_window).await? else { return Ok(()) };
        self.run.notice(format!("{}: the conversation has grown long, so its older turns are cut", self.spec.agent));
        self.make_cut(key, cut).await
    }

    /// Takes the files out of the results that are left, and then the same from the longest, until the request fits.
    async fn shorten_newest_results(&mut self, key: &str) -> Result<()> {
        if self.excess() == 0 {
            return Ok(());
        }
        let results = || self.request.messages.iter().enumerate().filter(|(_, it)| it.role == Speaker::Tool);
        // The first cut adds a tool.
        let mut excess = self.excess() + self.cost_of_read_again();
        let mut without_files = Vec::new();
        for (at, result) in results().filter(|(_, result)| !result.attachments.is_empty()) {
            without_files.extend((excess > 0).then_some(at));
            excess = excess.saturating_sub(self.tokens_of_files(result).saturating_sub(POINTER_TOKENS));
        }
        let sizes = Vec::from_iter(results().map(|(_, result)| self.count(&result.content)));
        let cap = fair_cap(sizes.iter().copied(), sizes.iter().sum::<usize>().saturating_sub(excess));
        let mut shortened = Vec::new();
        for ((at, result), size) in results().zip(sizes) {
            let left = match without_files.contains(&at) {
                true => Some("[The file was taken out to make room.]".to_owned()),
                false if size > cap => self.cut(&result.content, Keep::Head, cap.saturating_sub(POINTER_TOKENS))?,
                false => None,
            };
            let number = self.cuts.messages.0.len() + shortened.len() + 1;
            shortened
                .extend(left.map(|left| (at, format!("{left}[`{}` has all of it as {number}.]", ReadAgain::NAME))));
        }
        if shortened.is_empty() {
            return Ok(());
        }
        self.run.notice(format!("{}: its newest results are shortened to fit the window", self.spec.agent));
        self.make_cut(key, Cut { shortened, notes: self.cuts.notes.clone(), ..Cut::default() }).await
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
        (!self.fits(text, limit)).then(|| end_of(text, keep, limit, &self.request.model)).transpose()
    }

    /// Both ends of `text` in `limit` tokens, unless it fits as it is.
    pub fn cut_middle(&self, text: &str, limit: usize) -> Result<Option<String>> {
        (!self.fits(text, limit)).then(|| both_ends(text, limit, &self.request.model)).transpose()
    }

    fn fits(&self, text: &str, limit: usize) -> bool {
        text.len() <= limit * MOST_BYTES_PER_TOKEN && self.count(text) <= limit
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
