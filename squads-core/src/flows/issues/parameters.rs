//! What is asked of a pass through the labelled issues, and who does it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::flow::Run;
use crate::flows::Loop;
use crate::flows::cycle::branch_routine::BranchRoutine;
use crate::model::{Agent, Money, Role};
use crate::ops::from_json;
use crate::policy::Policy;
use crate::{Error, Result};

/// Turns the open GitHub issues that have a label into draft pull requests, and answers the reviews and failed checks of those.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Issues {
    /// The squad. Its first worker fixes, and a scanner and a verifier triage and review, if it has them.
    pub squad: String,
    /// The label, which a person with write access must have set after the issue's last edit. Without one, all that is not given is as in the squad's `issues` routine.
    pub label: Option<String>,
    /// The checks: shell lines that must all exit with 0, run in order.
    #[serde(default)]
    pub verify: Vec<String>,
    /// If given, the only agents of the squad that take part.
    #[serde(default)]
    pub agents: Vec<String>,
    /// The most that one issue, or one follow-up, may cost, such as `2usd`, which is the default. A bare whole number is cents.
    #[serde(default, with = "crate::model::spelled")]
    #[schemars(with = "Option<String>")]
    pub budget_each: Option<Money>,
    /// How many are taken in one pass. The default is 10.
    pub max_issues: Option<usize>,
    /// How many are at work at once. The default is 2.
    pub max_parallel: Option<usize>,
    /// How many turns the fixer gets to make the checks pass. The default is 5.
    pub attempts: Option<u32>,
    /// How long one issue may take. The default is 120.
    pub minutes: Option<f64>,
    /// How long one check may take. The default is 30.
    pub check_minutes: Option<f64>,
    /// More paths to seal, as patterns like those of `.gitignore`.
    #[serde(default)]
    pub seal: Vec<String>,
    /// Paths that the fixer may change although they are usually sealed.
    #[serde(default)]
    pub unseal: Vec<String>,
}

/// Each as `squad/agent`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Crew {
    pub triager: Option<String>,
    pub fixer: String,
    pub reviewer: Option<String>,
}

impl Issues {
    /// The same with a label, which may be that of the squad's routine.
    pub(super) fn completed(&self, run: &Run) -> Result<Self> {
        if self.label.is_some() {
            return Ok(self.clone());
        }
        let squad = run.store().definitions().team(&self.squad)?.squad.clone();
        let mut routines = squad.routines.iter().filter_map(|routine| BranchRoutine::of(&squad.id, routine));
        let Some(routine) = routines.find(BranchRoutine::takes_issues) else {
            return Err(Error::usage(format!("{} has no `issues` routine to take a label from", squad.id))
                .with_hint("name one with `--label`"));
        };
        let (mut keys, given) = (json!(routine.issues()?), json!(self));
        for (key, value) in given.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null() && **it != json!([]))
        {
            keys[key] = value.clone();
        }
        from_json("the routine", keys)
    }

    pub(super) fn label(&self) -> &str {
        self.label.as_deref().unwrap_or_default()
    }

    pub(super) fn crew(&self, run: &Run) -> Result<Crew> {
        let (store, team) = (run.store(), run.store().definitions().team(&self.squad)?);
        let named = |name: &String| store.definitions().agent(&format!("{}/{name}", team.squad.id)).map(|it| it.1);
        let agents = if self.agents.is_empty() {
            team.agents.clone()
        } else {
            self.agents.iter().map(named).collect::<Result<_>>()?
        };
        let first = |is_fit: &dyn Fn(&Agent) -> bool| agents.iter().find(|it| is_fit(it)).map(|it| it.address());
        let fixer = first(&|it| it.role == Role::Worker && Policy::of(store.settings(), &team.squad, it).writes());
        Ok(Crew {
            triager: first(&|it| it.role == Role::Scanner),
            reviewer: first(&|it| it.role == Role::Verifier),
            fixer: fixer.ok_or_else(|| {
                Error::usage(format!("no worker of {} may change files, so it can resolve no issue", self.squad))
                    .in_file(&team.squad.path)
                    .with_hint("give one `role: worker`, with `Edit` and `Write` among its `tools`")
            })?,
        })
    }

    /// The loop in which `agent` works towards `goal`.
    pub(super) fn to_loop(&self, agent: &str, goal: String) -> Loop {
        let Self { verify, attempts, minutes, check_minutes, seal, unseal, .. } = self.clone();
        let (agent, goal) = (agent.to_owned(), Some(goal));
        Loop { agent, goal, verify, attempts, minutes, check_minutes, seal, unseal, ..Loop::default() }
    }
}
