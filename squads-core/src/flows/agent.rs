//! An agent that works by itself: what it is told, and what its caller gets.

use std::collections::HashSet;

use serde_json::Value;

use super::mail::step_with_mail;
use super::squad::RunDetails;
use crate::flow::{Outcome, Recall, ReplyFormat, Run, Step};
use crate::parse::markers;
use crate::parse::schema::json_in;
use crate::provider::{Message, Speaker};
use crate::{Error, Result};

const DEFAULT_TASK: &str =
    "Do the most valuable next piece of work for your role, given the priorities and your memory.";
/// The task layer where the task itself is the last message of a conversation.
const GO_ON: &str = "A conversation follows. Answer its latest message.";

/// The task, or what to do with none.
pub fn solo_task(task: Option<&str>) -> &str {
    task.map(str::trim).filter(|task| !task.is_empty()).unwrap_or(DEFAULT_TASK)
}

pub fn solo_step(agent: &str, task: Option<&str>, format: ReplyFormat) -> Step {
    let notes = if format.memory { "\n\n## MEMORY\nThis would be added to its state.md." } else { "" };
    let status = if format.status { "\n\n## STATUS: DONE" } else { "" };
    let rehearsal = format!("This is where {agent} would answer.{notes}{status}");
    let step = Step::new(agent, agent, solo_task(task));
    Step { format, recall: Recall::of(task), reads_status: format.status, rehearsal: Some(rehearsal), ..step }
}

/// One turn of an agent, which may be the next in a conversation.
pub struct Solo<'a> {
    pub agent: &'a str,
    pub task: Option<&'a str>,
    pub history: &'a [Message],
    pub output_schema: Option<&'a Value>,
}

impl Solo<'_> {
    pub async fn play(self, run: &Run) -> Result<Outcome<RunDetails>> {
        let Self { agent: address, task, history, output_schema } = self;
        let (_, agent) = run.store().definitions().agent(address)?;
        let format =
            if output_schema.is_some() { ReplyFormat::default() } else { ReplyFormat::solo(&agent, run.remembers()) };
        let words = Message { attachments: run.attachments()?, ..Message::new(Speaker::User, solo_task(task)) };
        let mut messages = [history, &[words]].concat();
        let mut step =
            Step { output_schema: output_schema.cloned(), answers_caller: true, ..solo_step(address, task, format) };
        if !history.is_empty() {
            task.ok_or_else(|| Error::usage("a `history` needs a `task`").with_hint("give the user's next words"))?;
            check_calls(&messages)?;
            (step.task, step.conversation) = (GO_ON.to_owned(), messages.clone());
        }
        run.open_conversation(&step.key, messages.clone());
        let answer = step_with_mail(run, step).await?;
        run.remember(&answer, task.unwrap_or("Work on priorities")).await?;

        let format = format.read_for(&agent);
        let mut outcome = outcome_of(&answer.text, address, format);
        if let Ok((value, json)) = json_in(&answer.text)
            && (output_schema.is_some() || agent.checks.schema.is_some())
            && outcome.error.is_none()
        {
            outcome.value = value;
            if output_schema.is_some() || agent.answers_in_json() {
                json.clone_into(&mut outcome.output);
            }
        }
        messages.extend(answer.rounds.into_iter().chain([Message::new(Speaker::Assistant, &outcome.output)]));
        let details = RunDetails { continues: format.status && markers::leaves_work(&answer.text), files: Vec::new() };
        Ok(Outcome { messages, ..outcome }.with(details))
    }
}

/// What `reply` comes to, with no marker in its output.
pub fn outcome_of<T>(reply: &str, agent: &str, format: ReplyFormat) -> Outcome<T> {
    let output = format.strip(reply);
    match format.status {
        true => Outcome { output, ..Outcome::by_status(reply, agent) },
        false => Outcome::done(output),
    }
}

/// Services refuse a call with no result and a result with no call, in words that do not say where.
fn check_calls(messages: &[Message]) -> Result<()> {
    let mut open = HashSet::new();
    for (message, number) in messages.iter().zip(1..) {
        let fault = match message.role {
            Speaker::Tool if message.tool_call_id.as_ref().is_some_and(|id| open.remove(id)) => continue,
            Speaker::Tool => format!("its message {number} is the result of no call"),
            _ if !open.is_empty() => format!("a call before its message {number} has no result"),
            _ => {
                open.extend(message.tool_calls.iter().map(|call| &call.id));
                continue;
            }
        };
        return Err(Error::usage(format!("`history` is not whole: {fault}"))
            .with_hint("pass the `messages` of the last result, and cut them only before a message of the user's"));
    }
    Ok(())
}
