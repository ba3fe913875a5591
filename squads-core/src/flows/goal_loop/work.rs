//! One loop in one folder: the whole job, or a part of it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::check::{Check, Setback};
use super::details::LoopProgress;
use super::job::LoopJob;
use crate::github::text::code;
use crate::parse::markers;
use crate::seal::Seal;
use crate::worktree::{Proposal, Remains, Worktree};
use crate::{Layer, Result};

pub struct Work<'a> {
    pub job: &'a LoopJob<'a>,
    /// The start of its keys in the journal.
    pub name: String,
    pub agent: String,
    pub goal: String,
    pub checks: Vec<Check>,
    pub worktree: Option<Worktree>,
    pub seal: Seal,
    /// In a worktree, the last commit at which the seal held.
    pub sound: Option<String>,
    /// Files of a merge, which must lose their markers.
    pub conflicts: Vec<PathBuf>,
    pub progress: LoopProgress,
    /// The last failing check, which a broken seal must not hide from the agent.
    pub failed_check: Option<Setback>,
    /// What another agent has to say to this one.
    pub notes: Option<Layer<'static>>,
    /// The files of the test that the agent wrote, and that failed then.
    pub new_tests: Vec<String>,
    /// The sealed files whose changes were taken back, which the agent may still speak of.
    pub undone: BTreeSet<String>,
    /// The agent's latest answer, with its markers.
    pub last_answer: String,
    /// The last subject that it gave for the whole change.
    pub subject: Option<String>,
    /// The time up to the last look, over all plays of the run.
    pub taken: Duration,
    /// When that look ended.
    pub lap: Instant,
}

impl<'a> Work<'a> {
    pub fn whole(job: &'a LoopJob<'a>, mut worktree: Option<Worktree>) -> Self {
        // The seal holds the packages that `setup` installs, which would not be the same in a new folder.
        worktree.iter_mut().for_each(|tree| tree.may_be_shelved = job.squad.setup.is_empty());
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
            notes: None,
            new_tests: Vec::new(),
            undone: BTreeSet::new(),
            last_answer: String::new(),
            subject: None,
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

    /// What a pull request says of it, once it passes. It has `title` unless the agent gave one.
    pub fn proposal(&self, title: &str) -> Proposal {
        let passed = self.checks.iter().map(|check| format!("{} passed.", code(&check.to_string())));
        let tests = Vec::from_iter(self.new_tests.iter().map(|file| code(file))).join(", ");
        let proof =
            (!tests.is_empty()).then(|| format!("A new test failed before the change and passes now: {tests}."));
        let undone = Vec::from_iter(self.undone.iter().map(|file| code(file))).join(", ");
        let undone =
            (!undone.is_empty()).then(|| format!("The agent's changes to sealed files were left out: {undone}."));
        Proposal {
            agent: self.agent.clone(),
            title: self.subject.as_deref().unwrap_or(title).to_owned(),
            summary: markers::for_anyone(&markers::without_status(&self.last_answer)),
            checks: passed.chain(proof).chain(undone).collect(),
            closes: None,
            cost: self.job.run.cost(),
        }
    }

    /// A worktree is kept for a run that can be resumed, with its work committed.
    pub async fn finish(self, is_over: bool, is_merged: bool) -> Result<LoopProgress> {
        let remains = match &self.worktree {
            None => Remains::default(),
            Some(tree) => tree.finish(&self.closing_key(), is_over, is_merged).await?,
        };
        Ok(LoopProgress { remains, ..self.progress })
    }

    pub fn closing_key(&self) -> String {
        format!("{}/close", self.name)
    }
}
