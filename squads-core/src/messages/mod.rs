//! Fits a program's own messages, in OpenAI's or Anthropic's form, into a token limit.
//!
//! `context::conversation` chooses what goes, as it does for an agent. This module reads the vendors' forms, and gives
//! back what stays in the form in which it came. It keeps no state and calls no model.

mod count;
mod form;
mod layers;
mod receipt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use count::MessageCounter;
pub use form::MessageFormat;
pub use receipt::{FittedMessages, MessageReceipt};

use crate::context::conversation::{Goal, MessageSize, both_ends, fair_cap, to_drop};
use crate::context::{Keep, Layer, LayerStatus};
use crate::error::{Error, Result};
use crate::provider::Speaker;
use crate::providers::catalog::ModelId;
use crate::tokens::{Tokenizer, count_tokens};

/// What else a request holds, and how its messages are cut.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MessageOptions {
    /// Anthropic's `system`, or the `instructions` of OpenAI's Responses: text, or a list of blocks. It is never cut.
    pub system: Option<Value>,
    /// The tools of the request, as its SDK takes them. They are only counted.
    pub tools: Vec<Value>,
    /// Text to add. A layer that keeps what is relevant joins the user's last message, and any other the system text.
    pub layers: Vec<Layer<'static>>,
    /// What those layers are matched with. The default is the user's last message.
    pub query: Option<String>,
    /// Whose form the messages have. The default goes by their shape, and else by the model.
    pub format: Option<MessageFormat>,
    /// A cut frees a multiple of this many tokens, so that it stays in place for some turns and the cache hits.
    /// The default is a quarter of the limit.
    pub cut_step: Option<usize>,
    /// What an image or a file counts as, in place of a high estimate.
    pub file_tokens: Option<usize>,
}

/// Fits `messages`, as OpenAI's or Anthropic's API takes them, into `max_tokens` of `model`.
///
/// The oldest turns go first, and a call never without its result. It fails only if a message has no known form, or if
/// what always stays does not fit: the system text, the tools, the pinned layers, the user's last words and the last reply.
///
/// ```
/// use serde_json::json;
/// use squads_core::{MessageOptions, fit_messages};
///
/// let said = |n| json!({ "role": if n % 2 == 1 { "user" } else { "assistant" }, "content": format!("Line {n}.") });
/// let messages = Vec::from_iter((1..=501).map(said));
/// let chat = fit_messages(messages, 400, "gpt-4o", &MessageOptions::default())?;
/// assert!(chat.tokens <= 400 && chat.messages.last() == Some(&said(501)));
/// # Ok::<(), squads_core::Error>(())
/// ```
pub fn fit_messages(
    messages: Vec<Value>,
    max_tokens: usize,
    model: &str,
    options: &MessageOptions,
) -> Result<FittedMessages> {
    let format = options.format.unwrap_or_else(|| MessageFormat::of(&messages, model));
    let mut chat = Chat::read(messages, MessageCounter::new(model, options.file_tokens), options)?;
    let moved = if format == MessageFormat::Anthropic { chat.move_system_messages() } else { Vec::new() };
    let step = options.cut_step.unwrap_or(max_tokens / 4).max(1);
    let layers = chat.add_layers(options, format, max_tokens, step)?;

    let needed = chat.tokens().saturating_sub(max_tokens);
    let goal = Goal { needed, wanted: needed.next_multiple_of(step), task_room: max_tokens / 4 };
    to_drop(&chat.sizes(), goal).into_iter().for_each(|at| chat.entries[at].drop_out());
    let first_drop = chat.entries.iter().position(|entry| entry.status == LayerStatus::Dropped);
    let layers_vary = options.layers.iter().any(|layer| layer.keep == Keep::Relevant)
        || layers.iter().any(|layer| matches!(layer.status, LayerStatus::Cut | LayerStatus::Dropped));
    if let Some(first) = if layers_vary { Some(0) } else { first_drop }
        && ModelId::read(model).is_some_and(|id| id.binds_thinking())
    {
        chat.take_out_thinking(first);
    }
    chat.shorten_results(max_tokens)?;

    let (tokens, tokenizer) = (chat.tokens(), Tokenizer::for_model(model));
    if tokens > max_tokens {
        return Err(chat.too_long(max_tokens));
    }
    let receipt = moved.iter().chain(&chat.entries).filter_map(Entry::receipt).collect();
    let messages = Vec::from_iter(chat.entries.into_iter().filter(Entry::stays).map(|entry| entry.message));
    Ok(FittedMessages {
        exact: chat.counter.is_exact(&messages) && options.tools.is_empty() && chat.system.is_none(),
        messages,
        system: chat.system.unwrap_or_else(|| "".into()),
        tokens,
        max_tokens,
        model: model.to_owned(),
        tokenizer: tokenizer.name().to_owned(),
        tool_tokens: chat.tool_tokens,
        receipt,
        layers,
    })
}

/// A request on its way into its limit.
struct Chat<'a> {
    counter: MessageCounter<'a>,
    system: Option<Value>,
    tool_tokens: usize,
    entries: Vec<Entry>,
}

/// A message, and what has become of it.
struct Entry {
    message: Value,
    /// Its place among those that were given, unless it was made to hold the layers.
    index: Option<usize>,
    size: MessageSize,
    status: LayerStatus,
    reason: &'static str,
}

