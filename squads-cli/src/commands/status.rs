//! `squads status`. Its JSON has the envelope and the names that existing agent files and scripts read.

use std::collections::BTreeSet;
use std::slice;

use clap::Args;
use serde_json::{Value, json};
use squads_core::ops::{self, Activity, RunRow, SquadStatus, StatusReport};
use squads_core::{Result, RunStatus};

use super::list::{self, NO_SQUADS, ShowAll};
use crate::console::table;
use crate::{App, Exit};

#[derive(Args)]
pub struct Status {
    /// Show this squad in full
    squad: Option<String>,
    #[command(flatten)]
    _all: ShowAll,
}

impl Status {
    pub fn run(self, app: &App) -> Result<Exit> {
        let report =
            match app.workspace().and_then(|workspace| workspace.call(ops::Status { squad: self.squad.clone() })) {
                Ok(report) => report,
                Err(error) => return app.console.envelope("status", Err::<(), _>(error), |_| ""),
            };
        app.console.skipped(&report.problems);
        let (data, text) = match &report.squads[..] {
            [one] if self.squad.is_some() => {
                let mut squad = squad_data(one);
                squad["recentExecutions"] = json!(report.activity.runs);
                (json!({ "squad": squad, "problems": report.problems }), detail(one))
            }
            _ => (overview_data(&report), overview(&report)),
        };
        let autopilot = if report.autopilot { "\n\nAn autopilot is running." } else { "" };
        app.console.envelope("status", Ok(data), |_| text + &activity(&report.activity) + autopilot)
    }
}

fn overview_data(report: &StatusReport) -> Value {
    let squads: Vec<Value> = report.squads.iter().map(squad_data).collect();
    let Activity { runs, working, .. } = &report.activity;
    let (running, completed) = (count(runs, RunStatus::Running), count(runs, RunStatus::Done));
    let busy: BTreeSet<_> = working.iter().map(|it| &it.squad).collect();
    json!({
        "totalSquads": squads.len(),
        "squads": squads,
        "sessions": { "totalSessions": running, "squadCount": busy.len() },
        "executions24h": {
            "total": runs.len(), "running": running, "completed": completed, "failed": runs.len() - running - completed,
        },
        "working_now": working,
        "autopilot": report.autopilot,
        "memoryEnabled": true,
        "problems": report.problems,
    })
}

fn count(runs: &[RunRow], status: RunStatus) -> usize {
    runs.iter().filter(|run| run.status == status).count()
}

fn activity(Activity { runs, working, .. }: &Activity) -> String {
    if runs.is_empty() {
        return String::new();
    }
    let (running, done) = (count(runs, RunStatus::Running), count(runs, RunStatus::Done));
    let now =
        working.iter().map(|it| format!("\nWorking now: {}/{} on {}, in {}", it.squad, it.agent, it.model, it.id));
    let (rest, now) = (runs.len() - running - done, now.collect::<String>());
    format!("\n\nRuns in the last 24 hours: {done} done, {running} running, {rest} without success{now}")
}

fn squad_data(status: &SquadStatus) -> Value {
    let squad = &status.squad;
    let state = if squad.paused { "paused" } else { "active" };
    let agents = squad.agents.iter().map(|agent| json!({ "name": agent.id, "role": agent.role, "status": state }));
    let pipeline = (!status.pipeline.is_empty()).then(|| json!({ "name": "default", "agents": status.pipeline }));
    json!({
        "name": squad.id,
        "mission": squad.mission,
        "status": state,
        "agentCount": squad.agents.len(),
        "agents": Value::from_iter(agents),
        "pipelines": Value::from_iter(pipeline),
        "context": { "skills": status.skills, "mcpServers": [], "model": status.model },
        "goals": status.goals,
        "memoryEntries": status.memory_entries,
        "lastActivity": status.memory_changed,
    })
}

fn overview(report: &StatusReport) -> String {
    if report.squads.is_empty() && report.problems.is_empty() {
        return NO_SQUADS.to_owned();
    }
    let rows = report.squads.iter().map(|status| {
        let squad = &status.squad;
        let done = status.goals.iter().filter(|goal| goal.done).count();
        [
            if squad.paused { format!("{} (paused)", squad.id) } else { squad.id.clone() },
            squad.agents.len().to_string(),
            format!("{} open, {done} done", status.goals.len() - done),
            memory(status),
            squad.depends_on.join(", "),
        ]
    });
    table(["SQUAD", "AGENTS", "GOALS", "MEMORY", "WAITS FOR"], rows)
}

fn memory(status: &SquadStatus) -> String {
    status.memory_changed.map_or("none yet".to_owned(), |at| at.strftime("changed %F %R UTC").to_string())
}

fn detail(status: &SquadStatus) -> String {
    let squad = &status.squad;
    let mut lines = vec![squad.name.clone()];
    lines.extend(squad.mission.clone());
    if squad.paused {
        lines.push(format!("Paused: {}", status.paused_reason.as_deref().unwrap_or("no reason given")));
    }
    if !squad.depends_on.is_empty() {
        lines.push(format!("Waits for: {}", squad.depends_on.join(", ")));
    }
    lines.push(format!("Memory: {}\n\n{}\n", memory(status), list::agents(slice::from_ref(squad))));
    lines.extend(status.goals.iter().map(super::goal::line));
    lines.join("\n")
}
