//! Lets a vendor's command go on in the session that it has, after an outage, an objection or a resume.
//!
//! The journal holds the session's id and how much of the conversation it has heard. A session is continued only if the
//! conversation still starts with just that, on the same provider and model and in the same folder.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::turn::Turn;
use crate::error::{Error, Result};
use crate::journal::{Journal, Record};
use crate::provider::{EarlierSession, Failure, KeptSession, Reply, Speaker, ToolCall, Update};
use crate::threads::locked;

/// The step's latest session, if it has had one.
pub type LatestSession = Mutex<Option<SessionRecord>>;

/// A session as it is journaled. A later record of the step replaces it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRecord {
    #[serde(flatten)]
    name: SessionName,
    /// The run in whose folder its files are, which is another's if this one went on from a bookmark.
    run: String,
    /// Their folder's name there.
    folder: String,
    /// Absent until the model has answered anything, since only that shows that the command has saved its prompt.
    heard: Option<Heard>,
    /// Whether it gave its answer to what it has heard.
    has_answered: bool,
    /// The calls that wait for that answer. It was told that they are queued, so it will not make them again.
    queued: Vec<ToolCall>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct SessionName {
    provider: String,
    model: String,
    id: String,
}

/// The start of a conversation.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Heard {
    messages: usize,
    hash: String,
}

impl SessionRecord {
    /// A journal can come with a cloned repository, and these become arguments and paths.
    fn is_sound(&self) -> bool {
        let is_plain = |name: &String| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        [&self.name.id, &self.run, &self.folder].into_iter().all(is_plain)
    }

    fn having_heard(&self, heard: Option<Heard>) -> Self {
        Self { heard, has_answered: false, queued: Vec::new(), ..self.clone() }
    }
}

