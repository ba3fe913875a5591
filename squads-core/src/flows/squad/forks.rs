//! Members that work at the same time. On a branch each has a worktree, and they are merged in the order of their tasks.

use futures::future::join_all;

use super::crew::{Crew, TurnRequest, tolerated};
use super::results::handoff;
use crate::flow::{ReplyFormat, Run};
use crate::parse::markers;
use crate::{Error, Result};

const RESOLVE: &str = "Resolve the merge conflicts";

impl Crew<'_> {
    /// Each turn's answer, or its own failure.
    pub(super) async fn side_by_side(&self, requests: Vec<TurnRequest<'_>>) -> Result<Vec<Result<String>>> {
        let is_alone = requests.len() == 1;
        let fork = |it: &TurnRequest<'_>| if is_alone { self.run.clone() } else { self.run.fork(&it.key) };
        let forks = Vec::from_iter(requests.iter().map(fork));
        // All are awaited before any error is passed on, since a call that is dropped is paid for all the same.
        let turns = join_all(forks.iter().zip(&requests).map(|(fork, it)| self.turn_on(fork, it.clone()))).await;
        let mut answers = turns.into_iter().map(tolerated).collect::<Result<Vec<_>>>()?;
        for ((fork, request), answer) in forks.iter().zip(&requests).zip(&mut answers).filter(|_| !is_alone) {
            let is_done = answer.as_deref().is_ok_and(is_done);
            let conflicts = if is_done { self.merge(fork, request).await? } else { None };
            let Some(branch) = fork.leave_fork(is_done && conflicts.is_none()).await? else { continue };
            self.run.notice(format!(
                "the work of {} is not merged, and is kept on the branch {branch}",
                self.address(request.agent)
            ));
            if let (Some(files), Ok(said)) = (conflicts, &answer) {
                let problem =
                    format!("its work conflicts with another's in {files}, and is kept on the branch {branch}");
                *answer = Err(Error::failed(problem).with_unfinished(said.clone()));
            }
        }
        Ok(answers)
    }

    /// A member whose work conflicts gets one turn to resolve that. This names the files if it has not.
    async fn merge(&self, fork: &Run, request: &TurnRequest<'_>) -> Result<Option<String>> {
        let (TurnRequest { key, agent, topic, .. }, address) = (request, self.address(request.agent));
        let conflicts = fork.merge_fork(key, &address, 1).await?;
        if conflicts.is_empty() {
            return Ok(None);
        }
        let files = Vec::from_iter(conflicts.iter().map(|file| file.to_string_lossy())).join(", ");
        let task = format!(
            "Your work is being merged with a colleague's, and conflicts in these files of the repository: {files}. \
             Edit them so that the work of both is kept and no conflict marker is left. Change nothing else."
        );
        let request = TurnRequest {
            key: format!("{key}-merge"),
            agent,
            purpose: RESOLVE,
            task,
            format: ReplyFormat::FULL,
            handoff: topic.iter().map(|task| handoff("Your task was", task)).collect(),
            topic: Some(RESOLVE),
            is_passing: true,
            ..TurnRequest::default()
        };
        let said = tolerated(self.turn_on(fork, request).await)?;
        let is_merged = said.as_deref().is_ok_and(is_done) && fork.merge_fork(key, &address, 2).await?.is_empty();
        Ok((!is_merged).then_some(files))
    }
}

fn is_done(answer: &str) -> bool {
    !markers::turn_end(answer).is_some_and(|end| end.falls_short())
}
