//! `squads doctor`.

use clap::Args;
use squads_core::Result;
use squads_core::doctor::{self, Checkup, Finding};

use crate::{App, Exit};

#[derive(Args)]
pub struct Doctor {}

impl Doctor {
    pub fn run(self, app: &App) -> Result<Exit> {
        let checkup = app.workspace()?.call(doctor::Doctor {})?;
        app.console.show(&checkup, describe)?;
        Ok(if checkup.ok { Exit::Done } else { Exit::Failed })
    }
}

fn describe(checkup: &Checkup) -> String {
    let areas = checkup.findings.chunk_by(|a, b| a.area == b.area);
    areas.map(|findings| format!("{}\n{}", findings[0].area, findings.iter().map(lines).collect::<String>())).collect()
}

fn lines(finding: &Finding) -> String {
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = finding.path.as_ref().map(|path| format!("{}{line}: ", path.display())).unwrap_or_default();
    let fix = finding.fix.as_ref().map(|fix| format!("{:11}fix: {fix}\n", "")).unwrap_or_default();
    format!("  {:9}{place}{}\n{fix}", finding.severity.to_string(), finding.message)
}
