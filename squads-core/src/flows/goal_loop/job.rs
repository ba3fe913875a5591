//! What a loop was asked to do, checked before anything is spent.

use std::path::PathBuf;
use std::time::Duration;

use super::check::{Check, listed};
use super::earlier::Earlier;
use super::{Loop, Within};
use crate::context::Layer;
use crate::error::{Error, ErrorKind, Result};
use crate::flows::seal::{Choices, Rules, tests_among};
use crate::flows::worktree::{Repository, last_commit};
use crate::flows::{Recall, Run, Step, brief};
use crate::journal::{RunResult, RunStatus};
use crate::model::Role;
use crate::parse::task_context::{TaskContext, add_decisions};
use crate::policy::Policy;
use crate::store::{FileDeps, files};

const DEFAULT_ATTEMPTS: u32 = 5;
const DEFAULT_MINUTES: f64 = 120.0;
const DEFAULT_CHECK_MINUTES: f64 = 30.0;

pub struct LoopJob<'a> {
    pub run: &'a Run,
    pub asked: &'a Loop,
    pub within: Within,
    /// The person's working folder.
    pub folder: PathBuf,
    /// Who may change files, as `squad/agent`, each with its rights. The first does what no plan gives to another.
    pub workers: Vec<(String, Policy)>,
    /// The goal and the checks stay as they were at the start, whatever happens to the file.
    pub context: TaskContext,
    pub gathered: Option<String>,
    /// The tests that are not committed, and so not in the worktree as the person has them.
    pub left_behind: Vec<String>,
    pub earlier: Option<Earlier>,
    /// Whether the work starts from that branch.
    pub builds_on_earlier: bool,
    pub attempts: u32,
    pub time: Duration,
    pub check_time: Duration,
}

impl<'a> LoopJob<'a> {
    pub async fn new(run: &'a Run, asked: &'a Loop, within: Within) -> Result<Self> {
        let attempts = asked.attempts.unwrap_or(DEFAULT_ATTEMPTS);
        if attempts == 0 {
            return Err(Error::usage("a loop needs at least one attempt").with_hint("leave `attempts` out for five"));
        }
        let folder = run.workdir(&asked.agent)?;
        Ok(Self {
            run,
            asked,
            workers: workers(run, asked)?,
            attempts,
            time: minutes(asked.minutes.unwrap_or(DEFAULT_MINUTES))?,
            check_time: minutes(asked.check_minutes.unwrap_or(DEFAULT_CHECK_MINUTES))?,
            gathered: None,
            left_behind: Vec::new(),
            earlier: None,
            builds_on_earlier: false,
            context: {
                Rules::new(&choices(asked))?;
                // A mistake that comes before the first effect leaves no run behind.
                let read = async || {
                    let context = context(run, asked)?;
                    if (asked.branch || asked.split) && !run.is_rehearsal() {
                        last_commit(&run.store().env, &folder).await?;
                    }
                    Ok(context)
                };
                run.effect(&format!("{}context", within.key), read).await?
            },
            folder,
            within,
        })
    }

    pub fn key(&self, name: &str) -> String {
        format!("{}{name}", self.within.key)
    }

    pub fn step(&self, name: &str, agent: &str, task: &str) -> Step {
        Step {
            recall: Recall::About(self.context.goal.clone()),
            model: self.within.model.clone(),
            fails_at_max_turns: true,
            ..Step::new(self.key(name), agent, task)
        }
    }

    /// Whether the loop is over after `error`, and not to be resumed.
    pub fn is_ended_by(&self, error: &Error) -> bool {
        match error.kind() {
            ErrorKind::Failed => true,
            ErrorKind::Waiting | ErrorKind::Cancelled => false,
            _ => self.within.is_unattended,
        }
    }

    pub fn choices(&self) -> Choices {
        choices(self.asked)
    }

    /// A command that fails is reported and does not stop the loop, since only the checks decide.
    pub async fn gather(&mut self) -> Result<()> {
        let Some(line) = self.asked.gather.as_ref().filter(|_| !self.run.is_rehearsal()) else { return Ok(()) };
        let gather = async || {
            let (exit, output) = Check::Shell(line.clone()).run(self, &self.folder).await?;
            Ok(format!("`{line}` {exit}:\n\n{}", super::report::fenced(&output)))
        };
        self.gathered = Some(self.run.effect(&self.key("gather"), gather).await?);
        Ok(())
    }

    pub async fn find_tests_left_behind(&mut self, repository: &Repository<'_>) -> Result<()> {
        let find =
            async || tests_among(&self.folder, self.choices(), &self.context.verify, &repository.uncommitted().await?);
        self.left_behind = self.run.effect(&self.key("left-behind"), find).await?;
        self.warning().inspect(|warning| self.run.notice(warning));
        Ok(())
    }

