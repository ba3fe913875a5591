//! The flow named `run`: a squad, or one of its agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agent::solo_step;
use super::mail::step_with_mail;
use super::squad::{RunDetails, SquadJob};
use crate::flow::{Flow, Outcome, Run};
use crate::parse::markers;
use crate::{Error, Result};

/// Runs a squad or an agent on a task, and adds what was learned to memory.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTarget {
    /// A squad, or an agent as `squad/agent`.
    pub target: String,
    /// What to do. Without it, the work follows the priorities.
    pub task: Option<String>,
    /// Whether a squad's members work at the same time.
    #[serde(default)]
    pub parallel: bool,
    /// Whether a squad's lead works alone.
    #[serde(default)]
    pub lead_only: bool,
    /// Whether a squad's verifiers check its work. They do, unless this is false.
    pub verify: Option<bool>,
    /// The most turns that a squad may take.
    pub max_turns: Option<usize>,
    /// Whether to run even if the squad is paused.
    #[serde(default)]
    pub force: bool,
}

impl RunTarget {
    /// A run of `target` on `task`, with nothing else chosen.
    pub fn new(target: &str, task: Option<&str>) -> Self {
        Self { target: target.to_owned(), task: task.map(str::to_owned), ..Self::default() }
    }

    async fn refuse_if_paused(&self, run: &Run) -> Result<()> {
        let id = self.target.split('/').next().unwrap_or_default();
        let squad = run.store().definitions().squad(id)?;
        if !squad.paused || self.force {
            return Ok(());
        }
        let reason = squad.paused_reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        run.rehearsal_notice(format!("a real run would not start without --force, since {id} is paused{reason}"));
        let refusal = Error::usage(format!("{id} is paused{reason}"))
            .with_hint(format!("`squads resume {id}` ends the pause, and --force ignores it"));
        run.effect("#paused", (), async || Err(refusal)).await
    }
}

impl Flow for RunTarget {
    const NAME: &'static str = "run";
    type Output = RunDetails;

    fn target(&self) -> String {
        self.target.clone()
    }

    async fn play(&self, run: &Run) -> Result<Outcome<RunDetails>> {
        if !run.is_resumed() {
            self.refuse_if_paused(run).await?;
        }
        let task = self.task.as_deref().filter(|task| !task.trim().is_empty());
        let squad = self.target.trim_end_matches('/');
        if squad.contains('/') {
            let answer = step_with_mail(run, solo_step(&self.target, task)).await?;
            run.remember(&answer, task.unwrap_or("Work on priorities")).await?;
            let details = RunDetails { continues: markers::leaves_work(&answer.text), files: Vec::new() };
            return Ok(Outcome::by_status(&answer.text, &self.target).with(details));
        }
        let job = SquadJob {
            squad: squad.to_owned(),
            task: task.map(str::to_owned),
            parallel: self.parallel,
            lead_only: self.lead_only,
            skips_verifiers: self.verify == Some(false),
            max_turns: self.max_turns,
            ..SquadJob::default()
        };
        job.play(&run.scope(squad)).await
    }
}
