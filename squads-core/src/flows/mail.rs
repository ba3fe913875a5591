//! What an agent's answer does to mail and the task board.
//!
//! The reply's markers are acted on first, and only then is the mail that it answers marked as
//! read. So a crash in between shows a message again, and never loses what it led to.

use crate::flow::{Answer, Run, Step};
use crate::model::{HUMAN, MailPriority};
use crate::ops::{MailSend, Operation, TaskAdd, TaskBlock, TaskClaim, TaskDone};
use crate::parse::markers;
use crate::parse::reply_actions::{self, ReplyAction};
use crate::policy::{Capability, Policy};
use crate::{Error, ErrorKind, Result};

/// Far above what one turn has to say, and low enough that a model which repeats itself floods nobody.
const MOST_ACTIONS: usize = 50;

/// Takes `step`, sends the mail and changes the tasks that its answer asks for, and marks the mail it saw as read.
pub async fn step_with_mail(run: &Run, step: Step) -> Result<Answer> {
    take(run, step, false).await
}

/// The same, and a person gets the answer if it is to their mail and was not handed on, or if the agent is stuck.
pub async fn step_that_replies(run: &Run, step: Step) -> Result<Answer> {
    take(run, step, true).await
}

async fn take(run: &Run, step: Step, replies: bool) -> Result<Answer> {
    let (key, tools, store) = (step.key.clone(), step.tools, run.store());
    let answer = run.step(step).await?;
    let (address, mut actions) = (&answer.summary.agent, reply_actions::actions(&answer.text));
    if !run.remembers() || !store.shares_memory() || store.definitions().agent(address).is_ok_and(|it| !it.1.memory) {
        if actions.iter().any(|action| !matches!(action, ReplyAction::Unclear(_))) {
            run.notice(format!("{address} sent no mail and changed no task, since those need the team's memory"));
        }
        return Ok(answer);
    }
    actions.dedup();
    let policy =
        || store.definitions().agent(address).map(|(squad, agent)| Policy::of(store.settings(), &squad, &agent));
    if !actions.is_empty() && !policy()?.narrowed(tools).allows(Capability::Workspace) {
        run.notice(format!("{address} may not use mail or the task board; add `squads` to its `tools`"));
        actions.clear();
    }
    if actions.len() > MOST_ACTIONS {
        run.notice(format!("{address} set {} markers, and only the first {MOST_ACTIONS} count", actions.len()));
    }
    let mut has_handed_on = answer.summary.tools.iter().any(|name| name == MailSend::NAME || name == TaskAdd::NAME);
    let mut refusals = Vec::new();
    for (action, number) in actions.into_iter().zip(1..=MOST_ACTIONS) {
        let hands_on = matches!(action, ReplyAction::Mail { .. } | ReplyAction::Add { .. });
        match act(run, &format!("{key}#errand-{number}"), address, action).await? {
            Some(refusal) => refusals.push(format!("a marker of {address} had no effect: {refusal}")),
            None => has_handed_on |= hands_on,
        }
    }
    refusals.iter().for_each(|refusal| run.notice(refusal));
    let is_blocked = markers::turn_end(&answer.text).is_some_and(|end| end.falls_short());
    if replies && (is_blocked || !has_handed_on) {
        tell_a_person(run, &key, &answer, &refusals, is_blocked || !refusals.is_empty()).await?;
    }
    store.mailbox().mark_shown(address, &answer.prompt).map(|()| answer)
}

/// Mails `answer` to a person, if it is to a person's mail, or if the agent `is_stuck` with anybody's.
async fn tell_a_person(run: &Run, key: &str, answer: &Answer, refusals: &[String], is_stuck: bool) -> Result<()> {
    let (mailbox, agent) = (run.store().mailbox(), &answer.summary.agent);
    let find_subject = async || {
        let mut unread = mailbox.unread(agent)?;
        unread.retain(|envelope| answer.prompt.text.contains(&envelope.id));
        let mut shown = unread.iter().filter_map(|envelope| mailbox.open(envelope).ok().flatten());
        Ok(shown.find(|mail| is_stuck || !mail.by_agent).map(|mail| format!("Re: {}", mail.subject)))
    };
    let Some(subject) = run.local_effect(&format!("{key}#unanswered"), find_subject).await? else { return Ok(()) };
    let text = refusals.iter().fold(answer.text.clone(), |text, refusal| format!("{text}\n\n({refusal})"));
    let mail = ReplyAction::Mail { to: HUMAN.to_owned(), subject, priority: MailPriority::Normal, text };
    act(run, &format!("{key}#errand-answer"), agent, mail).await?.inspect(|refusal| run.notice(refusal));
    Ok(())
}

/// Does what a marker asks, or says why not.
async fn act(run: &Run, key: &str, agent: &str, action: ReplyAction) -> Result<Option<String>> {
    let call = &format!("{key}/call");
    run.local_effect(key, async || {
        let done = match action {
            ReplyAction::Mail { to, subject, priority, text } => run
                .call_as(agent, call, MailSend { to, subject, priority, text, ..MailSend::default() })
                .await
                .map(drop),
            ReplyAction::Add { to, title, text } => {
                run.call_as(agent, call, TaskAdd { to, title, text, ..TaskAdd::default() }).await.map(drop)
            }
            ReplyAction::Claim { id } => {
                run.call_as(agent, call, TaskClaim { id, ..TaskClaim::default() }).await.map(drop)
            }
            ReplyAction::Done { id, note } => run.call_as(agent, call, TaskDone { id, note, by: None }).await.map(drop),
            ReplyAction::Block { id, reason } => {
                run.call_as(agent, call, TaskBlock { id, reason, by: None }).await.map(drop)
            }
            ReplyAction::Unclear(line) => Err(Error::usage(format!("`{line}` is not in the form that was asked for"))),
        };
        match done {
            Err(error) if error.kind() == ErrorKind::Io => Err(error),
            done => Ok(done.err().map(|refusal| refusal.message().to_owned())),
        }
    })
    .await
}
