//! What runs produced, from their journals and from git.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, RunRow, Scope, runs};
use crate::error::Result;
use crate::journal::{History, Label, Record, RunResult};
use crate::process::git;
use crate::runtime::wait_for;
use crate::store::Store;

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
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ResultsReport {
    /// Newest first. Runs that produced nothing are left out.
    pub runs: Vec<Produced>,
}

/// What one run produced.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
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
        self.squad.as_ref().map(|squad| store.definitions().squad(squad)).transpose()?;
        let length = SignedDuration::from_hours(24 * i64::from(self.days.unwrap_or(USUAL_DAYS)));
        let since = Timestamp::now().checked_sub(length).unwrap_or(Timestamp::UNIX_EPOCH);
        let (mut runs, mut logs) = (Vec::new(), GitLogs { store, since, by_folder: HashMap::new() });
        for history in runs::since(store, since)? {
            let run = history.result();
            if self.squad.as_deref().is_some_and(|squad| !Label::of(&run).involves(squad)) {
                continue;
            }
            let (files, commits) = (files(&history, &run), logs.during(&history, &run)?);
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

/// The commits of each working folder, which git is asked for once however many runs worked there.
struct GitLogs<'a> {
    store: &'a Store,
    since: Timestamp,
    /// When each was made, with its hash and subject, oldest first.
    by_folder: HashMap<PathBuf, Vec<(i64, String)>>,
}

impl GitLogs<'_> {
    fn during(&mut self, history: &History, run: &RunResult) -> Result<BTreeSet<String>> {
        // A run that is still going may have started before the others.
        if history.start.at < self.since {
            (self.since, self.by_folder) = (history.start.at, HashMap::new());
        }
        let (store, since) = (self.store, self.since);
        let (start, end) = (history.start.at.as_second(), history.last_written()?.as_second());
        let mut commits = BTreeSet::new();
        for agent in run.steps.iter().map(|step| &step.agent).collect::<BTreeSet<_>>() {
            let of_squad = || store.definitions().agent(agent).ok()?.0.workdir.clone();
            let workdir = history.start.options["workdir"].as_str().map(PathBuf::from).or_else(of_squad);
            let folder = store.root().join(workdir.unwrap_or_default());
            let log = self.by_folder.entry(folder).or_insert_with_key(|folder| git_log(store, folder, since));
            let from_start = &log[log.partition_point(|(at, _)| *at < start)..];
            commits.extend(from_start.iter().take_while(|(at, _)| *at <= end).map(|(_, commit)| commit.clone()));
        }
        Ok(commits)
    }
}

/// A folder that is in no repository has no commits.
fn git_log(store: &Store, folder: &Path, since: Timestamp) -> Vec<(i64, String)> {
    let arguments = ["log", "--branches", "--no-show-signature", "--format=%ct %h %s", &format!("--since={since:.0}")];
    let log = wait_for(git(&store.env, folder, &arguments)).unwrap_or_default();
    let dated = |line: &str| line.split_once(' ').and_then(|(at, commit)| Some((at.parse().ok()?, commit.to_owned())));
    let mut commits: Vec<_> = log.lines().filter_map(dated).collect();
    commits.sort_unstable();
    commits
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
