//! `squads context` with no agent: the overview that existing agent files ask for, in the shape they expect.

use clap::Args;
use serde_json::{Value, json};
use squads_core::Result;
use squads_core::ops::{self, SquadStatus};

use crate::{App, Exit};

#[derive(Args)]
pub struct Flags {
    #[arg(short, long, hide = true)]
    squad: Option<String>,
    #[arg(long, hide = true, requires = "squad")]
    agent_name: Option<String>,
    #[arg(long = "for", hide = true)]
    _purpose: Option<String>,
    #[arg(short, long, hide = true)]
    topic: Option<String>,
    #[arg(short = 'a', hide = true)]
    for_agents: bool,
}

impl Flags {
    pub fn agent(&self) -> Option<String> {
        Some(format!("{}/{}", self.squad.as_ref()?, self.agent_name.as_ref()?))
    }

    pub fn run(self, app: &App) -> Result<Exit> {
        let workspace = app.workspace()?;
        let squads = workspace.call(ops::Status { squad: self.squad })?.squads;
        let goals = |done: bool| squads.iter().flat_map(|squad| &squad.goals).filter(|goal| goal.done == done).count();
        let by_squad = squads.iter().map(|squad| json!({ "squad": squad.squad.id, "goals": open_goals(squad) }));
        let running =
            workspace.call(ops::Runs { status: Some(squads_core::RunStatus::Running), ..ops::Runs::default() })?;
        let mut feed = json!({
            "timestamp": jiff::Timestamp::now().to_string(),
            "squads": squads.iter().map(overview).collect::<Vec<_>>(),
            "goals": { "active": goals(false), "completed": goals(true), "bySquad": by_squad.collect::<Vec<_>>() },
            "sessions": { "active": running.runs.len() },
        });
        if let Some(topic) = self.topic {
            feed["relevantMemory"] =
                json!(workspace.call(ops::memory::MemoryQuery { text: topic, ..ops::memory::MemoryQuery::default() })?);
        }
        let console = crate::console::Console { json: app.console.json || self.for_agents };
        console.show(&feed, |_| {
            let describe = |squad: &SquadStatus| {
                let goals: String =
                    squad.goals.iter().filter(|goal| !goal.done).map(|goal| format!("  - {}\n", goal.text)).collect();
                format!("{}: {}\n{goals}", squad.squad.id, squad.squad.mission.as_deref().unwrap_or_default())
            };
            squads.iter().map(describe).collect::<String>() + "\n`squads context SQUAD/AGENT` prints an agent's prompt."
        })
    }
}

fn overview(squad: &SquadStatus) -> Value {
    json!({
        "name": squad.squad.id, "mission": squad.squad.mission, "agentCount": squad.squad.agents.len(),
        "activeGoals": open_goals(squad), "memoryEntries": squad.memory_entries, "lastActivity": squad.memory_changed,
    })
}

fn open_goals(squad: &SquadStatus) -> Vec<Value> {
    let open = squad.goals.iter().filter(|goal| !goal.done);
    open.map(|goal| json!({ "description": goal.text, "progress": goal.progress })).collect()
}
