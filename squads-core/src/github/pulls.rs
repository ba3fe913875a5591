//! Opens draft pull requests, and reads what checks and reviewers say of them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::people::Actor;
use super::text::visible;
use super::{GitHub, Nodes};
use crate::error::Result;
use crate::process::plain;

/// How a check may end that a change to the code could mend.
const FAILURES: [&str; 3] = ["FAILURE", "TIMED_OUT", "ERROR"];
/// Each log is a download, and the jobs of a matrix mostly fail alike.
const MOST_LOGS: usize = 3;
const LINES_OF_A_LOG: usize = 150;
const WITH_COLOURS: &str = "--allow-escape-sequences";

/// A pull request that squads has opened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PullRequest {
    /// Its number.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Its title.
    pub title: String,
    /// The branch that it offers.
    pub branch: String,
}

/// How a pull request stands.
#[derive(Deserialize)]
pub struct PullState {
    id: String,
    state: String,
    files: Option<Nodes<File>>,
    reviews: Nodes<Review>,
    comments: Nodes<Comment>,
}

/// A review or a failed check, which asks for more work.
pub struct Objection {
    /// The same for as long as it is the same review, or the checks of the same commit.
    pub id: String,
    /// What it is, in a few words of ours.
    pub name: String,
    /// What it says.
    pub text: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    path: String,
    change_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    id: String,
    body: String,
    submitted_at: Timestamp,
    author: Option<Actor>,
    comments: Nodes<Remark>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Remark {
    path: String,
    original_line: Option<u64>,
    body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    body: String,
    viewer_did_author: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    oid: String,
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Nodes<Check>,
}

#[derive(Deserialize)]
struct Check {
    job: Option<u64>,
    name: String,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    summary: Option<String>,
}

impl PullState {
    /// Whether it is neither merged nor closed.
    pub fn is_open(&self) -> bool {
        self.state == "OPEN"
    }

    /// The files that it adds, from the top of the repository.
    pub fn new_files(&self) -> Vec<String> {
        let files = self.files.iter().flat_map(|files| &files.nodes);
        files.filter(|file| file.change_type == "ADDED").map(|file| file.path.clone()).collect()
    }
}

impl GitHub<'_> {
    /// Opens a draft that offers `branch` to `base`, unless that branch has had a pull request.
    pub async fn open_pull_request(&self, branch: &str, base: &str, title: &str, body: &str) -> Result<PullRequest> {
        let mut earlier: Vec<Value> =
            self.read("PullsFrom", json!({ "branch": branch }), "/pullRequests/nodes").await?;
        // A fork may have a branch of the same name.
        earlier.retain(|pull| pull["isCrossRepository"] == false);
        if let Some(pull) = earlier.iter().find_map(|pull| PullRequest::deserialize(pull).ok()) {
            return Ok(pull);
        }
        let id: String = self.read("Repository", json!({}), "/id").await?;
        let pull = json!({
            "repositoryId": id, "headRefName": branch, "baseRefName": base, "title": title, "body": body, "draft": true,
        });
        self.ask("OpenPull", json!({ "pull": pull }), "/createPullRequest/pullRequest").await
    }

    /// How the pull request `number` stands.
    pub async fn pull_state(&self, number: u64) -> Result<PullState> {
        self.read("PullState", json!({ "number": number }), "/pullRequest").await
    }

    /// Comments on the pull request `number`, unless a comment of ours there has `mark` in it.
    pub async fn comment_once(&self, number: u64, mark: &str, body: &str) -> Result<()> {
        let PullState { id, comments, .. } = self.pull_state(number).await?;
        if !comments.nodes.iter().any(|comment| comment.viewer_did_author && comment.body.contains(mark)) {
            self.ask::<Value>("Comment", json!({ "subject": id, "body": body }), "").await?;
        }
        Ok(())
    }

    /// The reviews that say something and do not approve, by people with write access. It passes over those that `is_known`.
    pub async fn reviews(&self, pull: &PullState, is_known: impl Fn(&str) -> bool) -> Result<Vec<Objection>> {
        let mut objections = Vec::new();
        for Review { id, body, submitted_at, author, comments } in &pull.reviews.nodes {
            let remarks = comments.nodes.iter().map(|Remark { path, original_line, body }| {
                let line = original_line.map(|line| format!(", line {line}")).unwrap_or_default();
                format!("\n\nOn {path}{line}:\n{}", visible(body))
            });
            let text = (visible(body) + &String::from_iter(remarks)).trim().to_owned();
            let Some(who) = author.as_ref().filter(|_| !text.is_empty() && !is_known(id)) else { continue };
            if self.stranger(Some(who), *submitted_at).await?.is_none() {
                objections.push(Objection { id: id.clone(), name: format!("the review by {}", who.login), text });
            }
        }
        Ok(objections)
    }

    /// The checks that have failed on the last commit of the pull request `number`, unless that one `is_known`.
    pub async fn failed_checks(&self, number: u64, is_known: impl Fn(&str) -> bool) -> Result<Option<Objection>> {
        let Commit { oid, status_check_rollup } =
            self.read("Checks", json!({ "number": number }), "/pullRequest/commits/nodes/0/commit").await?;
        let mut checks = status_check_rollup.map(|it| it.contexts.nodes).unwrap_or_default();
        checks.retain(|check| check.conclusion.as_deref().is_some_and(|ending| FAILURES.contains(&ending)));
        if checks.is_empty() || is_known(&oid) {
            return Ok(None);
        }
        let mut text = String::new();
        for (place, Check { job, name, summary, .. }) in checks.iter().enumerate() {
            text += &format!("The check {name} failed. {}\n", summary.as_deref().unwrap_or_default());
            if let Some(job) = job.filter(|_| place < MOST_LOGS) {
                text += &self.log_of(job).await;
            }
        }
        Ok(Some(Objection { id: oid, name: "a failed check".to_owned(), text }))
    }

    /// The lines up to its last error. Only a job of GitHub Actions has a log, and only for some time.
    async fn log_of(&self, job: u64) -> String {
        let path = format!("repos/{}/{}/actions/jobs/{job}/logs", self.project.owner, self.project.name);
        let mut log = self.api(&[&path], String::new()).await;
        // Newer versions of `gh` hold back text with colours unless they get a flag that older ones refuse.
        if log.as_ref().is_err_and(|error| error.message().contains(WITH_COLOURS)) {
            log = self.api(&[&path, WITH_COLOURS], String::new()).await;
        }
        let log = plain(&log.unwrap_or_default());
        // Each line starts with its time.
        let lines = Vec::from_iter(log.lines().map(|line| line.split_once("Z ").map_or(line, |(_, rest)| rest)));
        let end = lines.iter().rposition(|line| line.starts_with("##[error]")).map_or(lines.len(), |at| at + 1);
        lines[end.saturating_sub(LINES_OF_A_LOG)..end].iter().flat_map(|line| [line, "\n"]).collect()
    }
}
