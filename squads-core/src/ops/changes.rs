//! What a run did to files, and taking that back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::changes::{ChangeRecord, ChangedFile, Recorder, UndoOutcome, UndoPlan, UndoneFile};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::History;
use crate::store::{RUN_LOCK, files};

/// Shows what a run did to files, and the commits that it made.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunDiff {
    /// The run.
    pub id: String,
    /// Only the files of the step with this key, or of the steps under it, such as `research/round-1`.
    #[serde(default)]
    pub step: Option<String>,
    /// Whether to leave out the patches.
    #[serde(default)]
    pub names_only: bool,
}

/// What a run did to files.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunChanges {
    /// In order of path.
    pub files: Vec<ChangedFile>,
    /// The commits that the whole run made, each as its hash and subject, oldest first.
    pub commits: Vec<String>,
    /// What is not on record, and why. If there is nothing here, no file is missing from the list.
    pub gaps: Vec<String>,
}

impl Operation for RunDiff {
    const NAME: &'static str = "run_diff";
    type Output = RunChanges;

    fn apply(self, Scope { store, .. }: &Scope<'_>) -> Result<RunChanges> {
        let history = History::of(store, &self.id)?;
        let is_wanted = |key: &str| {
            let rest = |step: &String| key.strip_prefix(step.trim_end_matches('/'));
            self.step.as_ref().is_none_or(|step| rest(step).is_some_and(|it| it.is_empty() || it.starts_with('/')))
        };
        let record = ChangeRecord::of(store, &history.start, is_wanted)?;
        let files = if self.names_only { record.files() } else { record.patches(None) };
        if let Some(step) = &self.step
            && files.is_empty()
            && !history.prompts().any(|shown| is_wanted(shown.key))
        {
            return Err(Error::unknown("step", step, history.prompts().map(|shown| shown.key)));
        }
        Ok(RunChanges { files, commits: record.commits, gaps: record.gaps })
    }
}

/// Takes back what a run did to files. Later edits are kept, and a file in which they conflict is left as it is.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunUndo {
    /// The run, which must not be going on.
    pub id: String,
    /// Only these files and folders, as `run_diff` names them.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Whether to take back changes that may be someone else's too. If there are any, nothing is done without this.
    #[serde(default)]
    pub confirmed: bool,
    /// The paths that a dry run listed. If the list is another by now, nothing is done.
    #[serde(default)]
    pub seen: Option<Vec<String>>,
    /// Whether only to say what would be done.
    #[serde(default)]
    pub dry_run: bool,
}

/// What an undo did, or would do.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UndoReport {
    /// Whether it was carried out. It is not in a dry run, or while it needs to be confirmed.
    pub is_applied: bool,
    /// Whether some changes may be someone else's, and `confirmed` was not given.
    pub needs_confirming: bool,
    /// Whether it leaves nothing behind but ignored files that are new or a build's output.
    pub is_complete: bool,
    /// In order of path.
    pub files: Vec<UndoneFile>,
    /// The folder to which it has moved the files that it removed, if there is one.
    pub removed_to: Option<String>,
    /// The run's commits, which stay.
    pub commits: Vec<String>,
    /// What is not on record, and so is not taken back.
    pub gaps: Vec<String>,
    /// Why it is no success: it waits to be confirmed, or is not complete.
    pub error: Option<Error>,
}

impl Operation for RunUndo {
    const NAME: &'static str = "run_undo";
    type Output = UndoReport;

    fn apply(self, Scope { store, .. }: &Scope<'_>) -> Result<UndoReport> {
        let (id, history) = (&self.id, History::of(store, &self.id)?);
        // It also keeps the run from being resumed meanwhile.
        let _stopped = files::lock_soon(&history.folder.join(RUN_LOCK))?.ok_or_else(|| {
            Error::usage(format!("the run {id} is still going")).with_hint(format!("stop it with `squads stop {id}`"))
        })?;
        let (_no_edits, recorder) = (store.lock_edits()?, Recorder::lock(store)?);
        let mut plan = UndoPlan::new(&recorder, &history.start, &self.paths)?;
        if self.seen.is_some_and(|seen| !plan.files().into_iter().map(|file| file.path).eq(seen)) {
            return Err(Error::usage("the run has changed other files since you saw the list, so nothing was undone")
                .with_hint("look at the list again"));
        }
        let needs_confirming = !self.confirmed && plan.files().iter().any(|file| file.is_uncertain);
        let is_applied = !self.dry_run && !needs_confirming;
        if is_applied {
            plan.apply()?;
        }
        let removed_to = Some(plan.removed_folder()).filter(|it| it.is_dir()).map(|it| store.shown(&it).to_string());
        let (files, ChangeRecord { commits, gaps, .. }) = (plan.files(), plan.record);
        let is_left = |file: &UndoneFile| matches!(file.outcome, UndoOutcome::Refused | UndoOutcome::NotCopied);
        let is_complete = gaps.is_empty() && !files.iter().any(is_left);
        let error = if needs_confirming && !self.dry_run {
            let error = Error::new(ErrorKind::Waiting, "nothing was undone, since some changes may be someone else's");
            Some(error.with_hint("look at the diff, then confirm with --yes, or with `confirmed` in a program"))
        } else {
            (!is_complete).then(|| Error::failed("not all that the run did can be taken back"))
        };
        Ok(UndoReport { is_applied, needs_confirming, is_complete, files, removed_to, commits, gaps, error })
    }
}
