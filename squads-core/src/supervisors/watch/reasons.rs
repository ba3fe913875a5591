//! The mail and tasks that call for an agent's attention.

use crate::error::Result;
use crate::model::{Task, TaskStatus};
use crate::store::{Envelope, FileDeps, Store};

/// One reason to wake an agent.
pub struct WakeReason {
    /// As `squad/agent`.
    pub agent: String,
    /// The same for as long as nothing happens to the message or the task.
    pub key: String,
    about: About,
}

enum About {
    Mail(Envelope),
    Task(Box<Task>),
}

impl WakeReason {
    pub fn is_mail(&self) -> bool {
        matches!(self.about, About::Mail(_))
    }

    /// The agent whose doing it is, unless it is a person's.
    pub fn agent_behind(&self, store: &Store) -> Option<String> {
        match &self.about {
            About::Mail(envelope) => {
                store.mailbox().open(envelope).ok()?.filter(|mail| mail.by_agent).map(|mail| mail.from)
            }
            About::Task(task) => {
                // A task that has waited was opened by whoever finished the last thing that it waited for.
                let needed = task.depends_on.iter().filter_map(|id| store.task_board().get(id).ok()?.history.pop());
                let latest = needed.chain(task.history.last().cloned()).max_by_key(|change| change.at);
                latest.filter(|change| change.by_agent).map(|change| change.by)
            }
        }
    }
}

/// For the agents of squads that are not paused. A squad's task calls its lead, as does anybody's if there is one squad.
pub fn all(store: &Store, deps: &mut FileDeps) -> Result<Vec<WakeReason>> {
    let ((teams, _), (tasks, _)) = (store.definitions().teams_with(deps)?, store.task_board().list_with(deps, false)?);
    let mut reasons = Vec::new();
    for team in teams.iter().filter(|team| !team.squad.paused) {
        for agent in &team.agents {
            let (address, is_lead) = (agent.address(), team.lead().is_some_and(|lead| lead.id == agent.id));
            let reason = |key, about| WakeReason { agent: address.clone(), key, about };
            reasons.extend(
                store
                    .mailbox()
                    .unread_with(deps, &address)?
                    .into_iter()
                    .map(|it| reason(it.id.clone(), About::Mail(it))),
            );
            let is_meant = |task: &&Task| match &task.to {
                Some(to) => *to == address || (is_lead && *to == agent.squad),
                None => is_lead && teams.len() == 1,
            };
            for task in tasks.iter().filter(|task| task.status == TaskStatus::Open).filter(is_meant) {
                reasons.push(reason(format!("{}#{}", task.id, task.history.len()), About::Task(task.clone().into())));
            }
        }
    }
    Ok(reasons)
}
