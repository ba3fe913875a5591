//! The mail and tasks that call for an agent's attention.

use super::{Envelope, FileDeps, Store};
use crate::error::Result;
use crate::model::{Task, TaskStatus};

/// One reason to wake an agent.
pub struct Call {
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

impl Call {
    pub fn is_mail(&self) -> bool {
        matches!(self.about, About::Mail(_))
    }
}

impl Store {
    /// For the agents of squads that are not paused. A squad's task calls its lead, as does anybody's if there is one squad.
    pub(crate) fn calls(&self, deps: &mut FileDeps) -> Result<Vec<Call>> {
        let ((teams, _), (tasks, _)) =
            (self.definitions().teams_with(deps)?, self.task_board().list_with(deps, false)?);
        let mut calls = Vec::new();
        for team in teams.iter().filter(|team| !team.squad.paused) {
            for agent in &team.agents {
                let (address, is_lead) = (agent.address(), team.lead().is_some_and(|lead| lead.id == agent.id));
                let call = |key, about| Call { agent: address.clone(), key, about };
                calls.extend(
                    self.mailbox()
                        .unread_with(deps, &address)?
                        .into_iter()
                        .map(|it| call(it.id.clone(), About::Mail(it))),
                );
                let is_meant = |task: &&Task| match &task.to {
                    Some(to) => *to == address || (is_lead && *to == agent.squad),
                    None => is_lead && teams.len() == 1,
                };
                for task in tasks.iter().filter(|task| task.status == TaskStatus::Open).filter(is_meant) {
                    calls.push(call(format!("{}#{}", task.id, task.history.len()), About::Task(task.clone().into())));
                }
            }
        }
        Ok(calls)
    }

    /// The agent whose doing a call is, unless it is a person's.
    pub(crate) fn agent_behind(&self, call: &Call) -> Option<String> {
        match &call.about {
            About::Mail(envelope) => {
                self.mailbox().open(envelope).ok()?.filter(|mail| mail.by_agent).map(|mail| mail.from)
            }
            About::Task(task) => {
                // A task that has waited was opened by whoever finished the last thing that it waited for.
                let needed = task.depends_on.iter().filter_map(|id| self.task_board().get(id).ok()?.history.pop());
                let latest = needed.chain(task.history.last().cloned()).max_by_key(|change| change.at);
                latest.filter(|change| change.by_agent).map(|change| change.by)
            }
        }
    }
}
