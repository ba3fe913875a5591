//! The branch on which an earlier loop met the same goal, so that a nightly job does not pay for one fix twice.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::flow::Run;
use crate::store::records;
use crate::worktree::Repository;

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
    pub async fn find(run: &Run, path: &Path, repository: &Repository) -> Result<Option<Self>> {
        let find = async || {
            let Some(earlier) = records::read::<Self>(path).ok().flatten() else { return Ok(None) };
            let is_as_left = repository.tip_of(&earlier.branch).await.is_some_and(|tip| tip == earlier.tip);
            Ok((is_as_left && !repository.holds(&earlier.tip).await).then_some(earlier))
        };
        run.effect("earlier", None, find).await
    }

    pub async fn note(run: &Run, path: &Path, repository: &Repository, branch: &str) -> Result<()> {
        let note = async || {
            let Some(tip) = repository.tip_of(branch).await else { return Ok(()) };
            records::write(path, &Self { branch: branch.into(), tip, head: repository.head().into() })
        };
        run.effect("passed", (), note).await
    }

    /// Its last commit, if the person has made none since it was begun.
    pub fn start(&self, repository: &Repository) -> Option<&str> {
        (self.head == repository.head()).then_some(&self.tip)
    }
}
