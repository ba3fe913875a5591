//! The branch on which an earlier loop met the same goal, so that a nightly job does not pay for one fix twice.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::job::LoopJob;
use crate::error::Result;
use crate::flows::worktree::Repository;
use crate::store::records;

/// A branch that passed and is not merged yet.
#[derive(Serialize, Deserialize)]
pub struct Earlier {
    pub branch: String,
    tip: String,
    /// The person's commit that it was made from.
    head: String,
}

impl Earlier {
    /// Nothing if the branch has since been merged, changed or deleted.
    pub async fn find(job: &LoopJob<'_>, repository: &Repository<'_>) -> Result<Option<Self>> {
        let find = async || {
            let Some(earlier) = records::read::<Self>(&path(job)).ok().flatten() else { return Ok(None) };
            let is_as_left = repository.tip_of(&earlier.branch).await.is_some_and(|tip| tip == earlier.tip);
            Ok((is_as_left && !repository.holds(&earlier.tip).await).then_some(earlier))
        };
        job.run.effect(&job.key("earlier"), find).await
    }

    pub async fn note(job: &LoopJob<'_>, repository: &Repository<'_>, branch: &str) -> Result<()> {
        let note = async || {
            let Some(tip) = repository.tip_of(branch).await else { return Ok(()) };
            records::write(&path(job), &Self { branch: branch.into(), tip, head: repository.head().into() })
        };
        job.run.effect(&job.key("passed"), note).await
    }

    /// Its last commit, if the person has made none since it was begun.
    pub fn start(&self, repository: &Repository<'_>) -> Option<&str> {
        (self.head == repository.head()).then_some(&self.tip)
    }
}

fn path(job: &LoopJob<'_>) -> PathBuf {
    let (asked, context) = (job.asked, &job.context);
    let same = format!("{:?}", (&job.folder, &context.goal, &context.verify, &asked.seal, &asked.unseal));
    job.run.store().state(format!("loops/{}.json", &blake3::hash(same.as_bytes()).to_hex()[..16]))
}
