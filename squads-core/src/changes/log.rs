//! The two files in a run's folder that hold its changes: a log of JSON lines, and the contents that it names.

use std::fs::File;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actor::Actor;
use super::name::Name;
use super::pack::Pack;
use super::version::{Change, Version};
use crate::error::{AtPath, Error, Result};
use crate::store::{Store, files, records};

pub const VERSION: u32 = 1;
const LOG: &str = "changes.jsonl";
const PACK: &str = "changes.pack";

/// What changed a file, from the most certain to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangedBy {
    /// One of squads' own file tools.
    FileTool,
    /// It changed while a program or a vendor's command ran. In a shared folder it may be a person's edit.
    Program,
    /// It changed during a call that was cut short, or after that and before squads looked again.
    Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Version(u32),
    /// A file tool is about to write. The next line says what came of it, unless its process was killed.
    Writing(Writing),
    Changed {
        /// More than one if their programs ran at once.
        steps: Vec<String>,
        /// The other runs whose programs did.
        other_runs: Vec<String>,
        by: ChangedBy,
        files: Vec<Change>,
    },
    /// An undo is about to put these versions in place. The next line says which it did, likewise.
    Undoing(Vec<(Name, Version)>),
    /// All changes to these paths so far have been taken back.
    Undone(Vec<Name>),
    /// The changes so far in this worktree have been merged into another, and are on record there.
    Merged(Name),
    Commits(Vec<String>),
    /// Something that could not be recorded.
    Gap(String),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Writing {
    pub actor: Actor,
    pub paths: Vec<Name>,
    /// All that is at or under them.
    pub before: Vec<(Name, Version)>,
}

pub struct Log {
    path: PathBuf,
    /// Its whole lines when it was opened.
    text: Vec<u8>,
    length: u64,
    pub pack: Pack,
}

impl Log {
    pub fn exists(store: &Store, run: &str) -> bool {
        store.run_folder(run).join(LOG).symlink_metadata().is_ok()
    }

    /// Makes no file. A last line with no line end was cut short by a crash, and is left out.
    pub fn open(store: &Store, run: &str) -> Result<Self> {
        let (path, mut pack) = (store.run_folder(run).join(LOG), Pack::at(store.run_folder(run).join(PACK)));
        let text = whole_lines(files::read(&path)?.unwrap_or_default());
        if let Some(Ok(Line::Version(version))) = lines_of(&text).next().map(serde_json::from_slice) {
            records::refuse_newer(Some(version.into()), VERSION, &path)?;
        }
        pack.refresh(&store.secrets)?;
        Ok(Self { path, length: text.len() as u64, text, pack })
    }

    pub fn lines(&self) -> Result<Vec<Line>> {
        let damaged = |error, number| records::damaged(&self.path, error).at_line(number);
        let parse = |(line, number)| serde_json::from_slice(line).map_err(|error| damaged(error, number));
        lines_of(&self.text).zip(1..).map(parse).collect()
    }

    /// The last line, if it announces work whose end was never logged.
    pub fn unfinished(&self) -> Option<Line> {
        let last = serde_json::from_slice(lines_of(&self.text).next_back()?).ok();
        last.filter(|line| matches!(line, Line::Writing(_) | Line::Undoing(_)))
    }

    /// Adds `line` after the contents that it names, and waits until both are on disk.
    pub fn append(&mut self, line: &Line) -> Result<()> {
        self.pack.sync()?;
        let (path, is_first) = (&self.path, self.length == 0);
        let bytes = json_lines(is_first.then_some(&Line::Version(VERSION)).into_iter().chain([line]))?;
        self.length = append_at(path, self.length, &bytes)?;
        Ok(())
    }
}

/// Opens a private file to add to, and drops whatever follows its first `length` bytes.
pub fn open_at(path: &Path, length: u64) -> Result<File> {
    // A run's folder can come with a cloned repository.
    if path.is_symlink() {
        return Err(Error::file("this is a link, which squads does not write through").in_file(path));
    }
    let file = files::open_log(path)?;
    let metadata = file.metadata().at(path)?;
    files::keep_to_owner(path, &metadata);
    if metadata.len() != length {
        files::truncate(path, length).at(path)?;
    }
    Ok(file)
}

/// Adds `bytes` after the first `length` of a private file, syncs, and gives its new length.
pub fn append_at(path: &Path, length: u64, bytes: &[u8]) -> Result<u64> {
    let file = open_at(path, length)?;
    files::append_whole(&file, path, bytes).and_then(|()| file.sync_data()).at(path)?;
    // Syncing a new file does not save its name.
    path.parent().filter(|_| length == 0).into_iter().for_each(files::sync_folder);
    Ok(length + bytes.len() as u64)
}

pub fn json_lines(values: impl IntoIterator<Item = impl Serialize>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for value in values {
        serde_json::to_writer(&mut bytes, &value).map_err(|error| Error::failed(error.to_string()))?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

pub fn whole_lines(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |end| end + 1));
    bytes
}

pub fn lines_of(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}
