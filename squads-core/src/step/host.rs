//! What all the runs of one open workspace share, and what ties a run to its caller.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::Event;
use super::prompt::{Prompt, PromptSpec};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::store::{Memo, Store};

/// Enough for every agent of a large workspace, and small beside a vocabulary.
const REMEMBERED_PROMPTS: usize = 256;

pub struct Host {
    pub store: Store,
    pub ledger: Ledger,
    pub(super) prompts: Memo<PromptSpec, Prompt>,
}

impl Host {
    pub fn new(store: Store) -> Arc<Self> {
        Arc::new(Self { ledger: Ledger::new(&store), store, prompts: Memo::new(REMEMBERED_PROMPTS) })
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

    pub(super) async fn ask(&self, key: &str, text: String) -> Option<String> {
        let (sender, answer) = oneshot::channel();
        self.questions.lock().unwrap_or_else(PoisonError::into_inner).insert(key.to_owned(), sender);
        self.emit(Event::Question { key: key.to_owned(), text });
        answer.await.ok()
    }

    /// Answers the question `key`, or with no `text` says that nobody will.
    pub fn reply(&self, key: &str, text: Option<String>) -> Result<()> {
        let mut open = self.questions.lock().unwrap_or_else(PoisonError::into_inner);
        let asker = open.remove(key).ok_or_else(|| Error::unknown("open question", key, open.keys()))?;
        text.map(|text| asker.send(text));
        Ok(())
    }
}
