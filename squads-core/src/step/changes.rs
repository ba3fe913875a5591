//! Where a step meets the record of changes: around its programs, and in a verifier's prompt.

use std::path::Path;
use std::sync::Arc;

use super::Run;
use super::turn::Turn;
use crate::changes::{Actor, ChangeRecord, Window, in_worktree};
use crate::context::Layer;
use crate::error::{ErrorKind, Result};
use crate::policy::{Pattern, Policy};
use crate::providers;
use crate::threads::run_blocking;

impl Turn<'_> {
    /// Starts to watch the working folder for a program. Work on a scratch copy is not recorded.
    ///
    /// A person may commit while a long program runs. So in a shared folder, commits are its own only if it `runs_git`.
    pub async fn open_window(&self, runs_git: bool) -> Result<Option<Window>> {
        let (run, session) = (self.run, &self.request.session);
        if run.store().is_copy() {
            return Ok(None);
        }
        let (store, may_commit) =
            (Arc::clone(&run.host.store), runs_git || in_worktree(&session.workdir) != session.workdir);
        let actor = Actor::new(&store, run.id(), &self.summary.key, &session.workdir, &session.policy)?;
        match run_blocking(move || Window::open(store, actor, may_commit)).await? {
            Err(error) if error.kind() == ErrorKind::Failed => {
                run.notice(format!("what programs do to files cannot be shown or undone: {}", error.message()));
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    /// The same for a call of the provider, if that is a program.
    pub async fn open_window_for_session(&self) -> Result<Option<Window>> {
        if !self.is_session() {
            return Ok(None);
        }
        // Unless it is granted git, a vendor's command leaves its commits to us. Any made meanwhile are a person's.
        let is_vendors = providers::is_vendor_command(self.run.store(), &self.summary.provider);
        let is_git = |granted: &Pattern| granted.words.first().is_none_or(|program| program == "git");
        self.open_window(!is_vendors || self.request.session.policy.granted().iter().any(is_git)).await
    }

    /// The program has run, so a fault here must not lose its result. The next look finishes the record.
    pub async fn close_window(&self, window: Option<Window>) {
        let Some(mut window) = window else { return };
        if let Err(error) = run_blocking(move || window.close()).await.flatten() {
            self.run.notice(format!("the record of changes is not complete yet: {}", self.run.store().located(error)));
        }
    }
}

impl Run {
    /// What the steps of this scope have done to files, for an agent with `policy` that works in `workdir`.
    pub(super) async fn diff_layer(&self, workdir: &Path, policy: &Policy) -> Result<Option<Layer<'static>>> {
        if !ChangeRecord::exists(self.store(), self.id()) {
            return Ok(None);
        }
        let reader = Actor::new(self.store(), self.id(), "", workdir, policy)?;
        let (start, scope) = (self.journal.start.clone(), self.prefix.clone());
        let read = self.blocking(move |store| {
            let record = ChangeRecord::of(store, &start, |step| step.starts_with(&scope))?;
            Ok((record.patches(Some(&reader)), record.gaps))
        });
        let (mut files, gaps) = read.await.unwrap_or_else(|error| (Vec::new(), vec![error.message().to_owned()]));
        files.retain(|file| !file.is_undone);
        if files.is_empty() && gaps.is_empty() {
            return Ok(None);
        }
        // The names come first, so that they outlast a cut.
        let mut text = "The files that this run has changed so far, as squads recorded them:\n\n".to_owned();
        text.extend(files.iter().map(|file| format!("- {} ({})\n", file.path, file.kind)));
        text.extend(gaps.iter().map(|gap| format!("- There may be more: {gap}\n")));
        text.push('\n');
        text.extend(files.into_iter().filter_map(|file| file.patch));
        Ok(Some(Layer::new("handoff", text)))
    }
}
