//! What the records of a run add up to.

use std::collections::HashMap;

use super::{Record, StepSummary};
use crate::model::{Money, Usage};

/// Tokens, and their cost if it is known.
type Spending = (Usage, Option<Money>);

#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub steps: Vec<StepSummary>,
    pub notices: Vec<String>,
    /// Whether anything was recorded that is worth keeping.
    pub has_begun: bool,
    spent: Option<Spending>,
    /// The worst case of each call that has not ended.
    held: HashMap<String, Spending>,
    /// How many calls were started for each reply.
    attempts: HashMap<String, u32>,
}

impl Tally {
    pub(super) fn add(&mut self, record: &Record) {
        self.has_begun |= !matches!(record, Record::Start(_) | Record::Notice { .. } | Record::Prompt { .. });
        match record {
            Record::Hold { key, usage, cost } => {
                *self.attempts.entry(key.clone()).or_default() += 1;
                let cut_short = self.held.insert(key.clone(), (*usage, *cost));
                self.spent = self.spent.into_iter().chain(cut_short).reduce(sum);
            }
            Record::Spend { key, usage, cost } => {
                self.held.remove(key);
                self.spent = self.spent.into_iter().chain([(*usage, *cost)]).reduce(sum);
            }
            Record::Step { summary, .. } => self.steps.push(summary.clone()),
            Record::Notice { message } => self.notices.push(message.clone()),
            _ => {}
        }
    }

    /// How many calls were started for the reply `key`.
    pub fn attempts(&self, key: &str) -> u32 {
        self.attempts.get(key).copied().unwrap_or(0)
    }

    /// Whether the last of them has not ended.
    pub fn is_open(&self, key: &str) -> bool {
        self.held.contains_key(key)
    }

    /// Whether any call has been answered.
    pub fn has_used_tokens(&self) -> bool {
        self.spending(false).0.total() > 0
    }

    /// As in the ledger, a call that was cut short counts at its worst case once the run has ended.
    pub fn spending(&self, has_ended: bool) -> Spending {
        let cut_short = self.held.values().copied().filter(|_| has_ended);
        self.spent.into_iter().chain(cut_short).fold((Usage::default(), Some(Money::ZERO)), sum)
    }
}

fn sum((mut usage, cost): Spending, (more_usage, more_cost): Spending) -> Spending {
    usage += more_usage;
    (usage, cost.zip(more_cost).map(|(cost, more)| cost + more))
}