    pub fn warning(&self) -> Option<String> {
        let tests = Some(self.left_behind.clone()).filter(|tests| !tests.is_empty()).map(listed)?;
        Some(format!("the checks run without what is not committed of these tests: {tests}"))
    }

    /// What every agent is given. The file is read afresh, so that a decision added to it reaches the next turn.
    pub fn layers(&self) -> Vec<Layer<'static>> {
        let now = brief::read(self.run, &self.context_file()).ok();
        let context = Layer::new("input", now.map_or_else(|| self.context.text.clone(), |now| now.text));
        let gathered = self.gathered.clone().map(|text| Layer::new("handoff", text));
        [context].into_iter().filter(|layer| layer.text != self.context.goal).chain(gathered).collect()
    }

    pub async fn record(&self, decisions: &[String]) -> Result<()> {
        let (store, path) = (self.run.store(), self.context_file());
        let add = |text: &mut String| {
            if text.is_empty() {
                text.clone_from(&self.context.text);
            }
            add_decisions(text, decisions);
            Ok(())
        };
        self.run.effect(&self.key("decisions"), async || store.edit(&path, add)).await
    }

    /// The person's file, or else one in the run's folder.
    fn context_file(&self) -> PathBuf {
        let may_change = self.run.remembers() && !self.run.is_rehearsal();
        match self.asked.context.as_ref().filter(|_| may_change || !self.asked.split) {
            Some(path) => self.run.store().origin().join(path),
            None => self.own_file("context"),
        }
    }

    /// With a last line for whoever reads only this file.
    pub fn save_summary(&self, summary: &str) -> Result<()> {
        let (journal, store) = (&self.run.journal, self.run.store());
        let RunResult { id, started, cost, .. } =
            RunResult::so_far(&journal.start, journal.tally().clone(), RunStatus::Running);
        let cost = cost.map_or("an unknown amount".to_owned(), |cost| cost.to_string());
        let text = format!("{summary}\nThe run {id}, started {started}, has cost {cost}.\n");
        files::write(&self.own_file("summary"), store.secrets.redact(text).as_bytes())
    }

    fn own_file(&self, stem: &str) -> PathBuf {
        self.run.store().run_folder(self.run.id()).join(format!("{stem}{}.md", self.within.suffix))
    }
}

fn choices(asked: &Loop) -> Choices {
    Choices { seal: asked.seal.clone(), unseal: asked.unseal.clone(), ..Choices::default() }
}

fn minutes(minutes: f64) -> Result<Duration> {
    let time = Duration::try_from_secs_f64(minutes * 60.0).ok().filter(|time| !time.is_zero());
    time.ok_or_else(|| Error::usage(format!("{minutes} minutes is no time limit")).with_hint("give one above zero"))
}

fn context(run: &Run, asked: &Loop) -> Result<TaskContext> {
    let mut context = asked.context.as_ref().map(|path| brief::read(run, path)).transpose()?.unwrap_or_default();
    if let Some(goal) = asked.goal.as_deref().map(str::trim) {
        let plain = || TaskContext { text: goal.into(), goal: goal.into(), verify: Vec::new() };
        let given = if goal.starts_with("/goal") { TaskContext::parse(goal) } else { plain() };
        context.verify.extend(given.verify);
        context.goal = given.goal;
        context.text = [context.text, given.text].join("\n\n").trim().to_owned();
    }
    context.verify.extend(asked.verify.iter().cloned());
    context.verify.retain(|line| !line.trim().is_empty());
    let (missing, hint) = match &context {
        TaskContext { goal, .. } if goal.is_empty() => ("a goal", "give `--goal`, or a context file with `## Goal`"),
        TaskContext { verify, .. } if verify.is_empty() => {
            ("a check", "give `--verify \"cargo test\"`, or a context file with `## Verify`")
        }
        _ => return Ok(context),
    };
    let error = Error::usage(format!("a loop needs {missing}")).with_hint(hint);
    Err(asked.context.iter().fold(error, Error::in_file))
}

fn workers(run: &Run, asked: &Loop) -> Result<Vec<(String, Policy)>> {
    let (store, deps) = (run.store(), &mut FileDeps::default());
    let (squad, named) = store.definitions().agent_with(deps, &asked.agent)?;
    let mut agents =
        if asked.split { store.definitions().team_with(deps, &squad.id)?.agents } else { vec![named.clone()] };
    agents.sort_by_key(|agent| (agent.id == named.id, agent.role != Role::Worker));
    let rights = agents.iter().map(|agent| (agent.address(), Policy::of(&store.settings, &squad, agent)));
    let workers: Vec<_> = rights.filter(|(_, policy)| policy.writes()).collect();
    if workers.is_empty() {
        return Err(Error::usage(format!("{} may not change files, so it can fix nothing", asked.agent))
            .in_file(&named.path)
            .with_hint("choose a worker, or add `Edit` and `Write` to its `tools`"));
    }
    Ok(workers)
}
