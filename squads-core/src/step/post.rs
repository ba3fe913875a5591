//! What a finished step does to mail and the task board.
//!
//! The reply's markers are acted on first, and only then is the mail that it answers marked as
//! read. So a crash in between shows a message again, and never loses what it led to.

use super::Run;
use super::turn::Turn;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::model::Agent;
use crate::ops::{MailSend, Operation, Scope, TaskAdd, TaskBlock, TaskClaim, TaskDone};
use crate::parse::post::{self, Errand};
use crate::policy::Capability;
use crate::store::new_mail_id;

/// Far above what one turn has to say, and low enough that a model which repeats itself floods nobody.
const MOST_ERRANDS: usize = 50;

impl Turn<'_> {
    pub(super) async fn correspond(&self, prompt: &Context, answer: &str) -> Result<()> {
        let (run, address) = (self.run, self.agent.address());
        if self.summary.error.is_some() || !run.remembers() {
            return Ok(());
        }
        let mut errands = post::errands(answer);
        errands.dedup();
        if !errands.is_empty() && !self.request.session.policy.allows(Capability::Workspace) {
            run.notice(format!("{address} may not use mail or the task board; add `squads` to its `tools`"));
            errands.clear();
        }
        if errands.len() > MOST_ERRANDS {
            run.notice(format!("{address} set {} markers, and only the first {MOST_ERRANDS} count", errands.len()));
        }
        for (errand, number) in errands.into_iter().zip(1..=MOST_ERRANDS) {
            let key = format!("{}#errand-{number}", self.summary.key);
            if let Some(refusal) = run.errand(&key, &self.agent, errand).await? {
                run.notice(format!("a marker of {address} had no effect: {refusal}"));
            }
        }
        run.store().mark_shown(&self.agent, prompt)
    }
}

impl Run {
    /// Does what a marker asks, or says why not. The id of what it makes is journaled first, so a repeat finds it.
    async fn errand(&self, key: &str, agent: &Agent, errand: Errand) -> Result<Option<String>> {
        let (store, id_key) = (self.store(), format!("{key}-id"));
        let new_id = match errand {
            Errand::Mail { .. } => self.effect(&id_key, async || Ok(new_mail_id())).await?,
            Errand::Add { .. } => self.effect(&id_key, async || store.new_task_id()).await?,
            _ => String::new(),
        };
        let scope = &Scope { store, caller: Some(agent), run: Some(self.id()) };
        self.effect(key, async || {
            let done = match errand {
                Errand::Mail { to, subject, priority, text } => {
                    MailSend { to, subject, priority, text, ..MailSend::default() }.apply_once(scope, new_id).map(drop)
                }
                Errand::Add { to, title, text } => {
                    TaskAdd { to, title, text, ..TaskAdd::default() }.apply_once(scope, || Ok(new_id)).map(drop)
                }
                Errand::Claim { id } => TaskClaim { id, ..TaskClaim::default() }.apply(scope).map(drop),
                Errand::Done { id, note } => TaskDone { id, note, by: None }.apply(scope).map(drop),
                Errand::Block { id, reason } => TaskBlock { id, reason, by: None }.apply(scope).map(drop),
                Errand::Unclear(line) => Err(Error::usage(format!("`{line}` is not in the form that was asked for"))),
            };
            match done {
                Err(error) if error.kind() == ErrorKind::Io => Err(error),
                done => Ok(done.err().map(|refusal| refusal.message().to_owned())),
            }
        })
        .await
    }
}
