//! What a call asks for, the caps it falls under, and how much of it fits.

use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::account::{Account, Amount, Balance, Holder, Period};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::model::{Caps, Money, Settings};

/// At the prices of a mid-range model, these come to about the default caps in dollars.
const UNPRICED_TOKENS_PER_RUN: u64 = 1_000_000;
const UNPRICED_TOKENS_PER_DAY: u64 = 5_000_000;

/// The most that a call could use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Worst {
    /// For a model whose price is known.
    Priced(Money),
    /// For any other model.
    Unpriced {
        /// Read and written together.
        tokens: u64,
    },
}

impl Worst {
    pub(super) fn amount(self) -> Amount {
        match self {
            Self::Priced(money) => Amount { money, tokens: 0 },
            Self::Unpriced { tokens } => Amount { money: Money::ZERO, tokens },
        }
    }

    /// The part of `amount` that this is measured in.
    fn measure(self, amount: Amount) -> u64 {
        match self {
            Self::Priced(_) => amount.money.micros(),
            Self::Unpriced { .. } => amount.tokens,
        }
    }

    fn resized(self, size: u64) -> Self {
        match self {
            Self::Priced(_) => Self::Priced(Money::from_micros(size)),
            Self::Unpriced { .. } => Self::Unpriced { tokens: size },
        }
    }

    fn show(self, size: u64) -> String {
        match self.resized(size) {
            Self::Priced(money) => money.to_string(),
            Self::Unpriced { tokens } => format!("{tokens} tokens"),
        }
    }
}

/// Beside so many modest calls, one more starts with less.
const CROWD: u64 = 4;

/// A request to make one call.
#[derive(Debug, Clone)]
pub struct Claim {
    pub call: Call,
    /// Names a call that goes on if this process dies, so that the next one can settle it.
    pub ticket: Option<String>,
    /// With less than this the call is not worth making.
    pub least: Worst,
    /// What it would like, in the same measure.
    pub most: Worst,
    /// What nearly always does, if it can be asked for again with more. Then it leaves room for other calls.
    pub modest: Option<Worst>,
    /// Whether no other step of its run is at work, so that the run's own caps are all for it.
    pub is_alone: bool,
    pub run_cap: Money,
    pub daily_cap: Money,
    /// What it must leave under the workspace's caps, for a later call of its run.
    pub kept_back: Money,
    pub squad_caps: Caps,
    pub agent_caps: Caps,
    /// One for each of the call's `children`.
    pub child_caps: Vec<Money>,
}

/// The cause of a refusal by the budget of the child flow with this key.
#[derive(Debug)]
pub struct OverChildCap(pub String);

impl std::fmt::Display for OverChildCap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} has a budget of its own", self.0)
    }
}

impl std::error::Error for OverChildCap {}

pub(super) enum Verdict {
    Grant(Worst),
    /// With the error to give if the wait never ends.
    Wait(Error),
    Refuse(Error),
}

impl Claim {
    pub(super) fn judge(&self, balances: &[(&Cap, Balance)]) -> Verdict {
        let kind = self.least;
        let least = kind.measure(kind.amount());
        let mut granted = kind.measure(self.most.amount()).max(least);
        let (mut wait, mut refusal) = (None, None::<Error>);
        for (cap, balance) in balances {
            let limit = match kind {
                Worst::Priced(_) => Some(cap.money.micros()),
                Worst::Unpriced { .. } if balance.spent.money >= cap.money => {
                    return Verdict::Refuse(self.never_free(cap, balance.spent.money));
                }
                Worst::Unpriced { .. } => cap.tokens,
            };
            let Some(limit) = limit else { continue };
            let (spent, held) = (kind.measure(balance.spent), kind.measure(balance.held));
            let left = limit.saturating_sub(spent).saturating_sub(self.kept_under(cap));
            if left < least {
                // Raising only the first cap would just meet the next.
                let over = self.over(cap, limit, spent);
                let both = |first: Error| {
                    let hints = [first.hint(), over.hint()].map(Option::unwrap_or_default).join("; also ");
                    first.with_hint(hints)
                };
                refusal = Some(refusal.map_or_else(|| over.clone(), both));
            }
            granted = granted.min(left.saturating_sub(held)).min(self.fair_share(cap, left, held));
            if granted < least && wait.is_none() {
                wait = Some(self.over(cap, limit, spent.saturating_add(held)));
            }
        }
        refusal.map(Verdict::Refuse).or(wait.map(Verdict::Wait)).unwrap_or(Verdict::Grant(kind.resized(granted)))
    }

