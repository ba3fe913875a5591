//! The task board: one file for each task, in `open/` until it is done.
//!
//! Changes are made under one lock, so a claim has exactly one winner. Whether a claim still holds
//! is worked out when the task is read, so nothing has to clean up after a killed run.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{FileDeps, Store, files, is_plain_name, records};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::model::{Task, TaskHolder, TaskStatus};

const FOLDER: &str = "tasks";
/// From the root.
pub(super) const DONE: &str = ".agents/tasks/done";

/// The team's tasks.
#[derive(Clone, Copy)]
pub struct TaskBoard<'a> {
    pub(super) store: &'a Store,
}

impl Store {
    /// The team's tasks.
    pub fn task_board(&self) -> TaskBoard<'_> {
        TaskBoard { store: self }
    }
}

impl TaskBoard<'_> {
    /// The tasks that are not done, or all, oldest first, and what is wrong with the ones left out.
    pub fn list(&self, with_done: bool) -> Result<(Vec<Task>, Vec<Error>)> {
        self.list_with(&mut FileDeps::default(), with_done)
    }

    pub(crate) fn list_with(&self, deps: &mut FileDeps, with_done: bool) -> Result<(Vec<Task>, Vec<Error>)> {
        let foreign: HashMap<_, _> =
            self.store.group_tasks(deps).into_iter().rev().map(|it| (it.id.clone(), it)).collect();
        let is_wanted = |task: &Task| with_done || task.status != TaskStatus::Done;
        let mut ids: Vec<String> =
            foreign.values().filter(|task| is_wanted(task)).map(|task| task.id.clone()).collect();
        if self.store.has_folder(deps, FOLDER)? {
            for shelf in ["open"].into_iter().chain(with_done.then_some("done")) {
                let names = deps.list(&self.store.agents.join(FOLDER).join(shelf))?;
                ids.extend(names.iter().filter_map(|name| name.strip_suffix(".json").map(str::to_owned)));
            }
        }
        ids.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        ids.dedup();
        let (mut tasks, mut problems) = (Vec::new(), self.store.group_problems(deps));
        for id in ids {
            match self.own_task(&id).map(|own| own.or_else(|| foreign.get(&id).cloned())) {
                Ok(task) => tasks.extend(task.map(|task| self.as_it_stands(deps, task))),
                Err(problem) => problems.push(self.store.located(problem)),
            }
        }
        tasks.retain(is_wanted);
        Ok((tasks, problems))
    }

    /// The `count` tasks that were finished last, the latest first. Only the newest files are opened.
    pub(crate) fn last_done(&self, count: usize) -> Result<Vec<Task>> {
        let (deps, folder) = (&mut FileDeps::default(), self.store.root().join(DONE));
        let mut names = deps.list(&folder)?;
        names.sort_by_cached_key(|name| Reverse(fs::metadata(folder.join(name)).and_then(|it| it.modified()).ok()));
        // Some to spare, since files that were written in one tick of the clock have the same time stamp.
        let own = names.iter().filter_map(|name| self.own_task(name.strip_suffix(".json")?).ok()?).take(10 * count);
        let mut tasks = self.store.group_tasks(deps);
        tasks.retain(|task| matches!(self.own_task(&task.id), Ok(None)));
        tasks.extend(own);
        tasks.retain(|task| task.status == TaskStatus::Done);
        tasks.sort_by_key(|task| Reverse(task.history.last().map(|change| change.at)));
        tasks.truncate(count);
        Ok(tasks)
    }

    pub(crate) fn get(&self, id: &str) -> Result<Task> {
        let task = self.stored_task(id.trim().trim_start_matches('#'))?.ok_or_else(|| {
            Error::usage(format!("no task is named `{id}`")).with_hint("`squads task list --all` shows them")
        })?;
        Ok(self.as_it_stands(&mut FileDeps::default(), task))
    }

    /// An id that no task has had.
    pub(crate) fn new_id(&self) -> Result<String> {
        let (_lock, counter) = (self.lock()?, self.store.agents.join(FOLDER).join("last-id"));
        // A counter that a merge has spoilt only makes the search longer.
        let mut number: u64 = files::read_text(&counter)?.and_then(|text| text.trim().parse().ok()).unwrap_or(0);
        let id = loop {
            number = number.wrapping_add(1);
            let id = number.to_string();
            match self.own_task(&id) {
                Ok(None) => break id,
                // A folder that cannot be searched would say this of every id.
                Err(error) if error.kind() == ErrorKind::Io => return Err(error),
                _ => {}
            }
        };
        files::write(&counter, format!("{id}\n")).map(|()| id)
    }

    /// Saves `task`, unless one with its id has been saved before.
    pub(crate) fn add(&self, task: &Task) -> Result<Task> {
        let _lock = self.lock()?;
        if self.stored_task(&task.id)?.is_none() {
            records::write(&self.task_file("open", &task.id), task)?;
        }
        self.get(&task.id)
    }

    /// Changes a task, one process at a time.
    pub(crate) fn change(&self, id: &str, change: impl FnOnce(&mut Task) -> Result<()>) -> Result<Task> {
        let _lock = self.lock()?;
        let before = self.get(id)?;
        let mut task = before.clone();
        change(&mut task)?;
        if task != before {
            let (open, done) = (self.task_file("open", &task.id), self.task_file("done", &task.id));
            records::write(&open, &task)?;
            if task.status == TaskStatus::Done {
                files::create_parent(&done)?;
                fs::rename(&open, &done).at(&done)?;
            }
        }
        Ok(self.as_it_stands(&mut FileDeps::default(), task))
    }

    pub(super) fn task_file(&self, shelf: &str, id: &str) -> PathBuf {
        self.store.agents.join(FOLDER).join(shelf).join(format!("{id}.json"))
    }

    /// Once a task of another tool has been changed here, our copy is the one that counts.
    fn stored_task(&self, id: &str) -> Result<Option<Task>> {
        let foreign = || self.store.group_tasks(&mut FileDeps::default()).into_iter().find(|task| task.id == id);
        Ok(self.own_task(id)?.or_else(foreign))
    }

    fn own_task(&self, id: &str) -> Result<Option<Task>> {
        let of_original =
            self.store.scratch.as_ref().map(|_| self.store.origin().join(DONE).join(format!("{id}.json")));
        let files = ["open", "done"].into_iter().map(|shelf| self.task_file(shelf, id)).chain(of_original);
        for file in files.filter(|_| is_plain_name(id)) {
            if let Some(task) = records::read(&file)? {
                return Ok(Some(Task { id: id.to_owned(), ..task }));
            }
        }
        Ok(None)
    }

    /// Without a claim that has ended, and waiting only while something that it depends on is not done.
    fn as_it_stands(&self, deps: &mut FileDeps, mut task: Task) -> Task {
        task.claim.take_if(|claim| !self.still_holds(claim));
        if task.claim.is_some() {
            deps.never_reuse();
        } else if !matches!(task.status, TaskStatus::Blocked | TaskStatus::Done) {
            let is_done = |id: &String| matches!(self.stored_task(id), Ok(Some(it)) if it.status == TaskStatus::Done);
            task.status = if task.depends_on.iter().all(is_done) { TaskStatus::Open } else { TaskStatus::Waiting };
        }
        task
    }

    fn still_holds(&self, claim: &TaskHolder) -> bool {
        claim.run.as_ref().is_some_and(|run| self.store.is_running(run))
            || claim.until.is_some_and(|until| until > Timestamp::now())
    }

    fn lock(&self) -> Result<files::Lock> {
        files::lock(&self.store.writable_state("tasks.lock")?)
    }
}
