//! Tells the word of a person with write access from that of a stranger, a bot or one of our own agents.
//!
//! An agent that may write to GitHub does so with a person's login, so only the time tells the two apart.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::GitHub;
use crate::error::Result;
use crate::store::{FileDeps, Store, files};

/// Holds an empty file for each minute in which an agent could write to GitHub.
const MINUTES: &str = "github-writes";
/// How far the clocks of GitHub and of this machine may differ.
const SKEW: SignedDuration = SignedDuration::from_mins(2);

#[derive(Serialize, Deserialize)]
pub(super) struct Actor {
    kind: String,
    pub login: String,
}

/// A call by which an agent may write to GitHub. Its minutes are noted at its start, and when this is dropped.
pub(crate) struct AgentsCall {
    folder: PathBuf,
    started: i64,
}

impl AgentsCall {
    pub fn begin(store: &Store) -> Result<Self> {
        let call = Self { folder: store.writable_state(MINUTES)?, started: minute_of(Timestamp::now()) };
        call.note().map(|()| call)
    }

    fn note(&self) -> Result<()> {
        let minutes = (self.started..=minute_of(Timestamp::now())).map(|minute| self.folder.join(minute.to_string()));
        minutes.filter(|file| !file.exists()).try_for_each(|file| files::write(&file, ""))
    }
}

impl Drop for AgentsCall {
    fn drop(&mut self) {
        self.note().ok();
    }
}

fn minute_of(time: Timestamp) -> i64 {
    time.as_second() / 60
}

impl GitHub<'_> {
    /// Who did something at `time`, in words, unless that was a person with write access.
    pub(super) async fn stranger(&self, actor: Option<&Actor>, time: Timestamp) -> Result<Option<String>> {
        let Some(Actor { kind, login }) = actor else { return Ok(Some("an account that is gone".to_owned())) };
        if kind != "User" {
            return Ok(Some(format!("the bot {login}")));
        }
        if !self.can_write(login).await? {
            return Ok(Some(format!("{login}, who has no write access")));
        }
        let near = minute_of(time - SKEW)..=minute_of(time + SKEW);
        let noted = FileDeps::default().list(&self.store.state(MINUTES))?;
        let is_agent = noted.iter().any(|minute| minute.parse().is_ok_and(|minute: i64| near.contains(&minute)));
        Ok(is_agent.then(|| format!("{login} or an agent, since one was writing to GitHub at that time")))
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        if let Some(known) = self.writers.borrow().get(login) {
            return Ok(*known);
        }
        let user = percent_encoding::utf8_percent_encode(login, percent_encoding::NON_ALPHANUMERIC);
        let path = format!("repos/{}/{}/collaborators/{user}/permission", self.project.owner, self.project.name);
        // GitHub gives `write` for the role `maintain`, and `read` for `triage`.
        let can_write = match self.api(&[&path, "--jq", ".permission"], String::new()).await {
            Ok(permission) => matches!(permission.trim(), "admin" | "write"),
            Err(error) if error.message().contains("HTTP 404") => false,
            Err(error) => return Err(error),
        };
        self.writers.borrow_mut().insert(login.to_owned(), can_write);
        Ok(can_write)
    }
}
