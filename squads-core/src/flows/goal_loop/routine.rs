//! A routine that starts a loop. Nobody is watching, so it works on a branch and passing checks are good news.

use serde_json::{Value, json};

use super::{Loop, Within};
use crate::error::{Error, Result};
use crate::flows::squad::{TakenTurn, Work, ends_the_cycle};
use crate::flows::{Outcome, Run};
use crate::model::Routine;
use crate::ops::from_json;

const LISTS: [&str; 4] = ["verify", "seal", "unseal", "env"];

/// Runs the loop under the `loop` key of a routine of `squad`. `key` is the routine's place in the run.
pub async fn run_routine(run: &Run, key: &str, squad: &str, routine: &Routine) -> Result<Work> {
    let suffix = format!("-{}", &blake3::hash(key.as_bytes()).to_hex()[..4]);
    let summary = run.store().run_folder(run.id()).join(format!("summary{suffix}.md"));
    let key = format!("{key}/");
    let within = Within { key: key.clone(), suffix, model: routine.model.clone(), is_unattended: true };
    let mut work = match async { read(squad, routine)?.play_within(run, within).await }.await {
        Ok(Outcome { status, output, error, details }) => {
            if let Some(branch) = details["branch"].as_str() {
                run.notice(format!("{squad}, routine {}: the work is on the branch {branch}", routine.name));
            }
            Work { status, output, error, files: vec![run.store().shown(&summary)], ..Work::default() }
        }
        Err(error) if ends_the_cycle(&error) => return Err(error),
        Err(error) => error.into(),
    };
    work.turns = TakenTurn::journaled(run, |step| step.strip_prefix(&key));
    Ok(work)
}

fn read(squad: &str, routine: &Routine) -> Result<Loop> {
    let (Some(Value::Object(mut keys)), Some(agent)) = (routine.extra.get("loop").cloned(), routine.agents.first())
    else {
        return Err(Error::file(format!("the routine `{}` needs an agent, and keys under `loop`", routine.name))
            .in_file(format!(".agents/squads/{squad}/SQUAD.md"))
            .with_hint("write it like `agents: [fixer]` and `loop: {goal: Fix the tests, verify: cargo test}`"));
    };
    for (_, value) in keys.iter_mut().filter(|(key, value)| LISTS.contains(&key.as_str()) && !value.is_array()) {
        *value = json!([value.take()]);
    }
    keys.insert("agent".into(), json!(format!("{squad}/{agent}")));
    let flow: Loop = from_json(&format!("the `loop` of the routine `{}`", routine.name), keys.into())?;
    Ok(Loop { branch: true, if_failing: true, ..flow })
}
