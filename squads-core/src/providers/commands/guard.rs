//! Puts back the protected files that change while a program runs.
//!
//! Flags ask a command to keep off these files, but a program that it starts is not asked. So they are
//! read before, and compared after on every way out. The change may be a person's, so the changed
//! file is moved under our state and never overwritten.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use super::survey::Survey;
use crate::error::{AtPath, Error, Result};
use crate::provider::{Failure, Progress, Reply, Session, Spent, Update};
use crate::store::versions::{Content, Mark, OwnChanges, Version};
use crate::threads::off_the_run;

const KEPT: &str = ".squads/state/changed";
/// Outlasts the grace that a stopped program gets, and the moment between a write of ours and its line in the log.
const SETTLING: Duration = Duration::from_millis(400);
const MOST_NAMED: usize = 20;

/// The protected files as they were before a program started.
pub struct Guard {
    provider: String,
    session: Session,
    pub survey: Survey,
    targets: Vec<PathBuf>,
    own_changes: OwnChanges,
}

struct Change {
    path: PathBuf,
    /// Absent if there is nothing at `path` now.
    now: Option<Mark>,
    /// Whether squads has itself replaced the version that the guard holds.
    is_outdated: bool,
}

/// Stands in for the last look when a time-out, a budget or a cancel drops the call.
struct Unchecked<'a>(Option<(Arc<Guard>, &'a Progress<'a>)>);

impl Drop for Unchecked<'_> {
    fn drop(&mut self) {
        if let Some((guard, progress)) = self.0.take()
            && let Err(breach) = guard.repair()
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
            Ok(Arc::new(Self { provider, survey: survey.with(&targets), session, targets, own_changes }))
        };
        off_the_run(take).await?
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
        // Only the look is off the run's thread: a repair must not go on unheard after a cancel.
        let has_changes = off_the_run(move || !guard.changes().is_empty()).await.unwrap_or(true);
        unchecked.0 = None;
        let spent = Spent::on(&result);
        if has_changes {
            self.repair().map_err(|breach| Failure::from(breach).having_spent(spent))?;
        }
        result
    }

    /// Fails, naming the files, if any have changed. For a session at which a person sat, so nothing is put back.
    pub fn verify(&self) -> Result<()> {
        match &self.changes()[..] {
            [] => Ok(()),
            changes => Err(Error::failed(self.headline(changes))
                .with_hint("unless the change is yours, undo it before the next run")),
        }
    }

    /// The same after putting them back.
    fn repair(&self) -> Result<()> {
        if self.changes().is_empty() {
            return Ok(());
        }
        thread::sleep(SETTLING);
        let mut changes = self.changes();
        if changes.is_empty() {
            return Ok(());
        }
        let mut message = self.headline(&changes);
        let stamp = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
        let kept = self.session.root.join(KEPT).join(format!("{stamp}-{:04x}", fastrand::u16(..)));
        // A file that is gone comes last, since a link or a file may stand where its folder was.
        changes.sort_by_key(|change| change.now.is_none());
        let left: Vec<&Change> = changes.iter().filter(|change| self.undo(change, &kept).is_err()).collect();
        if left.len() < changes.len() {
            message += "; squads undid that";
        }
        if kept.exists() {
            message += &format!(", and keeps the changed files in {}", self.shown(&kept));
        }
        if !left.is_empty() {
            message += &format!("; it could not put back {}", self.listed(left));
        }
        Err(Error::failed(message).with_hint("if a change was yours, make it again while no agent runs"))
    }

    fn changes(&self) -> Vec<Change> {
        let (before, after) = (&self.survey.versions, Survey::of(&self.session).with(&self.targets).versions);
        let own_changes = self.own_changes.read();
        let changed = |path: &PathBuf| {
            let (held, now) = (before.get(path).and_then(|it| it.mark.clone()), after.get(path).map(|it| &it.mark));
            let now_is = |mark: &Mark| now.unwrap_or(&None) == mark;
            if now_is(&held) {
                return None;
            }
            let own = own_changes.iter().filter(|change| change.path == *path);
            let expected = own.fold(&held, |mark, change| if change.from == *mark { &change.to } else { mark });
            (!now_is(expected)).then(|| Change {
                path: path.clone(),
                now: now.cloned(),
                is_outdated: *expected != held,
            })
        };
        before.keys().chain(after.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(changed).collect()
    }

    fn undo(&self, Change { path, now, is_outdated }: &Change, kept: &Path) -> io::Result<()> {
        let before = self.survey.versions.get(path);
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let is_redirected = folder.ancestors().any(Path::is_symlink);
        if *is_outdated || is_redirected {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // Written first, so that a full disk or a crash never leaves neither version.
        let ready = before.map(|version| beside(folder, version)).transpose()?;
        if now.is_some() {
            let name = path.strip_prefix(&self.session.root).unwrap_or(path).components();
            set_aside(path, kept, &name.filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())?;
        }
        ready.map(|ready| ready.persist_noclobber(path)).transpose()?;
        self.own_changes.add(path, now.clone().flatten(), before.and_then(|version| version.mark.clone()));
        Ok(())
    }

    fn headline(&self, changes: &[Change]) -> String {
        format!("protected files changed while {} ran: {}", self.provider, self.listed(changes))
    }

    fn listed<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> String {
        changes.into_iter().take(MOST_NAMED).map(|change| self.shown(&change.path)).collect::<Vec<_>>().join(", ")
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.session.root).unwrap_or(path).display().to_string()
    }
}

/// `version` under a temporary name in `folder`.
fn beside(folder: &Path, version: &Version) -> io::Result<tempfile::TempPath> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;

    fs::create_dir_all(folder)?;
    // An ending that other guards pass over.
    let mut builder = tempfile::Builder::new();
    builder.prefix(".squads-").suffix("~");
    match &version.content {
        Content::File(bytes, permissions) => {
            let mut file = builder.tempfile_in(folder)?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(permissions.clone())?;
            file.as_file().sync_all().map(|()| file.into_temp_path())
        }
        Content::Link(target) => Ok(builder.make_in(folder, |path| symlink(target, path))?.into_temp_path()),
        Content::NotHeld => Err(io::ErrorKind::FileTooLarge.into()),
    }
}

/// Moves `path` to `name` in `kept`, which only its owner can enter, since the file may hold keys.
fn set_aside(path: &Path, kept: &Path, name: &Path) -> io::Result<()> {
    let (place, mut folders) = (kept.join(name), fs::DirBuilder::new());
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(place.parent().unwrap_or(kept))?;
    match fs::rename(path, &place) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices && !path.is_symlink() => {
            fs::copy(path, &place).and_then(|_| fs::File::open(&place)?.sync_all()).and_then(|()| fs::remove_file(path))
        }
        moved => moved,
    }
}
