//! One record of spending that every process shares, so that no call starts that could break a cap.
//!
//! A call reserves its worst case first and settles afterwards. A reservation is on disk before the call
//! starts, and one that is never settled counts as spent in full, so no crash frees money. The two together
//! cost one sync, and neither reads more than the rows that others have added since.

mod account;
mod book;
mod claim;
mod day;
mod summary;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

pub use self::account::monday_of;
use self::book::Book;
pub use self::book::date_of;
pub use self::claim::{Call, Claim, OverChildCap, Worst};
use self::claim::{Cap, Limits, Verdict};
pub use self::day::Entry;
use self::day::{Day, Row};
use crate::error::{AtPath, Error, Result};
use crate::model::{Money, Usage};
use crate::store::{self, Store, files};
use crate::threads::{locked, run_blocking};

/// How soon a waiting call notices that another process has settled.
const POLL: Duration = Duration::from_millis(20);
/// A stopped process, or a fork of a dead one, can keep a reservation alive for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(2 * 60 * 60);
/// A resumed run takes over its calls on workers within this time. Until then, a refusal may be owed only to them.
const ADOPTED_WITHIN: Duration = Duration::from_secs(30);

/// A workspace's spending.
#[derive(Clone)]
pub struct Ledger(Arc<Shared>);

struct Shared {
    state: PathBuf,
    limits: Limits,
    book: Mutex<Option<Book>>,
    released: Notify,
}

enum Attempt {
    Granted(Reservation),
    /// It may fit once the calls in progress have settled.
    Blocked(Error),
}

/// An attempt on its way back from another thread. If nobody waits for it any more, no call follows, so it costs nothing.
struct Untaken(Option<Result<Attempt>>);

impl Drop for Untaken {
    fn drop(&mut self) {
        if let Some(Ok(Attempt::Granted(reservation))) = self.0.take() {
            reservation.settle(Usage::default(), Some(Money::ZERO)).ok();
        }
    }
}

impl Ledger {
    /// Touches no file.
    pub fn new(store: &Store) -> Self {
        let limits = Limits::of(&store.settings);
        Self(Arc::new(Shared { state: store.state(""), limits, book: Mutex::default(), released: Notify::new() }))
    }

    /// Sets aside as much of `claim` as fits under every cap, waiting if only calls in progress are in the way.
    ///
    /// Dropping the future reserves nothing. Unless the caller `is_alone` on its thread, the lock and the sync are
    /// waited for on another.
    pub async fn reserve(&self, claim: &Claim, is_alone: impl Fn() -> bool) -> Result<Reservation> {
        let began = Instant::now();
        loop {
            let released = self.0.released.notified();
            let attempt = match self.attempt_now(claim, is_alone()).await {
                Err(error) if began.elapsed() < ADOPTED_WITHIN && self.has_orphans(claim)? => Attempt::Blocked(error),
                attempt => attempt?,
            };
            match attempt {
                Attempt::Granted(reservation) => return Ok(reservation),
                Attempt::Blocked(error) if began.elapsed() > LONGEST_WAIT => return Err(error),
                Attempt::Blocked(_) => timeout(POLL, released).await.unwrap_or(()),
            }
        }
    }

    /// The reservation that an earlier process made under `ticket`, if it is still open.
    pub fn adopt(&self, ticket: &str) -> Result<Option<Reservation>> {
        let Some((hold, lock)) = self.0.with_book(|book| book.adopt(ticket))? else { return Ok(None) };
        let (ledger, lock, process) = (Arc::clone(&self.0), Some(lock), std::process::id());
        Ok(Some(Reservation { ledger, granted: hold.worst, slot: hold.slot, at: hold.at, lock, process }))
    }

    async fn attempt_now(&self, claim: &Claim, is_alone: bool) -> Result<Attempt> {
        if is_alone {
            return self.attempt(claim, Timestamp::now());
        }
        let (ledger, claim) = (self.clone(), claim.clone());
        let mut made = run_blocking(move || Untaken(Some(ledger.attempt(&claim, Timestamp::now())))).await?;
        made.0.take().expect("it is taken only here")
    }

    fn has_orphans(&self, claim: &Claim) -> Result<bool> {
        Ok(claim.ticket.is_some()
            && self.0.with_book(|book| Ok(book.orphans().any(|it| it.call.run == claim.call.run)))?)
    }

    /// What `run` could be granted at this moment, under its own cap, the day's, the month's and those of `children`.
    pub fn headroom(&self, run: &str, run_cap: Money, daily_cap: Money, children: &[(String, Money)]) -> Result<Money> {
        self.0.with_book(|book| {
            let today = book.today(Timestamp::now());
            let mut left = run_cap;
            let of_children = children.iter().map(|(key, money)| Cap::of_child(run, key, *money));
            for cap in self.0.limits.on_workspace(run, run_cap, daily_cap, today).into_iter().chain(of_children) {
                let balance = book.balance(cap.account())?;
                left = left.min(cap.money.saturating_sub(balance.spent.money + balance.held.money));
            }
            Ok(left)
        })
    }

