//! One process's picture of the ledger: a summary of the days that are over, and the rest in full.
//!
//! Everything here runs under the ledger's lock.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::account::{Account, Balance, Totals};
use super::claim::{Claim, Worst};
use super::day::{self, Day, Entry, Hold, Reading, Row};
use super::summary::Summary;
use crate::error::{Error, ErrorKind, Result};
use crate::store::files;

/// While nothing is short, looking for dead calls only serves to reuse their slots.
const BETWEEN_SWEEPS: Duration = Duration::from_millis(100);
/// How long a call on a worker can still be settled at its true cost.
const ORPHANS_KEPT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub(super) struct Book {
    folder: PathBuf,
    cache: PathBuf,
    summary: Summary,
    /// Oldest first. New calls go to the last.
    pages: Vec<Page>,
    swept: Instant,
}

/// A day with the totals of its ended calls.
struct Page {
    day: Day,
    totals: Totals,
}

/// A reservation that is written but not yet synced.
pub(super) struct Held {
    pub slot: u32,
    pub lock: files::Lock,
    pub file: File,
}

impl Page {
    fn read_on(&mut self) -> Result<Reading> {
        let mut post = posting_to(&mut self.totals, self.day.date);
        self.day.read_on(&mut post)
    }

    fn append(&mut self, row: Row) -> Result<File> {
        let mut post = posting_to(&mut self.totals, self.day.date);
        self.day.append(row, &mut post)
    }
}

fn posting_to(totals: &mut Totals, date: Date) -> impl FnMut(Entry) {
    move |entry| entry.call.accounts(date).for_each(|account| *totals.entry(account).or_default() += entry.amount())
}

/// Slots are reused, so there are only as many lock files as there were ever calls at once.
fn slot_path(folder: &Path, slot: u32) -> PathBuf {
    folder.join(format!("slots/{slot}"))
}

pub(super) fn is_alive(folder: &Path, slot: u32) -> bool {
    files::is_locked(&slot_path(folder, slot))
}

fn is_orphan(folder: &Path, hold: &Hold) -> bool {
    hold.ticket.is_some() && !is_alive(folder, hold.slot)
}

/// The UTC day of a moment.
pub fn date_of(at: Timestamp) -> Date {
    Offset::UTC.to_datetime(at).date()
}

impl Book {
    pub fn open(folder: PathBuf, cache: PathBuf) -> Result<Self> {
        let days = day::list(&folder)?;
        let summary = Summary::open(&cache, &folder, &days).unwrap_or_default();
        let mut book = Self::read(folder, cache, summary, &days)?;
        book.sweep()?;
        book.summarise();
        Ok(book)
    }

    fn read(folder: PathBuf, cache: PathBuf, summary: Summary, days: &[Date]) -> Result<Self> {
        let mut pages = Vec::new();
        for date in &days[summary.days.len()..] {
            let mut page = Page { day: Day::new(&folder, *date), totals: Totals::default() };
            page.read_on()?;
            pages.push(page);
        }
        Ok(Self { folder, cache, summary, pages, swept: Instant::now() })
    }

    /// The book with what others have written since, or nothing if it has to be opened anew.
    pub fn caught_up(mut self) -> Result<Option<Self>> {
        for page in &mut self.pages {
            if page.read_on()? == Reading::Outdated {
                return Ok(None);
            }
        }
        Ok((!self.pages.is_empty()).then_some(self))
    }

    /// Moves the days that can no longer change into the summary. If that fails they stay here.
    fn summarise(&mut self) {
        let earlier = &self.pages[..self.pages.len().saturating_sub(1)];
        let over = earlier.iter().take_while(|page| page.day.holds().next().is_none()).count();
        let days = earlier[..over].iter().map(|page| (&page.day, &page.totals));
        if over > 0 && self.summary.extend(&self.cache, days).is_some() {
            self.pages.drain(..over);
        }
    }

    /// The day that calls are booked on. It never goes back, even if the clock does.
    pub fn today(&self, now: Timestamp) -> Date {
        self.pages.last().map_or(Date::MIN, |page| page.day.date).max(date_of(now))
    }

    /// Starts a new day's file if it is time to.
    pub fn turn_to(&mut self, now: Timestamp) -> Result<()> {
        let today = self.today(now);
        match self.pages.last_mut() {
            Some(page) if page.day.date == today => return Ok(()),
            Some(page) => drop(page.append(Row::Turned {})?),
            None => {}
        }
        Day::new(&self.folder, today).create()?;
        *self = Self::open(self.folder.clone(), self.cache.clone())?;
        Ok(())
    }

