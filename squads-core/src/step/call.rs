//! Gets one reply from a provider: within a time-out, with retries, and never twice.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Notify;

use super::Event;
use super::charge::Charge;
use super::mcp::Served;
use super::retry::Retries;
use super::turn::Turn;
use crate::error::{Error, ErrorKind};
use crate::journal::Record;
use crate::model::{Money, Secrets, Usage};
use crate::parse::markers::StrippedStream;
use crate::parse::reasoning::{AnswerStream, without_reasoning};
use crate::provider::{Failure, Remedy, Reply, Spent, Update};
use crate::providers::Refusal;
use crate::threads::{blocking_unless, locked, sleep_while_awake};
use crate::tools::relay::Relay;

/// A server that asks for a longer wait is out of quota in all but name.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

/// A reply as it is journaled: without keys, but with a note of where they were, since those parts are refused.
#[derive(Serialize, Deserialize)]
pub struct Screened {
    #[serde(flatten)]
    pub reply: Reply,
    /// The variables whose keys were in the answer.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub keys_in_text: BTreeSet<String>,
    /// The same for each call of a tool, if any had one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys_in_calls: Vec<BTreeSet<String>>,
}

impl Screened {
    fn of(mut reply: Reply, secrets: &Secrets) -> Self {
        // With a key taken out of it, its signature would be refused.
        reply.provider_turn.take_if(|own| !secrets.keys_in_json(&own.turn).is_empty());
        reply.provider_turn.iter_mut().for_each(|own| own.tokens = reply.usage.unwrap_or_default().output_tokens);
        let mut keys_in_calls =
            Vec::from_iter(reply.tool_calls.iter().map(|call| secrets.keys_in_json(&call.arguments)));
        if keys_in_calls.iter().all(BTreeSet::is_empty) {
            keys_in_calls.clear();
        }
        Self { keys_in_text: secrets.keys_in(&without_reasoning(&reply.text)), keys_in_calls, reply }
    }
}

/// What a call has said while under way.
#[derive(Default)]
struct Streamed {
    answer: AnswerStream,
    /// Text that may be the start of a secret.
    held_back: String,
    has_spoken: bool,
    used: Option<Usage>,
}

