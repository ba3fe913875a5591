//! What was spent in the inbox's period.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::ledger::{Entry, Ledger, date_of};
use crate::model::Money;
use crate::store::Store;

/// What was spent in a period, in dollars.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct InboxCost {
    /// By all calls that have ended. Absent if the ledger cannot be read.
    pub spent: Option<Money>,
    /// What models with no known price used besides.
    pub unpriced_tokens: u64,
    /// By squad.
    pub squads: BTreeMap<String, Money>,
}

impl InboxCost {
    pub(super) fn since(store: &Store, since: Timestamp, problems: &mut Vec<Error>) -> Self {
        let mut all = Self::default();
        let read =
            Ledger::new(store).entries(Some(date_of(since)), |Entry { at, call, cost, unpriced_tokens, .. }| {
                if at >= since {
                    *all.squads.entry(call.squad).or_default() += cost.unwrap_or_default();
                    all.unpriced_tokens = all.unpriced_tokens.saturating_add(unpriced_tokens);
                }
            });
        let spent = read.map_err(|problem| problems.push(problem)).ok().map(|()| all.squads.values().copied().sum());
        Self { spent, ..all }
    }
}
