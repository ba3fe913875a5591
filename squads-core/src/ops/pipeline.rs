//! The pipelines that can be run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{Error, Result};
use crate::store::Store;

/// Lists the pipelines, each with its stages in order.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PipelineList {}

/// The pipelines of all squads.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PipelineListing {
    /// Those that can be run.
    pub pipelines: Vec<ListedPipeline>,
    /// What is wrong with the others.
    pub problems: Vec<Error>,
}

/// One pipeline.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ListedPipeline {
    /// The name to run it by.
    pub name: String,
    /// The squad that holds it.
    pub squad: String,
    /// Its stages in groups, each of which waits only for earlier groups.
    pub phases: Vec<Vec<String>>,
}

impl Operation for PipelineList {
    const NAME: &'static str = "pipeline_list";
    type Output = PipelineListing;

    fn apply(self, scope: &Scope<'_>) -> Result<PipelineListing> {
        pipeline_listing(scope.store)
    }
}

pub(crate) fn pipeline_listing(store: &Store) -> Result<PipelineListing> {
    let (all, mut problems) = store.definitions().all_pipelines()?;
    let mut pipelines = Vec::new();
    for (held, name) in all.iter().flat_map(|held| held.names().into_iter().map(move |name| (held, name))) {
        match held.named(&name).and_then(|stages| held.schedule(&stages)) {
            Ok(schedule) => {
                let phases = schedule.phases().into_iter().map(|ids| ids.into_iter().map(str::to_owned).collect());
                pipelines.push(ListedPipeline { name, squad: held.squad.clone(), phases: phases.collect() });
            }
            Err(problem) => problems.push(problem),
        }
    }
    Ok(PipelineListing { pipelines, problems })
}
