//! The ids that callers give their runs. Such an id is any text, so a file under its hash names the run.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Start;
use crate::error::Result;
use crate::store::{Store, files, records};

const FOLDER: &str = "ids";

#[derive(Serialize, Deserialize)]
struct Pointer {
    run: String,
}

fn hash(given: &str) -> String {
    blake3::hash(given.as_bytes()).to_hex()[..32].to_owned()
}

fn file(store: &Store, given: &str) -> PathBuf {
    store.state(FOLDER).join(hash(given) + ".json")
}

/// The run that was last started as `given`. It may be gone.
pub(super) fn run_of(store: &Store, given: &str) -> Result<Option<String>> {
    Ok(records::read::<Pointer>(&file(store, given))?.map(|pointer| pointer.run))
}

pub(super) fn point(store: &Store, given: &str, run: &str) -> Result<()> {
    records::write(&file(store, given), &Pointer { run: run.to_owned() })
}

/// Frees the id of a run that has been deleted, unless another has taken it since.
pub fn forget(store: &Store, start: &Start) -> Result<()> {
    let Some(given) = start.given_id() else { return Ok(()) };
    let _starting = lock(store, given)?;
    if run_of(store, given).ok().flatten().is_none_or(|run| run == start.id) {
        files::remove(&file(store, given), fs::remove_file)?;
    }
    Ok(())
}

/// Waits until nobody else is starting a run as `given`. Ids share 256 locks, so that none leaves a lock file behind.
pub fn lock(store: &Store, given: &str) -> Result<files::Lock> {
    files::lock(&store.writable_state(FOLDER)?.join(format!("{}.lock", &hash(given)[..2])))
}
