//! The agent's turns in a loop, each followed by a look at the work.

use std::path::PathBuf;
use std::time::Instant;

use super::check::Setback;
use super::details::Attempt;
use super::look::Purpose;
use super::words::headline;
use super::work::Work;
use crate::flow::{Step, sleep_while_awake};
use crate::flows::mail::step_with_mail;
use crate::model::Money;
use crate::parse::markers;
use crate::seal::Sealed;
use crate::{Error, ErrorCode, ErrorKind, Keep, Layer, Result};

/// So many attempts in a row that end the same way are no progress.
const STUCK_AFTER: usize = 3;
const RULES: &str = "Existing tests, the scripts that the checks run, and build and test configuration are sealed: if you \
    change or delete them, or add configuration, no pass counts. Put new tests in new files (in Rust, also beside the \
    others). Do not commit. Begin your reply with one line that says what you changed, then list what you could not fix \
    and why.";
const TITLE: &str = " End with a line `## COMMIT: ` and a short title for the whole change, in the imperative.";
const GIVING_UP: &str = " If it cannot be done, or not without a person's decision, change nothing, and end with a line \
    `## STATUS: ` and BLOCKED and the reason.";

impl Work<'_> {
    /// Runs the checks once and takes the seal, which then holds what they generate.
    pub async fn begin(&mut self) -> Result<()> {
        if let Some(tree) = self.worktree.as_ref().filter(|_| !self.job.run.will_replay(&self.closing_key())) {
            tree.unlock();
            tree.unshelve().await?;
            tree.prepare(&self.job.squad).await?;
        }
        self.look("start", Purpose::First, "Start").await?;
        match &self.progress.setback {
            Some(Setback::Check { command, output, .. }) if self.is_futile() => {
                let hint = match self.worktree {
                    Some(_) => {
                        "put it on PATH, or install it under the squad's `setup`: a worktree has no ignored files, such as .venv"
                    }
                    None => "install the program, or put it on PATH",
                };
                Err(Error::usage(format!("`{command}` cannot start: {}", output.lines().next().unwrap_or_default()))
                    .with_hint(hint))
            }
            _ => Ok(()),
        }
    }

    /// Has the agent add a check that fails, and gives what the seal has gained by it.
    pub async fn write_check(&mut self) -> Result<Sealed> {
        for _ in 0..self.job.attempts {
            if let Some(gained) = self.try_check("").await? {
                return Ok(gained);
            }
        }
        let last = self.progress.attempts.last().map_or("", |attempt| &attempt.result);
        Err(Error::failed(format!("{} wrote no check that fails: {last}", self.agent)))
    }

    /// One turn of that, whose task ends with `more`.
    pub async fn try_check(&mut self, more: &str) -> Result<Option<Sealed>> {
        let task = format!(
            "Do not work on this goal yet. Write a test that fails now and will pass once it is met, where {} will run \
             it.\n\nGoal: {}\n\n{RULES}{more}",
            self.listed_checks(),
            self.goal
        );
        let before = self.seal.clone();
        self.attempt(&task, Purpose::NewCheck).await?;
        let gained = self.seal.gained_since(&before);
        let result = match &self.progress.setback {
            Some(Setback::Check { .. }) if !gained.is_empty() || !self.progress.is_checked => {
                self.new_tests = gained.keys().cloned().collect();
                return Ok(Some(gained));
            }
            Some(Setback::Check { .. }) => "no new test was found".to_owned(),
            Some(other) => other.to_string(),
            None => "the checks still pass, so no new test fails".to_owned(),
        };
        self.progress.attempts.last_mut().into_iter().for_each(|attempt| attempt.result.clone_from(&result));
        Ok(None)
    }

    /// The task of a turn that changes the code, and that is done `when` so.
    pub fn task(&self, when: &str) -> String {
        let asked = |is_asked, words| if is_asked { words } else { "" };
        let (title, giving_up) = (asked(self.job.is_proposed, TITLE), asked(self.job.heeds_blocked, GIVING_UP));
        let (goal, checks) = (&self.goal, self.listed_checks());
        format!("{goal}\n\nYou are done when {checks} passes{when}, whatever you say. {RULES}{title}{giving_up}")
    }

    /// Gives the agent turns until the checks pass. An error of the kind `Failed` says why it gave up.
    pub async fn fix(&mut self) -> Result<()> {
        let (task, mut endings) = (self.task(""), Vec::new());
        while let Some(setback) = &self.progress.setback {
            let is_stuck = endings.last_chunk::<STUCK_AFTER>().is_some_and(|last| last.iter().all(|it| *it == last[0]));
            let reason = match endings.len() {
                _ if is_stuck => format!("{STUCK_AFTER} attempts in a row ended the same way"),
                count if count >= self.job.attempts as usize => "the attempts ran out".to_owned(),
                _ if self.taken >= self.job.time => "the time ran out".to_owned(),
                _ => {
                    self.attempt(&task, Purpose::Verdict).await?;
                    endings.push(self.progress.setback.as_ref().map(Setback::likeness));
                    continue;
                }
            };
            let hint = match setback {
                Setback::Seal { .. } => "undo those changes, or allow them with `--unseal PATH`",
                _ => "read the summary, and narrow the goal or try a stronger model",
            };
            return Err(Error::failed(format!("{reason}, and {setback}")).with_hint(hint));
        }
        Ok(())
    }

    /// Makes the conflicts of a merge the next thing to fix, or with none, checks the merge.
    pub async fn face(&mut self, key: &str, conflicts: Vec<PathBuf>) -> Result<()> {
        self.lap = Instant::now();
        self.conflicts = conflicts;
        if self.conflicts.is_empty() {
            return self.look(key, Purpose::Merge, "Merge").await.map(drop);
        }
        // Also where git left no markers, as when one side deleted the file.
        self.progress.setback = Some(Setback::Conflict { files: self.conflicts.clone() });
        self.failed_check = None;
        Ok(())
    }

    /// One turn, and a look at it.
    pub async fn attempt(&mut self, task: &str, purpose: Purpose) -> Result<()> {
        let name = format!("attempt-{}", self.progress.attempts.len() + 1);
        let (run, key) = (self.job.run, format!("{}/{name}", self.name));
        let step = Step {
            layers: self.layers(),
            workdir: Some(self.folder()),
            rehearsal: Some("This is where the agent would change the code.".into()),
            ..self.job.step(&key, &self.agent, task)
        };
        // A turn that ran out of time or allowance has no record of its own, and must not be taken again.
        let late = format!("{key}/late");
        let answer = match run.will_replay(&late) {
            true => None,
            false => tokio::select! {
                biased;
                answer = step_with_mail(run, step) => Some(answer),
                () = sleep_while_awake(self.job.time.saturating_sub(self.taken)) => None,
            },
        };
        self.last_answer = answer.iter().flatten().map(|answer| answer.text.clone()).collect();
        let said = match answer {
            Some(Ok(answer)) => markers::without_status(&answer.text),
            // What it did before it failed may be enough.
            Some(Err(error)) if error.kind() == ErrorKind::Failed => {
                run.notice(format!("{}, {}: {}", self.name, name.replace('-', " "), error.message()));
                format!("Its turn failed: {}\n\n{}", error.message(), error.unfinished().unwrap_or_default())
                    .trim_end()
                    .to_owned()
            }
            Some(Err(stop)) if stop.code() == Some(ErrorCode::Allowance) && run.headroom()? > Money::ZERO => {
                run.local_effect(&late, async || Ok(format!("Its turn was ended: {}", stop.message()))).await?
            }
            Some(Err(stop)) => return Err(stop),
            None => run.local_effect(&late, async || Ok("Its turn was ended at the time limit.".to_owned())).await?,
        };
        // The subject is not the agent's, since it is written before any check has run.
        let (goal, claim) = (headline(&self.goal), headline(&said));
        let message = format!("{goal} ({})\n\n{} said: {claim}", name.replace('-', " "), self.agent);
        let result = self.look(&name, purpose, &message).await?;
        self.progress.attempts.push(Attempt { agent: self.agent.clone(), said, result });
        if purpose != Purpose::Verdict {
            return Ok(());
        }
        self.subject = markers::commit_subject(&self.last_answer).map(str::to_owned).or(self.subject.take());
        self.job.heed(&self.agent, &self.last_answer)
    }

    fn layers(&self) -> Vec<Layer<'static>> {
        let hidden = self.failed_check.iter().filter(|_| matches!(self.progress.setback, Some(Setback::Seal { .. })));
        let failure = hidden.chain(&self.progress.setback).map(Setback::in_full).collect::<Vec<_>>().join("\n\n");
        let own = [("What was tried", self.progress.tried()), ("What fails now", failure)];
        let own = own.into_iter().filter(|(_, text)| !text.is_empty());
        self.job
            .layers()
            .into_iter()
            .chain(self.notes.clone())
            .chain(own.map(|(name, text)| Layer::new(name, text).keep(Keep::Tail).growing()))
            .collect()
    }

    fn listed_checks(&self) -> String {
        self.checks.iter().map(|check| format!("`{check}`")).collect::<Vec<_>>().join(" and then ")
    }
}
