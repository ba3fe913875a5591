//! The conversation of one step: replies, the tools that they call, and answers that go back.
//!
//! Each reply, tool result and check is journaled under the reply's number, so a resumed step has the
//! same conversation again, and pays only for what follows it.

use super::mcp::is_queued;
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::provider::{Failure, Message, Remedy, Reply, Speaker};

const DEFAULT_TURNS: usize = 40;
const DEFAULT_CHECK_RETRIES: u32 = 2;

impl Turn<'_> {
    /// Goes on until there is an answer that passes its checks.
    pub async fn converse(&mut self) -> Result<String> {
        let most_turns = self.agent.max_turns.or(self.run.store().settings.max_turns).unwrap_or(DEFAULT_TURNS);
        let (agent, mut retries) =
            (self.spec.agent.clone(), self.agent.checks.retries.unwrap_or(DEFAULT_CHECK_RETRIES));
        for number in 1..=most_turns {
            let Reply { text, mut tool_calls, .. } = self.whole_reply(number).await?;
            if !tool_calls.iter().all(is_queued) {
                if number == most_turns {
                    break;
                }
                for (call, index) in tool_calls.iter_mut().zip(1..).filter(|(call, _)| call.id.is_empty()) {
                    call.id = format!("call-{number}-{index}");
                }
                let results = self.use_tools(number, &tool_calls).await?;
                let answers = tool_calls.iter().zip(results).map(|(call, result)| Message {
                    tool_call_id: Some(call.id.clone()),
                    ..Message::new(Speaker::Tool, result.text)
                });
                let answers: Vec<Message> = answers.collect();
                self.request.messages.push(Message { tool_calls, ..Message::new(Speaker::Assistant, text) });
                self.request.messages.extend(answers);
                continue;
            }
            let text = without_thinking(&text).to_owned();
            if text.trim().is_empty() {
                return Err(
                    Error::failed(format!("{agent} gave an empty answer")).with_hint("try again, or try another model")
                );
            }
            // A vendor's command has answered already, and these are the calls that it left for a person.
            let objection = match self.use_tools(number, &tool_calls).await?.into_iter().find(|result| result.is_error)
            {
                Some(result) => format!("A command that you queued did not succeed: {}\n\nAnswer again.", result.text),
                None => {
                    let Some(fault) = self.fault_in(&text, number).await? else { return Ok(text) };
                    let failed = || Error::failed(format!("the answer of {agent} failed its check: {fault}"));
                    retries = retries.checked_sub(1).ok_or_else(failed)?;
                    if self.agent.checks.escalate {
                        self.escalate().await?;
                    }
                    format!("That answer failed a check: {fault}\n\nGive the whole answer again, corrected.")
                }
            };
            self.request
                .messages
                .extend([Message::new(Speaker::Assistant, text), Message::new(Speaker::User, objection)]);
        }
        Err(Error::failed(format!("{agent} had not finished after {most_turns} turns"))
            .with_hint("give it a smaller task, or raise `max_turns` in its file"))
    }

    /// The `number`th reply, once whatever can be mended about its request has been.
    async fn whole_reply(&mut self, number: usize) -> Result<Reply> {
        let (is_replayed, mut has_shortened) = (self.run.journal.can_replay(&self.reply_key(number)), false);
        let reply = loop {
            if !is_replayed {
                self.make_room()?;
            }
            match self.reply(number).await {
                Ok(reply) => break reply,
                Err(Failure { remedy: Remedy::Shorten { window }, .. }) if !has_shortened => {
                    has_shortened = true;
                    self.lower_room(window);
                }
                Err(failure) if self.is_refusal_of_tools(&failure) => {
                    self.go_without_tools("its server does not take them")
                        .map_err(|error| failure.error.with_hint(error.hint().unwrap_or_default()))?;
                    self.run.toolless.borrow_mut().insert((self.summary.provider.clone(), self.request.model.clone()));
                }
                Err(failure) if self.fall_back(&failure).await => {}
                Err(failure) => return Err(failure.error),
            }
        };
        let agent = &self.spec.agent;
        if reply.cut_off {
            return Err(Error::failed(format!("the answer of {agent} was cut off at its output limit"))
                .with_hint("ask for less, or raise `max_output_tokens` in .squads/config.yml and the budget"));
        }
        if !is_replayed && self.request.tools.is_empty() && !reply.tool_calls.iter().all(is_queued) {
            return Err(Error::failed(format!("{agent} called a tool that it was not given")));
        }
        Ok(reply)
    }
}

/// Many servers leave a model's reasoning at the start of its text. One that never ends its reasoning has not answered.
fn without_thinking(reply: &str) -> &str {
    let Some(thinking) = reply.trim_start().strip_prefix("<think>") else { return reply };
    thinking.split_once("</think>").map_or("", |(_, answer)| answer.trim_start())
}
