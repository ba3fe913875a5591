//! The `inbox` layer: an agent's unread mail and open tasks.
//!
//! Each message is a part of its own, so the receipt says which ones were shown whole. What others
//! wrote is quoted, so it cannot pass for another sender's message or for a marker.

use std::fmt::Write;

use super::{Envelope, FileDeps, Mailbox, Store};
use crate::context::table::Row;
use crate::context::{Content, Context, LayerStatus, Part};
use crate::error::{Error, Result};
use crate::model::{Agent, Mail, MailPriority, Task, TaskStatus};
use crate::parse::reply_actions;

/// The rest wait for the next turn.
const MOST_SHOWN: usize = 50;

impl Store {
    pub(super) fn inbox(&self, deps: &mut FileDeps, row: &'static Row, agent: &Agent) -> Result<Vec<Part<'_>>> {
        let address = agent.address();
        let unread = self.mailbox().unread_with(deps, &address)?;
        let (mut tasks, problems) = self.task_board().list_with(deps, false)?;
        tasks.retain(|task| task.is_held_by(&address) || (task.status == TaskStatus::Open && task.is_for(agent)));
        tasks.sort_by_key(|task| task.to.as_ref() != Some(&address));

        let text = |text: String| Content::text(self.secrets.redact(text));
        let unreadable = |problem: &Error| {
            let reason = Content::Absent(LayerStatus::Missing, problem.message().to_owned().into());
            row.part(problem.path().map(|path| self.shown(path)), None, reason)
        };
        let mut parts = Vec::new();
        if !unread.is_empty() || !tasks.is_empty() {
            let counts = format!("Unread messages: {}. Open tasks: {}.", unread.len(), tasks.len());
            parts.push(row.part(None, None, text(format!("{counts} {}", reply_actions::FORMAT))));
        }
        for envelope in unread.iter().take(MOST_SHOWN) {
            deps.stat(&envelope.path)?;
            match self.mailbox().open(envelope) {
                Ok(mail) => parts.extend(mail.map(|mail| {
                    row.part(
                        Some(self.mailbox().place_of(envelope)),
                        Some(&format!("message {}", mail.id)),
                        text(letter(&mail)),
                    )
                })),
                Err(problem) => parts.push(unreadable(&problem)),
            }
        }
        for task in tasks.iter().take(MOST_SHOWN) {
            let path = self.task_board().task_file("open", &task.id);
            deps.stat(&path)?;
            parts.push(row.part(Some(self.shown(&path)), Some(&format!("task {}", task.id)), text(card(task))));
        }
        parts.extend(problems.iter().map(unreadable));
        Ok(parts)
    }
}

impl Mailbox<'_> {
    /// Marks as read the messages that `prompt` holds whole.
    pub fn mark_shown(&self, agent: &str, prompt: &Context) -> Result<()> {
        let whole = prompt.layers.iter().filter(|layer| layer.name == "inbox" && layer.status == LayerStatus::Kept);
        let shown: Vec<&String> = whole.filter_map(|layer| layer.path.as_ref()).collect();
        self.mark_read(agent, |envelope| shown.contains(&&self.place_of(envelope)))
    }

    fn place_of(&self, envelope: &Envelope) -> String {
        let file = self.store.shown(&envelope.path);
        if envelope.foreign.is_some() { format!("{file}#{}", envelope.id) } else { file }
    }
}

fn letter(mail: &Mail) -> String {
    let mut letter = format!("From: {}\nSubject: {}\n", mail.from, mail.subject);
    if mail.priority != MailPriority::Normal {
        writeln!(letter, "Priority: {}", mail.priority).ok();
    }
    for action in &mail.actions {
        writeln!(letter, "Action: {}", serde_json::Value::Object(action.clone())).ok();
    }
    letter + &quoted(&mail.text)
}

fn card(task: &Task) -> String {
    let from = task.history.first().map(|added| format!("From: {}\n", added.by)).unwrap_or_default();
    let to = task.to.as_deref().unwrap_or("anybody");
    // Such as the answer with which a person has released it.
    let note =
        task.history.last().and_then(|last| Some(format!("\n\nNote from {}:{}", last.by, quoted(last.note.as_ref()?))));
    let (text, note) = (quoted(&task.text), note.unwrap_or_default());
    format!("{from}For: {to}\nTitle: {}\nStatus: {}\n{text}{note}", task.title, task.status)
}

fn quoted(text: &str) -> String {
    text.lines().flat_map(|line| line.split('\r')).flat_map(|line| ["\n> ", line]).collect()
}
