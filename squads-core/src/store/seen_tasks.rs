//! Which open tasks each agent has been woken for, so that none wakes it twice. Mail has its read marks instead.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{TaskBoard, files, records};
use crate::error::Result;

const FILE: &str = "watch.json";

/// Both maps are keyed by the agent's address.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    seen_tasks: BTreeMap<String, Vec<String>>,
    /// In 0.1.0, the tasks of a wake-up that was under way stood here, and not in its journal.
    unfinished: BTreeMap<String, UnderWay>,
}

#[derive(Serialize, Deserialize)]
struct UnderWay {
    tasks: Vec<String>,
}

impl TaskBoard<'_> {
    /// By agent, the keys of the tasks that it has seen and left open.
    pub(crate) fn seen(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let Record { mut seen_tasks, unfinished } = records::read(&self.store.state(FILE))?.unwrap_or_default();
        seen_tasks.extend(unfinished.into_iter().map(|(agent, wake_up)| (agent, wake_up.tasks)));
        Ok(seen_tasks)
    }

    /// Replaces the keys of the tasks that `agent` has seen.
    pub fn mark_seen(&self, agent: &str, keys: Vec<String>) -> Result<()> {
        let _lock = files::lock(&self.store.writable_state("saved.lock")?)?;
        let mut seen_tasks = self.seen()?;
        seen_tasks.insert(agent.to_owned(), keys);
        records::write(&self.store.state(FILE), &Record { seen_tasks, ..Record::default() })
    }
}
