//! A squad's run: the lead plans, members work, verifiers check, and the lead writes the result.
//!
//! Only markers steer it. Whatever a member could not do reaches the lead and the result, and keeps
//! the run from counting as a success.

mod active_work;
mod crew;
mod reports;
mod roster;
mod rounds;
mod words;

use std::path::Path;

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

pub(super) use self::active_work::busy_with;
pub(super) use self::crew::{Crew, Refusals, TakenTurn, TurnRequest};
use self::roster::{RESULT, Roster};
pub(super) use self::roster::{handoff, latest_result};
use crate::context::Layer;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::RunStatus;
use crate::model::Money;
use crate::parse::own_sections;
use crate::store::{Store, files};

/// What a squad is asked to do.
#[derive(Debug, Clone, Default)]
pub(super) struct SquadJob {
    pub squad: String,
    pub task: Option<String>,
    /// If any are named, only these run, one after another.
    pub agents: Vec<String>,
    pub model: Option<String>,
    pub parallel: bool,
    pub lead_only: bool,
    pub skips_verifiers: bool,
    pub max_turns: Option<usize>,
    /// Results of other squads that are in no file, by squad.
    pub unsaved_results: Vec<(String, String)>,
    /// The turns of an earlier try that was stopped. They are not paid for again.
    pub carried: Vec<TakenTurn>,
    /// Whether nobody is there to raise a limit and resume it.
    pub is_unattended: bool,
}

/// What came of a [`SquadJob`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Work {
    pub status: RunStatus,
    pub output: String,
    pub error: Option<Error>,
    /// Whether the squad said that work remains.
    pub continues: bool,
    pub turns: Vec<TakenTurn>,
    /// The files that hold what it produced, from the root.
    pub files: Vec<String>,
}

impl Work {
    pub fn cost(&self) -> Option<Money> {
        self.turns.iter().map(|turn| turn.cost).sum()
    }
}

impl From<Error> for Work {
    /// A job that ran out of something can go on later. Any other error is its failure.
    fn from(error: Error) -> Self {
        let status = Some(error.kind().into()).filter(|status| *status != RunStatus::Interrupted);
        Self { status: status.unwrap_or(RunStatus::Failed), error: Some(error), ..Self::default() }
    }
}

impl Crew<'_> {
    /// Does the job. An error means that it was cut short, and left no result.
    pub async fn work(&self) -> Result<Work> {
        let store = self.run.store();
        let roster = self.effect("roster", || Roster::read(store, self.job)).await?;
        roster.problems.iter().for_each(|problem| self.run.notice(problem));
        let _posted = active_work::Posted(self.run, &self.job.squad);
        let mut work = match &roster.lead {
            Some(lead) => self.led_by(lead, &roster).await?,
            None => self.without_lead(&roster).await?,
        };
        work.turns = self.turns();
        if self.run.remembers() {
            work.files.push(self.effect("result", || save_result(store, &self.job.squad, &work)).await?);
        }
        Ok(work)
    }
}

/// Writes the result that other squads and the evaluation read.
fn save_result(store: &Store, squad: &str, work: &Work) -> Result<String> {
    let cost = work.cost().map_or("unknown".to_owned(), |cost| cost.to_string());
    let (date, status, turns) = (ZonedDateTime::now().date(), work.status, work.turns.len());
    let text = format!("Status: {status}, on {date}. Turns: {turns}. Cost: {cost}.\n\n{}", work.output);
    put_section(store, &store.memory(squad).join(RESULT), &format!("Latest result of {squad}"), &text)
}

/// Replaces our section of a file in memory, and gives the file's name.
pub(super) fn put_section(store: &Store, path: &Path, title: &str, body: &str) -> Result<String> {
    let body = files::unix_lines(store.secrets.redact(body).into_owned());
    store.edit(path, |text| {
        own_sections::put(text, title, &body);
        Ok(store.shown(path))
    })
}

/// Tells a turn's own failure, which a flow may go on without, from an error that must end it.
pub(super) fn tolerated<T>(turn: Result<T>) -> Result<Result<T>> {
    match turn {
        Err(error) if error.kind() != ErrorKind::Failed => Err(error),
        turn => Ok(turn),
    }
}

/// Whether `error` is no job's own outcome. The cycle then ends, to go on from there when it is resumed.
pub(super) fn ends_the_cycle(error: &Error) -> bool {
    error.kind() == ErrorKind::Cancelled || files::is_out_of_room(error)
}

type Handoff = Vec<Layer<'static>>;
