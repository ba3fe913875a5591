//! The totals of the days that are over, in a cache that can be deleted at any time.
//!
//! It is a sorted table that is searched on disk, so years of history add little more than a folder listing.
//! Each record carries a checksum: a damaged cache is noticed and made again from the days' files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use jiff::civil::Date;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use super::account::{Account, Amount, Totals};
use super::day::Day;
use crate::model::Money;
use crate::store::files;

/// Seeds the checksums, so that a cache of another version reads as damaged.
const VERSION: u64 = 1;
const RECORD: usize = 32;

/// The first record says which days are covered. Each of the others is an account, its money and its tokens.
#[derive(Default)]
pub(super) struct Summary {
    /// The days it covers.
    pub days: Vec<Date>,
    file: Option<File>,
    accounts: u64,
    /// Tells its records from those of any other summary.
    digest: u64,
    found: Totals,
}

impl Summary {
    /// The summary at `path`, if it covers the first few of `days`, which are in `folder`.
    pub fn open(path: &Path, folder: &Path, days: &[Date]) -> Option<Self> {
        let (mut file, _) = files::open(path).ok()??;
        let [count, digest, accounts] = read_record(&mut file, VERSION)?;
        let days = days.get(..usize::try_from(count).ok()?).filter(|covered| covered.len() < days.len())?.to_vec();
        let last_size = Day::new(folder, *days.last()?).path.metadata().ok()?.len();
        (digest == digest_of(&days, last_size)).then(|| Self {
            days,
            file: Some(file),
            accounts,
            digest,
            found: Totals::default(),
        })
    }

    /// What `account` spent on the days covered, or nothing if the cache turns out to be damaged.
    pub fn get(&mut self, account: Account) -> Option<Amount> {
        let Some(file) = &mut self.file else { return Some(Amount::default()) };
        if let Some(amount) = self.found.get(&account) {
            return Some(*amount);
        }
        let (mut low, mut high, mut amount) = (0, self.accounts, Amount::default());
        while low < high {
            let middle = low.midpoint(high);
            file.seek(SeekFrom::Start((middle + 1) * RECORD as u64)).ok()?;
            let (other, spent) = read_account(file, self.digest ^ middle)?;
            if other == account {
                amount = spent;
                break;
            }
            (low, high) = if other < account { (middle + 1, high) } else { (low, middle) };
        }
        self.found.insert(account, amount);
        Some(amount)
    }

    /// Saves a summary that also covers `later`, which add up to `totals`.
    pub fn extend<'a>(&mut self, path: &Path, later: impl Iterator<Item = (&'a Day, &'a Totals)>) -> Option<()> {
        let mut accounts = BTreeMap::new();
        if let Some(file) = &mut self.file {
            file.seek(SeekFrom::Start(RECORD as u64)).ok()?;
            let mut reader = BufReader::new(file);
            accounts =
                (0..self.accounts).map(|at| read_account(&mut reader, self.digest ^ at)).collect::<Option<_>>()?;
        }
        let (mut days, mut last_size) = (self.days.clone(), 0);
        for (day, totals) in later {
            days.push(day.date);
            last_size = day.size;
            totals.iter().for_each(|(account, amount)| *accounts.entry(*account).or_default() += *amount);
        }
        let (digest, count) = (digest_of(&days, last_size), accounts.len() as u64);
        let mut bytes = record([days.len() as u64, digest, count], VERSION).to_vec();
        for (at, (account, amount)) in (0..).zip(accounts) {
            bytes.extend(record([account.0, amount.money.micros(), amount.tokens], digest ^ at));
        }
        files::write(path, bytes).ok()?;
        *self = Self { days, file: Some(File::open(path).ok()?), accounts: count, digest, found: Totals::default() };
        Some(())
    }
}

/// The last day can grow again, if the ones after it are moved away.
fn digest_of(days: &[Date], last_size: u64) -> u64 {
    let mut hasher = Xxh3::with_seed(VERSION);
    for date in days {
        hasher.update(&date.year().to_le_bytes());
        hasher.update(&date.day_of_year().to_le_bytes());
    }
    hasher.update(&last_size.to_le_bytes());
    hasher.digest()
}

fn record(fields: [u64; 3], seed: u64) -> [u8; RECORD] {
    let fields = fields.map(u64::to_le_bytes);
    let mut record = [0; RECORD];
    record[..24].copy_from_slice(fields.as_flattened());
    record[24..].copy_from_slice(&xxh3_64_with_seed(fields.as_flattened(), seed).to_le_bytes());
    record
}

fn read_record(reader: &mut impl Read, seed: u64) -> Option<[u64; 3]> {
    let mut bytes = [0; RECORD];
    reader.read_exact(&mut bytes).ok()?;
    let fields = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
    (record(fields, seed) == bytes).then_some(fields)
}

fn read_account(reader: &mut impl Read, seed: u64) -> Option<(Account, Amount)> {
    let [account, micros, tokens] = read_record(reader, seed)?;
    Some((Account(account), Amount { money: Money::from_micros(micros), tokens }))
}
