//! Puts the steps of any flow on a branch, if their caller or their squad asks for one.
//!
//! A worktree is made when the first step needs it, each step is committed before it is journaled, and the worktree is
//! taken away when the flow is over. So a flow need not know of it, unless it has agents write at the same time.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Mutex, MutexGuard, OwnedSemaphorePermit, Semaphore};

use super::{Origin, Proposal, Remains, Repository, StartFrom, UNFINISHED, Worktree};
use crate::changes::{Actor, Recorder, Window};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::journal::RunStatus;
use crate::model::Squad;
use crate::policy::Policy;
use crate::step::Run;
use crate::store::GitCheckout;
use crate::threads::run_blocking;

const LONGEST_LABEL: usize = 40;
const MOST_NAMED: usize = 10;
/// A step that writes takes all these seats, and one that only reads takes one.
const SEATS: u32 = u16::MAX as u32;

/// The branch that the steps of a run, or of a part of it, work on if they work on any.
pub struct Branch {
    /// Its scope in the journal. This run has no branch itself, which would be a cycle of references.
    run: Run,
    name: String,
    start: Start,
    /// One for each repository that a step has worked in.
    trees: Mutex<Vec<OpenTree>>,
    seats: Arc<Semaphore>,
    /// Whether the last step that could write has left without a commit, as one does that waits for an approval.
    has_loose_work: Cell<bool>,
}

enum Start {
    /// The person's last commit, with these branches merged in.
    Checkout(Vec<String>),
    /// Another branch of the run, which it is merged back into.
    Fork(Rc<Branch>),
}

struct OpenTree {
    tree: Rc<Worktree>,
    /// The squads that it has been made ready for in this play.
    ready_for: Vec<String>,
    /// Present once it has been closed for a pull request.
    remains: Option<Remains>,
}

impl OpenTree {
    fn new(tree: Rc<Worktree>) -> Self {
        Self { tree, ready_for: Vec::new(), remains: None }
    }
}

impl Run {
    /// The same run, with a branch that is named after it.
    pub(crate) fn with_branch(self) -> Self {
        self.on_branch("#branch", self.id().to_owned(), Start::Checkout(Vec::new()))
    }

    /// The same run, with a branch that is named after its scope and starts with the work of `branches`.
    pub(crate) fn with_own_branch(&self, branches: Vec<String>) -> Self {
        self.on_branch("#branch", self.branch_name(&self.prefix), Start::Checkout(branches))
    }

    /// The same run, for the step `key` and any that follow it up, while others work at the same time.
    ///
    /// If these steps work on a branch, they get a worktree to themselves. End it with [`merge_fork`](Self::merge_fork)
    /// and [`leave_fork`](Self::leave_fork), which otherwise do nothing.
    #[must_use]
    pub fn fork(&self, key: &str) -> Self {
        let Some(parent) = self.branch.clone() else { return self.clone() };
        self.on_branch(&format!("{key}#branch"), self.scope(key).branch_name(key), Start::Fork(parent))
    }

    /// Merges what a [`fork`](Self::fork) has committed, and credits it to the step `step` of `agent`.
    ///
    /// It gives the files that conflict, if any do. A step on the fork then finds both sides' lines in them, and once
    /// it has resolved them the next `attempt` succeeds.
    pub async fn merge_fork(&self, step: &str, agent: &str, attempt: usize) -> Result<Vec<PathBuf>> {
        let Some((own, parent)) = self.as_fork() else { return Ok(Vec::new()) };
        let mut conflicts = Vec::new();
        for (open, number) in own.trees().await?.iter().zip(1..) {
            let (tree, key) = (&open.tree, format!("{number}/merge-{attempt}"));
            let target = parent.tree_in(&mut *parent.trees().await?, &tree.repository.origin.top, false).await?;
            let window = if own.run.will_replay(&key) { None } else { self.watch(&target, step, agent).await? };
            let left = tree.merge_into(&target, &key).await.map_err(as_interruption)?;
            let (id, merged) = (self.id().to_owned(), left.is_none().then(|| tree.place.path.clone()));
            self.blocking(move |store| {
                drop(window);
                merged.map_or(Ok(()), |path| Recorder::lock(store)?.note_merged(&id, &path))
            })
            .await?;
            // Where git found nothing to mark this time, it is still the fork that has to be tried again.
            conflicts
                .extend(left.into_iter().flat_map(|files| if files.is_empty() { vec![tree.folder()] } else { files }));
        }
        let from_top = |file: PathBuf| crate::changes::in_worktree(&file).to_owned();
        Ok(conflicts.into_iter().map(from_top).collect())
    }

