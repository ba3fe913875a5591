//! What the calls so far used and cost, added up in one pass over the ledger.

mod executions;
mod idle;

use foldhash::HashMap;
use jiff::civil::Date;
use jiff::{Timestamp, ToSpan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::idle::count_idle_cycle;
use super::{Access, Operation, Scope};
use crate::error::{Error, Result};
use crate::ledger::{Entry, Ledger, date_of};
use crate::model::{Money, Usage};

/// The tier of a call that was made without one.
const NO_TIER: &str = "other";

/// Adds up calls, tokens and cost by squad, agent, model, tier and day.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stats {
    /// Only this squad.
    pub squad: Option<String>,
    /// Only the last so many UTC days, today included.
    pub days: Option<u32>,
}

/// Use and cost. Days are in order, and the other lists start with the dearest.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StatsReport {
    /// Everything together.
    pub total: Tally,
    /// By squad.
    pub squads: Vec<Tally>,
    /// By `squad/agent`.
    pub agents: Vec<Tally>,
    /// By model.
    pub models: Vec<Tally>,
    /// By the model's tier.
    pub tiers: Vec<Tally>,
    /// By UTC day.
    pub days: Vec<Tally>,
    /// How many autopilot cycles called no model, and so cost nothing.
    pub idle_cycles: u64,
    /// How many lines of `executions.jsonl` could not be read.
    pub skipped_lines: usize,
}

/// The calls that have one thing in common.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tally {
    /// What they have in common.
    pub name: String,
    /// How many runs they belong to.
    pub runs: usize,
    /// How many there are.
    pub calls: u64,
    /// Their tokens.
    pub usage: Usage,
    /// What those with a known price cost, in dollars.
    pub cost: Money,
    /// How many have no known price, and are missing from `cost`.
    pub unpriced_calls: u64,
    /// How many never reported back, and are in `cost` at their worst case.
    pub unsettled_calls: u64,
    /// How long they took, added up.
    pub duration_ms: u64,
    /// Their part of all calls, from 0 to 1.
    pub call_share: f64,
    /// Their part of all cost, from 0 to 1.
    pub cost_share: f64,
    /// The part of their prompt tokens that was read from a provider's cache, from 0 to 1.
    pub cache_share: f64,
    /// With repeats, until it is finished.
    #[serde(skip)]
    run_hashes: Vec<u64>,
}

impl Tally {
    fn add(&mut self, entry: &Entry) {
        let run = xxh3_64(entry.call.run.as_bytes());
        self.run_hashes.extend((self.run_hashes.last() != Some(&run)).then_some(run));
        self.calls += 1;
        self.usage += entry.usage;
        self.cost += entry.cost.unwrap_or_default();
        self.unpriced_calls += u64::from(entry.cost.is_none());
        self.unsettled_calls += u64::from(!entry.settled);
        self.duration_ms = self.duration_ms.saturating_add(entry.duration_ms);
    }

    fn finish(mut self, name: String, (calls, cost): (u64, Money)) -> Self {
        self.run_hashes.sort_unstable();
        self.run_hashes.dedup();
        let share = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        let (call_share, cost_share) = (share(self.calls, calls), share(self.cost.micros(), cost.micros()));
        let cache_share = share(self.usage.cache_read_tokens, self.usage.prompt_tokens());
        Self { name, runs: self.run_hashes.len(), call_share, cost_share, cache_share, run_hashes: Vec::new(), ..self }
    }
}

impl Operation for Stats {
    const NAME: &'static str = "stats";
    const ACCESS: Access = Access::AgentsRead;
    type Output = StatsReport;

    fn apply(self, scope: &Scope<'_>) -> Result<StatsReport> {
        let since = self.days.map(first_of_last).transpose()?;
        let mut total = Tally::default();
        let mut groups: [HashMap<String, Tally>; 5] = Default::default();
        let mut add = |entry: Entry| {
            let (call, date) = (&entry.call, date_of(entry.at));
            if Some(date) < since || self.squad.as_ref().is_some_and(|squad| *squad != call.squad) {
                return;
            }
            let (agent, tier) = (format!("{}/{}", call.squad, call.agent), call.tier.as_deref().unwrap_or(NO_TIER));
            let names = [call.squad.clone(), agent, call.model.clone(), tier.to_owned(), date.to_string()];
            groups.iter_mut().zip(names).for_each(|(group, name)| group.entry(name).or_default().add(&entry));
            total.add(&entry);
        };
        Ledger::new(scope.store).entries(since, &mut add)?;
        let skipped_lines = executions::read(scope, &mut add)?;
        // A squad that has since been removed still has its history.
        if let Some(squad) = self.squad.filter(|_| total.calls == 0) {
            scope.store.definitions().squad(&squad)?;
        }
        let whole = (total.calls, total.cost);
        let finish =
            |group: HashMap<String, Tally>| group.into_iter().map(|(name, it)| it.finish(name, whole)).collect();
        let [mut squads, mut agents, mut models, mut tiers, mut days]: [Vec<Tally>; 5] = groups.map(finish);
        for tallies in [&mut squads, &mut agents, &mut models, &mut tiers] {
            tallies.sort_unstable_by(|a, b| (b.cost, b.calls, &a.name).cmp(&(a.cost, a.calls, &b.name)));
        }
        days.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let total = total.finish("total".into(), whole);
        let idle_cycles = idle::cycles_since(scope.store, since)?;
        Ok(StatsReport { total, squads, agents, models, tiers, days, idle_cycles, skipped_lines })
    }
}

fn first_of_last(days: u32) -> Result<Date> {
    const MOST_DAYS: u32 = 1_000_000;
    let before =
        days.min(MOST_DAYS).checked_sub(1).ok_or_else(|| Error::usage("the number of days must be above 0"))?;
    Ok(date_of(Timestamp::now()).saturating_sub(i64::from(before).days()))
}
