//! The tasks on the board that are blocked.

use super::item::squad_of;
use super::{Facts, InboxItem, InboxKind, broken};
use crate::error::Result;
use crate::model::{Task, TaskStatus};
use crate::process::command_line;

pub fn items(Facts { store, since, .. }: &Facts<'_>) -> Result<Vec<InboxItem>> {
    let (tasks, problems) = store.task_board().list(false)?;
    let item = |Task { id, title, to, reason, history, .. }| {
        let (time, changes) = (history.last().map_or(*since, |change| change.at), history.len().to_string());
        InboxItem {
            reason,
            next: Some(format!("squads task release {} \"YOUR ANSWER\"", command_line(std::slice::from_ref(&id)))),
            squad: to.as_deref().map(squad_of),
            ..InboxItem::new(InboxKind::BlockedTask, &[&id, &changes], format!("A task is blocked: {title}"), time)
        }
    };
    let blocked = tasks.into_iter().filter(|task| task.status == TaskStatus::Blocked).map(item);
    Ok(blocked.chain(problems.into_iter().map(|problem| broken::item(store, problem))).collect())
}
