//! The task board. An agent acts only as itself, and not on a task that is another's.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scope::from_now;
use super::{Access, Operation, Scope};
use crate::error::{Error, Result};
use crate::model::{HUMAN, Role, Task, TaskChange, TaskHolder, TaskStatus};

const DEFAULT_LEASE: &str = "30m";

/// Puts a task on the board.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskAdd {
    /// What is to be done, on one line.
    pub title: String,
    /// The details.
    #[serde(default)]
    pub text: String,
    /// The agent or squad that it is for, or `human`. Without one it is for anybody.
    pub to: Option<String>,
    /// The ids of the tasks that must be done first.
    #[serde(default)]
    pub depends_on: Vec<String>,
    /// Who adds it. An agent always acts as itself.
    pub by: Option<String>,
}

impl Operation for TaskAdd {
    const NAME: &'static str = "task_add";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Task;

    fn new_id(scope: &Scope<'_>) -> Result<Option<String>> {
        scope.store.task_board().new_id().map(Some)
    }

    fn apply(self, scope: &Scope<'_>) -> Result<Task> {
        let by = scope.actor(self.by.as_deref())?;
        let mut task = Task {
            title: scope.one_line("a title", &self.title)?,
            text: scope.saveable_or_empty("a task", &self.text)?,
            to: self.to.map(|to| assignee(scope, &to)).transpose()?,
            // Only tasks that exist can be named, so there can be no cycle.
            depends_on: self
                .depends_on
                .iter()
                .map(|id| Ok(scope.store.task_board().get(id)?.id))
                .collect::<Result<_>>()?,
            id: scope.id.map_or_else(|| scope.store.task_board().new_id(), |id| Ok(id.to_owned()))?,
            ..Task::default()
        };
        record(scope, &mut task, by, TaskStatus::Open, None);
        scope.store.task_board().add(&task)
    }
}

/// Takes an open task. Of several who try at once, exactly one succeeds.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskClaim {
    /// The task's id.
    pub id: String,
    /// Who takes it. An agent always acts as itself.
    pub by: Option<String>,
    /// How long a claim made outside a run lasts, such as `2h`. The default is `30m`.
    pub lease: Option<String>,
    /// Extends a claim of one's own.
    #[serde(default)]
    pub renew: bool,
}

impl Operation for TaskClaim {
    const NAME: &'static str = "task_claim";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Task;

    fn apply(self, scope: &Scope<'_>) -> Result<Task> {
        let (by, run) = (scope.actor(self.by.as_deref())?, scope.run.map(str::to_owned));
        let until = from_now(self.lease.as_deref().unwrap_or(DEFAULT_LEASE))?;
        let claim = TaskHolder { by: by.clone(), until: run.is_none().then_some(until), run };
        scope.store.task_board().change(&self.id, |task| {
            if task.claim.as_ref() == Some(&claim) {
                return Ok(());
            }
            if task.status != TaskStatus::Open && !(self.renew && task.is_held_by(&by)) {
                return Err(not_open(task));
            }
            require_own(scope, task, &by)?;
            record(scope, task, by, TaskStatus::Claimed, None);
            task.claim = Some(claim);
            Ok(())
        })
    }
}

/// Says that a task cannot go on, and why.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskBlock {
    /// The task's id.
    pub id: String,
    /// What stands in the way.
    pub reason: String,
    /// Who says so. An agent always acts as itself.
    pub by: Option<String>,
}

impl Operation for TaskBlock {
    const NAME: &'static str = "task_block";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Task;

    fn apply(self, scope: &Scope<'_>) -> Result<Task> {
        settle(scope, &self.id, self.by, TaskStatus::Blocked, Some(self.reason))
    }
}

/// Marks a task as finished.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskDone {
    /// The task's id.
    pub id: String,
    /// What came of it.
    pub note: Option<String>,
    /// Who finished it. An agent always acts as itself.
    pub by: Option<String>,
}

impl Operation for TaskDone {
    const NAME: &'static str = "task_done";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Task;

    fn apply(self, scope: &Scope<'_>) -> Result<Task> {
        settle(scope, &self.id, self.by, TaskStatus::Done, self.note)
    }
}