impl Turn<'_> {
    /// The reply to the request as it stands, which is journaled under `key`.
    pub async fn reply(&mut self, key: &str) -> Result<Screened, Failure> {
        if let Some(screened) = self.run.journal.replay::<Screened>(key)? {
            self.tally(screened.reply.usage.unwrap_or_default(), screened.reply.cost);
            return Ok(screened);
        }
        if let Some(refusal) = self.run.shared.refusals.borrow().get(&self.summary.provider) {
            return Err(refusal.clone().into());
        }
        let mut retries = Retries {
            max_retries: self.agent.max_retries,
            delay: self.agent.retry_delay_seconds.map(Duration::from_secs),
            has_fallback: self.fallback().is_some(),
            was_reached: self.run.journal.tally().has_used_tokens() || self.summary.usage.total() > 0,
            // A call that is found cancelled has not been tried by this play.
            spare: self.was_left_running(key).into(),
            ..Retries::default()
        };
        let too_little_key = format!("{key}-cut-off");
        let mut too_little: Option<usize> = self.run.journal.replay(&too_little_key)?;
        loop {
            let began = Instant::now();
            self.request.session.patience = retries.patience();
            let (reason, wait) = match self.attempt(key, too_little).await {
                Ok(Some(screened)) => return Ok(screened),
                Ok(None) => {
                    let limit = *too_little.insert(self.request.max_output_tokens);
                    self.run.journal.append(&[Record::Value { key: too_little_key.clone(), value: limit.into() }])?;
                    (format!("the answer was cut off at {limit} tokens, so it gets more"), Duration::ZERO)
                }
                Err(failure) if self.is_refusal_of_tools(&failure) => return Err(failure),
                Err(Failure { error, remedy: Remedy::Retry { after: Some(wait) }, .. })
                    if wait > LONGEST_RETRY_AFTER =>
                {
                    let hint = format!("the provider asks for a wait of {} minutes", wait.as_secs() / 60);
                    return Err(error.with_kind(ErrorKind::Quota).with_hint(hint).into());
                }
                Err(failure) => match retries.wait_after(&failure, began.elapsed()) {
                    Some(wait) => (self.run.store().secrets.redact(failure.error.message()).into_owned(), wait),
                    None if matches!(failure.remedy, Remedy::Retry { .. } | Remedy::Reconnect) => {
                        return Err(Failure { error: failure.error.with_kind(ErrorKind::Unavailable), ..failure });
                    }
                    None => return Err(failure),
                },
            };
            self.run.link.emit(Event::Retry { key: self.summary.key.clone(), reason, seconds: wait.as_secs_f64() });
            tokio::time::sleep(wait).await;
        }
    }

    /// Reserves, calls, journals and settles, in that order, so that no crash hides money that was spent.
    ///
    /// It gives nothing if the reply was cut off and could have more room. The limit is above `too_little`.
    async fn attempt(&mut self, key: &str, too_little: Option<usize>) -> Result<Option<Screened>, Failure> {
        let relay = self.open_relay().await?;
        self.offer_session();
        let window = self.open_window_for_session().await?;
        let adopted = self.issue_ticket(key)?;
        let charge = Charge::reserve(self, adopted, too_little).await?;
        let (usage, cost) = charge.of_failure(Spent::Unknown);
        if !self.request.session.ticket.as_ref().is_some_and(|ticket| ticket.is_sent) {
            self.run.journal.append(&[Record::Hold { key: key.to_owned(), usage, cost }])?;
        }
        let span = self.start_call(key, cost);
        let answered = self.close_call(span.around(self.listen(key, &charge, relay)).await);
        let (usage, cost) = match &answered {
            Ok(reply) => charge.of_reply(reply, self),
            Err(failure) => charge.of_failure(failure.spent),
        };
        self.tally(usage, cost);
        let spend = Record::Spend { key: key.to_owned(), usage, cost };
        let answered = answered.and_then(|reply| self.unless_a_notice(reply, Spent::Known { usage, cost }));
        self.end_call(span, &answered, usage, cost);
        let (mut records, mut answered) = (vec![spend], answered.map(Some));
        if let Ok(reply) = &mut answered {
            reply.iter().flat_map(|it| &it.notices).for_each(|notice| self.run.notice(notice));
            let would_take_more = self.provider.output_limit().is_none_or(|it| it > self.request.max_output_tokens);
            reply.take_if(|reply| reply.cut_off && charge.has_more_room && would_take_more);
        }
        let screened = match answered {
            Ok(Some(reply)) => {
                let screened = Screened::of(Reply { usage: Some(usage), cost, ..reply }, &self.run.store().secrets);
                let value = self.run.redacted(&screened)?;
                let screened = Screened::deserialize(&value).map_err(|error| Error::failed(error.to_string()))?;
                records.push(Record::Value { key: key.to_owned(), value });
                Ok(Some(screened))
            }
            unanswered => unanswered.map(|_| None),
        };
        let (sync, settle) = (self.run.journal.commit(&records)?, charge.settlement(usage, cost));
        blocking_unless(self.is_alone(), move || sync().and_then(|()| settle())).await?;
        self.close_window(window).await;
        screened
    }

    /// Some services and commands give the notice of a limit as if it were the model's answer.
    fn unless_a_notice(&self, reply: Reply, spent: Spent) -> Result<Reply, Failure> {
        // A customer may be told of a limit in the same words, and with no status to tell the two apart.
        let is_for_a_customer = self.for_caller.is_some() && !self.agent.reports_status;
        let is_generated = reply.usage.map_or(self.run.options.own_provider.is_some(), |it| it.output_tokens > 0);
        let is_an_answer = is_for_a_customer && is_generated || !reply.tool_calls.is_empty();
        match Refusal::disguised_as(&reply.text).filter(|_| !is_an_answer) {
            Some(refusal) => {
                Err(refusal.into_failure(&self.summary.provider, "check its key or login").having_spent(spent))
            }
            None => Ok(reply),
        }
    }

    /// Makes the call and passes on what it says, until it ends or runs out of time or money.
    async fn listen(&self, reply_key: &str, charge: &Charge<'_>, relay: Option<Relay>) -> Result<Reply, Failure> {
        let (link, secrets, key) = (&self.run.link, &self.run.store().secrets, &self.summary.key);
        let (journal, notice) = (&*self.run.journal, self.run.notifier());
        let (is_aside, format) = (self.is_aside, self.for_caller.as_ref().map(|it| it.format));
        let gap = Mutex::new(if self.for_caller.as_ref().is_some_and(|it| it.has_spoken) { "\n\n" } else { "" });
        let emit = |mut text: String| {
            if !text.is_empty() && !is_aside {
                text.insert_str(0, std::mem::take(&mut *locked(&gap)));
                journal.add_live(key, &text);
                link.emit(Event::Text { key: key.clone(), text });
            }
        };
        let stripped = Mutex::new(StrippedStream::default());
        let say = |text: String| emit(if format.is_some() { locked(&stripped).push(&text).to_owned() } else { text });
        let (streamed, overspent) = (Mutex::new(Streamed::default()), Notify::new());
        let keep_session = self.session_listener();
        let progress = |update: Update<'_>| {
            keep_session(update);
            let mut streamed = locked(&streamed);
            match update {
                Update::Text(text) => {
                    let text = streamed.answer.push(text);
                    let mut text = secrets.redact(std::mem::take(&mut streamed.held_back) + &text).into_owned();
                    (streamed.held_back, streamed.has_spoken) =
                        (text.split_off(text.len() - secrets.undecided(&text)), true);
                    say(text);
                }
                Update::Tool(name) => {
                    let (name, call, arguments) = (secrets.redact(name).into_owned(), String::new(), Value::Null);
                    link.emit(Event::Tool { key: key.clone(), call, name, arguments });
                }
                Update::Notice(message) => notice(message),
                Update::Session(_) => {}
                Update::Used(usage) => {
                    streamed.used = Some(usage);
                    if charge.is_passed_by(&usage) {
                        overspent.notify_one();
                    }
                }
            }
        };
        let agent = &self.request.agent;
        let served = Served::default();
        let serve = async {
            match &relay {
                Some(relay) => relay.serve(async |request| self.answer_relay(request, reply_key, &served).await).await,
                None => std::future::pending().await,
            }
        };
        let ended = tokio::select! {
            biased;
            answered = self.provider.complete(&self.request, &progress) => Ok(answered),
            () = overspent.notified() => Err(charge.overspent(agent)),
            fatal = serve => Err(fatal),
            () = sleep_while_awake(self.timeout), if !self.provider.is_remote() => Err(Error::too_slow(agent, self.timeout)),
        };
        let streamed = streamed.into_inner().unwrap_or_else(PoisonError::into_inner);
        match ended {
            Ok(Ok(mut reply)) => {
                reply.tool_calls.extend(served.queued.take());
                say(if streamed.has_spoken {
                    streamed.held_back
                } else {
                    secrets.redact(without_reasoning(&reply.text)).into_owned()
                });
                emit(format.map(|format| std::mem::take(&mut *locked(&stripped)).finish(format)).unwrap_or_default());
                Ok(reply)
            }
            Ok(failed) => failed,
            Err(error) => {
                let is_known = |_: &Usage| error.kind() == ErrorKind::Budget;
                let spent =
                    streamed.used.filter(is_known).map_or(Spent::Unknown, |usage| Spent::Known { usage, cost: None });
                Err(Failure::from(error).having_spent(spent))
            }
        }
    }

    pub fn tally(&mut self, usage: Usage, cost: Option<Money>) {
        self.summary.usage += usage;
        self.summary.cost = self.summary.cost.zip(cost).map(|(so_far, more)| so_far + more);
    }
}
