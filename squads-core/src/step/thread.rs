//! Carries a conversation from one step to the next, so that each request extends the last.
//!
//! A later step compiles its prompt afresh, but sends the one that the conversation opened with, and puts what differs
//! in the newest message. Only a cut or another model, which lose the cache anyway, open it anew.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cuts::{Cuts, Notes};
use super::prompt::Prompt;
use super::turn::Turn;
use crate::context::update::{Shown, update};
use crate::provider::{Message, Speaker};
use crate::tools::CutMessage;

/// A conversation as its model last saw it, with its tool calls and its cuts. [`Step::follows`](super::Step::follows) goes on in it.
#[derive(Debug, Clone, Default)]
pub struct Thread {
    model: String,
    opening: Opening,
    /// The prompt of the last step, all of which the model has been told.
    latest: Prompt,
    shown: Shown,
    messages: Vec<Message>,
    cuts: Cuts,
}

/// The prompt that a conversation starts with.
#[derive(Debug, Clone, Default)]
pub struct Opening {
    pub prompt: Prompt,
    /// How much of it goes in the system message.
    pub system_bytes: usize,
}

/// What one step adds to a thread, as it is journaled.
#[derive(Serialize, Deserialize)]
pub struct Addition {
    model: String,
    /// Whether the step's own prompt is the opening from now on.
    is_reopened: bool,
    /// How many of the thread's messages come before `messages`.
    kept: usize,
    messages: Vec<Message>,
    cut: Vec<Arc<CutMessage>>,
    cut_count: usize,
    notes: Notes,
}

impl Thread {
    /// This thread after a step whose prompt was `own`.
    pub(super) fn with(mut self, addition: Addition, own: Opening) -> Self {
        let Addition { model, is_reopened, kept, messages, cut, cut_count, notes } = addition;
        self.latest = Arc::clone(&own.prompt);
        if is_reopened {
            (self.opening, self.shown) = (own, Shown::default());
        }
        self.shown.add(&self.latest);
        self.messages.truncate(kept);
        self.messages.extend(messages);
        self.cuts.messages.0.extend(cut);
        (self.model, self.cuts.count, self.cuts.notes) = (model, cut_count, notes);
        self
    }

    /// More than the replies that it has had, and more with each of them.
    pub(super) fn length(&self) -> usize {
        self.messages.len() + self.cuts.messages.0.len()
    }
}

impl Turn<'_> {
    /// Puts the thread before the step's own messages, once its prompt is known.
    pub fn follow_thread(&mut self) {
        let Some(thread) = self.thread.as_ref().filter(|thread| !thread.messages.is_empty()) else { return };
        let messages = &mut self.request.messages;
        let mut files = messages.remove(0).attachments;
        files.retain(|file| !thread.messages[0].attachments.contains(file));
        self.earlier_opening = (thread.model == self.request.model).then(|| thread.opening.clone());
        if let Some(words) = messages.iter_mut().rfind(|message| message.role == Speaker::User) {
            words.attachments.extend(files);
            if self.earlier_opening.is_some() {
                words.content.insert_str(0, &update(&self.prompt, &thread.latest, &thread.shown));
            }
        }
        messages.splice(..0, thread.messages.iter().cloned());
        self.cuts = thread.cuts.clone();
        self.write_opening();
        self.offer_read_again();
    }

    /// What this step adds to its thread by ending with `answer`. Nothing if it has no conversation.
    pub fn addition(&self, answer: &str) -> Option<Addition> {
        let thread = self.thread.as_ref().filter(|_| self.summary.error.is_none())?;
        let mut messages = self.request.messages.clone();
        // It is written from the opening and the notes.
        messages[0].content.clear();
        messages.push(Message::new(Speaker::Assistant, answer));
        let kept = messages.iter().zip(&thread.messages).take_while(|(now, before)| now == before).count();
        Some(Addition {
            model: self.request.model.clone(),
            is_reopened: self.earlier_opening.is_none(),
            kept,
            messages: messages.split_off(kept),
            cut: self.cuts.messages.0[thread.cuts.messages.0.len()..].to_vec(),
            cut_count: self.cuts.count,
            notes: self.cuts.notes.clone(),
        })
    }
}
