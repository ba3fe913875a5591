//! The running totals that caps are compared with.

use std::collections::HashMap;
use std::ops::AddAssign;

use jiff::ToSpan;
use jiff::civil::Date;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::model::Money;

/// Who spends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Holder<'a> {
    Workspace,
    Squad(&'a str),
    Agent(&'a str, &'a str),
    /// A child flow with a budget of its own, by its key in its run.
    Child(&'a str),
}

/// Over what stretch. Each date stands for the day, week or month that it falls in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Period<'a> {
    Run(&'a str),
    Day(Date),
    Week(Date),
    Month(Date),
}

impl<'a> Period<'a> {
    /// The four that a call falls in.
    pub fn all(run: &'a str, date: Date) -> [Self; 4] {
        [Self::Run(run), Self::Day(date), Self::Week(date), Self::Month(date)]
    }
}

/// The Monday of the week that `date` falls in.
pub fn monday_of(date: Date) -> Date {
    date.saturating_sub(i64::from(date.weekday().to_monday_zero_offset()).days())
}

/// One holder's spending over one period, as a hash that is the same in every process.
///
/// Should two accounts ever collide, each sees the sum of both, which errs towards spending less.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Account(pub u64);

impl Account {
    pub fn of(holder: Holder, period: Period) -> Self {
        let hash = |seed, text: &str| xxh3_64_with_seed(text.as_bytes(), seed);
        let dated = |kind: u8, date: Date| {
            let [high, low] = date.year().to_be_bytes();
            xxh3_64_with_seed(&[kind, high, low, date.month() as u8, date.day() as u8], 1)
        };
        let period = match period {
            Period::Run(run) => hash(0, run),
            Period::Day(date) => dated(b'd', date),
            Period::Week(date) => dated(b'w', monday_of(date)),
            Period::Month(date) => dated(b'm', date.first_of_month()),
        };
        Self(match holder {
            Holder::Workspace => period,
            Holder::Squad(squad) => hash(period, squad),
            Holder::Agent(squad, agent) => hash(hash(period, squad), agent),
            Holder::Child(key) => hash(!period, key),
        })
    }
}

/// Money, and the tokens of models that have no price.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amount {
    pub money: Money,
    pub tokens: u64,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.money += other.money;
        self.tokens = self.tokens.saturating_add(other.tokens);
    }
}

/// Where an account stands.
#[derive(Debug, Clone, Copy, Default)]
pub struct Balance {
    pub spent: Amount,
    /// Reserved by calls in progress.
    pub held: Amount,
}

pub type Totals = HashMap<Account, Amount, foldhash::fast::RandomState>;
