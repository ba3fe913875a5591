//! The flow named `run`: a squad, or one of its agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agent::Solo;
use super::squad::{RunDetails, SquadJob, Work};
use crate::flow::{Flow, Outcome, Run, Step, ToolUse};
use crate::model::Role;
use crate::parse::schema::{Validator, json_in};
use crate::provider::Message;
use crate::{Error, Layer, Result};

/// Runs a squad or an agent on a task, and adds what was learned to memory.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunTarget {
    /// A squad, or an agent as `squad/agent`.
    pub target: String,
    /// What to do. Without it, the work follows the priorities.
    pub task: Option<String>,
    /// What was said before the task, as the `messages` of an earlier result have it. Only one agent can take it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    /// A JSON Schema for the answer, which is then the result's `value`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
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

    /// The same, with an answer that [`RunResult::value_as`](crate::RunResult::value_as) can read as a `T`.
    #[must_use]
    pub fn with_output_type<T: JsonSchema>(self) -> Self {
        Self { output_schema: Some(schemars::schema_for!(T).into()), ..self }
    }

    /// Has whoever had the squad's last word put its result in the form of `schema`.
    async fn with_value(&self, run: &Run, work: Work, schema: &Value) -> Result<Work> {
        let (steps, definitions) = (run.steps(), run.store().definitions());
        let authors = || steps.iter().rev().map(|step| &step.agent);
        let only_checks = |agent: &&String| definitions.agent(agent).is_ok_and(|it| it.1.role == Role::Verifier);
        let author = authors().find(|agent| !only_checks(agent)).or_else(|| authors().next());
        let Some(author) = author.filter(|_| work.error.is_none()) else { return Ok(work) };
        let asked = self.task.as_ref().map(|task| format!(" The squad was asked: {task}")).unwrap_or_default();
        let step = Step {
            title: "Gives the result as JSON".to_owned(),
            layers: vec![Layer::new("input", work.output.clone())],
            output_schema: Some(schema.clone()),
            tools: ToolUse::None,
            thin: true,
            ..Step::new("value", author, format!("Give your squad's result, which is the input, in that form.{asked}"))
        };
        let answer = run.step(step).await?;
        // A rehearsal's answer is no JSON.
        let Ok((value, json)) = json_in(&answer.text) else { return Ok(work) };
        Ok(Work { value, output: json.to_owned(), ..work })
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
            if self.task.as_ref().is_some_and(|task| task.trim().is_empty()) {
                return Err(Error::usage("the task is blank")
                    .with_hint("say what to do, or leave the task out to follow the priorities"));
            }
            self.refuse_if_paused(run).await?;
        }
        let task = self.task.as_deref().filter(|task| !task.trim().is_empty());
        let squad = self.target.trim_end_matches('/');
        let (history, output_schema) = (&self.history, self.output_schema.as_ref());
        output_schema.map(|schema| Validator::new("`output_schema`", schema)).transpose()?;
        if squad.contains('/') {
            return Solo { agent: &self.target, task, history, output_schema }.play(run).await;
        }
        if !history.is_empty() {
            return Err(Error::usage(format!("`{squad}` is a squad, and takes no `history`"))
                .with_hint("talk with one agent, as squad/agent"));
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
        let run = &run.scope(squad);
        match (job.play(run).await?, output_schema) {
            (work, Some(schema)) => self.with_value(run, work, schema).await,
            (work, None) => Ok(work),
        }
    }
}
