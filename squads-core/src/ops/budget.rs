//! What has been spent against each cap, and the overview that puts it beside goals and KPIs.

use std::collections::HashMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::goal::{GoalList, SquadGoals};
use super::kpi::{KpiShow, KpiStanding};
use super::{Access, Operation, Scope};
use crate::error::{Error, Result};
use crate::ledger::{Entry, Ledger, date_of, monday_of};
use crate::model::{Caps, Money};

/// Shows what was spent today, this week and this month, and what the caps leave.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    /// Of the squads, only this one.
    pub squad: Option<String>,
}

/// Spending against the caps in the settings and in the squads' files.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BudgetReport {
    /// All squads together.
    pub workspace: Spending,
    /// Each squad against its own caps.
    pub squads: Vec<Spending>,
    /// What is wrong with the squads that are missing.
    pub problems: Vec<Error>,
}

/// What the workspace or a squad has spent. Periods are in UTC.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Spending {
    /// The squad's id, or `workspace`.
    pub name: String,
    /// The cap for one run, in dollars.
    pub run_cap: Option<Money>,
    /// Since midnight.
    pub today: Allowance,
    /// Since Monday.
    pub week: Allowance,
    /// Since the first.
    pub month: Allowance,
}

/// One period, in dollars.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Allowance {
    /// By the calls that have ended.
    pub spent: Money,
    /// What models with no known price used besides.
    pub unpriced_tokens: u64,
    /// Absent if there is none.
    pub cap: Option<Money>,
    /// What the cap leaves.
    pub left: Option<Money>,
}

impl Spending {
    fn periods(&mut self) -> [&mut Allowance; 3] {
        [&mut self.today, &mut self.week, &mut self.month]
    }

    fn under(mut self, name: &str, caps: Caps) -> Self {
        for (period, cap) in self.periods().into_iter().zip([caps.daily, caps.weekly, caps.monthly]) {
            (period.cap, period.left) = (cap, cap.map(|cap| cap.saturating_sub(period.spent)));
        }
        Self { name: name.to_owned(), run_cap: caps.per_run, ..self }
    }
}

impl Operation for Budget {
    const NAME: &'static str = "budget";
    const ACCESS: Access = Access::AgentsRead;
    type Output = BudgetReport;

    fn apply(self, scope: &Scope<'_>) -> Result<BudgetReport> {
        let today = date_of(Timestamp::now());
        let starts = [today, monday_of(today), today.first_of_month()];
        let (mut all, mut by_squad) = (Spending::default(), HashMap::<String, Spending>::new());
        Ledger::new(scope.store).entries(
            starts.into_iter().min(),
            |Entry { at, call, cost, unpriced_tokens, .. }| {
                for spending in [&mut all, by_squad.entry(call.squad).or_default()] {
                    for (period, _) in
                        spending.periods().into_iter().zip(starts).filter(|(_, start)| date_of(at) >= *start)
                    {
                        period.spent += cost.unwrap_or_default();
                        period.unpriced_tokens = period.unpriced_tokens.saturating_add(unpriced_tokens);
                    }
                }
            },
        )?;
        let (squads, problems) = scope.each_squad(self.squad.as_deref(), |squad| {
            Ok(by_squad.remove(&squad.id).unwrap_or_default().under(&squad.id, squad.budget))
        })?;
        let settings = &scope.store.settings;
        let (per_run, daily) = (Some(settings.run_cap()), Some(settings.daily_cap()));
        let caps = Caps { per_run, daily, weekly: None, monthly: settings.monthly_budget_usd };
        Ok(BudgetReport { workspace: all.under("workspace", caps), squads, problems })
    }
}

/// Gives open goals, KPIs and spending at one glance.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dashboard {}

/// How the company is doing.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Overview {
    /// The open goals.
    pub goals: Vec<SquadGoals>,
    /// The latest values.
    pub kpis: Vec<KpiStanding>,
    /// What was spent.
    pub budget: BudgetReport,
    /// What is wrong with the parts that are missing.
    pub problems: Vec<Error>,
}

impl Operation for Dashboard {
    const NAME: &'static str = "dashboard";
    const ACCESS: Access = Access::AgentsRead;
    type Output = Overview;

    fn apply(self, scope: &Scope<'_>) -> Result<Overview> {
        let (goals, kpis) = (GoalList::default().apply(scope)?, KpiShow::default().apply(scope)?);
        let mut problems = [goals.problems, kpis.problems].concat();
        problems.sort_by_cached_key(Error::to_string);
        problems.dedup_by_key(|problem| problem.to_string());
        Ok(Overview { goals: goals.squads, kpis: kpis.kpis, budget: Budget::default().apply(scope)?, problems })
    }
}
