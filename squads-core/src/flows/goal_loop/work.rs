//! One loop in one folder: the whole job, or a part of it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::check::{Check, Setback};
use super::details::LoopProgress;
use super::job::LoopJob;
use crate::Result;
use crate::seal::Seal;
use crate::worktree::{Remains, UNFINISHED, Worktree};

pub struct Work<'a> {
    pub job: &'a LoopJob<'a>,
    /// The start of its keys in the journal.
    pub name: String,
    pub agent: String,
    pub goal: String,
    pub checks: Vec<Check>,
    pub worktree: Option<Worktree<'a>>,
    pub seal: Seal,
    /// In a worktree, the last commit at which the seal held.
    pub sound: Option<String>,
    /// Files of a merge, which must lose their markers.
    pub conflicts: Vec<PathBuf>,
    pub progress: LoopProgress,
    /// The last failing check, which a broken seal must not hide from the agent.
    pub failed_check: Option<Setback>,
    /// The time up to the last look, over all plays of the run.
    pub taken: Duration,
    /// When that look ended.
    pub lap: Instant,
}

impl<'a> Work<'a> {
    pub fn whole(job: &'a LoopJob<'a>, worktree: Option<Worktree<'a>>) -> Self {
        Self {
            job,
            name: "loop".into(),
            agent: job.workers[0].0.clone(),
            goal: job.context.goal.clone(),
            checks: job.context.verify.iter().cloned().map(Check::Shell).collect(),
            worktree,
            seal: Seal::default(),
            sound: None,
            conflicts: Vec::new(),
            progress: LoopProgress::default(),
            failed_check: None,
            taken: Duration::ZERO,
            lap: Instant::now(),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.worktree.as_ref().map_or_else(|| self.job.folder.clone(), Worktree::folder)
    }

    pub fn passes(&self) -> bool {
        self.progress.setback.is_none()
    }

    /// Whether the first checks showed that there is nothing an agent could do.
    pub fn is_futile(&self) -> bool {
        let is_hopeless = matches!(self.progress.setback, None | Some(Setback::Check { is_missing: true, .. }));
        self.progress.is_checked && self.progress.attempts.is_empty() && is_hopeless && !self.job.asked.write_check
    }

    /// A worktree is kept for a run that can be resumed, with its work committed.
    pub async fn finish(self, is_over: bool, is_merged: bool) -> Result<LoopProgress> {
        let remains = match &self.worktree {
            None => Remains::default(),
            Some(tree) if is_over => {
                let (run, key) = (self.job.run, self.closing_key());
                // A merged branch is deleted, so a second try after a kill could not tell what it held.
                let merged = match is_merged && !run.will_replay(&key) {
                    true => {
                        run.effect(&format!("{key}/merged"), Remains::default(), async || tree.remains().await).await?
                    }
                    false => Remains::default(),
                };
                let close = async || {
                    self.keep(tree).await?;
                    let mut left = tree.close(is_merged).await?;
                    if left.base.is_none() {
                        (left.base, left.files) = (merged.base, merged.files);
                    }
                    Ok(left)
                };
                run.effect(&key, Remains::default(), close).await?
            }
            Some(tree) => {
                self.keep(tree).await?;
                tree.remains().await?
            }
        };
        Ok(LoopProgress { remains, ..self.progress })
    }

    pub fn closing_key(&self) -> String {
        format!("{}/close", self.name)
    }

    /// Commits what a turn that was cut short has left, unless that would close a merge with its conflicts.
    async fn keep(&self, tree: &Worktree<'_>) -> Result<()> {
        if tree.folder().exists() && Setback::of_conflicts(&self.conflicts).is_none() {
            tree.save(UNFINISHED).await?;
        }
        Ok(())
    }
}
