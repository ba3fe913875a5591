//! Reads what version 1 of the journal recorded as today's flows ask for it. The file itself is never rewritten.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{READ, Record, RunStatus, Start, StepSummary};
use crate::model::Money;

/// The task by which version 1 told a watch's wake-up from any other run of an agent.
const WAKE_UP_TASK: &str =
    "Deal with what is in your inbox. Do your own part, and hand the rest to whoever's job it is.";
/// The effects of a squad's job, which stood beside its key and now stand under it.
const JOB_EFFECTS: [&str; 3] = ["result", "feedback", "briefing"];
const JOB_READS: [&str; 2] = ["roster", "round-"];

pub fn start(mut start: Start) -> Start {
    if start.version == 1 && start.flow == "run" && start.parameters["task"] == WAKE_UP_TASK {
        (start.flow, start.parameters) = ("wake_up".to_owned(), json!({ "agent": start.target }));
    }
    start
}

/// All that a second play can ask for, by key.
pub fn replayable(start: &Start, mut records: Vec<Record>) -> BTreeMap<String, Value> {
    let is_newer = |record: &Record| start.version > 1 || matches!(record, Record::Resume { version: 2.., .. });
    let newer = records.split_off(records.iter().position(is_newer).unwrap_or(records.len()));
    let mut older: Vec<_> = records.into_iter().filter_map(Record::into_keyed).collect();
    if start.flow == "cycle" {
        older = of_last_leg(older);
    }
    let older = older.into_iter().map(|(key, value)| renamed(&start.flow, key, value));
    older.chain(newer.into_iter().filter_map(Record::into_keyed)).collect()
}

/// A stopped cycle was resumed as a further leg, with keys of its own and its stopped jobs on record.
///
/// The last leg goes on, without those stops. Of the earlier ones, only the squads that they finished count.
fn of_last_leg(records: Vec<(String, Value)>) -> Vec<(String, Value)> {
    let split = |(key, value): (String, Value)| {
        let of_leg = key.strip_prefix("leg-").and_then(|rest| rest.split_once('/'));
        let (leg, key) = of_leg.and_then(|(leg, key)| Some((leg.parse().ok()?, key))).unwrap_or((1u32, &key));
        (leg, key.to_owned(), value)
    };
    let records: Vec<_> = records.into_iter().map(split).collect();
    let last = records.iter().map(|(leg, ..)| *leg).max().unwrap_or(1);
    let jobs = |ending: &str, is_meant: fn(&Value) -> bool| -> HashSet<(u32, String)> {
        let meant = records.iter().filter(|(.., value)| is_meant(value));
        meant.filter_map(|(leg, key, _)| Some((*leg, key.strip_suffix(ending)?.to_owned()))).collect()
    };
    let is_final = |work: &Value| RunStatus::deserialize(&work["status"]).is_ok_and(RunStatus::is_final);
    let (finished, stopped) = (jobs("#work", is_final), &jobs("#work", |_| true) - &jobs("#work", is_final));
    // A loop's branch is named after its key, so one of a later leg has to start again.
    let loops = jobs("/repository", |_| true);
    let is_kept = |(leg, key, _): &(u32, String, Value)| {
        let (job, name) = key.rsplit_once('#').unwrap_or_default();
        let is_of_a_loop = *leg > 1 && loops.iter().any(|(its, job)| its == leg && key.starts_with(job));
        let is_a_stop = matches!(name, "work" | "settle") && stopped.contains(&(last, job.to_owned()));
        // The wiki's routines were played again each time, so they have no outcome on record to be settled by.
        let is_of_the_wiki =
            name == "settle" && !finished.contains(&(last, job.to_owned())) && job.contains("#routine");
        match *leg == last {
            true => !is_of_a_loop && !is_a_stop && !is_of_the_wiki,
            false => !job.contains('#') && finished.contains(&(*leg, job.to_owned())),
        }
    };
    records.iter().filter(|record| is_kept(record)).map(|(_, key, value)| (key.clone(), value.clone())).collect()
}

fn renamed(flow: &str, key: String, mut value: Value) -> (String, Value) {
    let Some((before, name)) = key.rsplit_once('#') else { return (key, value) };
    let is_a_squads = matches!(flow, "run" | "cycle");
    let key = match name {
        "work" if is_a_squads => {
            let turns = Vec::<KeptTurn>::deserialize(&value["turns"]).unwrap_or_default();
            let steps = Vec::from_iter(turns.iter().map(|turn| turn.summary(&format!("{before}/"))));
            value["details"] = json!({ "continues": value["continues"], "files": value["files"] });
            value["steps"] = json!(steps);
            format!("{before}#child")
        }
        "step" if value[0]["error"]["message"].as_str().is_some_and(|it| it.ends_with("gave an empty answer")) => {
            value[0]["error"]["code"] = json!("empty_answer");
            key
        }
        _ if is_a_squads && JOB_EFFECTS.iter().any(|effect| name.starts_with(effect)) => format!("{before}/{name}"),
        _ if is_a_squads && JOB_READS.iter().any(|read| name.starts_with(read)) => format!("{before}/{name}{READ}"),
        _ if name.starts_with("errand-") && name.ends_with("-id") => {
            format!("{}/call#id", key.trim_end_matches("-id"))
        }
        _ => key,
    };
    (key, value)
}

/// A turn of a squad's job, as version 1 kept it beside the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeptTurn {
    key: String,
    agent: String,
    purpose: String,
    prompt_tokens: usize,
    cost: Option<Money>,
    /// Absent if it failed.
    answer: Option<String>,
}

impl KeptTurn {
    fn summary(&self, prefix: &str) -> StepSummary {
        let Self { key, agent, purpose: title, prompt_tokens, cost, answer } = self.clone();
        let error = answer.is_none().then(|| crate::error::Error::failed("it failed"));
        StepSummary { key: format!("{prefix}{key}"), agent, title, prompt_tokens, cost, error, ..Default::default() }
    }

    /// Its step, and all that followed from its answer as done.
    pub(super) fn records(&self) -> Vec<(String, Value)> {
        let Some(answer) = &self.answer else { return Vec::new() };
        let actions = (1..=crate::parse::reply_actions::actions(answer).len()).map(|number| format!("errand-{number}"));
        let done = actions.chain(["remember".to_owned()]).map(|name| (format!("{}#{name}", self.key), Value::Null));
        done.chain([(format!("{}#step", self.key), json!([self.summary(""), answer]))]).collect()
    }
}
