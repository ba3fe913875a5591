//! What all the runs of one open workspace share, and what ties a run to its caller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Event;
use super::prompt::{Prompt, PromptSpec};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::model::Memory;
use crate::ops::Entry;
use crate::policy::Policy;
use crate::provider::ToolSpec;
use crate::store::{Memo, Store};
use crate::threads::locked;
use crate::tools::mcp::Servers;

/// Enough for every agent of a large workspace, and small beside a vocabulary.
const REMEMBERED_PROMPTS: usize = 256;

pub struct Host {
    pub store: Arc<Store>,
    pub ledger: Ledger,
    /// Every operation. Agents get those that are marked for them.
    pub operations: &'static [Entry],
    /// What starts the `squads` command, if the caller has said.
    pub(super) command: Option<Vec<String>>,
    pub(super) servers: Arc<Servers>,
    pub(super) prompts: Memo<PromptSpec, Prompt>,
    /// The newest first.
    pub(super) offers: Mutex<Vec<Arc<Offer>>>,
}

impl Host {
    pub fn new(store: Store, operations: &'static [Entry], command: Option<Vec<String>>) -> Arc<Self> {
        let (ledger, prompts) = (Ledger::new(&store), Memo::new(REMEMBERED_PROMPTS));
        Arc::new(Self {
            store: store.into(),
            ledger,
            operations,
            command,
            prompts,
            offers: Mutex::default(),
            servers: Arc::default(),
        })
    }

    /// The same on other files, with spending that still counts here.
    pub fn with_files(&self, store: Store) -> Arc<Self> {
        let (ledger, operations, command) = (self.ledger.clone(), self.operations, self.command.clone());
        let (prompts, offers) = (Memo::new(1), Mutex::default());
        Arc::new(Self {
            store: store.into(),
            ledger,
            operations,
            command,
            prompts,
            offers,
            servers: Arc::clone(&self.servers),
        })
    }

    /// The same, in which every agent has `memory` if that is given.
    pub fn with_memory(self: &Arc<Self>, memory: Option<&Memory>) -> Result<Arc<Self>> {
        match memory.filter(|_| memory != self.store.chosen_memory.as_ref()) {
            Some(memory) => Ok(self.with_files(self.store.with_memory(memory.clone())?)),
            None => Ok(Arc::clone(self)),
        }
    }

    /// The same on a throw-away copy of the files.
    pub fn scratch_copy(&self) -> Result<Arc<Self>> {
        Ok(Self::new(self.store.scratch_copy()?, self.operations, self.command.clone()))
    }
}

/// The run's end of its handle.
#[derive(Clone)]
pub struct Link {
    events: Arc<dyn Fn(Event) + Send + Sync>,
    questions: Arc<Mutex<HashMap<String, oneshot::Sender<String>>>>,
    pub cancel: CancellationToken,
}

impl Link {
    pub fn new(events: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { events: Arc::new(events), questions: Arc::default(), cancel: CancellationToken::new() }
    }

    pub fn emit(&self, event: Event) {
        (self.events)(event);
    }

    pub(crate) async fn ask(&self, key: &str, text: String) -> Option<String> {
        let (sender, answer) = oneshot::channel();
        locked(&self.questions).insert(key.to_owned(), sender);
        self.emit(Event::Question { key: key.to_owned(), text });
        let mut open = OpenQuestion(self, Some(key));
        let answer = answer.await.ok();
        open.1 = None;
        answer
    }

    /// Answers the question `key`, or with no `text` says that nobody will.
    pub fn reply(&self, key: &str, text: Option<String>) -> Result<()> {
        let mut open = locked(&self.questions);
        let asker = open.remove(key).ok_or_else(|| Error::unknown("open question", key, open.keys()))?;
        text.map(|text| asker.send(text));
        Ok(())
    }
}

/// Withdraws its question if the run stops waiting for it. A late reply is then passed over.
struct OpenQuestion<'a>(&'a Link, Option<&'a str>);

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        if let Some(key) = self.1 {
            self.0.emit(Event::QuestionWithdrawn { key: key.to_owned() });
        }
    }
}

/// Tools as they are offered and counted, which is done once for all steps with the same rights and model.
pub(super) struct Offer {
    pub policy: Policy,
    pub remembers: bool,
    pub is_own_branch: bool,
    pub model: String,
    pub specs: Arc<[ToolSpec]>,
    pub tokens: usize,
}
