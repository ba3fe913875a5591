//! What a vendor's command has reported, and the verdict on it.
//!
//! A session succeeds only if the command said so, exited with 0 and left an answer.

use serde_json::Value;

use super::MOST_TOOL_CALLS;
use crate::error::Error;
use crate::model::{Money, Usage};
use crate::policy::{Policy, Verdict};
use crate::process::{Exit, Output};
use crate::provider::{Failure, Progress, Reply, Spent, Update};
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
    policy: &'a Policy,
    progress: &'a Progress<'a>,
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
    pub notices: Vec<String>,
}

impl<'a> Transcript<'a> {
    pub fn new(policy: &'a Policy, progress: &'a Progress<'a>) -> Self {
        let (text, calls, requests, notices) = Default::default();
        Self {
            policy,
            progress,
            text,
            cost: None,
            ending: None,
            has_started: false,
            tool_calls: 0,
            calls,
            requests,
            notices,
        }
    }

    pub fn say(&mut self, text: &str) {
        (self.progress)(Update::Text(text));
        self.text.push_str(text);
    }

    pub fn use_tool(&mut self, name: &str) {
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

    pub fn usage(&self) -> Option<Usage> {
        let mut total = Usage::default();
        self.requests.iter().for_each(|(_, usage)| total += *usage);
        (total.total() > 0).then_some(total)
    }

    /// Notes a call that was denied, with what would allow it.
    pub fn deny(&mut self, tool: &str, input: &Value) {
        let notice = match input["command"].as_str() {
            Some(line) => format!("denied `{}`{}", shortened(line), self.way_out(line)),
            None => match ["file_path", "filePath", "path", "url"].iter().find_map(|key| input[key].as_str()) {
                Some(target) => format!("denied {tool} of {}", shortened(target)),
                None => format!("denied {tool}"),
            },
        };
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    fn way_out(&self, line: &str) -> String {
        // The `&` of `2>&1` ends no call.
        let line = line.replace(">&", ">").replace("&>", ">");
        let calls = line.split([';', '&', '|', '\n']).map(|call| call.split_whitespace().collect::<Vec<_>>());
        let mut verdicts = calls.filter(|call| !call.is_empty()).map(|call| self.policy.verdict(&call));
        match verdicts.find(|verdict| *verdict != Verdict::Allow) {
            Some(Verdict::Deny { allow_with: Some(line), .. }) => format!("; to allow it, put {line}"),
            Some(Verdict::Deny { reason, .. }) => format!(": {reason}"),
            Some(_) => ": it needs a person's approval, which a vendor's shell cannot wait for".to_owned(),
            None => String::new(),
        }
    }

    pub fn into_result(self, provider: &str, output: &Output, auth_hint: &str) -> Result<Reply, Failure> {
        let usage = self.usage();
        let failed = |problem: &str| Failure::from(Error::failed(format!("{provider} {problem}")));
        let has_worked = self.tool_calls > 0 || !self.text.is_empty();
        let was_refused = matches!(self.ending, Some(Ending::Refused(_))) || !self.has_started;
        let failure = match self.ending {
            _ if output.exit == Exit::Stopped => failed(&format!("was stopped after {MOST_TOOL_CALLS} calls of tools")),
            Some(Ending::Refused(refusal)) => refusal.into_failure(provider, auth_hint),
            Some(Ending::Failed(error)) => error.map_message(|problem| format!("{provider} {problem}")).into(),
            Some(ending) if output.succeeded() && !self.text.trim().is_empty() => {
                let cut_off = matches!(ending, Ending::CutOff);
                return Ok(Reply {
                    provider_turn: None,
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
        Err(failure.having_spent(match usage {
            Some(usage) => Spent::Known { usage, cost: self.cost },
            None if was_refused && !has_worked => Spent::Nothing,
            None => Spent::Unknown,
        }))
    }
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
