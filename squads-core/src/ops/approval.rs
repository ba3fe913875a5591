//! Calls that wait for a person. Each is a file, so any process can list and decide them.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::store::{Store, Watch, files, records};

const VERSION: u32 = 1;
const FOLDER: &str = "approvals";
const ID_LENGTH: usize = 10;

/// An agent's request to run a command.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The name to approve or deny it by.
    pub id: String,
    /// The run that waits, to be resumed if it has ended.
    pub run: String,
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// The program and its arguments, as a person would type them.
    pub command: String,
    /// Where it would run.
    pub folder: String,
    /// When it was asked, in RFC 3339.
    pub asked: String,
    /// What a person said. Absent while it waits.
    pub decision: Option<Decision>,
    /// Why it was denied, which the agent is told.
    pub reason: Option<String>,
}

/// What a person said to an agent's request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ApprovalDecision")]
pub enum Decision {
    /// It may run, once.
    Approved,
    /// It may not run.
    Denied,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    approval: T,
}

impl Approval {
    /// What the agent is told, unless the command was approved.
    pub(crate) fn refusal(&self) -> Option<String> {
        let reason = self.reason.as_deref().map(|reason| format!(": {reason}")).unwrap_or_default();
        (self.decision != Some(Decision::Approved)).then(|| format!("`{}`: a person said no{reason}", self.command))
    }
}

/// The request that `run` makes about `matter`, which is recorded unless any run has made it before.
pub(crate) fn ask(
    store: &Store,
    run: &str,
    matter: &str,
    agent: &str,
    command: String,
    folder: &Path,
) -> Result<Approval> {
    let folder = folder.display().to_string();
    let id = blake3::hash([matter, &command, &folder].join("\0").as_bytes()).to_hex()[..ID_LENGTH].to_owned();
    if path(store, &id).is_file() {
        return read(store, &id);
    }
    let (run, agent, asked) = (run.to_owned(), agent.to_owned(), format!("{:.0}", Timestamp::now()));
    save(store, Approval { id, run, agent, command, folder, asked, decision: None, reason: None })
}

pub(crate) fn read(store: &Store, id: &str) -> Result<Approval> {
    let unknown =
        || Error::usage(format!("nothing waits under the name `{id}`")).with_hint("`squads approvals` lists what does");
    let path = Some(path(store, id)).filter(|_| id.bytes().all(|byte| byte.is_ascii_hexdigit())).ok_or_else(unknown)?;
    let damaged = |problem: serde_json::Error| Error::file(problem.to_string()).in_file(&path).with_hint("remove it");
    let stored: Stored<serde_json::Value> =
        serde_json::from_slice(&files::read(&path)?.ok_or_else(unknown)?).map_err(damaged)?;
    records::refuse_newer(Some(stored.version.into()), VERSION, &path)?;
    serde_json::from_value(stored.approval).map_err(damaged)
}

/// The requests that nobody has decided, oldest first.
pub(crate) fn waiting(store: &Store) -> Result<Vec<Approval>> {
    let names = Watch::default().list(&store.state(FOLDER))?;
    let read = names.iter().filter_map(|name| Some(read(store, name.strip_suffix(".json")?)));
    // One that a run has just taken away is no longer there to read.
    let read = read.filter(|it| !it.as_ref().is_err_and(|error| error.kind() == crate::error::ErrorKind::Usage));
    let mut approvals = read.collect::<Result<Vec<_>>>()?;
    approvals.retain(|approval| approval.decision.is_none());
    approvals.sort_by(|a, b| a.asked.cmp(&b.asked));
    Ok(approvals)
}

/// The first decision stands, since the command may have started on the strength of it.
pub(crate) fn decide(store: &Store, id: &str, decision: Decision, reason: Option<String>) -> Result<Approval> {
    let _lock = store.lock_edits()?;
    match read(store, id)? {
        open @ Approval { decision: None, .. } => save(store, Approval { decision: Some(decision), reason, ..open }),
        same if same.decision == Some(decision) => Ok(same),
        _ => Err(Error::usage(format!("`{id}` has been decided the other way already"))),
    }
}

/// Removes a request whose outcome is in the journal.
pub(crate) fn forget(store: &Store, id: &str) {
    std::fs::remove_file(path(store, id)).ok();
}

fn path(store: &Store, id: &str) -> PathBuf {
    store.state(FOLDER).join(format!("{id}.json"))
}

fn save(store: &Store, approval: Approval) -> Result<Approval> {
    let stored = store.secrets.redact_json(&Stored { version: VERSION, approval: &approval })?;
    files::write(&path(store, &approval.id), format!("{stored:#}\n")).map(|()| approval)
}

/// Lists the commands that wait for a person, oldest first.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approvals {}

/// What waits for a person.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ApprovalList {
    /// The requests, oldest first.
    pub approvals: Vec<Approval>,
}

impl Operation for Approvals {
    const NAME: &'static str = "approvals";
    type Output = ApprovalList;

    fn apply(self, scope: &Scope<'_>) -> Result<ApprovalList> {
        waiting(scope.store).map(|approvals| ApprovalList { approvals })
    }
}

/// Lets a waiting command run, once. A run that has ended makes the call when it is resumed.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    /// The request, as `approvals` names it.
    pub id: String,
}

impl Operation for Approve {
    const NAME: &'static str = "approve";
    type Output = Approval;

    fn apply(self, scope: &Scope<'_>) -> Result<Approval> {
        decide(scope.store, &self.id, Decision::Approved, None)
    }
}

/// Refuses a waiting command. Its agent is told, and goes on.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deny {
    /// The request, as `approvals` names it.
    pub id: String,
    /// Why, for the agent.
    pub reason: Option<String>,
}

impl Operation for Deny {
    const NAME: &'static str = "deny";
    type Output = Approval;

    fn apply(self, scope: &Scope<'_>) -> Result<Approval> {
        let reason = self.reason.map(|reason| scope.one_line("a reason", &reason)).transpose()?;
        decide(scope.store, &self.id, Decision::Denied, reason)
    }
}
