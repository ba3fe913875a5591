//! The file of one UTC day: a version line, then a JSON row for each reservation and for how it ended.
//!
//! A call ends in the file where it began, so each file stands alone. A last row that a crash cut short was
//! never acknowledged, and is dropped. Anything else that cannot be read is an error, never "nothing spent".

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::account::{Account, Amount, Holder, Period};
use super::claim::{Call, Worst};
use crate::error::{AtPath, Error, Result};
use crate::model::{Money, Usage};
use crate::store::files;

const VERSION: u32 = 1;
/// In bytes. A row takes a few hundred.
const LONGEST_ROW: u64 = 1 << 20;
/// After a power cut, the blocks that were not yet synced may read as zeros.
const MOST_ZEROS: usize = 4096;

impl Call {
    /// Every account that the call counts towards, if it is booked on `date`.
    pub(super) fn accounts(&self, date: Date) -> impl Iterator<Item = Account> {
        let holders = [Holder::Workspace, Holder::Squad(&self.squad), Holder::Agent(&self.squad, &self.agent)];
        let periods = Period::all(&self.run, date);
        let of_children = self.children.iter().map(|key| Account::of(Holder::Child(key), Period::Run(&self.run)));
        holders.into_iter().flat_map(move |holder| periods.map(|period| Account::of(holder, period))).chain(of_children)
    }
}

/// A call that has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub at: Timestamp,
    pub call: Call,
    pub usage: Usage,
    /// Absent if the model has no known price.
    pub cost: Option<Money>,
    /// What counts against the token caps.
    pub unpriced_tokens: u64,
    /// If not, the call never reported back, and is booked at its worst case.
    pub settled: bool,
    pub duration_ms: u64,
}

impl Entry {
    pub(super) fn amount(&self) -> Amount {
        Amount { money: self.cost.unwrap_or_default(), tokens: self.unpriced_tokens }
    }
}

/// A reservation that has not ended. Its process keeps the lock file of `slot` for as long as the call lives.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Hold {
    pub slot: u32,
    pub at: Timestamp,
    pub worst: Worst,
    pub call: Call,
    /// A hold with a ticket stays open when its process dies. It counts as spent until another takes it over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
}

impl Hold {
    pub fn lapse(self) -> Entry {
        let Self { at, call, worst, .. } = self;
        let Amount { money, tokens } = worst.amount();
        let cost = matches!(worst, Worst::Priced(_)).then_some(money);
        Entry { at, call, usage: Usage::default(), cost, unpriced_tokens: tokens, settled: false, duration_ms: 0 }
    }

    fn settle(self, usage: Usage, cost: Option<Money>, duration_ms: u64) -> Entry {
        let unpriced_tokens = if matches!(self.worst, Worst::Priced(_)) { 0 } else { usage.total() };
        let worst = self.lapse();
        Entry { usage, cost: cost.or(worst.cost), unpriced_tokens, settled: true, duration_ms, ..worst }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Row {
    Version(u32),
    Reserved(Hold),
    Settled {
        slot: u32,
        usage: Usage,
        cost: Option<Money>,
        ms: u64,
    },
    Lapsed {
        slot: u32,
    },
    /// A later day has begun, which a process whose clock went back would not look for.
    Turned {},
}

/// What reading on has found.
#[derive(PartialEq, Eq)]
pub(super) enum Reading {
    UpToDate,
    /// The folder no longer holds the files that it did.
    Outdated,
}

/// A day's file, as far as it has been read.
pub(super) struct Day {
    pub date: Date,
    pub path: PathBuf,
    /// The bytes and lines of whole rows read so far.
    pub size: u64,
    lines: usize,
    ends_in_newline: bool,
    torn: bool,
    holds: BTreeMap<u32, Hold>,
}

/// The days that have a file in `folder`, oldest first.
pub(super) fn list(folder: &Path) -> Result<Vec<Date>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.at(folder)?,
    };
    let mut days = Vec::new();
    for entry in entries {
        let name = entry.at(folder)?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(".jsonl")).filter(|stem| stem.len() == 10);
        days.extend(stem.and_then(|stem| stem.parse::<Date>().ok()));
    }
    days.sort_unstable();
    Ok(days)
}

impl Day {
    pub fn new(folder: &Path, date: Date) -> Self {
        let path = folder.join(format!("{date}.jsonl"));
        Self { date, path, size: 0, lines: 0, ends_in_newline: true, torn: false, holds: BTreeMap::new() }
    }