    /// Takes away the worktree of a [`fork`](Self::fork), and gives the branch that is kept if it is not merged.
    pub async fn leave_fork(&self, is_merged: bool) -> Result<Option<String>> {
        let Some((own, _)) = self.as_fork() else { return Ok(None) };
        own.leave(async |tree, key| tree.finish(key, true, is_merged).await).await
    }

    /// Opens a pull request for the work on its branch, which is done, if that was begun for one.
    pub(crate) async fn propose_branch(&self) -> Result<()> {
        let Some(branch) = &self.branch else { return Ok(()) };
        for (open, number) in branch.trees().await?.iter_mut().zip(1..) {
            let repository = &open.tree.repository;
            if !repository.has_upstream() {
                continue;
            }
            let key = branch.closing_key(open, number);
            let remains = open.remains.insert(open.tree.finish(&key, true, false).await?);
            let (Some(name), Some(base)) = (&remains.branch, &remains.base) else { continue };
            let list = async || {
                let range = format!("{base}..refs/heads/{name}");
                let log = ["log", "--no-show-signature", "--no-merges", "--reverse", "--format=%s", &range, "--"];
                Ok(repository.git(&log).await?.lines().filter(|it| *it != UNFINISHED).map(str::to_owned).collect())
            };
            let subjects = branch.run.effect(&format!("{number}/subjects"), Vec::new(), list).await?;
            let proposal = Proposal::of_steps(self, &subjects);
            let pull = repository.propose(&format!("{number}/pull-request"), name, &proposal).await?;
            pull.iter().for_each(|pull| self.note_pull_request(pull));
        }
        Ok(())
    }

    /// Ends the work on its branch, for good if `status` is final, and gives the branch if that holds any.
    pub(crate) async fn leave_branch(&self, status: RunStatus) -> Result<Option<String>> {
        let Some(branch) = &self.branch else { return Ok(None) };
        let leave = async |tree: &Worktree, key: &str| match status {
            // An approval is for the files and the commit that the person is shown.
            RunStatus::Waiting => tree.remains().await,
            _ => tree.finish(key, status.is_final(), false).await,
        };
        branch.leave(leave).await
    }

    fn as_fork(&self) -> Option<(&Branch, &Branch)> {
        let own = self.branch.as_deref()?;
        if let Start::Fork(parent) = &own.start { Some((own, parent)) } else { None }
    }

    fn on_branch(&self, scope: &str, name: String, start: Start) -> Self {
        let (mut run, mut outer) = (self.scope(scope), self.clone());
        run.branch = None;
        let (seats, has_loose_work) = (Arc::new(Semaphore::new(SEATS as usize)), Cell::default());
        outer.branch = Some(Rc::new(Branch { run, name, start, trees: Mutex::default(), seats, has_loose_work }));
        outer
    }

    /// The run's id, the last part of `key` for people, and what tells this scope from all others.
    fn branch_name(&self, key: &str) -> String {
        let last = key.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let words = last.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let label = String::from_iter(words.flat_map(|word| ["-", word]));
        [self.id(), label[..label.len().min(LONGEST_LABEL)].trim_end_matches('-'), &self.suffix()].concat()
    }

