//! What the next watch must know of this one, so that it pays for nothing again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::journal::{History, RunResult, RunStatus};
use crate::model::Money;
use crate::ops::approval;
use crate::store::{Store, records};

/// Both are by agent.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// The wake-up that has begun, and is not known to have ended.
    unfinished: BTreeMap<String, WakeUp>,
    /// The keys of the tasks that it has seen and left open. Mail has its read marks instead.
    seen_tasks: BTreeMap<String, Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct WakeUp {
    run: String,
    /// The keys of the open tasks that it was woken for.
    tasks: Vec<String>,
}

pub struct Notes<'a> {
    store: &'a Store,
    path: PathBuf,
    record: RefCell<Record>,
}

impl<'a> Notes<'a> {
    pub fn open(store: &'a Store) -> Result<Self> {
        let path = store.writable_state("watch.json")?;
        Ok(Self { store, record: RefCell::new(records::read(&path)?.unwrap_or_default()), path })
    }

    /// With those of each wake-up that will be resumed, or that finished just before its watch was killed.
    pub fn seen_tasks(&self) -> BTreeMap<String, Vec<String>> {
        let Record { unfinished, seen_tasks } = &*self.record.borrow();
        let counts = |run: &str| History::of(self.store, run).is_ok_and(|it| it.result().status != RunStatus::Failed);
        let begun = unfinished.iter().filter(|(_, it)| counts(&it.run)).map(|(agent, it)| (agent, &it.tasks));
        seen_tasks.iter().chain(begun).map(|(agent, tasks)| (agent.clone(), tasks.clone())).collect()
    }

    /// Each agent whose wake-up can be resumed, with where that stands. What it cost is the earlier watch's.
    pub fn unfinished(&self) -> Vec<(String, RunResult)> {
        let standing = |(agent, wake_up): (&String, &WakeUp)| {
            let RunResult { id, status, error, .. } = History::of(self.store, &wake_up.run).ok()?.result();
            let run = RunResult { id, status, error, cost: Some(Money::ZERO), ..RunResult::default() };
            (!status.is_final()).then(|| (agent.clone(), run))
        };
        self.record.borrow().unfinished.iter().filter_map(standing).collect()
    }

    /// Whether nothing keeps the run waiting: no open request, no pause, and no person who has resumed it.
    pub fn can_go_on(&self, agent: &str, run: &str) -> bool {
        let is_asking = approval::waiting(self.store).is_ok_and(|open| open.iter().any(|asked| asked.run == run));
        let is_paused = || self.store.definitions().agent(agent).is_ok_and(|(squad, _)| squad.paused);
        !is_asking && !self.store.is_running(run) && !is_paused()
    }

    pub fn begin(&self, agent: &str, run: &str, tasks: Vec<String>) -> Result<()> {
        let mut record = self.record.borrow_mut();
        record.unfinished.insert(agent.to_owned(), WakeUp { run: run.to_owned(), tasks });
        records::write(&self.path, &*record)
    }

    /// A wake-up that fell short has no `seen_tasks`, so the next watch tries them again.
    pub fn end(&self, agent: &str, seen_tasks: Option<Vec<String>>) -> Result<()> {
        let mut record = self.record.borrow_mut();
        record.unfinished.remove(agent);
        record.seen_tasks.extend(seen_tasks.map(|keys| (agent.to_owned(), keys)));
        records::write(&self.path, &*record)
    }
}
