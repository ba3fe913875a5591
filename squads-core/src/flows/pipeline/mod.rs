//! Stages that pass files to each other, of which only the ones that are out of date run.
//!
//! `plan` picks the stages and checks them before any is paid for, `stage` takes one, and `output_folder`
//! is the folder of inputs and outputs.

mod output_folder;
mod plan;
mod stage;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::output_folder::OutputFolder;
use self::stage::{StageJob, Taken};
use crate::flow::{Flow, Outcome, Run};
use crate::schedule::NodeOutcome;
use crate::{Error, ErrorKind, Result};

const MOST_AT_ONCE: usize = 8;

/// Runs a pipeline from an `agency.md`. A stage whose inputs and definition have not changed is not run again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunPipeline {
    /// A name under `tasks`, or `squad/name`. It may be left out where there is only one.
    pub name: Option<String>,
    /// What is wanted, which every stage is told. Without a name, a dispatcher picks the stages for it.
    pub request: Option<String>,
    /// Runs every stage again. An output that a person has edited is copied to the run's folder first.
    pub force: bool,
    /// Does the same for this stage and the ones that depend on it.
    pub from_stage: Option<String>,
}

/// What the run of a pipeline did.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PipelineDetails {
    /// The folder of its outputs, from the workspace's root.
    pub folder: String,
    /// In their order.
    pub stages: Vec<StageReport>,
}

/// What became of one stage.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StageReport {
    /// Its name.
    pub stage: String,
    /// Whether it ran.
    pub status: StageStatus,
}

/// Whether a stage ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StageStatus {
    /// It wrote its outputs.
    Ran,
    /// They were up to date.
    Unchanged,
    /// It could not write them.
    Failed,
    /// A stage that it needs failed.
    Skipped,
}

impl Flow for RunPipeline {
    const NAME: &'static str = "pipeline_run";
    type Output = PipelineDetails;

    fn target(&self) -> String {
        self.name.clone().unwrap_or_else(|| "pipeline".to_owned())
    }

    async fn play(&self, run: &Run) -> Result<Outcome<PipelineDetails>> {
        let (held, name) = plan::find(run.store(), self.name.as_deref())?;
        let output_folder = OutputFolder::open(run, &held)?;
        let stages =
            plan::stages(run, &held, &output_folder, name, self.request.as_deref(), self.from_stage.as_deref()).await?;
        let schedule = held.schedule(&stages)?;
        let order = schedule.phases().concat();
        let first_forced = plan::first_forced(&stages, self.from_stage.as_deref())?;

        let endings = schedule.drive(if held.parallel { MOST_AT_ONCE } else { 1 }, |role, earlier| {
            let follows_forced =
                earlier.iter().any(|(_, it)| matches!(it, NodeOutcome::Done(Taken { was_forced: true, .. })));
            let is_forced = self.force || follows_forced || first_forced == Some(role);
            let number = 1 + order.iter().take_while(|other| **other != role).count();
            let stage = stages.iter().find(|stage| stage.role == role);
            let (held, output_folder, request) = (&held, &output_folder, self.request.as_deref());
            async move {
                let stage = stage.ok_or_else(|| Error::failed(format!("no stage is named `{role}`")))?;
                StageJob { run, held, output_folder, stage, number, request, is_forced }.take().await
            }
        });
        conclude(run, &output_folder, endings.await)
    }
}

fn conclude(
    run: &Run,
    output_folder: &OutputFolder<'_>,
    endings: Vec<(&str, NodeOutcome<Taken, Error>)>,
) -> Result<Outcome<PipelineDetails>> {
    let (mut output, mut stages, mut errors) = (String::new(), Vec::new(), Vec::new());
    for (role, ending) in endings {
        let status = match ending {
            NodeOutcome::Done(taken) => {
                output = taken.text;
                if taken.ran { StageStatus::Ran } else { StageStatus::Unchanged }
            }
            NodeOutcome::Failed(error) if error.kind() != ErrorKind::Failed => return Err(error),
            NodeOutcome::Failed(error) => {
                errors.push(error.map_message(|message| format!("the stage {role} failed: {message}")));
                StageStatus::Failed
            }
            NodeOutcome::Skipped { .. } => StageStatus::Skipped,
        };
        stages.push(StageReport { stage: role.to_owned(), status });
    }
    errors.iter().skip(1).for_each(|error| run.notice(error.message()));
    let outcome = errors.into_iter().next().map_or(Outcome::done(output), Outcome::from);
    Ok(outcome.with(PipelineDetails { folder: output_folder.shown(""), stages }))
}
