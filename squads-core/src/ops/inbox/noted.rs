//! What cycles tell the inbox beside their journals, since one that is going on has no result yet and an idle one leaves no run.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::error::{Error, Result};
use crate::ops::from_json;
use crate::store::{Saved, Store};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Noted {
    /// The latest job of each subject.
    pub jobs: BTreeMap<String, Job>,
    pub broken_routines: Vec<Error>,
}

impl Saved for Noted {
    const FILE: &'static str = "jobs.json";
}

/// Tells the inbox how a squad or a routine stands in the cycle `run`. The `job` has the fields of a `CycleJob`.
pub fn note_cycle_job(store: &Store, run: &str, job: &impl Serialize, is_parked: bool) -> Result<()> {
    let row = from_json("a job of a cycle", store.secrets.redact_json(job)?)?;
    let Some(job) = Job::of_row(&row, run, Timestamp::now()) else { return Ok(()) };
    let job = Job { is_parked, user: store.user.clone(), ..job };
    Noted::change(store, |Noted { jobs, .. }| {
        if jobs.get(&job.subject).is_none_or(|known| known.run <= job.run) {
            jobs.insert(job.subject.clone(), job);
        }
    })
}

/// Tells the inbox what is wrong with the routines that can never be due.
pub fn note_broken_routines(store: &Store, problems: &[Error]) -> Result<()> {
    Noted::change(store, |noted| noted.broken_routines = problems.to_vec())
}

/// The squads that cycles leave out, since they have failed twice in a row.
pub fn parked_squads(store: &Store) -> Vec<String> {
    let jobs = Noted::read(store).unwrap_or_default().jobs;
    jobs.into_iter().filter(|(_, job)| job.is_parked).map(|(subject, _)| subject).collect()
}
