//! Shares the limit between layers and messages, and puts the layers where they spoil no cache.

use std::borrow::Cow;

use serde_json::json;

use super::form::{self, MessageFormat, Side};
use super::{Chat, Entry, MessageOptions};
use crate::context::conversation::{Goal, MESSAGE_TOKENS, to_drop};
use crate::context::{Keep, LayerReceipt, LayerStatus, fit_in_two};
use crate::error::Result;
use crate::provider::Speaker;

/// For a message that holds the layers, and for the joins between them and other text.
const JOIN_TOKENS: usize = 2 * MESSAGE_TOKENS;
/// What the last results get before any layer does that is not pinned.
const LEAST_RESULT: usize = 100;
/// A layer that is cut by relevance takes one in so many of the tokens, unless it has a limit of its own.
const RECALLED_SHARE: usize = 4;

impl Chat<'_> {
    /// The layers get what they need. Where both do not fit, the messages get up to half of the room, in whole `step`s.
    pub(super) fn add_layers(
        &mut self,
        options: &MessageOptions,
        format: MessageFormat,
        max_tokens: usize,
        step: usize,
    ) -> Result<Vec<LayerReceipt>> {
        if options.layers.is_empty() {
            return Ok(Vec::new());
        }
        let last_words = self.entries.iter().rposition(|entry| entry.size.speaker == Some(Speaker::User));
        let query = options.query.clone().or_else(|| Some(form::words(&self.entries[last_words?].message)));
        let fit =
            |layers: &[_], limit| fit_in_two(query.as_deref().unwrap_or_default(), layers, limit, self.counter.model);
        let (said, least) = self.needs();
        let room = max_tokens.saturating_sub(self.tokens() - said + JOIN_TOKENS);
        // If they do not fit, the error is about the whole request.
        let pinned = Vec::from_iter(options.layers.iter().filter(|layer| layer.pinned).cloned());
        let pinned = fit(&pinned, usize::MAX)?.tokens;
        let mut limit = room.max(pinned);
        let mut context = fit(&options.layers, limit)?;
        if context.tokens + said > room {
            let for_messages = said.next_multiple_of(step).min(least.max(room / 2));
            limit = room.saturating_sub(for_messages).max(pinned);
            context = fit(&options.layers, limit)?;
        }
        // No cache holds what is recalled, so it does not fill the room with ever weaker matches.
        let (mut layers, most) = (Cow::Borrowed(&options.layers[..]), max_tokens / RECALLED_SHARE);
        for (at, (layer, row)) in options.layers.iter().zip(&context.layers).enumerate() {
            let is_recalled = layer.keep == Keep::Relevant && row.status == LayerStatus::Cut;
            if is_recalled && layer.max_tokens.is_none() && row.tokens > most {
                layers.to_mut()[at].max_tokens = Some(most);
            }
        }
        if let Cow::Owned(capped) = layers {
            context = fit(&capped, limit)?;
        }
        let (standing, recalled) = context.system_and_message();
        match last_words.filter(|_| !recalled.is_empty()) {
            Some(at) => {
                self.add_to_message(at, recalled, Side::Before);
                self.add_to_system(standing, format)?;
            }
            None => self.add_to_system(&context.text, format)?,
        }
        Ok(context.layers)
    }

    /// The tokens of all messages that could be cut or dropped, and the least that they can be brought to.
    fn needs(&self) -> (usize, usize) {
        let mut sizes = self.sizes();
        let said = sizes.iter().filter(|size| size.speaker.is_some()).map(|size| size.tokens).sum();
        let dropped = to_drop(&sizes, Goal { needed: said, wanted: said, task_room: 0 });
        dropped.into_iter().for_each(|at| sizes[at].tokens = 0);
        let least = sizes.iter().filter_map(|size| match size.speaker? {
            Speaker::Tool => Some(size.tokens.min(LEAST_RESULT)),
            _ => Some(size.tokens),
        });
        (said, least.sum())
    }

    fn add_to_system(&mut self, text: &str, format: MessageFormat) -> Result<()> {
        match self.leading_system_messages().checked_sub(1) {
            _ if text.is_empty() => {}
            _ if format == MessageFormat::Anthropic || self.system.is_some() => {
                form::add_text(self.system.get_or_insert_default(), text, Side::After);
            }
            Some(last) => self.add_to_message(last, text, Side::After),
            None => {
                self.entries.insert(0, Entry::new(json!({ "role": "system", "content": text }), None, &self.counter)?)
            }
        }
        Ok(())
    }

    fn add_to_message(&mut self, at: usize, text: &str, side: Side) {
        form::add_text(&mut self.entries[at].message["content"], text, side);
        self.entries[at].changed(&self.counter, LayerStatus::Kept, "it holds layers too");
    }
}
