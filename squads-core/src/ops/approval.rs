//! Commands and outputs that wait for a person. Each is a file, so any process can list and decide them.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::store::{Store, Watch, records};

const FOLDER: &str = "approvals";
const ID_LENGTH: usize = 10;

/// An agent's request to run a command, or to pass on a pipeline stage's outputs.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// The name to approve or deny it by.
    pub id: String,
    /// The run that waits, to be resumed if it has ended.
    pub run: String,
    /// The agent, as `squad/agent`.
    pub agent: String,
    /// What it asks to do, in words, such as "pass on workspace/draft.md".
    pub action: String,
    /// The program and its arguments, as a person would type them. A stage has none.
    pub command: Option<String>,
    /// Where it works.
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
    /// It may go ahead, once.
    Approved,
    /// It may not.
    Denied,
}

/// What needs a person's consent.
pub(crate) enum Wish {
    Run { command: String },
    PassOn { outputs: String },
}

impl Approval {
    /// What the agent is told, unless it was approved.
    pub(crate) fn refusal(&self) -> Option<String> {
        let reason = self.reason.as_deref().map(|reason| format!(": {reason}")).unwrap_or_default();
        (self.decision != Some(Decision::Approved)).then(|| match &self.command {
            Some(command) => format!("`{command}`: a person said no{reason}"),
            None => format!("a person did not let it {}{reason}", self.action),
        })
    }
}

/// The request that `run` makes about `matter`, which is recorded unless any run has made it before.
pub(crate) fn ask(store: &Store, run: &str, matter: &str, agent: &str, wish: Wish, folder: &Path) -> Result<Approval> {
    let folder = folder.display().to_string();
    let (action, command) = match wish {
        Wish::Run { command } => (format!("run `{command}`"), Some(command)),
        Wish::PassOn { outputs } => (format!("pass on {outputs}"), None),
    };
    let id = blake3::hash([matter, &action, &folder].join("\0").as_bytes()).to_hex()[..ID_LENGTH].to_owned();
    if path(store, &id).is_file() {
        return read(store, &id);
    }
    let (run, agent, asked) = (run.to_owned(), agent.to_owned(), format!("{:.0}", Timestamp::now()));
    save(store, Approval { id, run, agent, action, command, folder, asked, decision: None, reason: None })
}

pub(crate) fn read(store: &Store, id: &str) -> Result<Approval> {
    let unknown =
        || Error::usage(format!("nothing waits under the name `{id}`")).with_hint("`squads approvals` lists what does");
    let path = Some(path(store, id)).filter(|_| id.bytes().all(|byte| byte.is_ascii_hexdigit())).ok_or_else(unknown)?;
    records::read(&path)?.ok_or_else(unknown)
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
    records::write(&path(store, &approval.id), &store.secrets.redact_json(&approval)?).map(|()| approval)
}

/// Lists the requests that wait for a person, oldest first.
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

/// Agrees to a request, once. A run that has ended acts on it when it is resumed.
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

/// Refuses a request. An agent is told and goes on, and a stage fails.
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
