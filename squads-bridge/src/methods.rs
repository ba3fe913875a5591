//! Every method that a host reaches by name: the core's registries, and the few that are in neither.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use squads_core::model::{Agent, Skill, Squad};
use squads_core::{CompileOptions, Result, RunHandle, RunOptions, SinceLastRun, Why, Workspace};

use crate::{from_json, guarded, to_json};

/// A method to generate.
pub struct Method {
    /// Its name in Python.
    pub name: &'static str,
    /// The schema of its parameters, with its description.
    pub parameters: fn(&mut SchemaGenerator) -> Schema,
    /// The schema of what it returns.
    pub output: fn(&mut SchemaGenerator) -> Schema,
}

impl Method {
    fn of<Parameters: JsonSchema, Output: JsonSchema>(name: &'static str) -> Self {
        Self { name, parameters: Parameters::json_schema, output: SchemaGenerator::subschema_for::<Output> }
    }
}

/// A squad as its file defines it.
#[derive(Deserialize, JsonSchema)]
struct ReadSquad {
    /// The name of its folder.
    id: String,
}

/// An agent as its file defines it.
#[derive(Deserialize, JsonSchema)]
struct ReadAgent {
    /// The agent, as `squad/agent`.
    agent: String,
}

/// The skills that an agent gets.
#[derive(Deserialize, JsonSchema)]
struct ReadSkills {
    /// The agent, as `squad/agent`.
    agent: String,
}

/// How the prompt that an agent would get now differs from the one that it last got.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Diff {
    /// The agent, as `squad/agent`.
    agent: String,
    #[serde(flatten)]
    options: CompileOptions,
}

/// Finds some text in the workspace, and says why it would or would not reach an agent's prompt.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AskWhy {
    /// The agent, as `squad/agent`.
    agent: String,
    /// A few words of the text, in any letter case.
    text: String,
    #[serde(flatten)]
    options: CompileOptions,
}

/// Takes up a run that was killed, stopped or cancelled, and pays for none of its finished steps again.
#[derive(Deserialize, JsonSchema)]
struct Resume {
    /// The run.
    id: String,
}

/// The methods that [`call`] knows.
pub fn operations() -> Vec<Method> {
    let readers = [
        Method::of::<ReadSquad, Squad>("squad"),
        Method::of::<ReadAgent, Agent>("agent"),
        Method::of::<ReadSkills, Vec<Skill>>("skills"),
        Method::of::<Diff, SinceLastRun>("diff"),
        Method::of::<AskWhy, Why>("why"),
    ];
    let listed = squads_core::operations().iter();
    let listed = listed.map(|entry| Method { name: entry.name, parameters: entry.parameters, output: entry.output });
    readers.into_iter().chain(listed).collect()
}

/// The methods that [`Run::start`](crate::Run::start) knows. The output of each is the `details` of its result.
pub fn flows() -> Vec<Method> {
    let resume = Method::of::<Resume, serde_json::Value>("resume");
    let listed = squads_core::flow_entries().iter();
    listed
        .map(|entry| Method { name: entry.name, parameters: entry.parameters, output: entry.details })
        .chain([resume])
        .collect()
}

/// Does one of the [`operations`].
pub fn call(workspace: &Workspace, name: &str, parameters: &str) -> Result<String> {
    guarded(|| match name {
        "squad" => to_json(&workspace.squad(&from_json::<ReadSquad>(name, parameters)?.id)?),
        "agent" => to_json(&workspace.agent(&from_json::<ReadAgent>(name, parameters)?.agent)?),
        "skills" => to_json(&workspace.skills(&from_json::<ReadSkills>(name, parameters)?.agent)?),
        "diff" => {
            from_json(name, parameters).and_then(|Diff { agent, options }| to_json(&workspace.diff(&agent, options)?))
        }
        "why" => from_json(name, parameters)
            .and_then(|AskWhy { agent, text, options }| to_json(&workspace.why(&agent, &text, options)?)),
        _ => to_json(&workspace.call_json(name, from_json(name, parameters)?)?),
    })
}

pub(crate) fn start(workspace: &Workspace, name: &str, parameters: &str, options: RunOptions) -> Result<RunHandle> {
    Ok(match name {
        "resume" => workspace.resume(&from_json::<Resume>(name, parameters)?.id, options),
        _ => workspace.start_json(name, from_json(name, parameters)?, options),
    })
}
