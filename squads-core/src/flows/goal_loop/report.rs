//! The summary of a loop.

use super::check::Setback;
use super::details::{LoopDetails, LoopPart, LoopProgress};
use super::earlier::Earlier;
use super::job::LoopJob;
use super::words::headline;
use crate::flow::Outcome;
use crate::github::text::fenced;
use crate::worktree::Remains;
use crate::{Error, Result, RunStatus};

const SHOWN_LINES: usize = 40;

pub struct Report<'a> {
    pub job: &'a LoopJob<'a>,
    pub progress: LoopProgress,
    pub parts: Vec<LoopPart>,
    pub error: Option<Error>,
    /// Whether resuming would be of no use.
    pub is_over: bool,
}

impl Report<'_> {
    pub fn deliver(self) -> Result<Outcome<LoopDetails>> {
        let output = self.summary();
        self.job.save_summary(&output)?;
        let status = match &self.error {
            None => RunStatus::Done,
            Some(_) if self.is_over => RunStatus::Failed,
            Some(stop) => stop.kind().into(),
        };
        let earlier_branch = self.job.earlier.as_ref().map(|earlier| earlier.branch.clone());
        let details = Some(LoopDetails { progress: self.progress, earlier_branch, parts: self.parts });
        Ok(Outcome { status, error: self.error, details, ..Outcome::done(output) })
    }

    fn summary(&self) -> String {
        let Self { job, progress, parts, error, .. } = self;
        let is_idle = progress.attempts.is_empty() && parts.is_empty();
        let verdict = match error {
            Some(error) => format!("Not done: {}.", error.message()),
            None if !progress.is_checked => "Rehearsed: no check was run.".to_owned(),
            None if is_idle && job.builds_on_earlier => "Nothing more to fix.".to_owned(),
            None if is_idle => "Nothing to fix: the checks pass.".to_owned(),
            None => format!("Done: `{}` passed under an unbroken seal.", job.context.verify.join("` and `")),
        };
        let part = |part: &LoopPart| {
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
