//! What a vendor's command has reported, and the verdict on it.
//!
//! A session succeeds only if the command said so, exited with 0 and left an answer.

use serde_json::Value;

use super::MOST_TOOL_CALLS;
use super::outage::Outage;
use crate::error::{Error, ErrorKind};
use crate::model::{Money, Usage};
use crate::process::{Exit, Output};
use crate::provider::{Failure, Patience, Progress, Remedy, Reply, Session, Spent, Update};
use crate::providers::refusal::{Refusal, shortened};

/// How a command says that it ended.
pub enum Ending {
    Done,
    CutOff,
    /// The service behind it said no.
    Refused(Refusal),
    /// It gave up by itself.
    Failed(Error),
}

pub struct Transcript<'a> {
    provider: &'a str,
    /// How to mend a rejected key or login.
    auth_hint: &'a str,
    session: &'a Session,
    /// The text of all its requests, without white space.
    all_said: String,
    progress: &'a Progress<'a>,
    pub session_id: Option<String>,
    /// The session that it was asked to go on in.
    pub expected_id: Option<&'a str>,
    /// What the session had used before this call, if this one goes on in it.
    pub used_before: Option<Usage>,
    outage: Outage,
    /// What the command wanted to retry when we ended it.
    given_up: Option<Failure>,
    /// Whether the model has answered anything in this call.
    pub has_worked: bool,
    /// What the model said after its last use of a tool.
    pub text: String,
    pub cost: Option<Money>,
    pub ending: Option<Ending>,
    pub has_started: bool,
    pub tool_calls: usize,
    /// The events that called tools, for a command that reports a denial apart from its call.
    pub calls: Vec<Value>,
    /// The usage of each request, by an id of the driver's choice.
    requests: Vec<(String, Usage)>,
    /// How many requests broke off after the service had taken them. Those are paid for, and no command counts them.
    broken: u64,
    /// Whether a request is known to be under way.
    is_answering: bool,
    pub notices: Vec<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(provider: &'a str, auth_hint: &'a str, session: &'a Session, progress: &'a Progress<'a>) -> Self {
        let (text, calls, requests, notices) = Default::default();
        Self {
            provider,
            auth_hint,
            session,
            all_said: String::new(),
            progress,
            session_id: None,
            expected_id: None,
            used_before: None,
            outage: Outage::default(),
            given_up: None,
            has_worked: false,
            text,
            cost: None,
            ending: None,
            has_started: false,
            tool_calls: 0,
            calls,
            requests,
            broken: 0,
            is_answering: false,
            notices,
        }
    }

    pub fn name_session(&mut self, id: &str) {
        if !id.is_empty() && self.session_id.is_none() {
            (self.progress)(Update::Session(self.session_id.insert(id.to_owned())));
            // A new session would be told to go on with a task that it has never heard.
            if self.expected_id.is_some_and(|expected| expected != id) {
                self.given_up = Some(Error::failed(format!("{} opened another session", self.provider)).into());
            }
        }
    }

    /// Notes a request that failed, and that the command may try again.
    pub fn retry(&mut self, refusal: Refusal) {
        if self.given_up.is_some() {
            return;
        }
        self.broken += u64::from(std::mem::take(&mut self.is_answering) || broke_off(&refusal));
        let (mut failure, patience) = (refusal.into_failure(self.provider, self.auth_hint), self.session.patience);
        let patience = Patience { reconnects: patience.reconnects || self.has_worked, ..patience };
        if !self.outage.allows_retry(&mut failure, patience) {
            self.given_up = Some(failure);
        } else if matches!(failure.remedy, Remedy::Retry { .. } | Remedy::Reconnect) {
            (self.progress)(Update::Notice(&format!("{}; it tries again", failure.error.message())));
        } else if failure.remedy == Remedy::None && failure.error.kind() == ErrorKind::Failed {
            (self.progress)(Update::Notice(failure.error.message()));
        }
    }

    /// For a command that tells when an answer starts and ends.
    pub fn begin_request(&mut self) {
        self.broken += u64::from(std::mem::replace(&mut self.is_answering, true));
    }

    pub fn end_request(&mut self) {
        self.is_answering = false;
    }

    /// For a command that retries in silence: a request broke off if it has printed more than it has `saved`.
    pub fn compare_with<'s>(&mut self, saved: impl Iterator<Item = &'s str>) {
        let saved = String::from_iter(saved.flat_map(str::split_whitespace));
        self.broken = self.broken.max((!saved.is_empty() && !saved.ends_with(&self.all_said)).into());
    }

    /// Whether the command has to be ended.
    pub fn must_stop(&self) -> bool {
        self.given_up.is_some() || self.tool_calls > MOST_TOOL_CALLS
    }

    /// Whether it ended on a request that the service turned down, and that therefore cost nothing.
    pub fn was_refused(&self) -> bool {
        self.given_up.is_some() || matches!(self.ending, Some(Ending::Refused(_)))
    }

    /// Notes that the model has answered, which ends an outage.
    pub fn note_work(&mut self) {
        (self.outage, self.has_worked) = (Outage::default(), true);
    }

    pub fn say(&mut self, text: &str) {
        self.note_work();
        (self.progress)(Update::Text(text));
        self.text.push_str(text);
        self.all_said.extend(text.split_whitespace());
    }

    pub fn use_tool(&mut self, name: &str) {
        self.note_work();
        (self.progress)(Update::Tool(name));
        self.text.clear();
        self.tool_calls += 1;
    }

    /// Updates the usage of the request `id`, or with no id, of the latest.
    pub fn count(&mut self, id: Option<&str>, update: impl FnOnce(&mut Usage)) {
        let known = self.requests.iter().rposition(|(known, _)| id.is_none_or(|id| id == known));
        let index = known.unwrap_or_else(|| {
            self.requests.push((id.unwrap_or_default().to_owned(), Usage::default()));
            self.requests.len() - 1
        });
        update(&mut self.requests[index].1);
        self.usage().inspect(|usage| (self.progress)(Update::Used(*usage)));
    }

    /// Takes the command's own sum in place of ours, unless it has none.
    pub fn count_total(&mut self, total: Usage) {
        if total.total() > 0 {
            self.requests.clear();
            self.count(None, |usage| *usage = total);
        }
    }

    /// The same for a sum over the whole session, of which earlier calls have booked their part.
    pub fn count_session(&mut self, total: Usage) {
        let before = self.used_before.unwrap_or_default();
        self.count_total(Usage {
            input_tokens: total.input_tokens.saturating_sub(before.input_tokens),
            cache_read_tokens: total.cache_read_tokens.saturating_sub(before.cache_read_tokens),
            cache_write_tokens: total.cache_write_tokens.saturating_sub(before.cache_write_tokens),
            output_tokens: total.output_tokens.saturating_sub(before.output_tokens),
        });
    }

    pub fn usage(&self) -> Option<Usage> {
        let mut total = Usage::default();
        self.requests.iter().for_each(|(_, usage)| total += *usage);
        (total.total() > 0).then_some(total)
    }

    /// Notes a call that was denied, with what would allow it.
    pub fn deny(&mut self, tool: &str, input: &Value) {
        let target = ["command", "file_path", "filePath", "path", "url"].iter().find_map(|key| input[key].as_str());
        let notice = format!("denied {tool}{}", target.map(|it| format!(" of {}", shortened(it))).unwrap_or_default());
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Books each request that broke off as an average one of this call.
    fn count_broken(&mut self) {
        let last_broke_off =
            self.is_answering || matches!(&self.ending, Some(Ending::Refused(refusal)) if broke_off(refusal));
        self.broken += u64::from(last_broke_off);
        let Some(counted) = self.usage().filter(|_| self.broken > 0) else { return };
        let known = self.requests.iter().filter(|(_, usage)| usage.total() > 0).count();
        let requests = if known > 1 { known } else { self.tool_calls + 1 };
        let share = |tokens: u64| tokens.saturating_mul(self.broken).div_ceil(requests as u64);
        let estimate = Usage {
            input_tokens: share(counted.input_tokens),
            cache_read_tokens: share(counted.cache_read_tokens),
            cache_write_tokens: share(counted.cache_write_tokens),
            output_tokens: share(counted.output_tokens),
        };
        self.requests.push((String::new(), estimate));
        self.cost = None;
        self.notices.push(format!(
            "{} does not count a request that broke off, so that is booked by an estimate",
            self.provider
        ));
    }

    pub fn into_result(mut self, output: &Output) -> Result<Reply, Failure> {
        self.count_broken();
        let (usage, provider, auth_hint) = (self.usage(), self.provider, self.auth_hint);
        let failed = |problem: &str| Failure::from(Error::failed(format!("{provider} {problem}")));
        let was_free = (self.was_refused() || !self.has_started) && !self.has_worked && self.broken == 0;
        let failure = match self.ending {
            _ if let Some(failure) = self.given_up => failure,
            _ if output.exit == Exit::Stopped => failed(&format!("was stopped after {MOST_TOOL_CALLS} calls of tools")),
            Some(Ending::Refused(refusal)) => refusal.into_failure(provider, auth_hint),
            Some(Ending::Failed(error)) => error.map_message(|problem| format!("{provider} {problem}")).into(),
            Some(ending) if output.succeeded() && !self.text.trim().is_empty() => {
                let cut_off = matches!(ending, Ending::CutOff);
                return Ok(Reply {
                    provider_turn: None,
                    model: None,
                    text: self.text,
                    usage,
                    cost: self.cost,
                    cut_off,
                    notices: self.notices,
                    tool_calls: Vec::new(),
                });
            }
            _ if output.succeeded() => {
                failed(&[vec!["ended without an answer".to_owned()], self.notices].concat().join("; "))
            }
            _ => Refusal::saying(last_words(output)).into_failure(provider, auth_hint),
        };
        let failure = Failure { retried: self.outage.retried(), ..failure };
        Err(failure.having_spent(match usage {
            Some(usage) => Spent::Known { usage, cost: self.cost },
            None if was_free => Spent::Nothing,
            None => Spent::Unknown,
        }))
    }
}

/// Whether the connection was lost after it had been made, in the words of the commands' runtimes.
fn broke_off(Refusal { status, message, .. }: &Refusal) -> bool {
    const SIGNS: [&str; 7] = [
        "stream closed",
        "decoding response body",
        "idle timeout",
        "terminated",
        "closed unexpectedly",
        "premature",
        "connection reset",
    ];
    status.is_none() && SIGNS.iter().any(|sign| message.to_lowercase().contains(sign))
}

/// How a program ended, with the last lines of its complaint.
pub fn last_words(output: &Output) -> String {
    let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
    let is_prose = |line: &&str| !line.is_empty() && !line.starts_with(['{', '}']) && !line.starts_with("at ");
    let lines: Vec<&str> = said.lines().map(str::trim).filter(is_prose).collect();
    format!("{}: {}", output.exit, lines[lines.len().saturating_sub(3)..].join(" "))
        .trim_end_matches([':', ' '])
        .to_owned()
}
