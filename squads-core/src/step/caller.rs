//! What a run's caller gets of a step that answers it.

use super::Run;
use super::turn::Turn;
use crate::parse::markers::{self, ReplyFormat};
use crate::parse::reasoning::without_reasoning;
use crate::provider::{Message, Speaker};

pub(super) struct ForCaller {
    /// The markers that the caller does not see.
    pub format: ReplyFormat,
    pub rounds: Vec<Message>,
    /// Whether an earlier reply had words, from which the stream sets the next apart.
    pub has_spoken: bool,
}

impl ForCaller {
    pub fn new(format: ReplyFormat) -> Self {
        Self { format, rounds: Vec::new(), has_spoken: false }
    }

    /// The words of a `reply` that another will follow.
    pub fn hear(&mut self, reply: &str) -> String {
        let words = self.format.strip(&without_reasoning(reply));
        self.has_spoken |= !words.trim().is_empty();
        words
    }
}

/// The caller's conversation as far as it has come, for a run that ends without an answer.
#[derive(Default)]
pub(super) struct Conversation {
    /// Of the step that is to answer.
    key: String,
    messages: Vec<Message>,
}

impl Run {
    /// Notes that the step `key`, which `answers_caller`, is to answer `messages`.
    ///
    /// If the run ends with an error, its result has them, and that step's finished rounds.
    pub fn open_conversation(&self, key: &str, messages: Vec<Message>) {
        self.shared.conversation.replace(Conversation { key: self.key_of(key), messages });
    }

    pub(super) fn add_to_conversation(&self, key: &str, rounds: &[Message]) {
        let mut conversation = self.shared.conversation.borrow_mut();
        if conversation.key == key {
            conversation.messages.extend_from_slice(rounds);
        }
    }

    pub(crate) fn take_conversation(&self) -> Vec<Message> {
        self.shared.conversation.take().messages
    }
}

impl Turn<'_> {
    /// Keeps the messages from `start` on: a reply with calls, and their results.
    pub fn keep_round(&mut self, start: usize) {
        let Some(caller) = &mut self.for_caller else { return };
        let mut round = self.request.messages[start..].to_vec();
        // What a model says beside its calls may be shown to a customer too.
        for said in round.iter_mut().filter(|said| said.role == Speaker::Assistant) {
            said.content = caller.hear(&said.content);
        }
        self.run.add_to_conversation(&self.summary.key, &round);
        caller.rounds.extend(round);
    }

    /// Whether someone waits for words, and `answer` has only markers. For the team, a status can be the whole report.
    pub fn leaves_caller_nothing(&self, answer: &str) -> bool {
        let Some(ForCaller { format, .. }) = &self.for_caller else { return false };
        let wants_words = !format.status
            || self.run.store().memory_key().is_some() && !markers::turn_end(answer).is_some_and(|it| it.falls_short());
        wants_words && format.strip(answer).is_empty()
    }
}