    /// Puts what changes in `tree` on the record of `step`, until the window is dropped.
    async fn watch(&self, tree: &Worktree, step: &str, agent: &str) -> Result<Option<Window>> {
        tree.unshelve().await?;
        let (store, folder) = (Arc::clone(&self.host.store), tree.folder());
        let (squad, agent) = store.definitions().agent(agent)?;
        let policy = Policy::of(&store.settings, &squad, &agent).in_folder(&store.name_of_workdir(&folder));
        let actor = Actor::new(&store, self.id(), &self.key_of(step), &folder, &policy)?;
        Ok(run_blocking(move || Window::open(store, actor, false)).await?.ok())
    }
}

impl Branch {
    /// The twin of `folder` in which an agent of `squad` works, if it is to work on the branch.
    ///
    /// Once one step has, all that follow in that repository do, so that they see its work.
    pub async fn enter(&self, folder: &Path, squad: &Squad) -> Result<Option<PathBuf>> {
        let is_proposed = self.run.options().pr || squad.pr;
        if !(is_proposed || self.run.options().branch || squad.branch || self.is_open_around(folder).await?) {
            return Ok(None);
        }
        let mut trees = self.trees().await?;
        let tree = self.tree_in(&mut trees, folder, is_proposed).await.map_err(as_interruption)?;
        let twin = tree.place.path.join(folder.strip_prefix(&tree.repository.origin.top).unwrap_or(Path::new("")));
        let twin = PathBuf::from_iter(twin.components());
        let is_due = |open: &&mut OpenTree| Rc::ptr_eq(&open.tree, &tree) && !open.ready_for.contains(&squad.id);
        if let Some(open) = trees.iter_mut().find(is_due) {
            tree.unshelve().await.map_err(as_interruption)?;
            fs::create_dir_all(&twin).at(&twin)?;
            tree.prepare_in(&twin, squad).await.map_err(as_interruption)?;
            open.ready_for.push(squad.id.clone());
        }
        Ok(Some(twin))
    }

    /// Waits until a step may work here, so that none commits or takes back what another is in the middle of.
    pub async fn take_seat(&self, is_read_only: bool) -> Result<OwnedSemaphorePermit> {
        let seats = Arc::clone(&self.seats).acquire_many_owned(if is_read_only { 1 } else { SEATS });
        let seat = seats.await.expect("the seats are never closed");
        let trees = self.trees().await?;
        if self.has_loose_work.replace(!is_read_only) && is_read_only {
            for open in trees.iter() {
                open.tree.keep().await.map_err(as_interruption)?;
            }
        }
        Ok(seat)
    }

    /// Commits what has been done in the worktree that holds `twin`.
    pub async fn save(&self, twin: &Path, message: &str) -> Result<()> {
        self.has_loose_work.set(false);
        for open in self.trees().await?.iter().filter(|open| twin.starts_with(&open.tree.place.path)) {
            open.tree.save(message).await.map_err(as_interruption)?;
        }
        Ok(())
    }

    /// Takes back what has been done there instead, and gives the files.
    pub async fn discard(&self, twin: &Path) -> Result<Vec<String>> {
        let trees = self.trees().await?;
        let Some(open) = trees.iter().find(|open| twin.starts_with(&open.tree.place.path)) else {
            return Ok(Vec::new());
        };
        open.tree.discard().await.map_err(as_interruption)
    }

    async fn is_open_around(&self, folder: &Path) -> Result<bool> {
        if self.trees().await?.iter().any(|open| open.tree.is_twin_of(folder)) {
            return Ok(true);
        }
        match &self.start {
            Start::Fork(parent) => Box::pin(parent.is_open_around(folder)).await,
            Start::Checkout(_) => Ok(false),
        }
    }

