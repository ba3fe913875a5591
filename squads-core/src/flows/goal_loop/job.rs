//! What a loop was asked to do, checked before anything is spent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::check::{Check, Checker};
use super::earlier::Earlier;
use super::parameters::Loop;
use super::words::{headline, listed};
use crate::flow::{Recall, Run, Step};
use crate::flows::brief;
use crate::github::text::fenced;
use crate::model::{Role, Squad};
use crate::parse::markers::{self, TurnEnd};
use crate::parse::task_context::{TaskContext, add_decisions};
use crate::policy::Policy;
use crate::seal::{Choices, Rules, tests_among};
use crate::store::files;
use crate::worktree::Repository;
use crate::{Error, ErrorKind, Layer, Result};

const DEFAULT_ATTEMPTS: u32 = 5;
const DEFAULT_MINUTES: f64 = 120.0;
const DEFAULT_CHECK_MINUTES: f64 = 30.0;

pub struct LoopJob<'a> {
    pub run: &'a Run,
    pub asked: &'a Loop,
    pub squad: Arc<Squad>,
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
    /// Whether it is to end in a pull request, which needs a title.
    pub is_proposed: bool,
    /// Whether an agent that says it is blocked ends it. Otherwise only the checks decide.
    pub heeds_blocked: bool,
    /// What notices call it, where several loops are at work.
    pub title: Option<String>,
    /// More for every agent to read.
    pub material: Vec<Layer<'static>>,
    pub attempts: u32,
    pub time: Duration,
    pub checker: Checker<'a>,
}

impl<'a> LoopJob<'a> {
    pub fn new(run: &'a Run, asked: &'a Loop) -> Result<Self> {
        let attempts = asked.attempts.unwrap_or(DEFAULT_ATTEMPTS);
        if attempts == 0 {
            return Err(Error::usage("a loop needs at least one attempt").with_hint("leave `attempts` out for five"));
        }
        Rules::new(&choices(asked))?;
        let folder = run.workdir(&asked.agent)?;
        Ok(Self {
            run,
            asked,
            squad: run.store().definitions().agent(&asked.agent)?.0,
            workers: workers(run, asked)?,
            attempts,
            time: minutes(asked.minutes.unwrap_or(DEFAULT_MINUTES))?,
            checker: Checker {
                run,
                agent: &asked.agent,
                env: &asked.env,
                timeout: minutes(asked.check_minutes.unwrap_or(DEFAULT_CHECK_MINUTES))?,
            },
            gathered: None,
            left_behind: Vec::new(),
            earlier: None,
            builds_on_earlier: false,
            is_proposed: false,
            heeds_blocked: false,
            title: None,
            material: Vec::new(),
            // On a later play the journal has it, whatever has happened to the file.
            context: if run.will_replay("context") { TaskContext::default() } else { context(run, asked)? },
            folder,
        })
    }

    /// A resumed loop stays where it began, whatever its squad's file says by now.
    pub fn is_on_branch(&self) -> bool {
        let Self { run, asked, squad, .. } = self;
        let by_squad =
            if run.will_replay("context") { Repository::is_on_record(run) } else { squad.branch || squad.pr };
        asked.branch || asked.split || run.options().branch || run.options().pr || by_squad
    }

    pub fn step(&self, name: &str, agent: &str, task: &str) -> Step {
        Step {
            recall: Recall::About(self.context.goal.clone()),
            title: self.title.as_ref().map_or_else(|| name.to_owned(), |title| format!("{title}, {name}")),
            fails_at_max_turns: true,
            ..Step::new(name, agent, task)
        }
    }

    /// Whether the loop is over after `error`, and not to be resumed.
    pub fn is_ended_by(&self, error: &Error) -> bool {
        match error.kind() {
            ErrorKind::Failed => true,
            ErrorKind::Waiting | ErrorKind::Cancelled => false,
            _ => self.run.is_unattended(),
        }
    }