    /// Calls take all that they would like only from the first half of what is `left`, so that later ones need not wait.
    fn fair_share(&self, cap: &Cap, left: u64, held: u64) -> u64 {
        let size = |worst: Worst| self.least.measure(worst.amount());
        let is_shared = !(self.is_alone && matches!(cap.period, Period::Run(_)));
        let Some(modest) = self.modest.map(size) else { return u64::MAX };
        if !is_shared {
            // A call that is killed counts at all that it took, and its run must still be able to go on.
            return (left - left / 4).max(modest);
        }
        let is_crowded = held > modest.saturating_mul(CROWD);
        (left / 2).saturating_sub(held).max(if is_crowded { modest.midpoint(size(self.least)) } else { modest })
    }

    fn kept_under(&self, cap: &Cap) -> u64 {
        let money = if cap.holder == Holder::Workspace { self.kept_back } else { Money::ZERO };
        self.least.measure(Amount { money, tokens: 0 })
    }

    fn over(&self, cap: &Cap, limit: u64, spent: u64) -> Error {
        let Self { call: Call { squad, agent, model, .. }, least: kind, .. } = self;
        let least = kind.measure(kind.amount());
        let kept = self.kept_under(cap);
        let enough = spent.saturating_add(least).saturating_add(kept);
        let (name, remedy) = match kind {
            Worst::Priced(_) => (cap.name(), cap.remedy(Money::from_micros(enough))),
            Worst::Unpriced { .. } => {
                let key = if matches!(cap.period, Period::Run(_)) { "run" } else { "day" };
                let remedy = format!(
                    "give the price of {model} under `models` in .squads/config.yml, \
                     or set `unpriced_tokens_per_{key}` there to at least {enough}"
                );
                (format!("{} for models with no known price", cap.name()), remedy)
            }
        };
        let (limit, spent, least) = (kind.show(limit), kind.show(spent), kind.show(least));
        let kept = if kept > 0 { format!(" and {} kept back", kind.show(kept)) } else { String::new() };
        let message =
            format!("{name} is {limit}, with {spent} spent{kept}, and the next call of {squad}/{agent} needs {least}");
        cap.refusal(message).with_hint(remedy)
    }

    fn never_free(&self, cap: &Cap, spent: Money) -> Error {
        let (name, limit, model) = (cap.name(), cap.money, &self.call.model);
        let message =
            format!("{name} is {limit}, with {spent} spent, and {model} has no known price, so may cost money");
        cap.refusal(message).with_hint(cap.remedy(spent + Money::from_cents(1)))
    }
}

/// A limit on one account.
pub(super) struct Cap<'a> {
    holder: Holder<'a>,
    period: Period<'a>,
    pub money: Money,
    tokens: Option<u64>,
}

impl<'a> Cap<'a> {
    pub fn of_child(run: &'a str, key: &'a str, money: Money) -> Self {
        Self { holder: Holder::Child(key), period: Period::Run(run), money, tokens: None }
    }

    pub fn account(&self) -> Account {
        Account::of(self.holder, self.period)
    }

    fn refusal(&self, message: String) -> Error {
        let error = Error::new(ErrorKind::Budget, message);
        let Holder::Child(key) = self.holder else { return error };
        error.with_code(ErrorCode::ChildBudget).caused_by(Arc::new(OverChildCap(key.to_owned())))
    }

