//! What runs produced, from their journals and their records of changes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, RunRow, Scope, runs};
use crate::changes::ChangeRecord;
use crate::error::Result;
use crate::journal::{History, Label, Record};

const USUAL_DAYS: u32 = 7;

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
    /// The files that its flow wrote and its steps changed, but for those that git ignores and a program changed.
    pub files: BTreeSet<String>,
    /// The commits that it made, each as its hash and subject.
    pub commits: BTreeSet<String>,
    /// The addresses of issues that its agents reported and no prompt had given them.
    pub issues: BTreeSet<String>,
    /// The same for pull requests.
    pub pull_requests: BTreeSet<String>,
    /// What is not on record, so that files and commits may be missing here.
    pub gaps: Vec<String>,
}

impl Operation for Results {
    const NAME: &'static str = "results";
    type Output = ResultsReport;

    fn apply(self, scope: &Scope<'_>) -> Result<ResultsReport> {
        let store = scope.store;
        self.squad.as_ref().map(|squad| store.definitions().squad(squad)).transpose()?;
        let length = SignedDuration::from_hours(24 * i64::from(self.days.unwrap_or(USUAL_DAYS)));
        let since = Timestamp::now().checked_sub(length).unwrap_or(Timestamp::UNIX_EPOCH);
        let mut runs = Vec::new();
        for history in runs::since(store, since)? {
            let run = history.result();
            if self.squad.as_deref().is_some_and(|squad| !Label::of(&run).involves(squad)) {
                continue;
            }
            let of_flow = run.details["files"].as_array().into_iter().flatten().filter_map(|path| path.as_str());
            let mut files = BTreeSet::from_iter(of_flow.map(str::to_owned));
            let (commits, gaps) = match ChangeRecord::of(store, &history.start, |_| true) {
                Ok(record) => {
                    files.extend(record.paths());
                    (BTreeSet::from_iter(record.commits), record.gaps)
                }
                Err(problem) => (BTreeSet::new(), vec![store.located(problem).to_string()]),
            };
            let (issues, pull_requests): (BTreeSet<_>, BTreeSet<_>) =
                new_links(&history).into_iter().partition(|link| link.contains("/issues/"));
            if !gaps.is_empty() || [&files, &commits, &issues, &pull_requests].iter().any(|found| !found.is_empty()) {
                let run = RunRow::of(store, &history.start, run);
                runs.push(Produced { run, files, commits, issues, pull_requests, gaps });
            }
        }
        Ok(ResultsReport { runs })
    }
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
