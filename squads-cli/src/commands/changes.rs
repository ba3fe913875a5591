//! `squads diff` and `squads undo`.

use std::io::{self, IsTerminal};

use clap::Args;
use squads_core::Result;
use squads_core::ops::{self, ChangedBy, ChangedFile, RunChanges, UndoOutcome, UndoReport, UndoneFile};

use crate::{App, Exit};

#[derive(Args)]
pub struct Diff {
    /// The run, as `squads runs` lists it
    id: String,
    /// Only this step, or the steps under this key
    #[arg(long, value_name = "KEY")]
    step: Option<String>,
    /// List the files, without their patches
    #[arg(long)]
    names: bool,
}

impl Diff {
    pub fn run(self, app: &App) -> Result<Exit> {
        let Self { id, step, names } = self;
        let changes = app.workspace()?.call(ops::RunDiff { id, step, names_only: names })?;
        changes.gaps.iter().for_each(|gap| app.console.note(format_args!("note: {gap}")));
        if changes.files.is_empty() && changes.gaps.is_empty() && !app.console.json {
            app.console.note("No file was changed.");
        }
        if names || app.console.json {
            return app.console.show(&changes, listed);
        }
        app.console.verbatim(&String::from_iter(changes.files.into_iter().filter_map(|file| file.patch)))
    }
}

/// A line for each file and commit.
pub fn listed(RunChanges { files, commits, .. }: &RunChanges) -> String {
    let file = |file: &ChangedFile| {
        let by = match file.by {
            ChangedBy::FileTool => None,
            ChangedBy::Program => Some("while a program ran".to_owned()),
            _ => Some("during or after a call that was cut short".to_owned()),
        };
        let worktree = file.worktree.as_ref().map(|_| "in a worktree".to_owned());
        let remarks = [by, worktree, file.not_copied.clone(), file.is_undone.then(|| "undone".to_owned())];
        line(&file.kind.to_string(), &file.path, &Vec::from_iter(remarks.into_iter().flatten()).join("; "))
    };
    files.iter().map(file).chain(commits.iter().map(|commit| line("commit", commit, ""))).collect()
}

fn line(label: &str, subject: &str, remark: &str) -> String {
    if remark.is_empty() { format!("{label:9} {subject}\n") } else { format!("{label:9} {subject}  ({remark})\n") }
}

#[derive(Args)]
pub struct Undo {
    /// The run, as `squads runs` lists it
    id: String,
    /// Only these files and folders, as `squads diff` names them
    paths: Vec<String>,
    /// Do not ask about changes that may be someone else's
    #[arg(short, long)]
    yes: bool,
    /// Only say what would be done
    #[arg(long)]
    dry_run: bool,
}

impl Undo {
    pub fn run(self, app: &App) -> Result<Exit> {
        let (workspace, Self { id, paths, yes, dry_run }) = (app.workspace()?, self);
        let undo = ops::RunUndo { id, paths, confirmed: yes, seen: None, dry_run };
        let mut report = workspace.call(undo.clone())?;
        if report.needs_confirming && !dry_run && !app.console.json && io::stdin().is_terminal() {
            app.console
                .note(format_args!("{}\nSome of these may be someone else's edits. Undo them? [y/N]", told(&report)));
            let answer = io::stdin().lines().next().and_then(|line| line.ok()).unwrap_or_default();
            if !["y", "yes"].contains(&&*answer.trim().to_lowercase()) {
                app.console.note("Nothing was undone.");
                return Ok(Exit::Failed);
            }
            let seen = Some(report.files.into_iter().map(|file| file.path).collect());
            report = workspace.call(ops::RunUndo { confirmed: true, seen, ..undo })?;
        }
        app.console.show(&report, told)?;
        report.error.iter().for_each(|error| app.console.note(error));
        Ok(report.error.map_or(Exit::Done, |error| error.kind().into()))
    }
}

fn told(report: &UndoReport) -> String {
    let file = |UndoneFile { path, outcome, reason, is_uncertain, .. }: &UndoneFile| {
        let label = match (outcome, report.is_applied) {
            (UndoOutcome::Restored, true) => "restored",
            (UndoOutcome::Restored, false) => "restore",
            (UndoOutcome::Removed, true) => "removed",
            (UndoOutcome::Removed, false) => "remove",
            (UndoOutcome::Unchanged, _) => return line("unchanged", path, "it had been taken back already"),
            (UndoOutcome::Refused, _) => "refused",
            _ => "left",
        };
        line(label, path, reason.as_deref().filter(|_| !(*is_uncertain && report.is_applied)).unwrap_or_default())
    };
    let commits = report.commits.iter().map(|commit| line("left", commit, "a commit, which `git revert` takes back"));
    let gaps = report.gaps.iter().map(|gap| format!("note: {gap}\n"));
    let kept = report.removed_to.iter().map(|folder| format!("note: the removed files are in {folder}\n"));
    let text: String = report.files.iter().map(file).chain(commits).chain(kept).chain(gaps).collect();
    if text.is_empty() { "The run changed no file.".to_owned() } else { text }
}
