//! Reads the journals of past and present runs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::{JOURNAL, LOCK, Record, RunResult, RunStatus, STOP, Start, Tally, VERSION};
use crate::context::Context;
use crate::error::{AtPath, Error, Result};
use crate::store::{FileDeps, Store, files, limits, records};

/// How every journal begins.
const FIRST_BYTES: &[u8] = br#"{"start":"#;

/// A journal as it stood when it was read.
pub struct History {
    pub start: Start,
    pub records: Vec<Record>,
    pub folder: PathBuf,
    /// The length of its whole lines.
    pub(super) sound_bytes: u64,
    was_running: bool,
}

/// The prompt of one step.
pub struct Shown<'a> {
    pub key: &'a str,
    pub agent: &'a str,
    pub context: &'a Arc<Context>,
}

/// The ids of all runs, newest first.
pub fn run_ids(store: &Store) -> Result<impl Iterator<Item = String> + use<>> {
    let ids = store.listing(&mut FileDeps::default(), &store.state("runs"))?;
    Ok((0..ids.len()).rev().map(move |at| ids[at].clone()))
}

impl Store {
    /// The ids of all runs, newest first.
    pub fn run_ids(&self) -> Result<Vec<String>> {
        run_ids(self).map(Iterator::collect)
    }

    /// Where the run `id` stands.
    pub fn run_result(&self, id: &str) -> Result<RunResult> {
        History::of(self, id).map(|history| history.result())
    }
}

/// The folder of the run that squads has named `id`, or else that its caller has.
pub(super) fn folder(store: &Store, id: &str) -> Result<PathBuf> {
    let named = |id: &str| {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        Some(store.run_folder(id)).filter(|folder| is_plain && folder.join(JOURNAL).is_file())
    };
    let folder = match named(id) {
        None => super::ids::run_of(store, id)?.and_then(|run| named(&run)),
        found => found,
    };
    folder.ok_or_else(|| Error::usage(format!("no run is named `{id}`")).with_hint("`squads runs` lists them"))
}

/// In bytes. A run with no journal has none.
pub fn journal_size(store: &Store, id: &str) -> u64 {
    fs::metadata(store.run_folder(id).join(JOURNAL)).map_or(0, |file| file.len())
}

/// How the run in `folder` was started, whatever has become of the rest of its journal.
pub fn start_in(folder: &Path) -> Option<Start> {
    let (file, _) = files::open(&folder.join(JOURNAL)).ok()??;
    let first = serde_json::from_slice(&BufReader::new(file).split(b'\n').next()?.ok()?).ok()?;
    if let Record::Start(start) = first { Some(start) } else { None }
}

impl History {
    pub fn of(store: &Store, id: &str) -> Result<Self> {
        Self::read(&folder(store, id)?)
    }

    /// A last line with no line end was cut short by a crash, and is left out. Any other damage is an error.
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(JOURNAL);
        // Asked first, so that a run that ends just now is not taken for killed.
        let was_running = files::is_locked(&folder.join(LOCK));
        limits::refuse_larger(&path, fs::metadata(&path).at(&path)?.len(), limits::LARGEST_JOURNAL)?;
        let bytes = fs::read(&path).at(&path)?;
        let sound = &bytes[..memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1)];
        let damaged = |line: usize, why: String| {
            let hint = "the run cannot be resumed; start a new one";
            Error::file(format!("the journal is damaged: {why}")).in_file(&path).at_line(line).with_hint(hint)
        };
        if sound.is_empty() && bytes.iter().zip(FIRST_BYTES).all(|(byte, first)| byte == first) {
            return Err(Error::usage("the run has not begun").with_hint("start a new one"));
        }
        let mut start = 0;
        let line = move |end| &sound[std::mem::replace(&mut start, end + 1)..=end];
        let mut lines = memchr::memchr_iter(b'\n', sound).map(line);
        let first: Value = serde_json::from_slice(lines.next().unwrap_or_default()).unwrap_or_default();
        records::refuse_newer(first["start"]["version"].as_u64(), VERSION, &path)?;
        let Ok(Record::Start(start)) = serde_json::from_value(first) else {
            return Err(damaged(1, "it does not say what was run".to_owned()));
        };
        let parse = |(line, number)| serde_json::from_slice(line).map_err(|error| damaged(number, error.to_string()));
        let records = lines.zip(2..).map(parse).collect::<Result<_>>()?;
        let start = super::migrate::start(start);
        Ok(Self { start, records, folder: folder.to_owned(), sound_bytes: sound.len() as u64, was_running })
    }

    /// Where the run stands.
    pub fn result(&self) -> RunResult {
        let status = if self.was_running { RunStatus::Running } else { RunStatus::Interrupted };
        self.last_word().unwrap_or_else(|| RunResult::so_far(&self.start, self.tally(), status))
    }

    /// Asks the process that plays the run to stop. Says whether there is one.
    pub fn ask_to_stop(&self) -> Result<bool> {
        if self.was_running {
            fs::write(self.folder.join(STOP), "").at(&self.folder)?;
        }
        Ok(self.was_running)
    }

    /// Whether someone has stopped the run by its id, and nobody has resumed it since.
    pub fn was_asked_to_stop(&self) -> bool {
        self.folder.join(STOP).exists()
    }

    /// Removes the record of a run that has ended with nothing to show.
    pub fn discard(self) -> Result<()> {
        fs::remove_dir_all(&self.folder).at(&self.folder)
    }

    /// Each prompt that was shown, oldest first.
    pub fn prompts(&self) -> impl DoubleEndedIterator<Item = Shown<'_>> {
        self.records.iter().filter_map(|record| match record {
            Record::Prompt { key, agent, context, .. } => Some(Shown { key, agent, context }),
            _ => None,
        })
    }

    pub fn last_prompt_of(&self, agent: &str) -> Option<Arc<Context>> {
        self.prompts().rfind(|shown| shown.agent == agent).map(|shown| Arc::clone(shown.context))
    }

    pub fn last_word(&self) -> Option<RunResult> {
        let Record::End(result) = self.records.last()? else { return None };
        let Tally { steps, notices, .. } = self.tally();
        Some(RunResult { steps, notices, ..(**result).clone() })
    }

    pub(super) fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        self.records.iter().for_each(|record| tally.add(record));
        tally
    }
}
