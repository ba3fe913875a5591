//! Commands and outputs that wait for a person. Each is a file, so any process can list and decide them.
//!
//! A request holds a fingerprint of what it would do, and an approval counts only while that is unchanged. Outputs may
//! be edited until they are approved, so theirs is taken then. So is that of a request stored without one.

mod preview;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::preview::Preview;
use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::process::{command_line, wait_for};
use crate::store::{FileDeps, Store, records};

const FOLDER: &str = "approvals";
const ID_LENGTH: usize = 10;
const PASS_ON: &str = "pass on ";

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
    /// The branch that a command of git commits to or pushes.
    pub branch: Option<String>,
    /// What that command would stage, commit or push. The approval is for this and nothing else.
    pub diff: Option<String>,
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
#[derive(Clone, Copy)]
pub(crate) enum Wish<'a> {
    Run {
        call: &'a [String],
    },
    /// The same `matter` makes the same request, in any run.
    PassOn {
        matter: &'a str,
        outputs: &'a [String],
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Asker<'a> {
    pub run: &'a str,
    /// The call's place in the run.
    pub key: &'a str,
    pub agent: &'a str,
    pub folder: &'a Path,
}

/// A request as it is stored.
#[derive(Serialize, Deserialize)]
struct Request {
    #[serde(flatten)]
    approval: Approval,
    key: Option<String>,
    fingerprint: Option<String>,
}

impl Request {
    /// With what it would do now.
    fn pinned(mut self, store: &Store) -> Result<Self> {
        let Preview { branch, diff, fingerprint } = wait_for(self.approval.preview(store))?;
        (self.approval.branch, self.approval.diff, self.fingerprint) = (branch, diff, Some(fingerprint));
        Ok(self)
    }

    fn is_for_call(&self, run: &str, key: &str, command: &str) -> bool {
        let Approval { run: own_run, command: own_command, .. } = &self.approval;
        own_run == run && own_command.as_deref() == Some(command) && self.key.as_deref().is_none_or(|own| own == key)
    }
}

impl Approval {
    async fn preview(&self, store: &Store) -> Result<Preview> {
        match &self.command {
            Some(command) => {
                preview::of_call(store, self.folder.as_ref(), &shlex::split(command).unwrap_or_default()).await
            }
            None => preview::of_files(store, self.action.trim_start_matches(PASS_ON).split(", ")),
        }
    }

    /// What the agent is told, unless it was approved.
    pub(crate) fn refusal(&self) -> Option<String> {
        let reason = self.reason.as_deref().map(|reason| format!(": {reason}")).unwrap_or_default();
        (self.decision != Some(Decision::Approved)).then(|| match &self.command {
            Some(command) => format!("`{command}`: a person said no{reason}"),
            None => format!("a person did not let it {}{reason}", self.action),
        })
    }
}

/// The request for `wish` as things stand now, and whether it replaces one for which they stood otherwise.
pub(crate) async fn ask(store: &Store, asker: Asker<'_>, wish: Wish<'_>) -> Result<(Approval, bool)> {
    let (action, command) = match wish {
        Wish::Run { call } => (format!("run `{}`", command_line(call)), Some(command_line(call))),
        Wish::PassOn { outputs, .. } => (format!("{PASS_ON}{}", outputs.join(", ")), None),
    };
    let mut approval = Approval {
        id: String::new(),
        run: asker.run.to_owned(),
        agent: asker.agent.to_owned(),
        action,
        command,
        folder: asker.folder.display().to_string(),
        branch: None,
        diff: None,
        asked: format!("{:.0}", Timestamp::now()),
        decision: None,
        reason: None,
    };
    let Preview { branch, diff, fingerprint } = approval.preview(store).await?;
    // A command's id changes with what it would do, so that a late `approve` cannot mean something else.
    let matter = match wish {
        Wish::Run { .. } => [asker.run, asker.key, &fingerprint].join("\0"),
        Wish::PassOn { matter, .. } => matter.to_owned(),
    };
    let id = blake3::hash([&*matter, &approval.action, &approval.folder].join("\0").as_bytes()).to_hex()[..ID_LENGTH]
        .to_owned();

    let _lock = store.lock_edits()?;
    let earlier = match &approval.command {
        Some(command) => request_for_call(store, asker.run, asker.key, command),
        None => records::read(&path(store, &id))?,
    };
    let has_drifted = earlier.is_some();
    if let Some(Request { approval: earlier, fingerprint: pinned, .. }) = earlier {
        if pinned.map_or(earlier.decision.is_none(), |pinned| pinned == fingerprint)
            || earlier.decision == Some(Decision::Denied)
        {
            return Ok((earlier, false));
        }
        forget(store, &earlier.id);
    }
    let fingerprint = approval.command.is_some().then_some(fingerprint);
    (approval.id, approval.branch, approval.diff) = (id, branch, diff);
    Ok((save(store, Request { approval, key: Some(asker.key.to_owned()), fingerprint })?, has_drifted))
}

