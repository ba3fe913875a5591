//! What a finished step does to mail and the task board.
//!
//! The reply's markers are acted on first, and only then is the mail that it answers marked as
//! read. So a crash in between shows a message again, and never loses what it led to.

use super::Run;
use super::turn::Turn;
use crate::context::Context;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Agent, HUMAN, MailPriority};
use crate::ops::{MailSend, Operation, Scope, TaskAdd, TaskBlock, TaskClaim, TaskDone};
use crate::parse::markers;
use crate::parse::reply_actions::{self, ReplyAction};
use crate::policy::Capability;
use crate::store::new_mail_id;

/// Far above what one turn has to say, and low enough that a model which repeats itself floods nobody.
const MOST_ACTIONS: usize = 50;

impl Turn<'_> {
    pub(super) async fn apply_reply_actions(&self, prompt: &Context, answer: &str) -> Result<()> {
        let (run, address) = (self.run, self.agent.address());
        if self.summary.error.is_some() || !run.remembers() {
            return Ok(());
        }
        let mut actions = reply_actions::actions(answer);
        actions.dedup();
        if !actions.is_empty() && !self.request.session.policy.allows(Capability::Workspace) {
            run.notice(format!("{address} may not use mail or the task board; add `squads` to its `tools`"));
            actions.clear();
        }
        if actions.len() > MOST_ACTIONS {
            run.notice(format!("{address} set {} markers, and only the first {MOST_ACTIONS} count", actions.len()));
        }
        let (mut refusals, mut has_handed_on) = (Vec::new(), self.has_handed_on_by_tool());
        for (action, number) in actions.into_iter().zip(1..=MOST_ACTIONS) {
            let hands_on = matches!(action, ReplyAction::Mail { .. } | ReplyAction::Add { .. });
            match run.action(&format!("{}#errand-{number}", self.summary.key), &self.agent, action).await? {
                Some(refusal) => refusals.push(format!("a marker of {address} had no effect: {refusal}")),
                None => has_handed_on |= hands_on,
            }
        }
        refusals.iter().for_each(|refusal| run.notice(refusal));
        let is_blocked = markers::turn_end(answer).is_some_and(|end| end.falls_short());
        if self.answers_mail && (is_blocked || !has_handed_on) {
            self.tell_a_person(prompt, answer, &refusals, is_blocked || !refusals.is_empty()).await?;
        }
        run.store().mailbox().mark_shown(&self.agent, prompt)
    }

    fn has_handed_on_by_tool(&self) -> bool {
        let calls = self.request.messages.iter().flat_map(|message| &message.tool_calls);
        let mut names = calls.map(|call| call.arguments["operation"].as_str().unwrap_or(&call.name));
        names.any(|name| name == MailSend::NAME || name == TaskAdd::NAME)
    }

    /// Mails `answer` to a person, if it is to a person's mail, or if the agent `is_stuck` with anybody's.
    async fn tell_a_person(&self, prompt: &Context, answer: &str, refusals: &[String], is_stuck: bool) -> Result<()> {
        let (run, store, key) = (self.run, self.run.store(), &self.summary.key);
        let find_subject = async || {
            let mut unread = store.mailbox().unread(&self.agent.address())?;
            unread.retain(|envelope| prompt.text.contains(&envelope.id));
            let mut shown = unread.iter().filter_map(|envelope| store.mailbox().open(envelope).ok().flatten());
            Ok(shown.find(|mail| is_stuck || !mail.by_agent).map(|mail| format!("Re: {}", mail.subject)))
        };
        let Some(subject) = run.effect(&format!("{key}#unanswered"), find_subject).await? else { return Ok(()) };
        let text = refusals.iter().fold(answer.to_owned(), |text, refusal| format!("{text}\n\n({refusal})"));
        let mail = ReplyAction::Mail { to: HUMAN.to_owned(), subject, priority: MailPriority::Normal, text };
        run.action(&format!("{key}#errand-answer"), &self.agent, mail).await?.inspect(|refusal| run.notice(refusal));
        Ok(())
    }
}

impl Run {
    /// Does what a marker asks, or says why not. The id of what it makes is journaled first, so a repeat finds it.
    async fn action(&self, key: &str, agent: &Agent, action: ReplyAction) -> Result<Option<String>> {
        let (store, id_key) = (self.store(), format!("{key}-id"));
        let new_id = match action {
            ReplyAction::Mail { .. } => self.effect(&id_key, async || Ok(new_mail_id())).await?,
            ReplyAction::Add { .. } => self.effect(&id_key, async || store.task_board().new_id()).await?,
            _ => String::new(),
        };
        let scope = &Scope { store, caller: Some(agent), run: Some(self.id()) };
        self.effect(key, async || {
            let done = match action {
                ReplyAction::Mail { to, subject, priority, text } => {
                    MailSend { to, subject, priority, text, ..MailSend::default() }.apply_once(scope, new_id).map(drop)
                }
                ReplyAction::Add { to, title, text } => {
                    TaskAdd { to, title, text, ..TaskAdd::default() }.apply_once(scope, || Ok(new_id)).map(drop)
                }
                ReplyAction::Claim { id } => TaskClaim { id, ..TaskClaim::default() }.apply(scope).map(drop),
                ReplyAction::Done { id, note } => TaskDone { id, note, by: None }.apply(scope).map(drop),
                ReplyAction::Block { id, reason } => TaskBlock { id, reason, by: None }.apply(scope).map(drop),
                ReplyAction::Unclear(line) => {
                    Err(Error::usage(format!("`{line}` is not in the form that was asked for")))
                }
            };
            match done {
                Err(error) if error.kind() == ErrorKind::Io => Err(error),
                done => Ok(done.err().map(|refusal| refusal.message().to_owned())),
            }
        })
        .await
    }
}
