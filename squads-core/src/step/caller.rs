//! What a run's caller gives it, and gets of a step that answers it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Mutex;

use super::turn::Turn;
use super::{Link, Run, RunOptions};
use crate::error::Result;
use crate::parse::markers::{self, ReplyFormat};
use crate::parse::reasoning::without_reasoning;
use crate::provider::{Attachment, Message, Speaker};
use crate::threads::locked;

/// Whoever asked for a run, or for one part of a flow that a program drives.
#[derive(Default)]
pub(super) struct Caller {
    /// The scope that it asked for.
    pub prefix: String,
    /// No step before this place is its own.
    pub first_step: usize,
    pub attached: OnceCell<Vec<Attachment>>,
    pub has_kept_attached: Cell<bool>,
    /// What it was told, if it asked for a part. The journal has the notices of the whole run.
    pub notices: Option<Mutex<Vec<String>>>,
    conversation: RefCell<Conversation>,
}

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
struct Conversation {
    /// Of the step that is to answer.
    key: String,
    messages: Vec<Message>,
}

impl Run {
    /// The scope `name`, for a caller with a handle and choices of its own. Its `budget` is a cap under the run's.
    pub(crate) fn for_caller(&self, name: &str, link: Link, options: RunOptions) -> Result<Self> {
        let mut run = self.scope(name);
        run.child_caps.extend(options.budget.map(|cap| (self.key_of(name), cap)));
        let options = options.within(&self.options)?;
        let host = self.host.with_memory(options.memory.as_ref())?;
        if options.memory != self.options.memory {
            host.store.note_run_of_key(self.id())?;
        }
        let (prefix, first_step) = (run.prefix.clone(), self.shared.steps.borrow().len());
        let caller = Rc::new(Caller { prefix, first_step, notices: Some(Mutex::default()), ..Caller::default() });
        Ok(Self { host, link, options: Rc::new(options), caller, ..run })
    }

    /// The notices of the part that its caller asked for, and of no other.
    pub(crate) fn notices_of_part(&self) -> Vec<String> {
        self.caller.notices.iter().flat_map(|notices| locked(notices).clone()).collect()
    }

    /// Notes that the step `key`, which `answers_caller`, is to answer `messages`.
    ///
    /// If the run ends with an error, its result has them, and that step's finished rounds.
    pub fn open_conversation(&self, key: &str, messages: Vec<Message>) {
        // In a scope, it is the flow around it that has the conversation.
        if self.prefix == self.caller.prefix {
            self.caller.conversation.replace(Conversation { key: self.key_of(key), messages });
        }
    }

    pub(super) fn add_to_conversation(&self, key: &str, rounds: &[Message]) {
        let mut conversation = self.caller.conversation.borrow_mut();
        if conversation.key == key {
            conversation.messages.extend_from_slice(rounds);
        }
    }

    pub(crate) fn take_conversation(&self) -> Vec<Message> {
        self.caller.conversation.take().messages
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