/// Opens a claimed or blocked task again.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRelease {
    /// The task's id.
    pub id: String,
    /// Why.
    pub note: Option<String>,
    /// Who opens it. An agent always acts as itself.
    pub by: Option<String>,
}

impl Operation for TaskRelease {
    const NAME: &'static str = "task_release";
    const ACCESS: Access = Access::AgentsWrite;
    type Output = Task;

    fn apply(self, scope: &Scope<'_>) -> Result<Task> {
        settle(scope, &self.id, self.by, TaskStatus::Open, self.note)
    }
}

/// Lists the tasks that are not done, oldest first.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskList {
    /// Only those for this agent or squad, or claimed by it.
    pub to: Option<String>,
    /// Finished tasks too.
    pub all: bool,
}

/// Tasks, oldest first.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TaskBoard {
    /// The tasks.
    pub tasks: Vec<Task>,
    /// What is wrong with the files that are missing from them.
    pub problems: Vec<Error>,
}

impl Operation for TaskList {
    const NAME: &'static str = "task_list";
    const ACCESS: Access = Access::AgentsRead;
    type Output = TaskBoard;

    fn apply(self, scope: &Scope<'_>) -> Result<TaskBoard> {
        let (mut tasks, problems) = scope.store.task_board().list(self.all)?;
        if let Some(to) = self.to.map(|to| assignee(scope, &to)).transpose()? {
            tasks.retain(|task| task.to.as_ref() == Some(&to) || task.is_held_by(&to));
        }
        Ok(TaskBoard { tasks, problems })
    }
}

fn assignee(scope: &Scope<'_>, name: &str) -> Result<String> {
    match scope.store.definitions().squad(name) {
        Ok(squad) => Ok(squad.id.clone()),
        Err(_) => scope.store.definitions().recipient(name, scope.caller.map(|caller| caller.squad.as_str())),
    }
}

/// Gives a task a status that ends any claim. Saying the same twice changes nothing.
fn settle(scope: &Scope<'_>, id: &str, by: Option<String>, status: TaskStatus, note: Option<String>) -> Result<Task> {
    let by = scope.actor(by.as_deref())?;
    let note = note.map(|note| scope.one_line("a note or reason", &note)).transpose()?;
    scope.store.task_board().change(id, |task| {
        if task.status == status && (status != TaskStatus::Blocked || task.reason == note) {
            return Ok(());
        }
        if task.status == TaskStatus::Done || (task.status == TaskStatus::Waiting && status == TaskStatus::Done) {
            return Err(not_open(task));
        }
        require_own(scope, task, &by)?;
        record(scope, task, by, status, note);
        Ok(())
    })
}

/// A person may overrule a claim, and a lead may act on a task that is for another.
fn require_own(scope: &Scope<'_>, task: &Task, by: &str) -> Result<()> {
    if task.claim.is_some() && !task.is_held_by(by) && by != HUMAN {
        return Err(not_open(task));
    }
    let is_stranger = scope.caller.is_some_and(|caller| caller.role != Role::Lead && !task.is_for(caller));
    match task.to.as_ref().filter(|_| is_stranger && !task.is_held_by(by)) {
        Some(to) => Err(Error::failed(format!("task {} is for {to}", task.id))),
        None => Ok(()),
    }
}

fn record(scope: &Scope<'_>, task: &mut Task, by: String, status: TaskStatus, note: Option<String>) {
    (task.status, task.claim) = (status, None);
    task.reason = note.clone().filter(|_| status == TaskStatus::Blocked);
    task.history.push(TaskChange { at: Timestamp::now(), by, by_agent: scope.caller.is_some(), status, note });
}

fn not_open(task: &Task) -> Error {
    let why = match (&task.claim, &task.reason) {
        (Some(claim), _) => format!("is claimed by {}", claim.by),
        (_, Some(reason)) => format!("is blocked: {reason}"),
        _ if task.status == TaskStatus::Waiting => format!("waits for {}", task.depends_on.join(", ")),
        _ => format!("is {}", task.status),
    };
    Error::failed(format!("task {} {why}", task.id)).with_hint("`squads task list` shows the open ones")
}
