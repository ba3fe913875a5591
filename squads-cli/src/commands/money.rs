//! `squads stats`, `squads budget` and `squads dash`.

use std::iter;

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, Allowance, BudgetReport, Spending, StatsReport, Tally};

use super::{goal, kpi};
use crate::console::table;
use crate::{App, Exit};

/// `--json` has them all.
const DAYS_SHOWN: usize = 14;

#[derive(Args)]
pub struct Stats {
    /// Only this squad
    squad: Option<String>,
    /// Only the last so many UTC days, today included
    #[arg(short, long, value_name = "N")]
    days: Option<u32>,
}

impl Stats {
    pub fn run(self, app: &App) -> Result<Exit> {
        let stats = app.workspace()?.call(ops::Stats { squad: self.squad, days: self.days })?;
        if stats.skipped_lines > 0 {
            app.console.note(format_args!("lines of executions.jsonl that could not be read: {}", stats.skipped_lines));
        }
        app.console.show(&stats, tallies)
    }
}

fn tallies(stats: &StatsReport) -> String {
    let idle = (stats.idle_cycles > 0).then(|| format!("Idle cycles, which cost nothing: {}", stats.idle_cycles));
    if stats.total.calls == 0 {
        return format!("No calls have been made.\n{}", idle.unwrap_or_default());
    }
    let latest = &stats.days[stats.days.len().saturating_sub(DAYS_SHOWN)..];
    let groups = [
        ("SQUAD", stats.squads.iter().chain([&stats.total]).collect::<Vec<_>>()),
        ("AGENT", stats.agents.iter().collect()),
        ("MODEL", stats.models.iter().collect()),
        ("TIER", stats.tiers.iter().collect()),
        ("DAY (UTC)", latest.iter().collect()),
    ];
    let mut parts = Vec::from(groups.map(|(title, tallies)| {
        table(
            [title, "RUNS", "CALLS", "IN", "CACHED", "OUT", "COST", "OF CALLS", "OF COST"],
            tallies.into_iter().map(row),
        )
    }));
    parts.extend((stats.total.unsettled_calls > 0).then(|| {
        format!("Calls that never reported back, counted at their worst case: {}", stats.total.unsettled_calls)
    }));
    parts.extend(idle);
    parts.join("\n\n")
}

fn row(tally: &Tally) -> [String; 9] {
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let (cost, cost_share) = match tally.unpriced_calls {
        0 => (tally.cost.to_string(), percent(tally.cost_share)),
        all if all == tally.calls => ("unknown".to_owned(), "-".to_owned()),
        _ => (format!("{} + unknown", tally.cost), percent(tally.cost_share)),
    };
    [
        tally.name.clone(),
        tally.runs.to_string(),
        tally.calls.to_string(),
        tally.usage.prompt_tokens().to_string(),
        format!("{} ({})", tally.usage.cache_read_tokens, percent(tally.cache_share)),
        tally.usage.output_tokens.to_string(),
        cost,
        percent(tally.call_share),
        cost_share,
    ]
}

#[derive(Args)]
pub struct Budget {
    /// Of the squads, only this one
    squad: Option<String>,
    #[arg(short = 's', long = "squad", hide = true, conflicts_with = "squad")]
    named: Option<String>,
}

impl Budget {
    pub fn run(self, app: &App) -> Result<Exit> {
        let budget = app.workspace()?.call(ops::Budget { squad: self.squad.or(self.named) })?;
        app.console.skipped(&budget.problems);
        app.console.show(&budget, spending)
    }
}

fn spending(budget: &BudgetReport) -> String {
    let cell = |period: Allowance| {
        let cap = period.cap.map(|cap| format!(" of {cap}")).unwrap_or_default();
        match period.unpriced_tokens {
            0 => format!("{}{cap}", period.spent),
            tokens => format!("{}{cap} + {tokens} unpriced tokens", period.spent),
        }
    };
    let row = |it: &Spending| {
        let run_cap = it.run_cap.map_or("-".to_owned(), |cap| cap.to_string());
        [it.name.clone(), cell(it.today), cell(it.week), cell(it.month), run_cap]
    };
    table(
        ["SPENT BY", "TODAY", "THIS WEEK", "THIS MONTH", "RUN CAP"],
        iter::once(&budget.workspace).chain(&budget.squads).map(row),
    )
}

pub fn dash(app: &App) -> Result<Exit> {
    let overview = app.workspace()?.call(ops::Dashboard {})?;
    app.console.skipped(&overview.problems);
    app.console
        .show(&overview, |it| [goal::by_squad(&it.goals), kpi::standings(&it.kpis), spending(&it.budget)].join("\n\n"))
}