    /// The file appears with its first line or not at all, so an empty one is known to be damaged.
    pub fn create(&self) -> Result<()> {
        files::write(&self.path, format!("{{\"version\":{VERSION}}}\n"))
    }

    pub fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.holds.values()
    }

    /// Reads the rows that were added since the last time, and reports each call that they end.
    pub fn read_on(&mut self, ended: &mut impl FnMut(Entry)) -> Result<Reading> {
        let size = match fs::metadata(&self.path) {
            Err(error) if files::is_absent(&error) => return Ok(Reading::Outdated),
            other => other.at(&self.path)?.len(),
        };
        if size < self.size {
            return Ok(Reading::Outdated);
        }
        let mut reading = Reading::UpToDate;
        self.torn = false;
        if size > self.size {
            let mut file = File::open(&self.path).at(&self.path)?;
            file.seek(SeekFrom::Start(self.size)).at(&self.path)?;
            let (mut reader, mut line) = (BufReader::new(file), Vec::new());
            while reader.by_ref().take(LONGEST_ROW).read_until(b'\n', &mut line).at(&self.path)? > 0 {
                let row = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
                let number = self.lines + usize::from(self.ends_in_newline);
                match serde_json::from_slice(row) {
                    _ if line.len() as u64 == LONGEST_ROW => return Err(damaged().in_file(&self.path).at_line(number)),
                    Ok(Row::Turned {}) => reading = Reading::Outdated,
                    Ok(row) => self.apply(row, ended).map_err(|error| error.in_file(&self.path).at_line(number))?,
                    Err(_) if row.is_empty() && self.size > 0 => {}
                    Err(_) if self.size > 0 && is_torn(&line) => {
                        self.torn = true;
                        break;
                    }
                    Err(_) => return Err(damaged().in_file(&self.path).at_line(number)),
                }
                self.size += line.len() as u64;
                (self.lines, self.ends_in_newline) = (number, line.ends_with(b"\n"));
                line.clear();
            }
        }
        if self.size == 0 { Err(damaged().in_file(&self.path).at_line(1)) } else { Ok(reading) }
    }

    fn apply(&mut self, row: Row, ended: &mut impl FnMut(Entry)) -> Result<()> {
        match row {
            Row::Version(version) if version > VERSION => {
                return Err(Error::file(format!("this ledger has version {version}, and squads reads {VERSION}"))
                    .with_hint("upgrade squads"));
            }
            Row::Version(_) | Row::Turned {} => {}
            _ if self.size == 0 => return Err(damaged()),
            Row::Reserved(hold) => self.holds.insert(hold.slot, hold).map(Hold::lapse).into_iter().for_each(ended),
            Row::Settled { slot, usage, cost, ms } => {
                ended(self.holds.remove(&slot).ok_or_else(damaged)?.settle(usage, cost, ms));
            }
            Row::Lapsed { slot } => ended(self.holds.remove(&slot).ok_or_else(damaged)?.lapse()),
        }
        Ok(())
    }

    /// Adds a row, without syncing. The caller holds the ledger's lock and has read to the end.
    pub fn append(&mut self, row: Row, ended: &mut impl FnMut(Entry)) -> Result<File> {
        let mut line = if self.ends_in_newline { Vec::new() } else { vec![b'\n'] };
        serde_json::to_writer(&mut line, &row).map_err(std::io::Error::from).at(&self.path)?;
        line.push(b'\n');
        let mut file = OpenOptions::new().write(true).open(&self.path).at(&self.path)?;
        if std::mem::take(&mut self.torn) {
            file.set_len(self.size).at(&self.path)?;
        }
        file.seek(SeekFrom::Start(self.size)).and_then(|_| file.write_all(&line)).at(&self.path)?;
        self.size += line.len() as u64;
        (self.lines, self.ends_in_newline) = (self.lines + 1, true);
        self.apply(row, ended)?;
        Ok(file)
    }
}

/// Whether `line` is the start of a row, and nothing else.
fn is_torn(line: &[u8]) -> bool {
    let zeros = line.iter().rev().take_while(|byte| **byte == 0).count();
    let start = &line[..line.len() - zeros];
    let cut_short = serde_json::from_slice::<serde_json::Value>(start).err().is_none_or(|error| error.is_eof());
    !line.ends_with(b"\n") && zeros <= MOST_ZEROS && start.first().is_none_or(|byte| *byte == b'{') && cut_short
}

fn damaged() -> Error {
    Error::file("the ledger is damaged here, so what was spent is unknown")
        .with_hint("mend or delete this line, or move the file away to forget that day's spending")
}
