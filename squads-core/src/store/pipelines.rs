//! The pipelines that a squad holds: its `agency.md` joined with its agents' files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::agency::{self, is_harmless};
use super::guest::Guest;
use super::{Definitions, FileDeps, agent_stem};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Agent, Squad, is_name_of};
use crate::parse::agency::{Listed, Wiring};
use crate::policy::is_protected;
use crate::schedule::{Node, Schedule};

/// The agent that picks stages for a request. It is no stage itself.
pub const DISPATCHER: &str = "dispatcher";
const WORKSPACE: &str = "workspace";

/// One agent's part in a pipeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    /// Its name.
    pub role: String,
    /// As `squad/agent`.
    pub agent: String,
    /// The files that it reads.
    pub inputs: Vec<String>,
    /// At least one.
    pub outputs: Vec<String>,
    /// Whether a person must approve its outputs.
    pub approval: bool,
    /// A pattern that picks the output from the reply.
    pub post_process: Option<String>,
}

/// What one `agency.md` defines.
#[derive(Debug, Clone)]
pub struct Pipelines {
    /// The squad of their agents.
    pub squad: String,
    /// The `agency.md`, from the root.
    pub path: PathBuf,
    /// The folder of inputs and outputs, from the root.
    pub folder: PathBuf,
    /// The prose of the file.
    pub goal: String,
    /// All that are defined.
    pub stages: Vec<Stage>,
    /// Each pipeline's name, with those of its stages.
    pub tasks: Vec<(String, Vec<String>)>,
    /// Whether stages may run at once.
    pub parallel: bool,
    /// Whether an empty input or output is an error.
    pub strict: bool,
}

impl Pipelines {
    /// Without `tasks` there is one pipeline, which goes by its squad's id or any other name.
    pub fn names(&self) -> Vec<String> {
        if self.tasks.is_empty() {
            vec![self.squad.clone()]
        } else {
            self.tasks.iter().map(|it| it.0.clone()).collect()
        }
    }

    /// The stages of the pipeline `name`.
    pub fn named(&self, name: &str) -> Result<Vec<Stage>> {
        match self.tasks.iter().find(|(other, _)| other == name) {
            Some((_, roles)) => self.pick(roles).map_err(|error| self.blame(error)),
            None if self.tasks.is_empty() => Ok(self.stages.clone()),
            None => Err(Error::unknown("pipeline", name, self.names())),
        }
    }

    /// The stages with these names.
    pub fn pick(&self, roles: &[String]) -> Result<Vec<Stage>> {
        let pick = |role: &String| {
            let stage = self.stages.iter().find(|stage| is_name_of(&stage.role, role)).cloned();
            stage.ok_or_else(|| Error::unknown("stage", role, self.stages.iter().map(|stage| &stage.role)))
        };
        roles.iter().map(pick).collect()
    }

    /// Each stage waits for the ones that write its inputs.
    pub fn schedule(&self, stages: &[Stage]) -> Result<Schedule> {
        if stages.is_empty() {
            return Err(self.blame(Error::file("the pipeline has no stages").with_hint("list some under `agents`")));
        }
        let mut writers = HashMap::new();
        for stage in stages {
            for output in &stage.outputs {
                // Names that differ only in case are one file on macOS and Windows.
                if let Some((_, first)) = writers.insert(output.to_lowercase(), (output, &stage.role)) {
                    let clash = Error::file(format!("both {first} and {} write `{output}`", stage.role));
                    return Err(self.blame(clash.with_hint("give each output a name of its own")));
                }
            }
        }
        let mut nodes = Vec::new();
        for Stage { role, inputs, .. } in stages {
            let mut node = Node { id: role.clone(), path: Some(self.path.clone()), ..Node::default() };
            for (input, (output, writer)) in inputs.iter().filter_map(|it| Some((it, writers.get(&it.to_lowercase())?)))
            {
                if input != *output {
                    let missing = Error::file(format!("{role} reads `{input}`, which no stage writes"));
                    return Err(self.blame(missing.with_hint(format!("did you mean `{output}`, from {writer}?"))));
                }
                node.depends_on.push((*writer).clone());
            }
            nodes.push(node);
        }
        Schedule::new("stage", nodes).map_err(|error| error.with_hint("check their `inputs` and `outputs`"))
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        error.with_kind(ErrorKind::File).in_file(&self.path)
    }
}

