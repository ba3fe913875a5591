//! What has left a step's conversation, and the notes that stand in its place.
//!
//! Each cut is journaled before the call that it makes room for. A resumed step applies the same cuts at the same
//! turns, so it sends what the first play would have sent, and pays for no summary again.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::turn::Turn;
use crate::context::update::without_update;
use crate::error::Result;
use crate::model::{Money, Usage};
use crate::provider::{Message, Speaker, ToolCall};
use crate::tools::{CutMessage, ReadAgain};

/// How much of a message, or of a call's arguments, its label shows.
const LABEL_CHARACTERS: usize = 100;

/// All the cuts so far.
#[derive(Debug, Clone, Default)]
pub struct Cuts {
    pub count: usize,
    pub messages: ReadAgain,
    pub notes: Notes,
}

/// What a model is told of the messages that were cut.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Notes {
    /// What follows the task.
    pub text: String,
    /// The part of it that a model wrote, which the next summary starts from.
    pub summary: String,
}

/// One cut, as it is journaled. Messages are named by their place in the conversation before it.
#[derive(Default, Serialize, Deserialize)]
pub struct Cut {
    pub dropped: Vec<usize>,
    /// With the text that is left of each.
    pub shortened: Vec<(usize, String)>,
    pub notes: Notes,
    /// What its summary used and cost, if there was a call for one.
    pub spent: Option<(Usage, Option<Money>)>,
}

impl Turn<'_> {
    /// Applies the cuts that an earlier play made before the reply `reply_key`.
    pub fn replay_cuts(&mut self, reply_key: &str) -> Result<()> {
        while let Some(cut) = self.run.journal.replay(&self.cut_key(reply_key))? {
            self.apply(cut);
        }
        Ok(())
    }

    /// Journals `cut` and applies it.
    pub async fn make_cut(&mut self, reply_key: &str, cut: Cut) -> Result<()> {
        let cut = self.effect(&self.cut_key(reply_key), async || Ok(cut)).await?;
        self.apply(cut);
        Ok(())
    }

    /// The messages at `places`, as they are kept once they have been cut.
    pub fn as_cut(&self, places: impl IntoIterator<Item = usize>) -> Vec<Arc<CutMessage>> {
        let messages = &self.request.messages;
        let written = |call: &ToolCall| format!("{} {}", call.name, call.arguments);
        // Some servers use an id again in each turn, so a result answers the nearest call before it.
        let mut calls = HashMap::new();
        let mut answered = Vec::with_capacity(messages.len());
        for message in messages {
            calls.extend(message.tool_calls.iter().map(|call| (&call.id, call)));
            answered.push(message.tool_call_id.as_ref().and_then(|id| calls.get(id)).copied());
        }
        let kept = |at: usize| {
            let Message { role, content, tool_calls, attachments, .. } = messages.get(at)?;
            let calls = tool_calls.iter().map(|call| format!("\n[calls {}]", written(call)));
            // A cut opens the conversation with the latest prompt, which leaves nothing to update.
            let content = if *role == Speaker::User { without_update(content) } else { content };
            let text = [content.to_owned()].into_iter().chain(calls).collect::<String>();
            let label = match role {
                Speaker::User => format!("user: {}", start_of(content)),
                Speaker::Assistant if content.trim().is_empty() => "assistant".to_owned(),
                Speaker::Assistant => format!("assistant: {}", start_of(content)),
                Speaker::Tool => format!("result of {}", start_of(&answered[at].map(written).unwrap_or_default())),
            };
            Some(Arc::new(CutMessage { label, text, attachments: attachments.clone() }))
        };
        places.into_iter().filter_map(kept).collect()
    }

    fn apply(&mut self, Cut { dropped, shortened, notes, spent }: Cut) {
        let places = Vec::from_iter(dropped.iter().chain(shortened.iter().map(|(at, _)| at)).copied());
        let cut = self.as_cut(places.iter().copied());
        self.cuts.messages.0.extend(cut);
        let messages = &mut self.request.messages;
        for id in places.iter().filter_map(|at| messages.get(*at)?.tool_call_id.as_ref()) {
            Arc::make_mut(&mut self.seen).forget(id);
        }
        for (at, text) in shortened {
            if let Some(message) = messages.get_mut(at) {
                (message.content, message.attachments) = (text, Vec::new());
            }
        }
        let mut places = 0..;
        messages.retain(|_| places.next().is_some_and(|at| at == 0 || dropped.binary_search(&at).is_err()));
        (self.cuts.notes, self.cuts.count) = (notes, self.cuts.count + 1);
        spent.into_iter().for_each(|(usage, cost)| self.tally(usage, cost));
        // What the model was told of its prompt's changes may have gone too.
        self.earlier_opening = None;
        self.write_opening();
        self.offer_read_again();
    }

    fn cut_key(&self, reply_key: &str) -> String {
        format!("{reply_key}-cut-{}", self.cuts.count + 1)
    }
}

fn start_of(text: &str) -> String {
    let start = text.trim().chars().take(LABEL_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c });
    start.chain(text.trim().chars().nth(LABEL_CHARACTERS).map(|_| '…')).collect()
}
