//! Whether a run can be resumed by someone who has neither its terminal nor the program that started it.
//!
//! The board, the inbox and the autopilot all go by this.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::approval::resume_command;
use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::journal::{History, RunResult, RunStatus};
use crate::store::Store;

/// How the error of a run that waits for an answer begins.
pub(super) const QUESTION: &str = "the run needs an answer: ";
/// The flows that any process can play. The registry checks this list.
pub(crate) const BUILT_IN_FLOWS: &[&str] = &[
    "chat",
    "cycle",
    "intake",
    "issues",
    "loop",
    "map",
    "pipeline_run",
    "prototype",
    "run",
    "wake_up",
    "wiki_eval",
    "wiki_explain",
    "wiki_update",
];
const CONVERSATIONS: [&str; 2] = ["chat", "intake"];

/// Says whether a run can be resumed with no terminal, and without the program that started it.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunResumable {
    /// The run.
    pub id: String,
}

/// Whether a run can be resumed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Resumability {
    /// Whether it is unfinished, nothing plays it, and there is no obstacle.
    pub can_resume: bool,
    /// What keeps an unfinished run from being resumed here, with a hint on where it can be.
    pub obstacle: Option<Error>,
    /// Whether it is a chat or an intake, which reads its answers from whoever plays it.
    pub is_conversation: bool,
}

impl Operation for RunResumable {
    const NAME: &'static str = "run_resumable";
    type Output = Resumability;

    fn apply(self, scope: &Scope<'_>) -> Result<Resumability> {
        Resumability::of(scope.store, &self.id)
    }
}

impl Resumability {
    pub(super) fn of(store: &Store, id: &str) -> Result<Self> {
        let history = History::of(store, id)?;
        let run = history.result();
        let is_at_rest = !run.status.is_final() && run.status != RunStatus::Running;
        let has_question = run.error.as_ref().is_some_and(|error| error.message().starts_with(QUESTION));
        let question = || has_question.then(|| elsewhere(&history, "has a question, which needs a terminal"));
        let obstacle = is_at_rest.then(|| obstacle(store, &history, &run, store.user.as_deref()).or_else(question));
        Ok(Self {
            can_resume: matches!(obstacle, Some(None)),
            obstacle: obstacle.flatten(),
            is_conversation: CONVERSATIONS.contains(&&*run.flow),
        })
    }
}

/// Why a process that runs as `user` should leave this run to someone else, whatever its status.
pub(super) fn obstacle(store: &Store, history: &History, run: &RunResult, user: Option<&str>) -> Option<Error> {
    let start = &history.start;
    let has_its_agents = || history.prompts().all(|shown| store.definitions().agent(shown.agent).is_ok());
    let of_a_program = |what: &str| {
        Some(Error::usage(format!("this run {what}")).with_hint("resume it from the program that started it"))
    };
    match &*start.flow {
        _ if history.was_undone(store) => Some(undone()),
        _ if start.user.as_deref() != user => Some(elsewhere(history, "was started as another user")),
        flow if CONVERSATIONS.contains(&flow) => Some(elsewhere(history, "is a conversation, which needs a terminal")),
        "cycle" => None,
        flow if !BUILT_IN_FLOWS.contains(&flow) => of_a_program("is of a program's own flow"),
        _ if !start.tools.is_empty() => of_a_program("needs a program's tools"),
        _ if run.memory.is_some() || start.given_id().is_some() => {
            Some(elsewhere(history, "has its caller's memory key or id, and is theirs to resume"))
        }
        _ if !has_its_agents() => Some(elsewhere(history, "has an agent whose file is missing or broken")),
        _ => None,
    }
}

/// What a run comes to that is resumed after an undo.
pub(crate) fn undone() -> Error {
    Error::failed("changes of this run were undone, so it cannot go on").with_hint("start a new run")
}

fn elsewhere(History { start, .. }: &History, why: &str) -> Error {
    let command = resume_command(&start.id, start.user.as_deref());
    Error::usage(format!("this run {why}")).with_hint(format!("`{command}` takes it up"))
}
