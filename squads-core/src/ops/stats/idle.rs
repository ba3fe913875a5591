//! Idle cycles leave no run and no row in the ledger, so they are counted here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ledger::date_of;
use crate::store::{Saved, Store};

#[derive(Default, Serialize, Deserialize)]
struct IdleCycles(BTreeMap<Date, u64>);

impl Saved for IdleCycles {
    const FILE: &'static str = "idle.json";
}

pub(crate) fn count_idle_cycle(store: &Store) -> Result<()> {
    IdleCycles::change(store, |idle| *idle.0.entry(date_of(Timestamp::now())).or_default() += 1)
}

pub(super) fn cycles_since(store: &Store, since: Option<Date>) -> Result<u64> {
    Ok(IdleCycles::read(store)?.0.range(since.unwrap_or(Date::MIN)..).map(|(_, count)| count).sum())
}
