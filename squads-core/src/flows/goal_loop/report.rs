//! The summary of a loop, for people and for programs.

use serde::Serialize;
use serde_json::json;

use super::check::Setback;
use super::earlier::Earlier;
use super::job::LoopJob;
use crate::error::{Error, Result};
use crate::flows::Outcome;
use crate::flows::worktree::Remains;
use crate::journal::RunStatus;

const LONGEST_HEADLINE: usize = 200;
const SHOWN_LINES: usize = 40;

/// How far one loop came.
#[derive(Default, Serialize)]
pub struct Progress {
    pub attempts: Vec<Attempt>,
    /// What the last look found.
    pub setback: Option<Setback>,
    #[serde(skip)]
    pub is_checked: bool,
    #[serde(flatten)]
    pub remains: Remains,
}

#[derive(Serialize)]
pub struct Attempt {
    pub agent: String,
    pub said: String,
    pub result: String,
}

#[derive(Serialize)]
pub struct PartReport {
    pub name: String,
    pub status: String,
    #[serde(flatten)]
    pub progress: Progress,
}

pub struct Report<'a> {
    pub job: &'a LoopJob<'a>,
    pub progress: Progress,
    pub parts: Vec<PartReport>,
    pub error: Option<Error>,
    /// Whether resuming would be of no use.
    pub is_over: bool,
}

impl Progress {
    /// A line for each attempt.
    pub fn tried(&self) -> String {
        let line = |(attempt, number): (&Attempt, usize)| {
            format!("{number}. {} → {}\n", headline(&attempt.said), attempt.result)
        };
        self.attempts.iter().zip(1..).map(line).collect()
    }
}

impl Report<'_> {
    pub fn deliver(self) -> Result<Outcome> {
        let output = self.summary();
        self.job.save_summary(&output)?;
        let status = match &self.error {
            None => RunStatus::Done,
            Some(_) if self.is_over => RunStatus::Failed,
            Some(stop) => stop.kind().into(),
        };
        let mut details = json!(self.progress);
        details["earlier_branch"] = json!(self.job.earlier.as_ref().map(|earlier| &earlier.branch));
        details["parts"] = json!(self.parts);
        Ok(Outcome { status, output, error: self.error, details })
    }

    fn summary(&self) -> String {
        let Self { job, progress, parts, error, .. } = self;
        let is_idle = progress.attempts.is_empty() && parts.is_empty();
        let verdict = match error {
            Some(error) => format!("Not done: {}.", error.message()),
            None if job.run.is_rehearsal() => "Rehearsed: no check was run.".to_owned(),
            None if is_idle && job.builds_on_earlier => "Nothing more to fix.".to_owned(),
            None if is_idle => "Nothing to fix: the checks pass.".to_owned(),
            None => format!("Done: `{}` passed under an unbroken seal.", job.context.verify.join("` and `")),
        };
        let part = |part: &PartReport| {
            let lines = part.progress.tried() + &whereabouts(&part.progress.remains);
            format!(
                "- `{}`: {}\n{}",
                part.name,
                part.status,
                lines.lines().flat_map(|it| ["  ", it, "\n"]).collect::<String>()
            )
        };
        // While a part is open, the last look at the whole is the one from before the parts.
        let failing = match &progress.setback {
            Some(Setback::Check { output, .. }) if parts.iter().all(|part| part.status == "merged") => {
                let lines: Vec<&str> = output.lines().collect();
                fenced(&lines[lines.len().saturating_sub(SHOWN_LINES)..].join("\n"))
            }
            _ => String::new(),
        };
        let last_word = progress.attempts.last().map(|attempt| attempt.said.clone());
        let sections = [
            ("Changed files", progress.remains.files.iter().map(|file| format!("- {file}\n")).collect()),
            ("Parts", parts.iter().map(part).collect()),
            ("Attempts", progress.tried()),
            ("Still failing", failing),
            ("The agent's last word, unchecked", last_word.filter(|said| *said != headline(said)).unwrap_or_default()),
            ("Gathered at the start", job.gathered.clone().unwrap_or_default()),
        ];
        let sections = sections.iter().filter(|(_, text)| !text.is_empty());
        let sections: String = sections.map(|(title, text)| format!("\n\n## {title}\n\n{}", text.trim_end())).collect();
        let warning = job.warning().map(|warning| format!("Note that {warning}.\n")).unwrap_or_default();
        let (title, place) = (headline(&job.context.goal), whereabouts(&progress.remains));
        let earlier = job.earlier.iter().map(|Earlier { branch, .. }| {
            let used = if job.builds_on_earlier { "this one started from it" } else { "your last commit has moved on" };
            format!("The branch `{branch}` of an earlier run passed and is not merged yet; {used}.\n")
        });
        let opening = format!("# {title}\n\n{verdict}\n{warning}{}{place}", String::from_iter(earlier));
        format!("{}{sections}\n", opening.trim_end())
    }
}

fn whereabouts(remains: &Remains) -> String {
    let branch = remains.branch.iter().map(|branch| format!("The work is on the branch `{branch}`.\n"));
    let folder = remains.worktree.iter().map(|folder| match &remains.unsaved[..] {
        [] => format!("Its worktree is kept in {}.\n", folder.display()),
        unsaved => format!("Not on any branch, and kept in {}: {}.\n", folder.display(), unsaved.join(", ")),
    });
    branch.chain(folder).collect()
}

/// The first line that says something.
pub fn headline(text: &str) -> String {
    let line = text.lines().map(|line| line.trim_matches(['#', '*', ' '])).find(|line| !line.is_empty());
    let line = line.unwrap_or("It said nothing.");
    line[..line.floor_char_boundary(LONGEST_HEADLINE)].to_owned()
}

/// In a fence that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let marks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{marks}text\n{text}\n{marks}")
}