impl Turn<'_> {
    /// Takes over the session that an earlier process left, and says whether it has heard the step's prompt.
    pub fn recall_session(&self) -> Result<bool> {
        let mut latest = locked(&self.latest_session);
        if let Some(record) = self.run.journal.replay::<SessionRecord>(&self.session_key())? {
            *latest = Some(record).filter(SessionRecord::is_sound);
        }
        Ok(latest.as_ref().is_some_and(|record| record.heard.is_some()))
    }

    /// Asks in the request for the session to be kept, and names the one to go on in.
    pub fn offer_session(&mut self) {
        // A worker's checkout is new for each call, so it holds none of what a session has done.
        let is_kept = self.is_session() && !self.provider.is_remote();
        self.request.session.kept =
            is_kept.then(|| KeptSession { folder: self.session_folder(), earlier: self.earlier_session() });
    }

    /// Whether the call that is under way goes on in an earlier session.
    pub fn continues_session(&self) -> bool {
        let offered = self.request.session.kept.as_ref().and_then(|kept| kept.earlier.as_ref());
        offered.zip(locked(&self.latest_session).as_ref()).is_some_and(|(offered, latest)| offered.id == latest.name.id)
    }

    /// What journals the session as the news of a call come in, on any thread.
    pub fn session_listener(&self) -> impl Fn(Update<'_>) + Send + Sync {
        let (journal, key, latest) = (&*self.run.journal, self.session_key(), &self.latest_session);
        let heard = self.request.session.kept.as_ref().and_then(|_| self.heard(self.request.messages.len()));
        let ((run, folder), is_named) = (self.session_place(), Mutex::new(false));
        let (provider, model) = (&self.summary.provider, &self.summary.model);
        move |update| {
            if heard.is_none() {
                return;
            }
            let (mut latest, mut is_named) = (locked(latest), locked(&is_named));
            let record = match (update, &*latest) {
                (Update::Session(id), known) => {
                    let name = SessionName { provider: provider.clone(), model: model.clone(), id: id.to_owned() };
                    let is_new = known.as_ref().is_none_or(|known| known.name != name);
                    let (run, folder) = (run.clone(), folder.clone());
                    let record = SessionRecord { name, run, folder, ..SessionRecord::default() };
                    *is_named = record.is_sound();
                    (*is_named && is_new).then_some(record)
                }
                (Update::Text(_) | Update::Tool(_) | Update::Used(_), Some(known)) if *is_named => {
                    (known.heard != heard).then(|| known.having_heard(heard.clone()))
                }
                _ => None,
            };
            if let Some(record) = record {
                // A disk that refuses this will refuse the reply too, and that reports it.
                save(journal, &key, latest.insert(record)).ok();
            }
        }
    }

    /// Journals a call that waits for a person, before the command is told so.
    pub fn keep_queued(&self, call: &ToolCall) -> Result<()> {
        let heard = self.heard(self.request.messages.len());
        self.change_session(|record| {
            // The call may overtake the command's own report of it.
            if record.heard != heard {
                *record = record.having_heard(heard);
            }
            record.queued.extend((!record.queued.contains(call)).then(|| call.clone()));
        })
    }

    /// `ended`, with the calls that its session queued before it was cut short.
    pub fn close_call(&self, ended: Result<Reply, Failure>) -> Result<Reply, Failure> {
        let (mut reply, heard) = (ended?, self.request.session.kept.as_ref().map(|_| self.request.messages.len()));
        let Some(heard) = heard.and_then(|messages| self.heard(messages)) else { return Ok(reply) };
        // The reply is paid for, so it is not given up for a record that would only save work.
        self.change_session(|record| {
            if record.heard == Some(heard) {
                record.has_answered = true;
                reply.tool_calls.retain(|call| !record.queued.contains(call));
                reply.tool_calls.splice(..0, record.queued.iter().cloned());
            }
        })
        .ok();
        Ok(reply)
    }

    /// Removes what was kept of a step that has ended.
    pub fn forget_session(&self) {
        if locked(&self.latest_session).is_some() || self.request.session.kept.is_some() {
            fs::remove_dir_all(self.session_folder()).ok();
        }
    }

    fn earlier_session(&self) -> Option<EarlierSession> {
        let record = locked(&self.latest_session).clone()?;
        let heard = record.heard.filter(|heard| self.heard(heard.messages).as_ref() == Some(heard))?;
        let unheard = match &self.request.messages[heard.messages..] {
            [own, rest @ ..] if record.has_answered && own.role == Speaker::Assistant => rest,
            all => all,
        };
        Some(EarlierSession { id: record.name.id, unheard: unheard.to_vec() })
    }

    /// The first `messages` of the conversation as it stands, if it has so many.
    fn heard(&self, messages: usize) -> Option<Heard> {
        let request = &self.request;
        let said = Vec::from_iter(request.messages.get(..messages)?.iter().map(|it| (it.role, &it.content)));
        let workdir = request.session.workdir.to_string_lossy();
        let all = json!([self.summary.provider, request.model, workdir, request.system, said]);
        Some(Heard { messages, hash: blake3::hash(all.to_string().as_bytes()).to_hex()[..32].to_owned() })
    }

    fn change_session(&self, change: impl FnOnce(&mut SessionRecord)) -> Result<()> {
        let mut latest = locked(&self.latest_session);
        let Some(record) = latest.as_mut().filter(|it| it.name.provider == self.summary.provider) else {
            return Ok(());
        };
        change(record);
        save(&self.run.journal, &self.session_key(), record)
    }

    /// The run and the folder in it where the step's sessions keep their files.
    fn session_place(&self) -> (String, String) {
        match &*locked(&self.latest_session) {
            Some(record) => (record.run.clone(), record.folder.clone()),
            None => (self.run.id().to_owned(), blake3::hash(self.summary.key.as_bytes()).to_hex()[..16].to_owned()),
        }
    }

    fn session_folder(&self) -> PathBuf {
        let (run, folder) = self.session_place();
        self.run.journal.folder_of(&run).join(format!("session-{folder}"))
    }

    fn session_key(&self) -> String {
        format!("{}#session", self.summary.key)
    }
}

fn save(journal: &Journal, key: &str, record: &SessionRecord) -> Result<()> {
    let value = serde_json::to_value(record).map_err(|error| Error::failed(error.to_string()))?;
    journal.commit(&[Record::Value { key: key.to_owned(), value }])?()
}