    /// Adds to a refusal that the ledger is ahead of the clock, if it is.
    pub fn blame_clock(&self, error: Error, now: Timestamp) -> Error {
        let Some(Page { day, .. }) = self.pages.last().filter(|page| page.day.date > date_of(now)) else {
            return error;
        };
        let (date, path) = (day.date, day.path.display());
        let hint = error.hint().unwrap_or_default();
        let hint = format!("{hint}; the ledger is already at {date}, so if the clock was wrong then, move {path} away");
        error.with_hint(hint)
    }

    pub fn balance(&mut self, account: Account) -> Result<Balance> {
        let spent = match self.summary.get(account) {
            Some(spent) => spent,
            None => {
                let days = day::list(&self.folder)?;
                *self = Self::read(self.folder.clone(), self.cache.clone(), Summary::default(), &days)?;
                self.summarise();
                self.summary.get(account).ok_or_else(|| {
                    Error::new(ErrorKind::Io, "this file does not read back as it was written").in_file(&self.cache)
                })?
            }
        };
        let mut balance = Balance { spent, ..Balance::default() };
        for Page { day, totals } in &self.pages {
            balance.spent += totals.get(&account).copied().unwrap_or_default();
            for hold in day.holds().filter(|hold| hold.call.accounts(day.date).any(|other| other == account)) {
                let side = if is_orphan(&self.folder, hold) { &mut balance.spent } else { &mut balance.held };
                *side += hold.worst.amount();
            }
        }
        Ok(balance)
    }

    pub fn is_due_a_sweep(&self) -> bool {
        self.swept.elapsed() > BETWEEN_SWEEPS
    }

    /// Books as spent the reservations whose calls have died, and says whether there were any.
    pub fn sweep(&mut self) -> Result<bool> {
        self.swept = Instant::now();
        let mut any = false;
        for page in &mut self.pages {
            let may_lapse =
                |hold: &&Hold| hold.ticket.is_none() || Timestamp::now().duration_since(hold.at) > ORPHANS_KEPT;
            let slots = page.day.holds().filter(may_lapse).map(|hold| hold.slot);
            for slot in slots.filter(|slot| !is_alive(&self.folder, *slot)).collect::<Vec<_>>() {
                page.append(Row::Lapsed { slot })?;
                any = true;
            }
        }
        Ok(any)
    }

    /// Writes a reservation under the lowest free slot. Comes after [`Self::turn_to`].
    pub fn hold(&mut self, claim: &Claim, worst: Worst, at: Timestamp) -> Result<Held> {
        let mut taken: Vec<u32> = self.pages.iter().flat_map(|page| page.day.holds()).map(|hold| hold.slot).collect();
        taken.sort_unstable();
        let mut slot = 0;
        let lock = loop {
            if taken.binary_search(&slot).is_err()
                && let Some(lock) = files::try_lock(&slot_path(&self.folder, slot))?
            {
                break lock;
            }
            slot += 1;
        };
        let page = self.pages.last_mut().ok_or_else(|| Error::failed("the ledger was removed while in use"))?;
        let hold = Hold { slot, at, worst, call: claim.call.clone(), ticket: claim.ticket.clone() };
        Ok(Held { slot, lock, file: page.append(Row::Reserved(hold))? })
    }

    /// The holds with a ticket that no process looks after.
    pub fn orphans(&self) -> impl Iterator<Item = &Hold> {
        self.pages.iter().flat_map(|page| page.day.holds()).filter(|hold| is_orphan(&self.folder, hold))
    }

    /// Brings the orphan with this ticket back to life.
    pub fn adopt(&self, ticket: &str) -> Result<Option<(Hold, files::Lock)>> {
        let Some(hold) = self.orphans().find(|hold| hold.ticket.as_deref() == Some(ticket)) else { return Ok(None) };
        Ok(files::lock_soon(&slot_path(&self.folder, hold.slot))?.map(|lock| (hold.clone(), lock)))
    }

    /// Ends a reservation with `row`, unless a person has taken it out of the ledger.
    pub fn release(&mut self, slot: u32, at: Timestamp, row: Row) -> Result<()> {
        let has_it = |page: &&mut Page| page.day.holds().any(|hold| hold.slot == slot && hold.at == at);
        self.pages.iter_mut().find(has_it).map_or(Ok(()), |page| page.append(row).map(drop))
    }
}