pub(crate) fn read(store: &Store, id: &str) -> Result<Approval> {
    request(store, id).map(|request| request.approval)
}

fn request(store: &Store, id: &str) -> Result<Request> {
    let unknown =
        || Error::usage(format!("nothing waits under the name `{id}`")).with_hint("`squads approvals` lists what does");
    let path = Some(path(store, id)).filter(|_| id.bytes().all(|byte| byte.is_ascii_hexdigit())).ok_or_else(unknown)?;
    records::read(&path)?.ok_or_else(unknown)
}

fn requests(store: &Store) -> Result<impl Iterator<Item = Result<Request>>> {
    let names = FileDeps::default().list(&store.state(FOLDER))?;
    let read = names.into_iter().filter_map(|name| Some(request(store, name.strip_suffix(".json")?)));
    // One that a run has just taken away is no longer there to read.
    Ok(read.filter(|it| !it.as_ref().is_err_and(|error| error.kind() == crate::error::ErrorKind::Usage)))
}

fn request_for_call(store: &Store, run: &str, key: &str, command: &str) -> Option<Request> {
    requests(store).ok()?.flatten().find(|request| request.is_for_call(run, key, command))
}

fn undecided(store: &Store) -> Result<Vec<Request>> {
    let mut requests = requests(store)?.collect::<Result<Vec<_>>>()?;
    requests.retain(|request| request.approval.decision.is_none());
    requests.sort_by(|a, b| a.approval.asked.cmp(&b.approval.asked));
    Ok(requests)
}

/// The requests that nobody has decided, oldest first.
pub(crate) fn waiting(store: &Store) -> Result<Vec<Approval>> {
    Ok(undecided(store)?.into_iter().map(|request| request.approval).collect())
}

/// The first decision stands, since the command may have started on the strength of it.
pub(crate) fn decide(store: &Store, id: &str, decision: Decision, reason: Option<String>) -> Result<Approval> {
    let _lock = store.lock_edits()?;
    let mut request = request(store, id)?;
    match request.approval.decision {
        None => (request.approval.decision, request.approval.reason) = (Some(decision), reason),
        Some(earlier) if earlier == decision => return Ok(request.approval),
        Some(_) => return Err(Error::usage(format!("`{id}` has been decided the other way already"))),
    }
    let needs_pinning = decision == Decision::Approved && request.fingerprint.is_none();
    save(store, if needs_pinning { request.pinned(store)? } else { request })
}

/// Removes a request whose outcome is in the journal.
pub(crate) fn forget(store: &Store, id: &str) {
    std::fs::remove_file(path(store, id)).ok();
}

/// The same for the request that was made for a call, if it is still there.
pub(crate) fn forget_call(store: &Store, run: &str, key: &str, call: &[String]) {
    // One stored with no key may be a later call's.
    let is_its_own = |request: &Request| request.key.is_some() || request.approval.decision.is_some();
    if let Some(request) = request_for_call(store, run, key, &command_line(call)).filter(is_its_own) {
        forget(store, &request.approval.id);
    }
}

fn path(store: &Store, id: &str) -> PathBuf {
    store.state(FOLDER).join(format!("{id}.json"))
}

fn save(store: &Store, request: Request) -> Result<Approval> {
    records::write(&path(store, &request.approval.id), &store.secrets.redact_json(&request)?).map(|()| request.approval)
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
        let shown = |request: Request| match request.fingerprint {
            None if request.approval.command.is_some() => request.pinned(scope.store).map(|it| it.approval),
            _ => Ok(request.approval),
        };
        Ok(ApprovalList { approvals: undecided(scope.store)?.into_iter().map(shown).collect::<Result<_>>()? })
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
