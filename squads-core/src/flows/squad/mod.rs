//! A squad's run: the lead plans, members work, verifiers check, and the lead writes the result.
//!
//! Only markers steer it. Whatever a member could not do reaches the lead and the result, and keeps
//! the run from counting as a success.

mod active_work;
mod crew;
mod forks;
mod job;
mod reports;
mod results;
mod roster;
mod rounds;
mod words;

pub(super) use self::active_work::busy_with;
pub(super) use self::crew::{Crew, TurnRequest, tolerated};
pub use self::job::RunDetails;
pub(super) use self::job::{SquadJob, Work};
pub(super) use self::results::{handoff, latest_result, put_section};
use self::roster::Roster;
use crate::Result;
use crate::flow::{Flow, Run};

impl Flow for SquadJob {
    const NAME: &'static str = "squad";
    type Output = RunDetails;

    async fn play(&self, run: &Run) -> Result<Work> {
        let roster = run.read("roster", || Roster::read(run.store(), self)).await?;
        roster.problems.iter().for_each(|problem| run.notice(problem));
        let run = &if roster.lacks_memory { run.without_remembering() } else { run.clone() };
        let (crew, _posted) = (Crew::new(run, self), active_work::Posted(run, &self.squad));
        let work = match &roster.lead {
            Some(lead) => crew.led_by(lead, &roster).await?,
            None => crew.without_lead(&roster).await?,
        };
        if !run.remembers() {
            return Ok(work);
        }
        let file = run.local_effect("result", async || results::save_result(run, &self.squad, &work)).await?;
        Ok(work.map(|details| RunDetails { files: vec![file], ..details }))
    }
}
