//! Stages that pass files to each other, of which only the ones that are out of date run.
//!
//! `plan` picks the stages and checks them before any is paid for, `stage` takes one, and `desk`
//! is the folder of inputs and outputs.

mod output_folder;
mod plan;
mod stage;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::output_folder::OutputFolder;
use self::stage::{StageJob, Taken};
use super::{Flow, Outcome, Run};
use crate::error::{Error, ErrorKind, Result};
use crate::schedule::NodeOutcome;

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

impl Flow for RunPipeline {
    const NAME: &'static str = "pipeline_run";

    fn target(&self) -> String {
        self.name.clone().unwrap_or_else(|| "pipeline".to_owned())
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let (held, name) = plan::find(run.store(), self.name.as_deref())?;
        let output_folder = OutputFolder::open(run, &held)?;
        let stages = plan::stages(run, &held, &output_folder, name, self).await?;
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
) -> Result<Outcome> {
    let (mut output, mut stages, mut errors) = (String::new(), Vec::new(), Vec::new());
    for (role, ending) in endings {
        let status = match ending {
            NodeOutcome::Done(taken) => {
                output = taken.text;
                if taken.ran { "ran" } else { "unchanged" }
            }
            NodeOutcome::Failed(error) if error.kind() != ErrorKind::Failed => return Err(error),
            NodeOutcome::Failed(error) => {
                errors.push(error.map_message(|message| format!("the stage {role} failed: {message}")));
                "failed"
            }
            NodeOutcome::Skipped { .. } => "skipped",
        };
        stages.push(json!({ "stage": role, "status": status }));
    }
    errors.iter().skip(1).for_each(|error| run.notice(error.message()));
    let outcome = errors.into_iter().next().map_or(Outcome::done(output), Outcome::from);
    Ok(Outcome { details: json!({ "folder": output_folder.shown(""), "stages": stages }), ..outcome })
}
