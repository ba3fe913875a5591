//! Where each piece of work stands, and what was done lately, without reading old journals again.
//!
//! A recent day has two caches: a digest of each run, and what those add up to. An old day costs one small file, and one
//! `stat` for each of its runs that can still be resumed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::job::Job;
use super::outside::OutsideAction;
use crate::error::Result;
use crate::journal::{DRIVEN, History, Record, RunStatus, day_of, journal_size};
use crate::store::{Store, files};

#[derive(Default)]
pub struct RunIndex {
    pub standings: Standings,
    /// The runs that were started or resumed in the period, or did something outside in it, oldest first.
    pub recent: Vec<RunDigest>,
}

#[derive(Serialize, Deserialize)]
pub struct RunDigest {
    id: String,
    journal: JournalState,
    latest: Timestamp,
    pub jobs: Vec<Job>,
    pub outside: Vec<OutsideAction>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum JournalState {
    Final,
    /// With its size, which a resume changes.
    Open(u64),
    Running,
}

/// By subject.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standings(pub BTreeMap<String, Standing>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The run in which it last succeeded.
    pub done_in: Option<String>,
    /// Its latest job, unless that is done.
    pub trouble: Option<Job>,
    /// How many of its jobs have ended without success since it last succeeded.
    pub setbacks: usize,
}

#[derive(Serialize, Deserialize)]
struct DaySummary {
    hash_of_ids: u64,
    unfinished: Vec<(String, JournalState)>,
    latest: Timestamp,
    standings: Standings,
}

impl RunIndex {
    pub fn read(store: &Store, since: Timestamp) -> Result<Self> {
        let (mut index, mut ids) = (Self::default(), store.run_ids()?);
        ids.reverse();
        for ids in ids.chunk_by(|one, next| day_of(one) == day_of(next)) {
            let [summary_file, digests_file] = files_of(day_of(&ids[0]));
            let hash_of_ids = xxh3_64(ids.join(" ").as_bytes());
            let holds = |day: &DaySummary| {
                day.hash_of_ids == hash_of_ids && day.unfinished.iter().all(|(id, state)| state.holds(store, id))
            };
            let cached = store.cached(&summary_file).filter(holds);
            let is_cached = cached.is_some();
            let day = match cached.filter(|day| day.latest < since) {
                Some(day) => day,
                None => {
                    let digests = digests(store, &digests_file, ids, since);
                    let day = DaySummary::of(hash_of_ids, &digests);
                    if !is_cached && day.unfinished.iter().all(|(_, state)| *state != JournalState::Running) {
                        store.cache(&summary_file, &day);
                    }
                    index.recent.extend(digests.into_iter().filter(|digest| digest.latest >= since));
                    day
                }
            };
            day.standings.0.into_iter().for_each(|(subject, later)| index.standings.follow(subject, later));
        }
        Ok(index)
    }
}

/// Drops the caches of the days of `ids`, which hold those runs' words.
pub fn forget_days(store: &Store, ids: &[String]) -> Result<()> {
    let days = BTreeSet::from_iter(ids.iter().map(|id| day_of(id)));
    days.into_iter().flat_map(files_of).try_for_each(|file| files::remove(&store.state(file), fs::remove_file))
}

fn files_of(day: &str) -> [String; 2] {
    [format!("cache/inbox/{day}"), format!("cache/inbox/{day}-runs")]
}

fn digests(store: &Store, file: &str, ids: &[String], since: Timestamp) -> Vec<RunDigest> {
    let cached: Vec<RunDigest> = store.cached(file).unwrap_or_default();
    let mut cached = HashMap::<_, _>::from_iter(cached.into_iter().map(|digest| (digest.id.clone(), digest)));
    let mut has_news = false;
    let digest = |id: &String| {
        cached.remove(id).filter(|digest| digest.journal.holds(store, id)).unwrap_or_else(|| {
            let digest = RunDigest::read(store, id);
            has_news |= digest.journal != JournalState::Running;
            digest
        })
    };
    let digests = Vec::from_iter(ids.iter().map(digest));
    // An old day is not asked for its runs again.
    if has_news && digests.iter().any(|digest| digest.latest >= since) {
        store.cache(file, &digests);
    }
    digests
}

impl JournalState {
    fn holds(self, store: &Store, id: &str) -> bool {
        self == Self::Final || self == Self::Open(journal_size(store, id))
    }
}

impl RunDigest {
    fn read(store: &Store, id: &str) -> Self {
        // Taken first, so that what is added during the read is noticed next time.
        let journal = JournalState::Open(journal_size(store, id));
        let empty =
            Self { id: id.to_owned(), journal, latest: Timestamp::UNIX_EPOCH, jobs: Vec::new(), outside: Vec::new() };
        let Ok(history) = History::of(store, id) else { return empty };
        let run = history.result();
        // What is said under a key is not the team's to read. A chat and a program's own flow have someone beside them.
        if run.memory.is_some() || [DRIVEN, "chat"].contains(&&*run.flow) {
            return Self { journal: JournalState::Final, ..empty };
        }
        let journal = match run.status {
            RunStatus::Running => JournalState::Running,
            status if status.is_final() => JournalState::Final,
            _ => journal,
        };
        let resumed = |record: &Record| if let Record::Resume { at, .. } = record { Some(*at) } else { None };
        let played = history.records.iter().rev().find_map(resumed).unwrap_or(history.start.at);
        let outside = OutsideAction::all_in(&history);
        let latest = outside.iter().map(|action| action.time).fold(played, Timestamp::max);
        Self { journal, latest, jobs: Job::all_of(store, &history, run, played), outside, ..empty }
    }
}

impl DaySummary {
    fn of(hash_of_ids: u64, digests: &[RunDigest]) -> Self {
        let mut standings = Standings::default();
        digests.iter().flat_map(|digest| &digest.jobs).for_each(|job| standings.add(job.clone()));
        let unfinished = digests.iter().filter(|digest| digest.journal != JournalState::Final);
        Self {
            hash_of_ids,
            unfinished: unfinished.map(|digest| (digest.id.clone(), digest.journal)).collect(),
            latest: digests.iter().map(|digest| digest.latest).max().unwrap_or_default(),
            standings,
        }
    }
}

impl Standings {
    /// Adds a job, unless its subject has one from a later run. One from the same run is replaced.
    pub fn add(&mut self, job: Job) {
        let known = self.0.get(&job.subject);
        let latest = known.and_then(|it| it.trouble.as_ref().map(|job| &job.run).or(it.done_in.as_ref()));
        let subject = job.subject.clone();
        let later = match job.status {
            _ if latest > Some(&job.run) => return,
            RunStatus::Done => Standing { done_in: Some(job.run), ..Standing::default() },
            status => {
                let is_setback = status != RunStatus::Waiting && latest != Some(&job.run);
                Standing { done_in: None, setbacks: is_setback.into(), trouble: Some(job) }
            }
        };
        self.follow(subject, later);
    }

    fn follow(&mut self, subject: String, later: Standing) {
        let standing = self.0.entry(subject).or_default();
        *standing = match later.done_in {
            Some(_) => later,
            None => {
                Standing { done_in: standing.done_in.take(), setbacks: standing.setbacks + later.setbacks, ..later }
            }
        };
    }
}
