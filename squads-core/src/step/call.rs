//! Gets one reply from a provider: within a time-out, with retries, and never twice.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::Event;
use super::charge::Charge;
use super::turn::Turn;
use crate::error::{Error, ErrorKind};
use crate::journal::Record;
use crate::model::{Money, Usage};
use crate::provider::{Failure, Remedy, Reply, Spent, Update};
use crate::threads::locked;
use crate::tools::relay::Relay;

const DEFAULT_RETRIES: u32 = 2;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A server that asks for a longer wait is out of quota in all but name.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(10 * 60);

/// What a call has said while under way.
#[derive(Default)]
struct Heard {
    /// Text that may be the start of a secret.
    held_back: String,
    has_spoken: bool,
    used: Option<Usage>,
}

impl Turn<'_> {
    /// The reply to the request as it stands, which is the step's `number`th.
    pub async fn reply(&mut self, number: usize) -> Result<Reply, Failure> {
        let key = self.reply_key(number);
        if let Some(reply) = self.run.journal.replay::<Reply>(&key)? {
            self.tally(reply.usage.unwrap_or_default(), reply.cost);
            return Ok(reply);
        }
        // A call that is found cancelled has not been tried by this play.
        let retries =
            self.agent.max_retries.unwrap_or(DEFAULT_RETRIES).saturating_add(self.was_left_running(&key).into());
        let delay = self.agent.retry_delay_seconds.map(Duration::from_secs);
        let mut tries = 0;
        loop {
            let failure = match self.attempt(&key).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            let wait = match failure.remedy {
                _ if self.is_refusal_of_tools(&failure) => return Err(failure),
                Remedy::Retry { after: Some(wait) } if wait > LONGEST_RETRY_AFTER => {
                    let hint = format!("the provider asks for a wait of {} minutes", wait.as_secs() / 60);
                    return Err(failure.error.with_kind(ErrorKind::Quota).with_hint(hint).into());
                }
                Remedy::Retry { after } if tries < retries => after.or(delay).unwrap_or_else(|| back_off(tries)),
                _ => return Err(failure),
            };
            let reason = self.run.store().secrets.redact(failure.error.message()).into_owned();
            self.run.link.emit(Event::Retry { key: self.summary.key.clone(), reason, seconds: wait.as_secs_f64() });
            tokio::time::sleep(wait).await;
            tries += 1;
        }
    }

    /// Reserves, calls, journals and settles, in that order, so that no crash hides money that was spent.
    async fn attempt(&mut self, key: &str) -> Result<Reply, Failure> {
        let relay = self.open_relay().await?;
        let adopted = self.issue_ticket(key)?;
        let charge = Charge::reserve(self, adopted).await?;
        if !self.request.session.ticket.as_ref().is_some_and(|ticket| ticket.is_sent) {
            let (usage, cost) = charge.of_failure(Spent::Unknown);
            self.run.journal.append(&[Record::Hold { key: key.to_owned(), usage, cost }])?;
        }
        let answered = self.listen(&charge, relay).await;
        let (usage, cost) = match &answered {
            Ok(reply) => charge.of_reply(reply, self),
            Err(failure) => charge.of_failure(failure.spent),
        };
        self.tally(usage, cost);
        let spend = Record::Spend { key: key.to_owned(), usage, cost };
        let answered = match answered {
            Ok(reply) => {
                let value = self.run.redacted(&Reply { usage: Some(usage), cost, ..reply })?;
                let reply =
                    serde_json::from_value::<Reply>(value.clone()).map_err(|error| Error::failed(error.to_string()))?;
                self.run.journal.commit(&[spend, Record::Value { key: key.to_owned(), value }])?;
                reply.notices.iter().for_each(|notice| self.run.notice(notice));
                Ok(reply)
            }
            Err(failure) => self.run.journal.append(&[spend]).map_err(Failure::from).and(Err(failure)),
        };
        charge.settle(usage, cost)?;
        answered
    }

    /// Makes the call and passes on what it says, until it ends or runs out of time or money.
    async fn listen(&self, charge: &Charge<'_>, relay: Option<Relay>) -> Result<Reply, Failure> {
        let (link, secrets, key) = (&self.run.link, &self.run.store().secrets, &self.summary.key);
        let (journal, notice) = (&*self.run.journal, self.run.notifier());
        let say = |text: String| {
            if !text.is_empty() {
                journal.add_live(key, &text);
                link.emit(Event::Text { key: key.clone(), text });
            }
        };
        let (heard, overspent) = (Mutex::new(Heard::default()), Notify::new());
        let progress = |update: Update<'_>| {
            let mut heard = locked(&heard);
            match update {
                Update::Text(text) => {
                    let mut text = secrets.redact(std::mem::take(&mut heard.held_back) + text).into_owned();
                    (heard.held_back, heard.has_spoken) = (text.split_off(text.len() - secrets.undecided(&text)), true);
                    say(text);
                }
                Update::Tool(name) => {
                    link.emit(Event::Tool { key: key.clone(), name: secrets.redact(name).into_owned() })
                }
                Update::Notice(message) => notice(message),
                Update::Used(usage) => {
                    heard.used = Some(usage);
                    if charge.is_passed_by(&usage) {
                        overspent.notify_one();
                    }
                }
            }
        };
        let agent = &self.request.agent;
        let queued = RefCell::default();
        let serve = async {
            match &relay {
                Some(relay) => relay.serve(async |wish| self.grant(wish, &queued).await).await,
                None => std::future::pending().await,
            }
        };
        let ended = tokio::select! {
            biased;
            answered = self.provider.complete(&self.request, &progress) => Ok(answered),
            () = overspent.notified() => Err(charge.overspent(agent)),
            never = serve => match never {},
            () = tokio::time::sleep(self.timeout), if !self.provider.is_remote() => Err(Error::too_slow(agent, self.timeout)),
        };
        let heard = heard.into_inner().unwrap_or_else(PoisonError::into_inner);
        match ended {
            Ok(Ok(mut reply)) => {
                reply.tool_calls.extend(queued.take());
                say(if heard.has_spoken { heard.held_back } else { secrets.redact(&reply.text).into_owned() });
                Ok(reply)
            }
            Ok(failed) => failed,
            Err(error) => {
                let is_known = |_: &Usage| error.kind() == ErrorKind::Budget;
                let spent =
                    heard.used.filter(is_known).map_or(Spent::Unknown, |usage| Spent::Known { usage, cost: None });
                Err(Failure::from(error).having_spent(spent))
            }
        }
    }

    fn tally(&mut self, usage: Usage, cost: Option<Money>) {
        self.summary.usage += usage;
        self.summary.cost = self.summary.cost.zip(cost).map(|(so_far, more)| so_far + more);
    }
}

/// Doubles each time, and is spread so that parallel steps do not return together.
fn back_off(tries: u32) -> Duration {
    FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(tries)).min(LONGEST_BACK_OFF).mul_f64(0.5 + fastrand::f64() / 2.0)
}
