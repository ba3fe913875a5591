//! A long task: each part is a loop in a worktree of its own, and is merged into the run's branch when it passes.

use std::cell::RefCell;

use super::details::{LoopPart, LoopProgress};
use super::plan::{Part, Plan};
use super::work::Work;
use crate::schedule::NodeOutcome;
use crate::seal::Sealed;
use crate::{Error, ErrorKind, Result};

const DEFAULT_PARALLEL: usize = 3;

/// Plans, runs and merges the parts, and has `whole` check the result.
pub async fn complete(whole: &mut Work<'_>, reports: &mut Vec<LoopPart>) -> Result<()> {
    let (job, plan) = (whole.job, Plan::make(whole).await?);
    job.record(&plan.decisions).await?;
    let (schedule, finished) = (plan.schedule()?, RefCell::new(Vec::new()));
    let start = async |name| {
        let part = plan.parts.iter().find(|part| part.name == name).expect("the schedule is made of the parts");
        let (progress, ending) = complete_one(whole, part, plan.parts.len()).await?;
        finished.borrow_mut().push((name, progress));
        ending
    };
    let outcomes = schedule.drive(job.asked.max_parallel.unwrap_or(DEFAULT_PARALLEL), |name, _| start(name)).await;

    let (mut finished, mut errors) = (finished.take(), Vec::new());
    for (name, outcome) in outcomes {
        let status = match outcome {
            NodeOutcome::Done(gained) => {
                whole.seal.extend(gained);
                "merged".to_owned()
            }
            NodeOutcome::Skipped { failed } => format!("skipped, since `{failed}` was not merged"),
            NodeOutcome::Failed(error) => {
                let status = format!("not merged: {}", error.message());
                errors.push(error.map_message(|message| format!("the part `{name}` is not done: {message}")));
                status
            }
        };
        let progress = finished.extract_if(.., |(other, _)| *other == name).next().unwrap_or_default().1;
        reports.push(LoopPart { name: name.to_owned(), status, progress });
    }
    // A stop comes first, so that the run can be resumed.
    match errors.into_iter().min_by_key(|error| error.kind() == ErrorKind::Failed) {
        Some(error) => Err(error),
        None => whole.face("all-parts", Vec::new()).await,
    }
}

/// How far the part came, and the checks that it wrote.
async fn complete_one<'a>(whole: &Work<'a>, part: &Part, parts: usize) -> Result<(LoopProgress, Result<Sealed>)> {
    let name = format!("parts/{}", part.name);
    let worktree = match &whole.worktree {
        Some(tree) => Some(tree.fork(&part.name).await?),
        None => None,
    };
    let (agent, goal, checks) = (part.agent.clone(), part.goal.clone(), vec![part.check.clone()]);
    let mut work = Work { name, agent, goal, checks, ..Work::whole(whole.job, worktree) };
    let ending = async {
        work.begin()
            .await
            .map_err(|error| if work.is_futile() { error.with_kind(ErrorKind::Failed) } else { error })?;
        let gained = if part.write_check { work.write_check().await? } else { Sealed::new() };
        work.fix().await?;
        merge(whole, &mut work, parts).await.map(|()| gained)
    }
    .await;
    let is_over = ending.as_ref().err().is_none_or(|error| whole.job.is_ended_by(error));
    Ok((work.finish(is_over, ending.is_ok()).await?, ending))
}

/// A conflict is resolved in the part's own worktree, so the run's branch never holds one.
///
/// Meanwhile another part may be merged and bring a new conflict, but each can do so only once.
async fn merge<'a>(whole: &Work<'a>, part: &mut Work<'a>, parts: usize) -> Result<()> {
    for round in 1..=parts + 1 {
        let (Some(target), Some(own)) = (&whole.worktree, &part.worktree) else { return Ok(()) };
        let key = format!("{}/merge-{round}", part.name);
        let Some(conflicts) = own.merge_into(target, &key).await? else { return Ok(()) };
        part.face(&format!("merge-{round}"), conflicts).await?;
        part.fix().await?;
    }
    Err(Error::failed("its merge conflicts came back again and again"))
}
