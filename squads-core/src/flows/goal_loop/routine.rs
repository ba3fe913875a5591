//! A routine that starts a loop. Nobody is watching, so it works on a branch and passing checks are good news.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::job::own_file;
use super::parameters::Loop;
use crate::flow::{Flow, Run};
use crate::flows::squad::{RunDetails, Work};
use crate::model::Routine;
use crate::ops::from_json;
use crate::{Error, Result};

const LISTS: [&str; 4] = ["verify", "seal", "unseal", "env"];

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct LoopRoutine {
    squad: String,
    name: String,
    agent: Option<String>,
    /// What stands under its key `loop`.
    keys: Option<Value>,
}

impl Flow for LoopRoutine {
    const NAME: &'static str = "loop_routine";
    type Output = RunDetails;

    async fn play(&self, run: &Run) -> Result<Work> {
        Ok(self.read()?.play(run).await?.map(|details| {
            if let Some(branch) = details.progress.remains.branch {
                run.notice(format!("{}, routine {}: the work is on the branch {branch}", self.squad, self.name));
            }
            RunDetails { continues: false, files: vec![run.store().shown(&own_file(run, "summary"))] }
        }))
    }
}

impl LoopRoutine {
    pub fn of(squad: &str, Routine { name, agents, extra, .. }: &Routine) -> Self {
        Self {
            squad: squad.into(),
            name: name.clone(),
            agent: agents.first().cloned(),
            keys: extra.get("loop").cloned(),
        }
    }

    fn read(&self) -> Result<Loop> {
        let Self { squad, name, agent, keys } = self;
        let (Some(Value::Object(mut keys)), Some(agent)) = (keys.clone(), agent) else {
            return Err(Error::file(format!("the routine `{name}` needs an agent, and keys under `loop`"))
                .in_file(format!(".agents/squads/{squad}/SQUAD.md"))
                .with_hint("write it like `agents: [fixer]` and `loop: {goal: Fix the tests, verify: cargo test}`"));
        };
        for (_, value) in keys.iter_mut().filter(|(key, value)| LISTS.contains(&key.as_str()) && !value.is_array()) {
            *value = json!([value.take()]);
        }
        keys.insert("agent".into(), json!(format!("{squad}/{agent}")));
        let flow: Loop = from_json(&format!("the `loop` of the routine `{name}`"), keys.into())?;
        Ok(Loop { branch: true, if_failing: true, ..flow })
    }
}