impl Definitions<'_> {
    /// The pipelines of a squad, if it has an `agency.md`.
    pub(crate) fn pipelines_with(&self, deps: &mut FileDeps, squad: &str) -> Result<Option<Pipelines>> {
        let is_guest = self.guest_named(squad) == Some(Guest::Agency);
        let Some(found) = self.agency(deps, &self.pipeline_home(squad))? else { return Ok(None) };
        let (agency, path) = (*found).clone();
        let in_agency = |error: Error| error.with_kind(ErrorKind::File).in_file(&path);
        let mut listed = agency.agents;
        if listed.is_empty() {
            listed.extend(self.agent_ids(deps, squad)?.into_iter().map(|role| Listed { role, ..Listed::default() }));
        }
        if let Some((role, _)) = agency.hooks.iter().find(|(role, _)| listed.iter().all(|agent| agent.role != *role)) {
            return Err(in_agency(Error::unknown("stage", role, listed.iter().map(|agent| &agent.role))));
        }
        let mut stages = Vec::new();
        for Listed { role, file, wiring } in listed.into_iter().filter(|agent| agent.role != DISPATCHER) {
            let id = file.as_deref().filter(|_| !is_guest).map(|file| agent_stem(file).unwrap_or(file));
            let (_, agent) = self.agent_with(deps, &format!("{squad}/{}", id.unwrap_or(&role))).map_err(in_agency)?;
            let own = Wiring::of_front_matter(&agent.extra).map_err(|error| error.in_file(&agent.path))?;
            let hook = agency.hooks.iter().find(|(other, _)| *other == role).map(|(_, hook)| hook.clone());
            stages.push(stage(role, &agent, hook.unwrap_or_default().or(wiring).or(own)).map_err(in_agency)?);
        }
        let configured = if is_guest { agency::config(deps, self.store.root())?.workspace_dir } else { None };
        let folder = match configured.or(agency.workspace_dir) {
            Some(named) if is_protected(named.as_ref()) => {
                let refusal = Error::file(format!("`{named}` holds keys or settings, so it cannot be `workspace_dir`"));
                return Err(in_agency(refusal.with_hint("name a folder of its own, such as `workspace`")));
            }
            Some(named) => path.with_file_name("").join(named.trim_start_matches("./")),
            None if is_guest => WORKSPACE.into(),
            None => Path::new(WORKSPACE).join(squad),
        };
        let (goal, tasks) = (agency.goal, agency.tasks);
        let (squad, parallel, strict) = (squad.to_owned(), agency.parallel, agency.strict);
        Ok(Some(Pipelines { squad, path, folder, goal, stages, tasks, parallel, strict }))
    }

    /// Those of every squad, and what is wrong with the ones left out.
    pub fn all_pipelines(&self) -> Result<(Vec<Pipelines>, Vec<Error>)> {
        let (deps, mut found, mut problems) = (&mut FileDeps::default(), Vec::new(), Vec::new());
        for squad in self.squad_ids_with(deps)? {
            self.pipelines_with(deps, &squad)
                .map_or_else(|problem| problems.push(self.store.located(problem)), |held| found.extend(held));
        }
        Ok((found, problems))
    }

    pub(super) fn lacks_dispatcher(&self, deps: &mut FileDeps, squad: &str) -> Result<bool> {
        Ok(agency::definition_in(deps, &self.pipeline_home(squad))?.is_some()
            && self.agent_ids(deps, squad)?.iter().all(|id| id != DISPATCHER))
    }

    /// The one that a squad with pipelines has unless it defines its own.
    pub(super) fn dispatcher(&self, deps: &mut FileDeps, squad: &Squad) -> Result<Agent> {
        let agent = Agent {
            id: DISPATCHER.to_owned(),
            name: DISPATCHER.to_owned(),
            squad: squad.id.clone(),
            tools: Some(Vec::new()),
            path: squad.path.clone(),
            body: "You decide which stages of a pipeline a request needs. You do none of their work.".to_owned(),
            ..Agent::default()
        };
        if self.guest_named(&squad.id).is_some() { self.configured(deps, agent) } else { Ok(agent) }
    }

    fn pipeline_home(&self, squad: &str) -> PathBuf {
        match self.guest_named(squad) {
            Some(Guest::Agency) => self.store.root().to_owned(),
            _ => self.squad_folder(squad),
        }
    }
}

fn stage(role: String, agent: &Agent, wiring: Wiring) -> Result<Stage> {
    let tidy = |names: Option<Vec<String>>| -> Vec<String> {
        let tidy = |name: &String| name.replace('\\', "/").trim_start_matches("./").to_owned();
        names.iter().flatten().map(tidy).collect()
    };
    let (inputs, mut outputs) = (tidy(wiring.inputs), tidy(wiring.outputs));
    if outputs.is_empty() {
        outputs.push(format!("{role}.md"));
    }
    let is_hidden = |name: &str| name.split('/').any(|part| part.starts_with('.'));
    let unwritable = outputs.iter().find(|name| is_hidden(name) || is_protected(name.as_ref()));
    if let Some(name) = inputs.iter().chain(&outputs).find(|name| !is_harmless(name.as_ref())).or(unwritable) {
        return Err(Error::file(format!("{role} may not use `{name}`"))
            .with_hint("name a file inside the workspace folder that holds no keys or settings"));
    }
    if let Some(Err(error)) = wiring.post_process.as_deref().map(Regex::new) {
        let reason = error.to_string();
        return Err(Error::file(format!("the `post_process` of {role} is not a regular expression"))
            .with_hint(reason.lines().last().unwrap_or_default().trim_start_matches("error: ")));
    }
    let (approval, post_process) = (wiring.approval.unwrap_or(false), wiring.post_process);
    Ok(Stage { role, agent: agent.address(), inputs, outputs, approval, post_process })
}
