//! Loops an agent against checks until they pass. Only the checks decide, and only under an unbroken seal.

mod attempts;
mod check;
mod details;
mod earlier;
mod job;
mod look;
mod parameters;
mod parts;
mod plan;
mod report;
mod words;
mod work;

pub use self::check::Setback;
pub use self::details::{Attempt, LoopDetails, LoopPart, LoopProgress};
use self::earlier::Earlier;
pub(super) use self::job::{LoopJob, own_file};
pub(super) use self::look::Purpose;
pub use self::parameters::Loop;
use self::report::Report;
pub(super) use self::words::headline;
pub(super) use self::work::Work;
use crate::flow::{Flow, Outcome, Run};
use crate::worktree::{Repository, StartFrom};
use crate::{Error, Result};

impl Flow for Loop {
    const NAME: &'static str = "loop";
    type Output = LoopDetails;

    fn target(&self) -> String {
        self.agent.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome<LoopDetails>> {
        // A mistake that is found before the first effect leaves no run behind.
        let mut job = LoopJob::new(run, self)?;
        let start = if run.options().pr || job.squad.pr { StartFrom::Origin } else { StartFrom::Checkout };
        let repository = if job.is_on_branch() { Repository::starting(run, &job.folder, start).await? } else { None };
        let upstream = repository.as_ref().filter(|repository| repository.has_upstream());
        job.is_proposed = upstream.is_some();
        job.context = run.local_effect("context", async || Ok(job.context.clone())).await?;
        if run.options().dry_run {
            let lines = job.context.verify.iter().chain(&self.gather);
            lines.for_each(|line| run.notice(format!("the loop would run `{line}`")));
        }
        job.gather().await?;
        let worktree = match &repository {
            Some(repository) => {
                repository.shelve_stopped().await;
                job.find_tests_left_behind(repository).await?;
                if self.if_failing {
                    job.earlier = Earlier::find(run, &job.earlier_file(), repository).await?;
                }
                let start = job.earlier.as_ref().and_then(|earlier| earlier.start(repository));
                job.builds_on_earlier = start.is_some();
                Some(repository.worktree_from(start.unwrap_or(repository.head())).await?)
            }
            None => None,
        };
        let (mut work, mut parts) = (Work::whole(&job, worktree), Vec::new());
        let mut ending = async {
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
        let mut is_over = ending.as_ref().err().is_none_or(|error| job.is_ended_by(error) || work.is_futile());
        let proposal = work.proposal(&job.context.goal);
        let progress = work.finish(is_over, false).await?;
        if let (Some(repository), Some(branch), Ok(())) = (upstream, &progress.remains.branch, &ending) {
            ending = repository.propose("pull-request", branch, &proposal).await.map(drop);
            is_over = ending.as_ref().err().is_none_or(|error| job.is_ended_by(error));
        }
        if let (Some(repository), Some(branch), Ok(())) = (&repository, &progress.remains.branch, &ending) {
            Earlier::note(run, &job.earlier_file(), repository, branch).await?;
        }
        Report { job: &job, progress, parts, error: ending.err(), is_over }.deliver()
    }
}