    fn name(&self) -> String {
        let cap = match self.period {
            Period::Run(_) => "the run cap",
            Period::Day(_) => "the daily cap",
            Period::Week(_) => "the weekly cap",
            Period::Month(_) => "the monthly cap",
        };
        match self.holder {
            Holder::Workspace => cap.to_owned(),
            Holder::Squad(squad) => format!("{cap} of squad {squad}"),
            Holder::Agent(squad, agent) => format!("{cap} of {squad}/{agent}"),
            Holder::Child(key) => format!("the budget of {key}"),
        }
    }

    /// How to get the cap up to `enough`.
    fn remedy(&self, enough: Money) -> String {
        let dollars = format!("{:.2}", Money::from_cents(enough.micros().div_ceil(10_000)).dollars());
        let (key, renewal) = match self.period {
            Period::Run(_) => ("per_run", ""),
            Period::Day(_) => ("daily", ", or wait until midnight UTC"),
            Period::Week(_) => ("weekly", ", or wait until Monday"),
            Period::Month(_) => ("monthly", ", or wait until next month"),
        };
        let raise = match (self.holder, self.period) {
            (Holder::Workspace, Period::Run(_)) => format!("give --budget {dollars}usd or more"),
            (Holder::Workspace, Period::Day(_)) => format!("give --daily-budget {dollars}usd or more"),
            (Holder::Workspace, _) => format!("set `monthly_budget_usd` in .squads/config.yml to {dollars} or more"),
            (Holder::Squad(_), _) => format!("set `budget.{key}` in its SQUAD.md to {dollars} or more"),
            (Holder::Agent(..), _) => format!("set `budget.{key}` in the agent's file to {dollars} or more"),
            (Holder::Child(_), _) => format!("give that child flow a `budget` of {dollars} dollars or more"),
        };
        raise + renewal
    }
}

/// The caps that come from the settings rather than with a claim.
pub(super) struct Limits {
    monthly: Option<Money>,
    tokens_per_run: u64,
    tokens_per_day: u64,
}

impl Limits {
    pub fn of(settings: &Settings) -> Self {
        Self {
            monthly: settings.monthly_budget_usd,
            tokens_per_run: settings.unpriced_tokens_per_run.unwrap_or(UNPRICED_TOKENS_PER_RUN),
            tokens_per_day: settings.unpriced_tokens_per_day.unwrap_or(UNPRICED_TOKENS_PER_DAY),
        }
    }

    pub fn on_workspace<'a>(&self, run: &'a str, run_cap: Money, daily_cap: Money, today: Date) -> Vec<Cap<'a>> {
        let cap = |period, money, tokens| Cap { holder: Holder::Workspace, period, money, tokens };
        let mut caps = vec![
            cap(Period::Run(run), run_cap, Some(self.tokens_per_run)),
            cap(Period::Day(today), daily_cap, Some(self.tokens_per_day)),
        ];
        caps.extend(self.monthly.map(|money| cap(Period::Month(today), money, None)));
        caps
    }

    pub fn on_claim<'a>(&self, claim: &'a Claim, today: Date) -> Vec<Cap<'a>> {
        let Call { run, squad, agent, .. } = &claim.call;
        let mut caps = self.on_workspace(run, claim.run_cap, claim.daily_cap, today);
        for (holder, own) in [(Holder::Squad(squad), claim.squad_caps), (Holder::Agent(squad, agent), claim.agent_caps)]
        {
            let periods = Period::all(run, today).into_iter();
            let limits = periods.zip([own.per_run, own.daily, own.weekly, own.monthly]);
            caps.extend(limits.filter_map(|(period, money)| Some(Cap { holder, period, money: money?, tokens: None })));
        }
        let children = claim.call.children.iter().zip(&claim.child_caps);
        caps.extend(children.map(|(key, money)| Cap::of_child(run, key, *money)));
        caps
    }
}

/// Who called which model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Call {
    pub run: String,
    pub step: String,
    pub squad: String,
    pub agent: String,
    pub provider: String,
    pub model: String,
    pub tier: Option<String>,
    /// The keys of the child flows around it that have budgets of their own, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<String>,
}