    /// With those that an earlier play has made.
    async fn trees(&self) -> Result<MutexGuard<'_, Vec<OpenTree>>> {
        let mut trees = self.trees.lock().await;
        while let Some((origin, place)) = self.run.journal.replay(&self.next_key(&trees))? {
            let tree = self.repository(origin).tree_at(place);
            tree.unlock();
            trees.push(OpenTree::new(Rc::new(tree)));
        }
        Ok(trees)
    }

    /// The worktree of the repository around `folder`, which is made if there is none.
    async fn tree_in(&self, trees: &mut Vec<OpenTree>, folder: &Path, is_proposed: bool) -> Result<Rc<Worktree>> {
        if let Some(open) = trees.iter().find(|open| open.tree.is_twin_of(folder)) {
            return Ok(Rc::clone(&open.tree));
        }
        let add = async || {
            let (repository, start) = match &self.start {
                Start::Checkout(branches) => {
                    let from = if is_proposed { StartFrom::Origin } else { StartFrom::Checkout };
                    let repository = self.repository(Origin::of(&self.run, folder, from).await?);
                    repository.shelve_stopped().await;
                    let start = repository.head_with(branches).await?;
                    (repository, start)
                }
                Start::Fork(parent) => {
                    let outer = Box::pin(parent.tree_in(&mut *parent.trees().await?, folder, is_proposed)).await?;
                    (self.repository(outer.repository.origin.clone()), outer.last_commit().await)
                }
            };
            let place = repository.add(&self.name, &start).await?;
            self.run.notice(format!(
                "working on the branch {}, in {}",
                place.branch,
                self.run.store().shown(&place.path)
            ));
            Ok((repository.origin, place))
        };
        let (origin, place) = self.run.journaled(&self.next_key(trees), 1, add).await?;
        let tree = Rc::new(self.repository(origin).tree_at(place));
        trees.push(OpenTree::new(Rc::clone(&tree)));
        tree.label().map(|()| tree)
    }

    /// Does `finish` with each worktree and the key for closing it, and tells the person what is left.
    async fn leave(&self, finish: impl AsyncFn(&Worktree, &str) -> Result<Remains>) -> Result<Option<String>> {
        let mut kept = None;
        for (open, number) in self.trees().await?.iter().zip(1..) {
            let Remains { branch, worktree, unsaved, .. } = match open.remains.clone() {
                Some(remains) => remains,
                None => finish(&open.tree, &self.closing_key(open, number)).await?,
            };
            if let Some(folder) = worktree.filter(|_| !unsaved.is_empty()) {
                let more = if unsaved.len() > MOST_NAMED { ", and more" } else { "" };
                let (folder, named) =
                    (self.run.store().shown(&folder), unsaved[..unsaved.len().min(MOST_NAMED)].join(", "));
                self.run.notice(format!("not on any branch, and kept in {folder}: {named}{more}"));
            }
            kept = kept.or(branch);
        }
        Ok(kept)
    }

    /// A program may enter a finished flow again, and a new step then opens a worktree that was closed.
    fn closing_key(&self, open: &OpenTree, number: usize) -> String {
        let key = |times: usize| format!("{number}/close{}", "-again".repeat(times));
        let closed = (0..).take_while(|times| self.run.will_replay(&key(*times))).count();
        key(if open.tree.is_checked_out() { closed } else { closed.saturating_sub(1) })
    }

    fn next_key(&self, trees: &[OpenTree]) -> String {
        self.run.key_of(&format!("{}/worktree", trees.len() + 1))
    }

    fn repository(&self, origin: Origin) -> Repository {
        Repository { run: self.run.clone(), origin, name: self.name.clone(), trusted: None }
    }
}

impl Worktree {
    fn is_twin_of(&self, folder: &Path) -> bool {
        GitCheckout::around(folder).is_some_and(|it| it.top == self.repository.origin.top)
    }
}

/// A flow goes on after a step that failed, but must not after git has.
fn as_interruption(error: Error) -> Error {
    if error.kind() == ErrorKind::Failed { error.with_kind(ErrorKind::Io) } else { error }
}
