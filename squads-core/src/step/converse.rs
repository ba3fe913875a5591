//! The conversation of one step: replies, the tools that they call, and answers that go back.
//!
//! Each reply, tool result and check is journaled under the reply's number, so a resumed step has the
//! same conversation again, and pays only for what follows it.

use super::call::Screened;
use super::mcp::is_queued;
use super::turn::Turn;
use super::{Event, Thread};
use crate::error::{Error, ErrorCode, ErrorKind, Result};
use crate::model::value_of;
use crate::parse::markers::{self, TurnEnd};
use crate::parse::reasoning::without_reasoning;
use crate::parse::text_calls::is_call_as_text;
use crate::provider::{Failure, Message, Remedy, Reply, Speaker, Spent};
use crate::tools;

const DEFAULT_TURNS: usize = 40;
const DEFAULT_CHECK_RETRIES: u32 = 2;
/// How often an answer that is no answer is asked for again.
const MOST_SLIPS: u32 = 2;
/// So many turns before its limit, a model is told of it.
const WARNING_TURNS: usize = 3;
const SUM_UP: &str =
    "You have no turn left, so call no tool. Say what you have done, what is left, and what to do next.";

impl Turn<'_> {
    /// Goes on until there is an answer that passes its checks.
    pub async fn converse(&mut self) -> Result<String> {
        let most_turns = self.agent.max_turns.or(self.run.store().settings.max_turns).unwrap_or(DEFAULT_TURNS);
        let (agent, mut slips) = (self.spec.agent.clone(), MOST_SLIPS);
        let mut retries = self.agent.checks.retries.unwrap_or(DEFAULT_CHECK_RETRIES);
        let earlier = self.thread.as_ref().map_or(0, Thread::length).max(self.last_numbered_call());
        for number in 1..=most_turns {
            let left = most_turns - number + 1;
            if number > 1 && left == WARNING_TURNS.min(most_turns - 1) {
                self.remark(&format!("Turns left, this one included: {left}. Finish what matters most, and answer."));
                self.run.notice(format!("{agent} is near its limit of {most_turns} turns"));
            }
            let mut screened = self.whole_reply(&self.reply_key(number)).await?;
            if !screened.reply.tool_calls.iter().all(is_queued) {
                for (call, index) in
                    screened.reply.tool_calls.iter_mut().zip(1..).filter(|(call, _)| call.id.is_empty())
                {
                    (call.id, screened.reply.provider_turn) = (format!("call-{}-{index}", earlier + number), None);
                }
                self.note_facts_in(&screened);
                let results = self.use_tools(number, &screened).await?;
                let Reply { text, tool_calls, provider_turn, .. } = screened.reply;
                let answers = tool_calls.iter().zip(results).map(|(call, result)| Message {
                    tool_call_id: Some(call.id.clone()),
                    attachments: result.attachments,
                    ..Message::new(Speaker::Tool, result.output.text)
                });
                let answers: Vec<Message> = answers.collect();
                let start = self.request.messages.len();
                self.request.messages.push(Message {
                    tool_calls,
                    provider_turn,
                    ..Message::new(Speaker::Assistant, text)
                });
                self.request.messages.extend(answers);
                self.keep_round(start);
                continue;
            }
            let text = without_reasoning(&screened.reply.text).into_owned();
            if text.trim().is_empty() {
                return Err(Error::failed(format!("{agent} gave an empty answer"))
                    .with_hint("try again, or try another model")
                    .with_code(ErrorCode::EmptyAnswer));
            }
            // A vendor's command has answered already, and these are the calls that it left for a person.
            let failed_call =
                self.use_tools(number, &screened).await?.into_iter().map(|it| it.output).find(|it| it.is_error);
            let objection = match (failed_call, self.slip_in(&text, &screened)) {
                (Some(result), _) => {
                    format!("A command that you queued did not succeed: {}\n\nAnswer again.", result.text)
                }
                (None, Some((error, advice))) => {
                    self.run.notice(error.message());
                    slips = slips.checked_sub(1).ok_or(error)?;
                    advice
                }
                (None, None) => {
                    let Some(fault) = self.fault_in(&text, number).await? else {
                        return self.with_known_status(text).await;
                    };
                    let failed = || Error::failed(format!("the answer of {agent} failed its check: {fault}"));
                    retries = retries.checked_sub(1).ok_or_else(failed)?;
                    if self.agent.checks.escalate {
                        self.escalate().await?;
                    }
                    format!("That answer failed a check: {fault}\n\nGive the whole answer again, corrected.")
                }
            };
            if let Some(caller) = &mut self.for_caller {
                caller.hear(&text);
            }
            let answer =
                Message { provider_turn: screened.reply.provider_turn, ..Message::new(Speaker::Assistant, text) };
            self.request.messages.extend([answer, Message::new(Speaker::User, objection)]);
        }
        Err(self.out_of_turns(most_turns).await?)
    }

    /// The highest number in the ids that squads has given to the conversation's calls. Services refuse an id twice.
    fn last_numbered_call(&self) -> usize {
        let calls = self.request.messages.iter().flat_map(|message| &message.tool_calls);
        let numbers = calls.filter_map(|call| call.id.strip_prefix("call-")?.split_once('-')?.0.parse::<u16>().ok());
        numbers.max().map_or(0, usize::from)
    }

    /// `answer`, followed by a status that can be read if its own cannot and the model gives one when asked.
    async fn with_known_status(&mut self, answer: String) -> Result<String> {
        let Some(TurnEnd::Unknown(status)) = self.reads_status.then(|| markers::turn_end(&answer)).flatten() else {
            return Ok(answer);
        };
        let question = format!(
            "`{status}` is not a status that can be read. Reply with one line: `## STATUS: ` and DONE, CONTINUE, \
             FAILED, or BLOCKED and the reason."
        );
        self.request
            .messages
            .extend([Message::new(Speaker::Assistant, &answer), Message::new(Speaker::User, question)]);
        let said = match self.whole_reply(&format!("{}#status", self.summary.key)).await {
            Err(error) if error.kind() == ErrorKind::Failed => return Ok(answer),
            screened => screened?.reply.text,
        };
        let status = match markers::turn_end(&without_reasoning(&said)) {
            Some(TurnEnd::Done) => "DONE".to_owned(),
            Some(TurnEnd::Continue) => "CONTINUE".to_owned(),
            Some(TurnEnd::Blocked(reason)) => format!("BLOCKED {reason}"),
            _ => return Ok(answer),
        };
        Ok(format!("{answer}\n\n## STATUS: {status}"))
    }

    /// Why `text` cannot be passed on as an answer, with what the model is told.
    fn slip_in(&self, text: &str, Screened { keys_in_text, .. }: &Screened) -> Option<(Error, String)> {
        let agent = &self.spec.agent;
        if !keys_in_text.is_empty() {
            let secret = value_of(keys_in_text);
            let error = Error::failed(format!("the answer of {agent} was refused, since it holds {secret}"))
                .with_hint("if that is no secret, give the variable a name with no word such as KEY or TOKEN");
            return Some((
                error,
                format!("That answer holds {secret}, which is a secret. Give it again without that."),
            ));
        }
        if self.leaves_caller_nothing(text) {
            let error = Error::failed(format!("{agent} gave only markers, and no answer"))
                .with_hint("try again, or try another model")
                .with_code(ErrorCode::EmptyAnswer);
            let advice = "The user sees nothing from your first marker on, so that was no answer, and none of it was \
                kept. Write your answer to the user first, and then the markers again.";
            return Some((error, advice.to_owned()));
        }
        let offered = self.request.tools.iter().map(|tool| tool.name.as_str());
        is_call_as_text(text, &Vec::from_iter(offered.chain(tools::names().map(|name| -> &str { name })))).then(|| {
            let error = Error::failed(format!("{agent} wrote a call of a tool as text, so nothing was called"))
                .with_hint("use a model and a server that can call tools; llama.cpp needs --jinja");
            let advice = match self.request.tools.is_empty() && !self.is_session() {
                true => "You have no tools here, so that call did nothing. Answer without any.",
                false => "That call was only text, so nothing happened. Make it as a real call of the tool, or answer.",
            };
            (error, advice.to_owned())
        })
    }

    /// The stop at the limit, with the model's own account. That is no turn: with a higher limit, work goes on before it.
    async fn out_of_turns(&mut self, most_turns: usize) -> Result<Error> {
        let mut account = String::new();
        if self.has_used_tools() {
            self.remark(SUM_UP);
            match self.whole_reply(&format!("{}#summary-{most_turns}", self.summary.key)).await {
                Ok(screened) => {
                    let text = without_reasoning(&screened.reply.text);
                    account.extend(self.slip_in(&text, &screened).is_none().then_some(text));
                }
                Err(error) if error.kind() == ErrorKind::Io => return Err(error),
                Err(_) => {}
            }
        }
        let (kind, hint) = match self.fails_at_max_turns {
            true => (ErrorKind::Failed, "give it a smaller task, or raise `max_turns` in its file"),
            false => (ErrorKind::Budget, "raise `max_turns` in its file or in the settings, and resume the run"),
        };
        let error = Error::new(kind, format!("{} had not finished after {most_turns} turns", self.spec.agent));
        Ok(error.with_hint(hint).with_code(ErrorCode::MaxTurns).with_unfinished(account))
    }

    /// Adds to the last message, since some services take no message of the user's straight after a tool's.
    fn remark(&mut self, words: &str) {
        if let Some(last) = self.request.messages.last_mut() {
            last.content += &format!("\n\n[{words}]");
        }
    }

    /// The reply under `key`, once whatever can be mended about its request has been.
    async fn whole_reply(&mut self, key: &str) -> Result<Screened> {
        let (is_replayed, mut has_shortened, mut slips) = (self.run.journal.can_replay(key), false, MOST_SLIPS);
        self.replay_cuts(key)?;
        let screened = loop {
            if !is_replayed {
                self.make_room(key).await?;
            }
            match self.reply(key).await {
                Ok(screened) => break screened,
                Err(Failure {
                    error, remedy: Remedy::None | Remedy::Shorten { .. }, spent: Spent::Nothing, ..
                }) if error.kind() == ErrorKind::Failed
                    && error.code().is_none()
                    && self.withdraw_tools_files(&error) => {}
                Err(Failure { remedy: Remedy::Shorten { window }, .. }) if !has_shortened => {
                    has_shortened = true;
                    self.lower_room(window);
                }
                Err(Failure { error, .. }) if error.code() == Some(ErrorCode::GarbledCall) && slips > 0 => {
                    slips -= 1;
                    let reason = self.run.store().secrets.redact(error.message()).into_owned();
                    self.remark(&format!("Your last turn was lost, so make your call again, or answer. {reason}"));
                    self.run.link.emit(Event::Retry { key: self.summary.key.clone(), reason, seconds: 0.0 });
                }
                Err(failure) if self.is_refusal_of_tools(&failure) => {
                    self.go_without_tools("its server does not take them")
                        .map_err(|error| failure.error.with_hint(error.hint().unwrap_or_default()))?;
                    self.run
                        .shared
                        .toolless
                        .borrow_mut()
                        .insert((self.summary.provider.clone(), self.request.model.clone()));
                }
                Err(failure) if self.fall_back(&failure).await => {}
                Err(failure) => return Err(self.run.note_refusal(&self.summary.provider, failure)),
            }
        };
        let agent = &self.spec.agent;
        if screened.reply.cut_off {
            return Err(Error::failed(format!("the answer of {agent} was cut off at its output limit"))
                .with_hint("ask for less or for less effort, or raise `max_output_tokens` for the run or in .squads/config.yml")
                .with_code(ErrorCode::CutOff));
        }
        if !is_replayed && self.request.tools.is_empty() && !screened.reply.tool_calls.iter().all(is_queued) {
            return Err(Error::failed(format!("{agent} called a tool that it was not given")));
        }
        Ok(screened)
    }
}