    /// Visits the calls made on or after the UTC day `since`, oldest day first. Writes nothing.
    ///
    /// Calls in progress are left out; those that will never settle are there, at their worst case.
    pub fn entries(&self, since: Option<Date>, mut visit: impl FnMut(Entry)) -> Result<()> {
        let folder = self.0.folder();
        for date in day::list(&folder)?.into_iter().filter(|date| Some(*date) >= since) {
            let mut day = Day::new(&folder, date);
            day.read_on(&mut visit)?;
            let dead = day.holds().filter(|hold| !book::is_alive(&folder, hold.slot));
            dead.for_each(|hold| visit(hold.clone().lapse()));
        }
        Ok(())
    }

    fn attempt(&self, claim: &Claim, now: Timestamp) -> Result<Attempt> {
        let granted = self.0.with_book(|book| {
            book.turn_to(now)?;
            let caps = self.0.limits.on_claim(claim, book.today(now));
            let mut verdict = self.judge(book, claim, &caps)?;
            let short = !matches!(verdict, Verdict::Grant(granted) if granted == claim.most);
            if (short || book.is_due_a_sweep()) && book.sweep()? {
                verdict = self.judge(book, claim, &caps)?;
            }
            match verdict {
                Verdict::Grant(granted) => Ok(Ok((granted, book.hold(claim, granted, now)?))),
                Verdict::Wait(error) => Ok(Err(error)),
                Verdict::Refuse(error) => Err(book.blame_clock(error, now)),
            }
        })?;
        let (granted, held) = match granted {
            Ok(granted) => granted,
            Err(error) => return Ok(Attempt::Blocked(error)),
        };
        // Outside the lock, so that processes sync side by side.
        held.file.sync_data().at(self.0.folder())?;
        let (ledger, lock, process) = (Arc::clone(&self.0), Some(held.lock), std::process::id());
        Ok(Attempt::Granted(Reservation { ledger, granted, slot: held.slot, at: now, lock, process }))
    }

    fn judge(&self, book: &mut Book, claim: &Claim, caps: &[Cap]) -> Result<Verdict> {
        let balances = caps.iter().map(|cap| Ok((cap, book.balance(cap.account())?)));
        Ok(claim.judge(&balances.collect::<Result<Vec<_>>>()?))
    }
}

impl Shared {
    fn folder(&self) -> PathBuf {
        self.state.join("ledger")
    }

    /// Runs `work` on the up-to-date book, while no other thread or process can write.
    fn with_book<T>(&self, work: impl FnOnce(&mut Book) -> Result<T>) -> Result<T> {
        let mut kept = locked(&self.book);
        let _lock = files::lock(&self.state.join("ledger.lock"))?;
        // Taken out, so that a failure or a panic half-way through a read leaves nothing to trust.
        let mut book = match kept.take().map(Book::caught_up).transpose()?.flatten() {
            Some(book) => book,
            None => {
                store::make_state_folder(&self.state)?;
                Book::open(self.folder(), self.state.join("cache/ledger"))?
            }
        };
        let result = work(&mut book);
        *kept = Some(book);
        result
    }
}

/// Money or tokens set aside for one call. Dropped unsettled, it counts as spent in full.
#[must_use = "a reservation that is dropped counts as spent"]
pub struct Reservation {
    ledger: Arc<Shared>,
    granted: Worst,
    slot: u32,
    at: Timestamp,
    /// Tells every process that the call is alive.
    lock: Option<files::Lock>,
    process: u32,
}

impl Reservation {
    /// The most that the call may use.
    pub fn granted(&self) -> Worst {
        self.granted
    }

    /// Records what the call used, and frees the rest. A priced call whose `cost` is unknown keeps its worst case.
    pub fn settle(mut self, usage: Usage, cost: Option<Money>) -> Result<()> {
        let ms = u64::try_from(Timestamp::now().duration_since(self.at).as_millis()).unwrap_or(0);
        let lock = self.take_lock();
        self.ledger.with_book(|book| {
            let written = book.release(self.slot, self.at, Row::Settled { slot: self.slot, usage, cost, ms });
            // Freed along with the row, or the next call would have to open another slot.
            drop(lock);
            written
        })
    }

    /// A forked child shares the parent's lock, and must not release it.
    fn take_lock(&mut self) -> Option<files::Lock> {
        let lock = self.lock.take();
        if self.process == std::process::id() {
            return lock;
        }
        std::mem::forget(lock);
        None
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        drop(self.take_lock());
        self.ledger.released.notify_waiters();
    }
}