    /// A failure, if the `answer` of `agent` says that it is blocked and that counts.
    pub fn heed(&self, agent: &str, answer: &str) -> Result<()> {
        match markers::turn_end(answer).filter(|_| self.heeds_blocked) {
            Some(TurnEnd::Blocked(reason)) => {
                // A reason that is not on the status's line is next to it.
                let rest = markers::for_anyone(answer);
                let reason = if reason.is_empty() { rest.rsplit("\n\n").next().unwrap_or_default() } else { &reason };
                Err(Error::failed(format!("{agent} says: {}", headline(&reason.replace('\n', " ")))))
            }
            _ => Ok(()),
        }
    }

    pub fn choices(&self) -> Choices {
        choices(self.asked)
    }

    /// A command that fails is reported and does not stop the loop, since only the checks decide.
    pub async fn gather(&mut self) -> Result<()> {
        let Some(line) = &self.asked.gather else { return Ok(()) };
        let gather = async || {
            let (exit, output) = self.checker.run(&Check::Shell(line.clone()), &self.folder).await?;
            Ok(Some(self.run.store().secrets().redact(format!("`{line}` {exit}:\n\n{}", fenced(&output))).into_owned()))
        };
        self.gathered = self.run.effect("gather", None, gather).await?;
        Ok(())
    }

    pub async fn find_tests_left_behind(&mut self, repository: &Repository) -> Result<()> {
        let find =
            async || tests_among(&self.folder, self.choices(), &self.context.verify, &repository.uncommitted().await?);
        self.left_behind = self.run.effect("left-behind", Vec::new(), find).await?;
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
        let context = Some(context).filter(|layer| layer.text != self.context.goal);
        context.into_iter().chain(gathered).chain(self.material.clone()).collect()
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
        self.run.effect("decisions", (), async || store.edit(&path, add)).await
    }

    /// The person's file, or else one in the run's folder.
    fn context_file(&self) -> PathBuf {
        match self.asked.context.as_ref().filter(|_| self.run.remembers() || !self.asked.split) {
            Some(path) => self.run.store().origin().join(path),
            None => own_file(self.run, "context"),
        }
    }

    /// With a last line for whoever reads only this file.
    pub fn save_summary(&self, summary: &str) -> Result<()> {
        let (store, id, started) = (self.run.store(), self.run.id(), format!("{:.0}", self.run.started()));
        let cost = self.run.cost().map_or("an unknown amount".to_owned(), |cost| cost.to_string());
        let text = format!("{summary}\nThe run {id}, started {started}, has cost {cost}.\n");
        files::write(&own_file(self.run, "summary"), store.secrets().redact(text).as_bytes())
    }

    /// Where the branch of the last loop that met the same goal is noted.
    pub fn earlier_file(&self) -> PathBuf {
        let Self { asked, context, folder, .. } = self;
        let same = format!("{:?}", (folder, &context.goal, &context.verify, &asked.seal, &asked.unseal));
        self.run.store().state(format!("loops/{}.json", &blake3::hash(same.as_bytes()).to_hex()[..16]))
    }
}

pub fn own_file(run: &Run, stem: &str) -> PathBuf {
    run.store().run_folder(run.id()).join(format!("{stem}{}.md", run.suffix()))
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
    let store = run.store();
    let (squad, named) = store.definitions().agent(&asked.agent)?;
    let mut agents = if asked.split { store.definitions().team(&squad.id)?.agents } else { vec![named.clone()] };
    agents.sort_by_key(|agent| (agent.id == named.id, agent.role != Role::Worker));
    let rights = agents.iter().map(|agent| (agent.address(), Policy::of(store.settings(), &squad, agent)));
    let workers: Vec<_> = rights.filter(|(_, policy)| policy.writes()).collect();
    if workers.is_empty() {
        return Err(Error::usage(format!("{} may not change files, so it can fix nothing", asked.agent))
            .in_file(&named.path)
            .with_hint("choose a worker, or add `Edit` and `Write` to its `tools`"));
    }
    Ok(workers)
}
