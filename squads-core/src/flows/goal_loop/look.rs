//! One look at the work: compare the seal, run the checks, compare it again.
//!
//! The whole look is one effect, so a resumed run has the seal and the verdicts that it had before.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::check::{Check, Setback};
use super::words::listed;
use super::work::Work;
use crate::flow::run_blocking;
use crate::process::git;
use crate::seal::{Breach, Choices, Seal, Sealed};
use crate::{Error, Result};

/// What one look at the work found.
#[derive(Default, Serialize, Deserialize)]
struct Look {
    setback: Option<Setback>,
    seal: Option<Seal>,
    output_of_checks: Sealed,
    litter: BTreeSet<String>,
    taken: Duration,
    /// In a worktree, the commit at which the seal held.
    sound: Option<String>,
    /// The sealed files that were put back.
    restored: Vec<String>,
    #[serde(skip)]
    is_pretended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To take the seal.
    First,
    /// To seal a check that the agent has written.
    NewCheck,
    /// To judge an agent's turn.
    Verdict,
    /// To judge a merge, in which nothing is put back.
    Merge,
}

impl Work<'_> {
    /// In a worktree, the work is first committed with `message`. It gives what it found, in a line.
    pub async fn look(&mut self, name: &str, purpose: Purpose, message: &str) -> Result<String> {
        let run = self.job.run;
        let look = async || {
            let look = self.examine(purpose, message).await?;
            Ok(Look { taken: self.lap.elapsed(), ..look })
        };
        run.rehearsal_notice("no check is run and no worktree is made: the checks are taken to fail once, then pass");
        let look = run.effect(&format!("{}/{name}/checks", self.name), self.pretend(purpose), look).await?;
        if let Some(seal) = look.seal {
            self.seal = seal;
        }
        self.seal.adopt(look.output_of_checks);
        if let Some(tree) = self.worktree.as_mut().filter(|_| !look.litter.is_empty()) {
            tree.litter.extend(look.litter);
            tree.label()?;
        }
        if let Some(failed @ Setback::Check { .. }) = &look.setback {
            self.failed_check = Some(failed.clone());
        }
        self.sound = look.sound.or(self.sound.take());
        let mut verdict = look.setback.as_ref().map_or("the checks pass".into(), Setback::to_string);
        self.undone.extend(look.restored.iter().cloned());
        if !look.restored.is_empty() {
            verdict = format!("its changes to sealed files were undone ({}), and {verdict}", listed(look.restored));
        }
        run.notice(format!("{}, {}: {verdict}", self.job.title.as_ref().unwrap_or(&self.name), name.replace('-', " ")));
        (self.progress.setback, self.progress.is_checked) = (look.setback, !look.is_pretended);
        (self.taken, self.lap) = (self.taken + look.taken, Instant::now());
        Ok(verdict)
    }

    fn pretend(&self, purpose: Purpose) -> Look {
        let (command, exit) = (self.checks[0].to_string(), "is taken to fail".to_owned());
        let failure = Setback::Check { command, exit, output: "Its output would be here.".into(), is_missing: false };
        let setback = matches!(purpose, Purpose::First | Purpose::NewCheck).then_some(failure);
        Look { setback, is_pretended: true, ..Look::default() }
    }

    async fn examine(&self, purpose: Purpose, message: &str) -> Result<Look> {
        let (folder, mut look) = (self.folder(), Look::default());
        if let Some(open) = Setback::of_conflicts(&self.conflicts) {
            return Ok(Look { setback: Some(open), ..look });
        }
        let ignored = match &self.worktree {
            Some(tree) => tree.save(message).await?,
            None => BTreeSet::new(),
        };
        let seal_is_broken = async |compare: fn(&Seal, &Path) -> Result<_>| {
            let mut breaches =
                if purpose == Purpose::First { Vec::new() } else { aside(&self.seal, &folder, compare).await? };
            breaches.retain(|breach: &Breach| purpose != Purpose::NewCheck || !breach.is_new_script());
            breaches.retain(|breach| self.worktree.as_ref().is_none_or(|tree| !tree.lost_litter(&breach.path)));
            Ok::<_, Error>(Setback::of_seal(breaches))
        };
        let mut broken = seal_is_broken(Seal::breaches).await?;
        // An agent may have no way to undo its change, and in a worktree the branch keeps what is undone.
        if let (Some(Setback::Seal { breaches }), Some(tree), Some(sound)) = (&broken, &self.worktree, &self.sound)
            && purpose != Purpose::Merge
        {
            look.restored = tree.put_back(breaches.iter().map(|breach| breach.path.as_str()), sound).await?;
            broken = seal_is_broken(Seal::breaches).await?;
        }
        if broken.is_some() {
            return Ok(Look { setback: broken, ..look });
        }
        if let Some(tree) = &self.worktree {
            look.sound = tree.tip().await;
        }
        let since = SystemTime::now();
        let failure = self.job.checker.first_failure(&self.checks, &folder).await?;
        // The agent's code has just run, and may have rewritten a test.
        look.setback = seal_is_broken(Seal::breaches_by_checks).await?.or(failure);
        if purpose == Purpose::First
            || (purpose == Purpose::NewCheck && matches!(look.setback, Some(Setback::Check { .. })))
        {
            look.seal = Some(self.take_seal(&folder, since).await?);
        }
        if let Some(tree) = &self.worktree {
            look.litter = &tree.tidy().await? - &ignored;
        }
        look.output_of_checks =
            aside(look.seal.as_ref().unwrap_or(&self.seal), &folder, Seal::output_of_checks).await?;
        Ok(look)
    }

    /// A part's seal also holds what the checks of the whole rest on.
    async fn take_seal(&self, folder: &Path, since: SystemTime) -> Result<Seal> {
        let tracked = git(self.job.run.store().env(), folder, &["ls-files", "-z"]).await.unwrap_or_default();
        let lines: Vec<_> = self.checks.iter().map(Check::to_string).chain(self.job.context.verify.clone()).collect();
        let goal = format!("{}\n{}", self.job.context.goal, self.goal);
        let take =
            move |choices: &Choices, folder: &Path| Seal::take(folder, choices.clone(), &lines, &goal, &tracked, since);
        aside(&self.job.choices(), folder, take).await
    }
}

/// Reads a whole tree off the run's thread, which other parts share.
async fn aside<With: Clone + Send + 'static, T: Send + 'static>(
    with: &With,
    folder: &Path,
    read: impl FnOnce(&With, &Path) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (with, folder) = (with.clone(), folder.to_owned());
    run_blocking(move || read(&with, &folder)).await?
}
