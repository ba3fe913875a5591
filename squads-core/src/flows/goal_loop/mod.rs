//! Loops an agent against checks until they pass. Only the checks decide, and only under an unbroken seal.

mod check;
mod earlier;
mod job;
mod look;
mod parts;
mod plan;
mod report;
mod routine;
mod work;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::earlier::Earlier;
use self::job::LoopJob;
use self::report::Report;
pub(super) use self::routine::run_routine;
use self::work::Work;
use super::worktree::Repository;
use super::{Flow, Outcome, Run};
use crate::error::{Error, Result};

/// Has an agent work towards a goal until the checks pass, with the tests and their configuration sealed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// The agent, as `squad/agent`. With `split`, the lead.
    pub agent: String,
    /// What to achieve. A text that starts with `/goal` may also give exit conditions and verify commands.
    pub goal: Option<String>,
    /// The checks: shell lines that must all exit with 0, run in order.
    #[serde(default)]
    pub verify: Vec<String>,
    /// A context file with the goal and the checks, relative to the workspace's root.
    pub context: Option<PathBuf>,
    /// How many turns the agent gets. The default is 5.
    pub attempts: Option<u32>,
    /// How long the loop, or each part of a long task, may take. The default is 120.
    pub minutes: Option<f64>,
    /// How long one check may take. The default is 30.
    pub check_minutes: Option<f64>,
    /// Has the agent first write a check that fails, which is then sealed.
    #[serde(default)]
    pub write_check: bool,
    /// Takes checks that pass at the start as a success, as a nightly job does.
    #[serde(default)]
    pub if_failing: bool,
    /// More paths to seal, as patterns like those of `.gitignore`.
    #[serde(default)]
    pub seal: Vec<String>,
    /// Paths that the agent may change although they are usually sealed.
    #[serde(default)]
    pub unseal: Vec<String>,
    /// Works on a new branch in a worktree, and leaves the checkout as it is.
    #[serde(default)]
    pub branch: bool,
    /// Has the agent split the goal into parts, which run at once and are merged on a new branch.
    #[serde(default)]
    pub split: bool,
    /// How many parts run at once. The default is 3.
    pub max_parallel: Option<usize>,
    /// A shell line whose output goes to the agent and into the summary, such as a list of CI failures.
    pub gather: Option<String>,
    /// The names of more variables that the checks and `gather` may see.
    #[serde(default)]
    pub env: Vec<String>,
}

impl Flow for Loop {
    const NAME: &'static str = "loop";

    fn target(&self) -> String {
        self.agent.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        self.play_within(run, Within::default()).await
    }
}

/// Where a loop stands in a run that does other things too. The default is for a loop that is the whole run.
#[derive(Default)]
pub struct Within {
    /// The start of its keys in the journal.
    pub key: String,
    /// What its branch and its files have after their usual names.
    pub suffix: String,
    pub model: Option<String>,
    /// Whether a budget or a quota ends it for good, since nobody will resume it.
    pub is_unattended: bool,
}

impl Loop {
    async fn play_within(&self, run: &Run, within: Within) -> Result<Outcome> {
        let mut job = LoopJob::new(run, self, within).await?;
        let Within { key, suffix, .. } = &job.within;
        let repository = match self.branch || self.split {
            true => Repository::around(run, &job.folder, key, suffix).await?,
            false => None,
        };
        if run.options.dry_run {
            job.context
                .verify
                .iter()
                .chain(&self.gather)
                .for_each(|line| run.notice(format!("the loop would run `{line}`")));
        }
        job.gather().await?;
        let worktree = match &repository {
            Some(repository) => {
                repository.shelve_stopped().await;
                job.find_tests_left_behind(repository).await?;
                if self.if_failing {
                    job.earlier = Earlier::find(&job, repository).await?;
                }
                let start = job.earlier.as_ref().and_then(|earlier| earlier.start(repository));
                job.builds_on_earlier = start.is_some();
                Some(repository.worktree_from(start.unwrap_or(repository.head())).await?)
            }
            None => None,
        };
        let (mut work, mut parts) = (Work::whole(&job, worktree), Vec::new());
        let ending = async {
            work.begin().await?;
            if self.write_check {
                work.write_check().await?;
            } else if work.passes() && !self.if_failing {
                return Err(Error::usage("the checks pass already, so they prove nothing about the goal")
                    .with_hint("add a check that fails, or have the agent write one first with `--write-check`"));
            }
            if self.split && !work.passes() {
                parts::complete(&mut work, &mut parts).await?;
            }
            work.fix().await
        }
        .await;
        let is_over = ending.as_ref().err().is_none_or(|error| job.is_ended_by(error) || work.is_futile());
        let progress = work.finish(is_over, false).await?;
        if let (Some(repository), Some(branch), Ok(())) = (&repository, &progress.remains.branch, &ending) {
            Earlier::note(&job, repository, branch).await?;
        }
        Report { job: &job, progress, parts, error: ending.err(), is_over }.deliver()
    }
}
