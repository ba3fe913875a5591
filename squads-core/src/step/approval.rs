//! Waits for a person to agree to a call, while the rest of the run goes on.
//!
//! What the call would do is looked at again before it is made. If that is not what the person saw, they are asked anew.

use std::path::Path;
use std::time::Duration;

use super::Run;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::approval::{self, Approval, Asker, Decision, Wish};
use crate::store::files;

const POLL: Duration = Duration::from_millis(100);
const LINES_AT_A_PROMPT: usize = 200;

impl Run {
    /// Waits, between steps, for a person to let `agent` pass on the files `outputs`. A refusal is a failure.
    ///
    /// Runs that ask about the same `matter` share one request, so an answer given to one holds for the next.
    pub(crate) async fn approval(&self, key: &str, matter: &str, agent: &str, outputs: &[String]) -> Result<()> {
        let _working = self.count_as_working(1);
        let decide = async || {
            let (decided, _) =
                self.decision_on(key, agent, Wish::PassOn { matter, outputs }, self.store().root()).await?;
            Ok((decided.refusal(), decided.id))
        };
        let (refusal, id) = self.effect(key, decide).await?;
        approval::forget(self.store(), &id);
        refusal.map_or(Ok(()), |refusal| Err(Error::failed(refusal)))
    }

    /// What a person says to `call`: at a prompt, or by `approve` or `deny` from anywhere.
    ///
    /// With nobody at a prompt, it waits as long as other work goes on, and then ends the run as waiting.
    /// While the lock is held, no other agent's git changes what was approved.
    pub(super) async fn decision(
        &self,
        key: &str,
        agent: &str,
        call: &[String],
        folder: &Path,
    ) -> Result<(Approval, files::Lock)> {
        self.decision_on(key, agent, Wish::Run { call }, folder).await
    }

    /// Waits until no other agent in the workspace is running git.
    pub(super) async fn lock_git(&self) -> Result<files::Lock> {
        files::lock_in_turn(&self.store().writable_state("git.lock")?).await
    }

    async fn decision_on(
        &self,
        key: &str,
        agent: &str,
        wish: Wish<'_>,
        folder: &Path,
    ) -> Result<(Approval, files::Lock)> {
        let store = self.store();
        loop {
            let lock = self.lock_git().await?;
            let (asked, has_drifted) = approval::ask(store, Asker { run: self.id(), key, agent, folder }, wish).await?;
            if asked.decision.is_some() {
                return Ok((asked, lock));
            }
            // Nobody could answer for a scratch copy, and its work must not reach outside it.
            if store.origin() != store.root() {
                let denied =
                    approval::decide(store, &asked.id, Decision::Denied, Some("this is only a trial".to_owned()));
                return denied.map(|denied| (denied, lock));
            }
            drop(lock);
            if has_drifted {
                self.notice(format!("{agent} asks again to {}, since what that would do has changed", asked.action));
            }
            self.await_answer(key, &asked).await?;
        }
    }

    async fn await_answer(&self, key: &str, asked: &Approval) -> Result<()> {
        let (store, Approval { id, agent, action, command, .. }) = (self.store(), asked);
        let _idle = self.count_as_working(-1);
        let at_the_prompt = async {
            if !self.options.interactive {
                return self.notice(format!("{agent} asks to {action}: `squads approve {id}` or `squads deny {id}`"));
            }
            if let Some(answer) = self.link.ask(key, question(asked)).await {
                let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
                // A decision made elsewhere in the meantime stands.
                approval::decide(store, id, if is_yes { Decision::Approved } else { Decision::Denied }, None).ok();
            }
        };
        let mut at_the_prompt = std::pin::pin!(futures::future::maybe_done(at_the_prompt));
        loop {
            let is_unattended = tokio::time::timeout(POLL, at_the_prompt.as_mut()).await.is_ok();
            if approval::read(store, id)?.decision.is_some() {
                return Ok(());
            }
            if is_unattended {
                tokio::time::sleep(POLL).await;
            }
            if is_unattended && !self.is_busy() {
                let first = if command.is_none() {
                    "read it, and edit it if you like"
                } else {
                    "`squads approvals` shows what it would do"
                };
                let hint =
                    format!("{first}; `squads approve {id}` or `squads deny {id}`, then `squads resume {}`", self.id());
                return Err(
                    Error::new(ErrorKind::Waiting, format!("{agent} waits for approval to {action}")).with_hint(hint)
                );
            }
        }
    }
}

fn question(Approval { agent, action, command, folder, branch, diff, .. }: &Approval) -> String {
    let Some(command) = command else {
        return format!("{agent} asks to {action}, which you may edit first. Approve? [y/N]");
    };
    let mut lines = diff.as_deref().unwrap_or_default().lines();
    let shown: String = lines.by_ref().take(LINES_AT_A_PROMPT).flat_map(|line| [line, "\n"]).collect();
    let more = if lines.next().is_some() { "… `squads approvals` shows the rest.\n" } else { "" };
    let branch = branch.as_ref().map(|branch| format!(", on {branch}")).unwrap_or_default();
    format!("{shown}{more}\n{agent} asks to run this in {folder}{branch}:\n\n    {command}\n\nAllow it? [y/N]")
        .trim_start()
        .to_owned()
}
