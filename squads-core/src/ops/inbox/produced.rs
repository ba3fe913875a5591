//! Work that has finished in the period: the latest result of each subject, and each branch.

use std::collections::{BTreeMap, HashSet};

use super::job::Job;
use super::{Facts, InboxItem, InboxKind};
use crate::error::Result;
use crate::journal::RunStatus;

pub fn items(Facts { runs, since, .. }: &Facts<'_>) -> Result<Vec<InboxItem>> {
    let mut newest_first = BTreeMap::<_, Vec<&Job>>::new();
    for job in runs.recent.iter().flat_map(|run| &run.jobs).rev() {
        if job.status == RunStatus::Done && job.has_steps && job.time >= *since {
            newest_first.entry((&job.subject, &job.branch)).or_default().push(job);
        }
    }
    Ok(newest_first.values().map(|jobs| item(jobs)).collect())
}

fn item(newest_first: &[&Job]) -> InboxItem {
    let Job { subject, name, squad, run, time, headline, branch, more_files, .. } = newest_first[0];
    let count =
        Some(newest_first.len()).filter(|count| *count > 1).map(|count| format!(", the latest of {count} runs"));
    let title = format!("{name}{}: {}", count.unwrap_or_default(), if headline.is_empty() { "done" } else { headline });
    let mut seen = HashSet::new();
    let files = newest_first.iter().flat_map(|job| &job.files).filter(|file| seen.insert(*file));
    let (kind, command) = if branch.is_some() { (InboxKind::Branch, "diff") } else { (InboxKind::Result, "runs") };
    InboxItem {
        next: Some(format!("squads {command} {run}")),
        run: Some(run.clone()),
        squad: squad.clone(),
        branch: branch.clone(),
        files: files.cloned().collect(),
        more_files: *more_files,
        ..InboxItem::new(kind, &[subject, run], title, *time)
    }
}