impl<'a> Chat<'a> {
    fn read(messages: Vec<Value>, counter: MessageCounter<'a>, options: &MessageOptions) -> Result<Self> {
        if options.system.as_ref().is_some_and(|system| !system.is_string() && !system.is_array()) {
            return Err(Error::usage("`system` is neither text nor a list of blocks"));
        }
        let entry = |(index, message)| Entry::new(message, Some(index), &counter);
        let entries = messages.into_iter().enumerate().map(entry).collect::<Result<_>>()?;
        Ok(Self { system: options.system.clone(), tool_tokens: counter.tools(&options.tools), counter, entries })
    }

    /// Anthropic's API takes the opening system text only in `system`. Gives the messages that it came from.
    ///
    /// Newer models take a later one in its place, where it spoils no cache.
    fn move_system_messages(&mut self) -> Vec<Entry> {
        let mut moved = Vec::from_iter(self.entries.drain(..self.leading_system_messages()));
        for entry in &mut moved {
            form::add_content(self.system.get_or_insert_with(|| "".into()), entry.message["content"].take());
            entry.reason = "it is now in `system`";
        }
        moved
    }

    fn leading_system_messages(&self) -> usize {
        self.entries.iter().take_while(|entry| entry.size.speaker.is_none()).count()
    }

    fn tokens(&self) -> usize {
        let said = self.entries.iter().map(|entry| entry.size.tokens).sum::<usize>();
        self.counter.request(self.system.as_ref()) + self.tool_tokens + said
    }

    fn sizes(&self) -> Vec<MessageSize> {
        self.entries.iter().map(|entry| entry.size).collect()
    }

    /// Claude refuses thinking once anything before it has changed, and nothing here knows what it was sent then.
    fn take_out_thinking(&mut self, first: usize) {
        for entry in self.entries[first..].iter_mut().filter(|entry| entry.stays()) {
            match form::remove_thinking(&mut entry.message) {
                Some(0) => entry.drop_out(),
                Some(_) => {
                    entry.changed(&self.counter, LayerStatus::Cut, "its thinking would be refused after a change")
                }
                None => {}
            }
        }
    }

    /// Cuts the longest of the results that are left to their ends, until all fits.
    fn shorten_results(&mut self, max_tokens: usize) -> Result<()> {
        let (excess, model) = (self.tokens().saturating_sub(max_tokens), self.counter.model);
        if excess == 0 {
            return Ok(());
        }
        let is_result = |entry: &&mut Entry| entry.stays() && entry.size.speaker == Some(Speaker::Tool);
        let mut results = Vec::from_iter(self.entries.iter_mut().filter(is_result));
        let texts = results.iter_mut().flat_map(|entry| form::result_texts(&mut entry.message));
        let sizes = Vec::from_iter(texts.map(|text| count_tokens(text, model)));
        let cap = fair_cap(sizes.iter().copied(), sizes.iter().sum::<usize>().saturating_sub(excess));
        let mut sizes = sizes.into_iter();
        for entry in results {
            let texts = form::result_texts(&mut entry.message).into_iter().zip(&mut sizes);
            let long = Vec::from_iter(texts.filter_map(|(text, size)| (size > cap).then_some(text)));
            if !long.is_empty() {
                long.into_iter().try_for_each(|text| both_ends(text, cap, model).map(|ends| *text = ends))?;
                entry.changed(&self.counter, LayerStatus::Cut, "kept both ends of its result");
            }
        }
        Ok(())
    }

    fn too_long(&self, max_tokens: usize) -> Error {
        let kept = self.entries.iter().filter(|entry| entry.stays());
        let largest = kept.filter_map(|entry| Some((entry.size.tokens, entry.index?))).max();
        let largest =
            largest.map(|(tokens, index)| format!(", and message {index} takes {tokens}")).unwrap_or_default();
        let (tokens, tools) = (self.tokens(), self.tool_tokens);
        let files =
            if self.counter.has_guessed.get() { "; `file_tokens` sets what an image or a file takes" } else { "" };
        Error::usage(format!("what cannot be cut takes {tokens} tokens, over the limit of {max_tokens}"))
            .with_hint(format!("raise the limit, or send less: the tools take {tools}{largest}{files}"))
    }
}

impl Entry {
    fn new(message: Value, index: Option<usize>, counter: &MessageCounter<'_>) -> Result<Self> {
        let speaker = form::speaker(&message).ok_or_else(|| {
            Error::usage(format!("message {} is in neither OpenAI's nor Anthropic's form", index.unwrap_or(0)))
                .with_hint("give it a `role` such as `user`, `assistant` or `tool`, and a `content`")
        })?;
        let size = MessageSize { speaker, tokens: counter.message(&message) };
        let reason = if speaker.is_none() { "system text always stays" } else { "it fits" };
        Ok(Self { message, index, size, status: LayerStatus::Kept, reason })
    }

    fn stays(&self) -> bool {
        self.status != LayerStatus::Dropped
    }

    fn drop_out(&mut self) {
        (self.status, self.size.tokens, self.reason) = (LayerStatus::Dropped, 0, "newer messages took the room");
    }

    fn changed(&mut self, counter: &MessageCounter<'_>, status: LayerStatus, reason: &'static str) {
        (self.status, self.size.tokens, self.reason) = (status, counter.message(&self.message), reason);
    }

    fn receipt(&self) -> Option<MessageReceipt> {
        let (role, reason) = (form::name(&self.message).to_owned(), self.reason.to_owned());
        Some(MessageReceipt { index: self.index?, role, status: self.status, tokens: self.size.tokens, reason })
    }
}
