//! Shows a record as git would: a unified diff for each file. No secret is in it.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actor::{Actor, SecretFiles};
use super::log::ChangedBy;
use super::name::shown;
use super::record::{ChangeRecord, Edit};
use super::unified::{Patcher, remark};
use super::version::{Change, NoCopy, Version};

/// What a run did to one file. If someone else changed it in between, there is one for each stretch.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFile {
    /// From the workspace's root or the top of its worktree, else absolute. Quoted if it is not plain text.
    pub path: String,
    /// The run's worktree that it is in, if any.
    pub worktree: Option<String>,
    /// Whether it came, changed or went.
    pub kind: ChangeKind,
    /// The least certain of what changed it.
    pub by: ChangedBy,
    /// The keys of the steps that changed it.
    pub steps: Vec<String>,
    /// Other runs whose programs ran in its folder just then, and that may have made the change.
    pub other_runs: Vec<String>,
    /// Whether the change has been taken back.
    pub is_undone: bool,
    /// Why its content is not shown and cannot be put back, if so.
    pub not_copied: Option<String>,
    /// The unified diff, unless only names were asked for. What git could not apply is in lines that start with `#`.
    pub patch: Option<String>,
}

/// What became of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChangeKind {
    /// It did not exist before.
    Added,
    /// Its content, its mode or its kind is another.
    Modified,
    /// It no longer exists.
    Deleted,
}

impl std::fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl ChangeRecord<'_> {
    /// In order of path.
    pub fn files(&self) -> Vec<ChangedFile> {
        self.listed().map(|edit| self.described(edit, edit.change.no_copy())).collect()
    }

    /// The same with their patches. A file that is secret to the `reader` is only named.
    pub fn patches(&self, reader: Option<&Actor>) -> Vec<ChangedFile> {
        let secret = SecretFiles::of(&self.root, reader);
        let with_patch = |edit: &Edit| {
            let is_secret = secret.include(&edit.change.path.under(&self.root));
            let no_copy = edit.change.no_copy().or(is_secret.then_some(NoCopy::Secret));
            let patch = self.store.secrets.redact(self.patch(&edit.change, no_copy)).into_owned();
            ChangedFile { patch: Some(patch), ..self.described(edit, no_copy) }
        };
        self.listed().map(with_patch).collect()
    }

    /// The paths that it changed, but for those that git ignores, which are a build's output as a rule.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        let own = self.listed().filter(|edit| edit.change.no_copy() != Some(NoCopy::Ignored));
        own.map(|edit| self.shown(edit.change.path.short()))
    }

    pub(super) fn shown(&self, path: &Path) -> String {
        self.store.secrets.redact(shown(path)).into_owned()
    }

    fn listed(&self) -> impl Iterator<Item = &Edit> {
        self.edits.iter().filter(|(path, _)| !self.is_implied(path)).flat_map(|(_, edits)| edits)
    }

    fn described(&self, edit: &Edit, no_copy: Option<NoCopy>) -> ChangedFile {
        let Change { path, before, after } = &edit.change;
        ChangedFile {
            path: self.shown(path.short()),
            worktree: path.worktree().map(shown),
            kind: match (before, after) {
                (Version::Absent, _) => ChangeKind::Added,
                (_, Version::Absent) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            },
            by: edit.by,
            steps: edit.steps.clone(),
            other_runs: edit.other_runs.iter().cloned().collect(),
            is_undone: edit.is_undone,
            not_copied: no_copy.map(|why| why.reason().to_owned()),
            patch: None,
        }
    }

    fn patch(&self, change: &Change, no_copy: Option<NoCopy>) -> String {
        match no_copy {
            Some(why) => remark(&self.shown(change.path.short()), &format!("not shown: {}", why.reason()), ""),
            None => Patcher { pack: &self.log.pack, secrets: &self.store.secrets }.patch(change),
        }
    }
}
