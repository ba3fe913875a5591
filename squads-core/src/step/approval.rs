//! Waits for a person to agree to a call, while the rest of the run goes on.

use std::path::Path;
use std::time::Duration;

use super::Run;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::approval::{self, Approval, Decision, Wish};

const POLL: Duration = Duration::from_millis(100);

impl Run {
    /// Waits, between steps, for a person to let `agent` pass on `outputs`. A refusal is a failure.
    ///
    /// Runs that ask about the same `matter` share one request, so an answer given to one holds for the next.
    pub(crate) async fn approval(&self, key: &str, matter: &str, agent: &str, outputs: String) -> Result<()> {
        let _working = self.shift_working(1);
        let decide = async || {
            self.decision_on(matter, key, agent, Wish::PassOn { outputs }, self.store().root())
                .await
                .map(|it| (it.refusal(), it.id))
        };
        let (refusal, id) = self.effect(key, decide).await?;
        approval::forget(self.store(), &id);
        refusal.map_or(Ok(()), |refusal| Err(Error::failed(refusal)))
    }

    /// What a person says to `command`: at a prompt, or by `approve` or `deny` from anywhere.
    ///
    /// With nobody at a prompt, it waits as long as other work goes on, and then ends the run as waiting.
    pub(super) async fn decision(&self, key: &str, agent: &str, command: String, folder: &Path) -> Result<Approval> {
        self.decision_on(&[self.id(), key].join("\0"), key, agent, Wish::Run { command }, folder).await
    }

    async fn decision_on(&self, matter: &str, key: &str, agent: &str, wish: Wish, folder: &Path) -> Result<Approval> {
        let (run, store) = (self, self.store());
        let asked = approval::ask(store, run.id(), matter, agent, wish, folder)?;
        if asked.decision.is_some() {
            return Ok(asked);
        }
        // Nobody could answer for a scratch copy, and its work must not reach outside it.
        if store.origin() != store.root() {
            return approval::decide(store, &asked.id, Decision::Denied, Some("this is only a trial".to_owned()));
        }
        let Approval { id, agent, action, command, folder, .. } = &asked;
        let _idle = run.shift_working(-1);
        let at_the_prompt = async {
            if !run.options.interactive {
                return run.notice(format!("{agent} asks to {action}: `squads approve {id}` or `squads deny {id}`"));
            }
            let question = match command {
                Some(command) => format!("{agent} asks to run this in {folder}:\n\n    {command}\n\nAllow it? [y/N]"),
                None => format!("{agent} asks to {action}, which you may edit first. Approve? [y/N]"),
            };
            if let Some(answer) = run.link.ask(key, question).await {
                let is_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
                // A decision made elsewhere in the meantime stands.
                approval::decide(store, id, if is_yes { Decision::Approved } else { Decision::Denied }, None).ok();
            }
        };
        let mut at_the_prompt = std::pin::pin!(futures::future::maybe_done(at_the_prompt));
        loop {
            let is_unattended = tokio::time::timeout(POLL, at_the_prompt.as_mut()).await.is_ok();
            let now = approval::read(store, id)?;
            if now.decision.is_some() {
                return Ok(now);
            }
            if is_unattended {
                tokio::time::sleep(POLL).await;
            }
            if is_unattended && !run.is_busy() {
                let first = if command.is_none() { "read it, and edit it if you like; then " } else { "" };
                return Err(Error::new(ErrorKind::Waiting, format!("{agent} waits for approval to {action}"))
                    .with_hint(format!(
                        "{first}`squads approve {id}` or `squads deny {id}`, then `squads resume {}`",
                        run.id()
                    )));
            }
        }
    }
}
