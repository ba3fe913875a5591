//! How each labelled issue stands after a pass: as data, and in words.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Issues;
use super::survey::Survey;
use crate::flow::{Finished, Outcome, Run};
use crate::github::{PullRequest, Standing, TakenIssue};
use crate::model::Money;
use crate::worktree::Remains;
use crate::{Error, ErrorCode, Result, RunStatus};

/// What a pass through the labelled issues came to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct IssuesDetails {
    /// Each open issue that has the label, oldest first.
    pub issues: Vec<IssueReport>,
}

/// How one labelled issue stands.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct IssueReport {
    /// Its number.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Its title, if a person has vouched for it.
    pub title: Option<String>,
    /// Where it stands.
    pub standing: Standing,
    /// Why.
    pub reason: Option<String>,
    /// Our pull request for it.
    pub pull_request: Option<PullRequest>,
    /// The branch with what was done towards it, if that was not enough.
    pub branch: Option<String>,
    /// Whether this pass has worked on it.
    pub is_worked_on: bool,
    /// What that has cost, in dollars. Absent if nothing was done, or a model's price is unknown.
    pub cost: Option<Money>,
}

impl IssueReport {
    pub(super) fn of(url: &str, TakenIssue { number, title, standing, reason, pull, branch, .. }: TakenIssue) -> Self {
        let url = url.to_owned();
        Self { number, url, title, standing, reason, pull_request: pull, branch, is_worked_on: false, cost: None }
    }
}

impl fmt::Display for IssueReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.number)?;
        self.title.iter().try_for_each(|title| write!(f, " {title}"))?;
        match (self.standing, &self.pull_request) {
            (Standing::Proposed, Some(pull)) => write!(f, ": {}", pull.url)?,
            (Standing::Proposed, None) => f.write_str(": not taken")?,
            (Standing::PassedOver, _) => f.write_str(": passed over")?,
            (Standing::CouldNot, Some(pull)) => write!(f, ": could not follow up on {}", pull.url)?,
            (Standing::CouldNot, None) => f.write_str(": could not")?,
            _ => f.write_str(": not finished")?,
        }
        self.reason.iter().try_for_each(|reason| write!(f, " ({reason})"))?;
        self.cost.iter().try_for_each(|cost| write!(f, ", {cost}"))
    }
}

/// A pass is done only if all that it has worked on is. One that can go on says so before one that failed.
pub fn outcome(
    run: &Run,
    asked: &Issues,
    survey: &Survey,
    mut worked: Vec<(u64, Finished<Remains>)>,
) -> Result<Outcome<IssuesDetails>> {
    let mut issues = survey.reports(run.store())?;
    for (number, finished) in &worked {
        if let Some(report) = issues.iter_mut().find(|report| report.number == *number) {
            (report.is_worked_on, report.cost) = (true, finished.cost);
        }
    }
    let count = |standing| worked.iter().filter(|(_, it)| it.status == standing).count();
    let (done, failed) = (count(RunStatus::Done), count(RunStatus::Failed));
    let lines = String::from_iter(issues.iter().map(|report| format!("\n{report}")));
    let output = match worked.len() {
        _ if run.is_rehearsal() => "Rehearsed with a made-up issue.".to_owned(),
        _ if issues.is_empty() => format!("No open issue has the label `{}`.", asked.label()),
        0 if survey.unread.is_some() => format!("No issue was worked on.\n{lines}"),
        0 => format!("No issue needs work.\n{lines}"),
        all => format!("Worked on {all} of {} issues: {done} pushed, {failed} given up.\n{lines}", issues.len()),
    };
    worked.sort_by_key(|(number, it)| (it.status != RunStatus::Waiting, it.status.is_final(), *number));
    let worst = worked.into_iter().find_map(|(number, it)| Some((number, it.status, it.error?)));
    let worst =
        worst.map(|(number, status, error)| (status, error.map_message(|why| format!("issue #{number}: {why}"))));
    let (status, error) = match (worst, &survey.unread) {
        (Some((status, error)), _) if !status.is_final() => (status, Some(error)),
        // An unresolved issue is in the inbox by itself, and one that was not read is not.
        (_, Some(why)) => (RunStatus::Failed, Some(Error::failed(why))),
        (Some((status, error)), None) => (status, Some(error.with_code(ErrorCode::Unresolved))),
        (None, None) => (RunStatus::Done, None),
    };
    Ok(Outcome { status, error, ..Outcome::done(output) }.with(IssuesDetails { issues }))
}
