//! All that a flow does besides its steps, each journaled so that a resumed run does not do it again.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Run;
use super::turn::Turn;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{FAILURE, READ, Record};
use crate::model::{Agent, value_of};
use crate::ops::{Access, Operation, Scope, to_json};
use crate::store::Store;
use crate::threads::{blocking_unless, run_blocking};

impl Run {
    /// Looks at the world or changes it, once. A rehearsal does not `act`, and gets `rehearsed` instead.
    ///
    /// A crash can repeat `act`, so it must be safe to repeat. An error of the kind `Failed` is journaled like a value,
    /// as a step's is. After any other the flow should end. A value that holds a key cannot be journaled, and is refused.
    pub async fn effect<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        rehearsed: T,
        act: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<T> {
        if self.is_rehearsal() {
            return self.claim(key, "").map(|_| rehearsed);
        }
        let unless_secret = async || {
            let value = act().await?;
            let keys = self.store().secrets.keys_in_json(&to_json(&value)?);
            keys.is_empty().then_some(value).ok_or_else(|| {
                Error::failed(format!(
                    "the result of `{}` holds {}, which is a secret",
                    self.key_of(key),
                    value_of(&keys)
                ))
                .with_hint("leave that out of it, or give the variable a name with no word such as KEY or TOKEN")
            })
        };
        self.local_effect(key, unless_secret).await
    }

    /// An [`effect`](Self::effect) that changes nothing but [`store`](Self::store), and so is done in a rehearsal too.
    ///
    /// Keys are taken out of its value, as they are out of any file that an agent is shown.
    pub async fn local_effect<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        act: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<T> {
        self.journaled_with_failure(&self.claim(key, "")?, act).await
    }

    /// A [`local_effect`](Self::local_effect) that only reads. Another run that goes on from a bookmark reads afresh.
    pub async fn read<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.journaled_with_failure(&self.claim(key, READ)?, async || read()).await
    }

    /// A flow may go on after a failure, and has to take the same way on every play.
    async fn journaled_with_failure<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        act: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<T> {
        let failure = format!("{key}{FAILURE}");
        if let Some(error) = self.journal.replay(&failure)? {
            return Err(error);
        }
        match self.journaled(key, 0, act).await {
            Err(error) if error.kind() == ErrorKind::Failed => {
                self.journaled(&failure, 0, async || Ok(error.clone())).await.and(Err(error))
            }
            done => done,
        }
    }

    /// Does work that may wait for a lock or a disk, without holding up the run's steps. It is not journaled.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = Arc::clone(&self.host.store);
        run_blocking(move || work(&store).map_err(|error| store.located(error))).await?
    }

    /// Does one of the operations in [`ops`](crate::ops), once. In a rehearsal it changes only the scratch copy.
    ///
    /// If it refuses, the error is of the kind `Failed`, so the flow may go on.
    pub async fn call<O>(&self, key: &str, operation: O) -> Result<O::Output>
    where
        O: Operation<Output: DeserializeOwned + Send> + Send + 'static,
    {
        self.call_for(None, key, operation).await
    }

    /// The same as `agent`, which can do only what agents may, and only as itself.
    pub async fn call_as<O>(&self, agent: &str, key: &str, operation: O) -> Result<O::Output>
    where
        O: Operation<Output: DeserializeOwned + Send> + Send + 'static,
    {
        if O::ACCESS == Access::People {
            return Err(Error::usage(format!("only a person may do `{}`", O::NAME)));
        }
        self.call_for(Some(self.store().definitions().agent(agent)?.1), key, operation).await
    }

    async fn call_for<O>(&self, caller: Option<Arc<Agent>>, key: &str, operation: O) -> Result<O::Output>
    where
        O: Operation<Output: DeserializeOwned + Send> + Send + 'static,
    {
        let apply = async || {
            let (run, id_key) = (self.id().to_owned(), format!("{}#id", self.key_of(key)));
            // Journaled first, so that a repeat after a crash finds what the first try made.
            let id = match self.journal.replay(&id_key)? {
                Some(id) => id,
                None => match self.blocking(|store| O::new_id(&Scope::of(store))).await? {
                    Some(id) => self.journaled(&id_key, 0, async || Ok(id)).await?,
                    None => format!("{run}/{id_key}"),
                },
            };
            let apply = move |store: &Store| {
                let run = caller.is_some().then_some(&*run);
                operation.apply(&Scope { store, caller: caller.as_deref(), run, id: Some(&id) })
            };
            let is_refusal = |error: &Error| error.kind() == ErrorKind::Usage;
            self.blocking(apply).await.map_err(|it| if is_refusal(&it) { it.with_kind(ErrorKind::Failed) } else { it })
        };
        self.local_effect(key, apply).await
    }

    /// Asks the person. With nobody to answer, the run stops and waits to be resumed.
    pub async fn ask(&self, key: &str, question: &str) -> Result<String> {
        let question = self.store().secrets.redact(question).into_owned();
        self.local_effect(key, async || {
            let asked = self.options.interactive.then(|| self.key_of(key));
            let answer = if let Some(key) = asked { self.link.ask(&key, question.clone()).await } else { None };
            answer.ok_or_else(|| {
                Error::new(ErrorKind::Waiting, format!("the run needs an answer: {question}"))
                    .with_hint(format!("answer it in `squads resume {}`", self.id()))
            })
        })
        .await
    }

    /// What is journaled under the whole key `key`, or else what `act` gives. The caller is one of `own_steps` steps.
    pub(crate) async fn journaled<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        own_steps: isize,
        act: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(done) = self.journal.replay(key)? {
            return Ok(done);
        }
        // Read back, so that this play goes on with just what a later one would get.
        let value = self.redacted(&act().await?)?;
        let done =
            T::deserialize(&value).map_err(|error| Error::failed(format!("`{key}` cannot be journaled: {error}")))?;
        let sync = self.journal.commit(&[Record::Value { key: key.to_owned(), value }])?;
        blocking_unless(self.working() <= own_steps, sync).await.map(|()| done)
    }
}

impl Turn<'_> {
    /// An effect of this step, whose `key` starts with the step's own.
    pub async fn effect<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        act: impl AsyncFnOnce() -> Result<T>,
    ) -> Result<T> {
        self.run.journaled(key, 1, act).await
    }

    /// Whether no other step of the run is at work.
    pub fn is_alone(&self) -> bool {
        self.run.working() <= 1
    }
}
