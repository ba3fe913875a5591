//! What runs produced, from their journals and from git.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::runs::{self, involves};
use super::{Operation, RunRow, Scope};
use crate::error::Result;
use crate::journal::{History, Record, RunResult};
use crate::process::{git, wait_for};
use crate::store::{Store, Watch};

const USUAL_DAYS: u32 = 7;
const WRITING_TOOLS: [&str; 2] = ["file_write", "file_edit"];

/// Shows the files, commits, issues and pull requests that recent runs produced.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Results {
    /// Only the runs that this squad took part in.
    pub squad: Option<String>,
    /// Only the runs of the last so many days. The default is 7.
    pub days: Option<u32>,
}

/// What runs produced.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ResultsReport {
    /// Newest first. Runs that produced nothing are left out.
    pub runs: Vec<Produced>,
}

/// What one run produced.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Produced {
    /// The run.
    pub run: RunRow,
    /// The files that its flow and its agents' file tools wrote.
    pub files: BTreeSet<String>,
    /// The commits made in its working folders while it ran, by anyone, each as its hash and subject.
    pub commits: BTreeSet<String>,
    /// The addresses of issues that its agents reported and no prompt had given them.
    pub issues: BTreeSet<String>,
    /// The same for pull requests.
    pub pull_requests: BTreeSet<String>,
}

impl Operation for Results {
    const NAME: &'static str = "results";
    type Output = ResultsReport;

    fn apply(self, scope: &Scope<'_>) -> Result<ResultsReport> {
        let store = scope.store;
        self.squad.as_ref().map(|squad| store.squad(&mut Watch::default(), squad)).transpose()?;
        let length = SignedDuration::from_hours(24 * i64::from(self.days.unwrap_or(USUAL_DAYS)));
        let mut runs = Vec::new();
        for history in runs::since(store, Timestamp::now().checked_sub(length).unwrap_or(Timestamp::UNIX_EPOCH))? {
            let run = history.result();
            if self.squad.as_deref().is_some_and(|squad| !involves(&run, squad)) {
                continue;
            }
            let (files, commits) = (files(&history, &run), commits(store, &history, &run)?);
            let (issues, pull_requests): (BTreeSet<_>, BTreeSet<_>) =
                new_links(&history).into_iter().partition(|link| link.contains("/issues/"));
            if [&files, &commits, &issues, &pull_requests].iter().any(|found| !found.is_empty()) {
                runs.push(Produced { run: run.into(), files, commits, issues, pull_requests });
            }
        }
        Ok(ResultsReport { runs })
    }
}

/// The result of the `n`th call in the reply `STEP#reply-R` is journaled as `STEP#tool-R-n`.
fn files(history: &History, run: &RunResult) -> BTreeSet<String> {
    let values = || {
        history.records.iter().filter_map(|record| match record {
            Record::Value { key, value } => Some((key, value)),
            _ => None,
        })
    };
    let succeeded: BTreeSet<_> = values().filter(|(_, it)| it["is_error"] == false).map(|(key, _)| key).collect();
    let mut paths: Vec<_> = run.details["files"].as_array().into_iter().flatten().collect();
    for (key, reply) in values() {
        for (call, number) in reply["tool_calls"].as_array().into_iter().flatten().zip(1..) {
            let result = format!("{}-{number}", key.replace("#reply-", "#tool-"));
            if WRITING_TOOLS.iter().any(|tool| call["name"] == *tool) && succeeded.contains(&result) {
                paths.push(&call["arguments"]["path"]);
            }
        }
    }
    paths.into_iter().filter_map(|path| path.as_str()).map(str::to_owned).collect()
}

/// A folder that is in no repository has none.
fn commits(store: &Store, history: &History, run: &RunResult) -> Result<BTreeSet<String>> {
    let workdir = |agent: &str| {
        let of_squad = || store.agent(&mut Watch::default(), agent).ok()?.0.workdir.clone();
        history.start.options["workdir"].as_str().map(PathBuf::from).or_else(of_squad).unwrap_or_default()
    };
    let folders: BTreeSet<_> = run.steps.iter().map(|step| store.root().join(workdir(&step.agent))).collect();
    let (since, until) =
        (format!("--since={:.0}", history.start.at), format!("--until={:.0}", history.last_written()?));
    let arguments = ["log", "--branches", "--no-show-signature", "--format=%h %s", &since, &until];
    let log = |folder: &Path| wait_for(git(&store.env, folder, &arguments)).unwrap_or_default();
    Ok(folders.iter().flat_map(|folder| log(folder).lines().map(str::to_owned).collect::<Vec<_>>()).collect())
}

fn new_links(history: &History) -> BTreeSet<String> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"https://[\w.-]+(?:/[\w.-]+)+/(?:issues|pull|merge_requests)/\d+").expect("a valid pattern")
    });
    let (mut given, mut new) = (BTreeSet::new(), BTreeSet::new());
    for record in &history.records {
        match record {
            Record::Prompt { context, .. } => given.extend(LINK.find_iter(&context.text).map(|link| link.as_str())),
            Record::Step { answer, .. } => {
                let links = LINK.find_iter(answer).map(|link| link.as_str());
                new.extend(links.filter(|link| !given.contains(link)).map(str::to_owned));
            }
            _ => {}
        }
    }
    new
}
