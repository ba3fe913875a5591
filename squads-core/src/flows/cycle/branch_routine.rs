//! A routine that starts a loop, or takes issues. Nobody is watching, so it works on branches.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::flow::{Flow, Run};
use crate::flows::goal_loop::own_file;
use crate::flows::squad::{RunDetails, Work};
use crate::flows::{Issues, Loop};
use crate::model::Routine;
use crate::ops::from_json;
use crate::{Error, ErrorCode, Result, RunStatus};

const LISTS: [&str; 4] = ["verify", "seal", "unseal", "env"];

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BranchRoutine {
    squad: String,
    name: String,
    agents: Vec<String>,
    /// `loop` or `issues`.
    kind: String,
    /// What stands under that key.
    keys: Value,
}

impl Flow for BranchRoutine {
    const NAME: &'static str = "branch_routine";
    type Output = RunDetails;

    async fn play(&self, run: &Run) -> Result<Work> {
        let Self { squad, name, agents, .. } = self;
        if self.takes_issues() {
            let outcome = self.issues()?.play(run).await?.map(|_| RunDetails::default());
            // The inbox has each issue that came to nothing, and the routine has done its job.
            let is_done = outcome.error.as_ref().and_then(Error::code) == Some(ErrorCode::Unresolved);
            return Ok(if is_done { Work { status: RunStatus::Done, error: None, ..outcome } } else { outcome });
        }
        let agent = agents.first().ok_or_else(|| self.mistake())?;
        // Checks that pass are good news to a nightly job.
        let flow =
            Loop { branch: true, if_failing: true, ..self.read(json!({ "agent": format!("{squad}/{agent}") }))? };
        Ok(flow.play(run).await?.map(|details| {
            if let Some(branch) = details.progress.remains.branch {
                run.notice(format!("{squad}, routine {name}: the work is on the branch {branch}"));
            }
            RunDetails { continues: false, files: vec![run.store().shown(&own_file(run, "summary"))] }
        }))
    }
}

impl BranchRoutine {
    pub fn of(squad: &str, routine: &Routine) -> Option<Self> {
        let ((kind, keys), Routine { name, agents, .. }) = (routine.job()?, routine);
        Some(Self {
            squad: squad.into(),
            name: name.clone(),
            agents: agents.clone(),
            kind: kind.into(),
            keys: keys.clone(),
        })
    }

    /// Such a routine keeps track of each issue itself, so that one which waits does not keep it from the others.
    pub fn takes_issues(&self) -> bool {
        self.kind == "issues"
    }

    /// What it asks for, if it takes issues.
    pub fn issues(&self) -> Result<Issues> {
        let issues: Issues = self.read(json!({ "squad": self.squad, "agents": self.agents }))?;
        if issues.label.is_some() { Ok(issues) } else { Err(self.mistake()) }
    }

    /// Its keys, with those that are `implied`.
    fn read<F: DeserializeOwned>(&self, implied: Value) -> Result<F> {
        let mut keys: Map<_, _> = self.keys.as_object().cloned().ok_or_else(|| self.mistake())?;
        for (_, value) in keys.iter_mut().filter(|(key, value)| LISTS.contains(&key.as_str()) && !value.is_array()) {
            *value = json!([value.take()]);
        }
        keys.extend(implied.as_object().cloned().unwrap_or_default());
        from_json(&format!("the `{}` of the routine `{}`", self.kind, self.name), keys.into())
    }

    fn mistake(&self) -> Error {
        let Self { squad, name, kind, .. } = self;
        let example = if self.takes_issues() { "label: squads" } else { "goal: Fix the tests" };
        Error::file(format!("the routine `{name}` needs an agent, and keys under `{kind}`"))
            .in_file(format!(".agents/squads/{squad}/SQUAD.md"))
            .with_hint(format!("write it like `agents: [fixer]` and `{kind}: {{{example}, verify: cargo test}}`"))
    }
}
