//! `squads kpi`.

use std::slice;

use clap::Subcommand;
use squads_core::Result;
use squads_core::ops::{KpiRecord, KpiShow, KpiStanding, KpiTrend, KpiValue};

use crate::console::table;
use crate::{App, Exit};

#[derive(Subcommand)]
pub enum Kpi {
    /// Record a KPI's current value
    Record {
        /// The squad's id
        squad: String,
        /// The KPI
        name: String,
        /// Its value now
        #[arg(allow_negative_numbers = true)]
        value: f64,
        /// A remark to keep with it
        #[arg(short, long)]
        note: Option<String>,
    },
    /// Show the targets and latest values of one squad or of all
    #[command(visible_alias = "list")]
    Show {
        /// Only this squad
        squad: Option<String>,
    },
    /// List every value of one KPI
    Trend {
        /// The squad's id
        squad: String,
        /// The KPI
        name: String,
    },
}

impl Kpi {
    pub fn run(self, app: &App) -> Result<Exit> {
        let workspace = app.workspace()?;
        match self {
            Self::Record { squad, name, value, note } => {
                let standing = workspace.call(KpiRecord { squad, name, value, note })?;
                app.console.show(&standing, |standing| standings(slice::from_ref(standing)))
            }
            Self::Show { squad } => {
                let shown = workspace.call(KpiShow { squad })?;
                app.console.skipped(&shown.problems);
                app.console.show(&shown, |shown| standings(&shown.kpis))
            }
            Self::Trend { squad, name } => app.console.show(&workspace.call(KpiTrend { squad, name })?, |history| {
                let row =
                    |KpiValue { timestamp, value, note, .. }| [timestamp, value.to_string(), note.unwrap_or_default()];
                table(["WHEN", "VALUE", "NOTE"], history.values.iter().cloned().map(row))
            }),
        }
    }
}

pub fn standings(kpis: &[KpiStanding]) -> String {
    if kpis.is_empty() {
        return "There are no KPIs yet. `squads kpi record SQUAD NAME VALUE` starts one.".to_owned();
    }
    let number = |value: Option<f64>| value.map_or("-".to_owned(), |value| value.to_string());
    let rows = kpis.iter().map(|kpi| {
        let target = kpi.definition.as_ref().map_or("-".to_owned(), |kpi| match &kpi.unit {
            Some(unit) => format!("{} {unit}, {}", kpi.target, kpi.period),
            None => format!("{}, {}", kpi.target, kpi.period),
        });
        [kpi.squad.clone(), kpi.name.clone(), number(kpi.current), number(kpi.previous), target]
    });
    table(["SQUAD", "KPI", "NOW", "BEFORE", "TARGET"], rows)
}
