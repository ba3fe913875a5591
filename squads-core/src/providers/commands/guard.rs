//! Notices the protected files that change while a program runs.
//!
//! Flags ask a command to keep off these files, but a program that it starts is not asked. So they are
//! read before, and compared after on every way out. The change may be a person's, so it is never
//! undone: the earlier version is saved under our state.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use super::survey::Survey;
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::provider::{Failure, Progress, Reply, Session, Spent, Update};
use crate::store::files;
use crate::store::versions::OwnChanges;
use crate::threads::run_blocking;

const KEPT: &str = ".squads/state/changed";
/// Outlasts the grace that a stopped program gets, and the moment between a write of ours and its line in the log.
const SETTLING: Duration = Duration::from_millis(400);
const MOST_NAMED: usize = 20;

/// The protected files as they were before a program started.
pub struct Guard {
    provider: String,
    session: Session,
    pub survey: Survey,
    own_changes: OwnChanges,
}

/// Stands in for the last look when a time-out, a budget or a cancel drops the call.
struct Unchecked<'a>(Option<(Arc<Guard>, &'a Progress<'a>)>);

impl Drop for Unchecked<'_> {
    fn drop(&mut self) {
        if let Some((guard, progress)) = self.0.take()
            && let Err(breach) = guard.verify()
        {
            progress(Update::Notice(breach.message()));
        }
    }
}

impl Guard {
    pub async fn take(provider: &str, session: &Session) -> Result<Arc<Self>> {
        let (provider, session) = (provider.to_owned(), session.clone());
        let take = move || {
            let real = |folder: &Path| folder.canonicalize().at(folder);
            let session = Session { root: real(&session.root)?, workdir: real(&session.workdir)?, ..session };
            let (own_changes, survey) = (OwnChanges::from_now(&session.root)?, Survey::of(&session));
            let targets = survey.targets();
            Ok(Arc::new(Self { provider, survey: survey.with(&targets), session, own_changes }))
        };
        run_blocking(take).await?
    }

    /// The result of `call`, or a final failure that names the files if any have changed.
    pub async fn over(
        self: &Arc<Self>,
        progress: &Progress<'_>,
        call: impl Future<Output = Result<Reply, Failure>>,
    ) -> Result<Reply, Failure> {
        let mut unchecked = Unchecked(Some((Arc::clone(self), progress)));
        let result = call.await;
        let guard = Arc::clone(self);
        // Only the look is off the run's thread: a change must not go unheard after a cancel.
        let has_changes = run_blocking(move || !guard.changes().is_empty()).await.unwrap_or(true);
        unchecked.0 = None;
        let spent = Spent::on(&result);
        if has_changes {
            self.report_changes().map_err(|breach| Failure::from(breach).having_spent(spent))?;
        }
        result
    }

    /// Fails, naming the files, if any have changed, and saves what they held before.
    pub fn verify(&self) -> Result<()> {
        if self.changes().is_empty() { Ok(()) } else { self.report_changes() }
    }

    /// The same once a change has been seen, which may yet turn out to be ours.
    fn report_changes(&self) -> Result<()> {
        thread::sleep(SETTLING);
        let changes = self.changes();
        if changes.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = changes.iter().take(MOST_NAMED).map(|path| self.shown(path)).collect();
        let mut message = format!("protected files changed while {} ran: {}", self.provider, names.join(", "));
        let stamp = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let kept = self.session.root.join(KEPT).join(format!("{stamp}-{:04x}", fastrand::u16(..)));
        if changes.iter().filter_map(|path| self.keep(path, &kept)).count() > 0 {
            message += &format!("; earlier versions are in {}", self.shown(&kept));
        }
        // With no program granted, the flags hold, and the change is most likely a person's.
        Err(match self.session.policy.granted() {
            [] => Error::failed(message).with_hint("unless the change is yours, undo it before the next run"),
            _ => Error::new(ErrorKind::Waiting, message).with_hint("undo it unless it is yours, then resume the run"),
        })
    }

    fn changes(&self) -> Vec<PathBuf> {
        let before = &self.survey.versions;
        let after = Survey::of(&self.session).with(before.keys()).versions;
        let own_changes = self.own_changes.read();
        let has_changed = |path: &&PathBuf| {
            let [held, now] = [before, &after].map(|versions| versions.get(*path).and_then(|it| it.mark.clone()));
            let own = own_changes.iter().filter(|change| change.path == **path);
            let expected = own.fold(&held, |mark, change| if change.from == *mark { &change.to } else { mark });
            now != held && now != *expected
        };
        before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter(has_changed).cloned().collect()
    }

    /// Saves the earlier version of `path` under `kept`, unless it holds keys. Other settings may, so the folder is private.
    fn keep(&self, path: &Path, kept: &Path) -> Option<()> {
        let name = path.strip_prefix(&self.session.root).unwrap_or(path).components();
        let name: PathBuf = name.filter(|part| matches!(part, Component::Normal(_))).collect();
        let bytes = self
            .survey
            .versions
            .get(path)?
            .bytes
            .as_ref()
            .filter(|_| !self.survey.holds_keys(path, &self.session.workdir))?;
        files::make_private(kept).ok()?;
        files::write(&kept.join(name), bytes).ok()
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.session.root).unwrap_or(path).display().to_string()
    }
}
