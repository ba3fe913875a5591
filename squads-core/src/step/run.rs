//! A run as its flow sees it.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Event, Host, Link, RunOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{Journal, Record};
use crate::model::Money;
use crate::provider::Provider;
use crate::store::Store;

type Address = (String, String, Option<String>);
/// A provider, and the window of the model that it is asked for.
pub(super) type Connection = (Arc<dyn Provider>, usize);

/// What a flow takes its steps on.
///
/// A resumed run plays its flow again from the start, and gets the journaled result of each step
/// and effect that it has already had. So a flow must learn of the outside world, and act on it,
/// only through these, and must give each its own key, which is the same on every play.
pub struct Run {
    pub(crate) host: Arc<Host>,
    pub(crate) link: Link,
    pub(crate) options: RunOptions,
    pub(crate) journal: Arc<Journal>,
    /// By provider, model and the queue of their workers.
    pub(super) connections: RefCell<HashMap<Address, Connection>>,
    /// The agents whose latest run this is known to be.
    pub(super) marked: RefCell<HashSet<String>>,
    pub(super) kept_back: Cell<Money>,
    /// The providers and models that have turned tools down.
    pub(super) toolless: RefCell<HashSet<(String, String)>>,
    /// The squads whose sign-ins have been checked.
    pub(super) checked_logins: RefCell<HashSet<String>>,
    /// The steps that are under way and wait for no person.
    working: Cell<isize>,
}

/// Changes the count of working steps for as long as it lives.
pub(super) struct BusyGuard<'a>(&'a Cell<isize>, isize);

impl Drop for BusyGuard<'_> {
    fn drop(&mut self) {
        self.0.update(|count| count - self.1);
    }
}

impl Run {
    pub(crate) fn new(host: Arc<Host>, link: Link, options: RunOptions, journal: impl Into<Arc<Journal>>) -> Self {
        let (connections, marked, toolless, checked_logins, working, kept_back) = Default::default();
        Self {
            host,
            link,
            options,
            journal: journal.into(),
            connections,
            marked,
            toolless,
            checked_logins,
            working,
            kept_back,
        }
    }

    /// The name to resume or inspect it by.
    pub fn id(&self) -> &str {
        &self.journal.start.id
    }

    /// Whether it is played on a scratch copy. If so, the flow must start no program and touch nothing outside.
    pub fn is_rehearsal(&self) -> bool {
        self.options.is_rehearsal()
    }

    /// Whether it may change memory.
    pub fn remembers(&self) -> bool {
        self.options.remember != Some(false)
    }

    /// What it could still spend now, under its own cap, the day's and the month's.
    pub fn headroom(&self) -> Result<Money> {
        let settings = &self.store().settings;
        self.host.ledger.headroom(self.id(), self.options.run_cap(settings), self.options.daily_cap(settings))
    }

    /// Looks at the world or changes it, once. A crash can repeat `act`, so it must be safe to repeat.
    pub async fn effect<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        act: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(done) = self.journal.replay(key)? {
            return Ok(done);
        }
        // Read back, so that this play goes on with just what a later one would get.
        let value = self.redacted(&act().await?)?;
        let done =
            T::deserialize(&value).map_err(|error| Error::failed(format!("`{key}` cannot be journaled: {error}")))?;
        self.journal.commit(&[Record::Value { key: key.to_owned(), value }])?;
        Ok(done)
    }

    /// Journals that something which is not safe to repeat is about to start. Says `false` if it has started before.
    pub(super) fn begin_once(&self, key: &str) -> Result<bool> {
        if self.journal.can_replay(key) {
            return Ok(false);
        }
        self.journal.commit(&[Record::Value { key: key.to_owned(), value: Value::Null }]).map(|()| true)
    }

    /// Asks the person. With nobody to answer, the run stops and waits to be resumed.
    pub async fn ask(&self, key: &str, question: &str) -> Result<String> {
        let question = self.store().secrets.redact(question).into_owned();
        self.effect(key, async || {
            let answer = if self.options.interactive { self.link.ask(key, question.clone()).await } else { None };
            answer.ok_or_else(|| {
                Error::new(ErrorKind::Waiting, format!("the run needs an answer: {question}"))
                    .with_hint(format!("answer it in `squads resume {}`", self.id()))
            })
        })
        .await
    }

    /// Tells the user something, once.
    pub fn notice(&self, message: impl AsRef<str>) {
        self.notifier()(message.as_ref());
    }

    /// [`Self::notice`], for other threads.
    pub(super) fn notifier(&self) -> impl Fn(&str) + Send + Sync {
        let (secrets, journal, link) = (&self.store().secrets, &*self.journal, &self.link);
        move |message| {
            let message = secrets.redact(message).into_owned();
            if !journal.tally().notices.contains(&message) {
                // A disk that refuses this will refuse the next step too, and that one reports it.
                journal.append(&[Record::Notice { message: message.clone() }]).ok();
                link.emit(Event::Notice { message });
            }
        }
    }

    pub(super) fn count_as_working(&self, by: isize) -> BusyGuard<'_> {
        self.working.update(|count| count + by);
        BusyGuard(&self.working, by)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.working.get() > 0
    }

    pub(crate) fn store(&self) -> &Store {
        &self.host.store
    }

    pub(crate) fn redacted(&self, value: &impl Serialize) -> Result<Value> {
        self.store().secrets.redact_json(value)
    }
}
