//! Finds runs by their status, their metadata and who took part, without reading the journals of all the others.
//!
//! A run that has finished never changes, so its label is cached, with those of its day. The cache only rules
//! runs out: what is shown comes from the journal.

use std::collections::{HashMap, HashSet};
use std::{fs, iter};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{DRIVEN, History, RunResult, RunStatus};
use crate::error::Result;
use crate::model::Metadata;
use crate::store::{Store, files};

/// How many characters of an id give its day.
const DAY: usize = "20260131".len();

/// What a search goes by.
#[derive(Serialize, Deserialize)]
pub struct Label {
    pub status: RunStatus,
    /// The run's target, and the agents that took its steps.
    names: Vec<String>,
    /// A hash of each entry of its metadata, which keeps the cache small and the callers' words out of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    metadata: Vec<u64>,
}

impl Label {
    pub fn of(run: &RunResult) -> Self {
        let mut names: Vec<String> = run.steps.iter().map(|step| &step.agent).chain([&run.target]).cloned().collect();
        names.sort_unstable();
        names.dedup();
        Self { status: run.status, names, metadata: hashes(&run.metadata).collect() }
    }

    /// Whether its metadata has all these entries.
    pub fn has(&self, metadata: &Metadata) -> bool {
        hashes(metadata).all(|hash| self.metadata.contains(&hash))
    }

    /// Whether a squad, or a `squad/agent`, took part.
    pub fn involves(&self, target: &str) -> bool {
        self.names.iter().any(|name| is_under(name, target))
    }
}

fn hashes(metadata: &Metadata) -> impl Iterator<Item = u64> {
    metadata.iter().map(|(key, value)| xxh3_64_with_seed(value.as_bytes(), xxh3_64(key.as_bytes())))
}

/// Whether the address or key `name` is `target` or lies below it.
pub fn is_under(name: &str, target: &str) -> bool {
    name.strip_prefix(target).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The sorted `ids`, without those of finished runs that are not `wanted`.
pub fn candidates(
    store: &Store,
    ids: impl Iterator<Item = String>,
    wanted: impl Fn(&Label) -> bool,
) -> impl Iterator<Item = String> {
    let mut ids = ids.peekable();
    let days = iter::from_fn(move || {
        let day = day_of(ids.peek()?).to_owned();
        let mut of_day: Vec<String> = iter::from_fn(|| ids.next_if(|id| id.starts_with(&day))).collect();
        let labels = labels(store, &day, &of_day);
        of_day.retain(|id| labels.get(id).is_none_or(&wanted));
        Some(of_day)
    });
    days.flatten()
}

/// Drops the labels of the days of `ids`. The next search makes them again for the runs that are left.
pub fn forget_labels(store: &Store, ids: &[String]) -> Result<()> {
    let days: HashSet<&str> = ids.iter().map(|id| day_of(id)).collect();
    days.iter().try_for_each(|day| files::remove(&store.state(file_of(day)), fs::remove_file))
}

pub fn day_of(id: &str) -> &str {
    &id[..id.ceil_char_boundary(DAY)]
}

fn file_of(day: &str) -> String {
    format!("cache/runs/{day}")
}

fn labels(store: &Store, day: &str, ids: &[String]) -> HashMap<String, Label> {
    let file = file_of(day);
    let mut labels: HashMap<String, Label> = store.cached(&file).unwrap_or_default();
    let label = |id: &String| {
        let history = History::of(store, id).ok().filter(|history| history.start.flow != DRIVEN)?;
        Some((id.clone(), Label::of(&history.result())))
    };
    let unknown = ids.iter().filter(|id| !labels.contains_key(*id)).filter_map(label);
    let finished: Vec<_> = unknown.filter(|(_, label)| label.status.is_final()).collect();
    if !finished.is_empty() {
        labels.extend(finished);
        store.cache(&file, &labels);
    }
    labels
}
