//! Who is working now, and what has run lately. It is read from the journals, so no process has to report in.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Approval, RunRow, approval, runs};
use crate::error::Result;
use crate::journal::{History, Label, Record, RunStatus, is_under};
use crate::model::Vendor;
use crate::store::Store;

/// The runs that are going on, and those of the last 24 hours.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Activity {
    /// Newest first.
    pub runs: Vec<RunRow>,
    /// The agents that are in the middle of a turn.
    pub working: Vec<AgentAtWork>,
}

/// An agent in the middle of a turn.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentAtWork {
    /// Its run.
    pub id: String,
    /// Its squad's id.
    pub squad: String,
    /// Its own id.
    pub agent: String,
    /// The model that it runs on.
    pub model: String,
    /// That model's vendor, if its id tells.
    pub provider: Option<String>,
    /// When its run started, in RFC 3339.
    pub since: String,
    /// What it does, in a few words, or else the start of its run's task.
    pub task: Option<String>,
    /// The request that it waits for a person to answer, if it does.
    pub approval: Option<String>,
    /// The end of what it has written so far.
    pub latest: String,
}

impl Activity {
    pub(super) fn of(store: &Store, squad: Option<&str>) -> Result<Self> {
        let (mut activity, approvals) = (Self::default(), approval::waiting(store).unwrap_or_default());
        for history in runs::since(store, Timestamp::now() - SignedDuration::from_hours(24))? {
            let run = history.result();
            let mut working =
                if run.status == RunStatus::Running { at_work(store, &history, &approvals) } else { Vec::new() };
            working.retain(|agent| squad.is_none_or(|squad| is_under(&agent.squad, squad)));
            if !working.is_empty() || squad.is_none_or(|squad| Label::of(&run).involves(squad)) {
                activity.runs.push(RunRow::of(store, &history.start, run));
                activity.working.extend(working);
            }
        }
        Ok(activity)
    }
}

/// Those that this play has shown a prompt or called a model for, and that have not answered.
pub(super) fn at_work(store: &Store, history: &History, approvals: &[Approval]) -> Vec<AgentAtWork> {
    let mut open: Vec<(&String, &String, &String, &String)> = Vec::new();
    // A step that is resumed keeps its prompt, and so has no new record of one.
    let mut cut_short: Vec<(&String, _, _, _)> = Vec::new();
    for record in &history.records {
        match record {
            Record::Prompt { key, agent, title, context, .. } => {
                open.retain(|(other, ..)| *other != key);
                cut_short.retain(|(other, ..)| *other != key);
                open.push((key, agent, title, &context.model));
            }
            Record::Step { summary, .. } => open.retain(|(key, ..)| **key != summary.key),
            // A child flow can end in the middle of a turn, while its parent goes on.
            Record::Value { key, .. } if let Some(job) = key.strip_suffix("#child") => {
                open.retain(|(key, ..)| !is_under(key, job));
            }
            Record::Resume { .. } => cut_short.append(&mut open),
            Record::Hold { key: call, .. } => {
                let step = call.rsplit_once('#').map(|(step, _)| step);
                open.extend(cut_short.extract_if(.., |(key, ..)| Some(key.as_str()) == step));
            }
            _ => {}
        }
    }
    let live = history.live().by_step;
    let worker = |(key, address, title, model): (&String, &String, &String, &String)| {
        let (squad, agent) = address.split_once('/')?;
        let asked = approvals.iter().find(|asked| asked.run == history.start.id && asked.agent == *address);
        Some(AgentAtWork {
            id: history.start.id.clone(),
            squad: squad.to_owned(),
            agent: agent.to_owned(),
            model: model.clone(),
            provider: Vendor::of_model(model).map(|vendor| vendor.name.to_owned()),
            since: format!("{:.0}", history.start.at),
            task: (!title.is_empty()).then(|| title.clone()).or_else(|| runs::task_in_brief(store, &history.start)),
            approval: asked.map(|asked| asked.id.clone()),
            latest: live.get(key).cloned().unwrap_or_default(),
        })
    };
    open.into_iter().filter_map(worker).collect()
}
