//! Takes back what a program did to steer agents, where no mount could stop it.
//!
//! What exists is read-only, and the folders around it cannot be moved. That leaves new files, and links. They are moved
//! aside and never deleted, since a person may have made one meanwhile.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::survey::{Reach, Survey, Surveyor};
use crate::error::{AtPath, Error, Result};
use crate::store::{CONFIG, files, make_state_folder};

const SET_ASIDE: &str = ".squads/state/changed";
/// New keys are only masked. But these are read by squads, or run by a person's shell.
const STEERING_SECRETS: [&str; 2] = [".envrc", ".squads"];
const MOST_NAMED: usize = 20;

/// The folders that a program can write, as they were before it started.
pub struct Guard {
    pub root: PathBuf,
    pub folders: Vec<Reach>,
    pub before: Survey,
}

impl Guard {
    /// Fails, naming the files, if there was anything to take back.
    pub fn restore(&self, surveyor: &Surveyor) -> Result<()> {
        let (before, after) = (&self.before, self.survey_again(surveyor)?);
        let new_files = after.protected.difference(&before.protected).cloned();
        let new_secrets = after.secret.difference(&before.secret).filter(|path| self.is_steering_secret(path));
        // Another run may have made `.squads` for its worktree.
        let new_secrets =
            new_secrets.map(|path| if path.ends_with(".squads") { path.with_file_name(CONFIG) } else { path.clone() });
        let is_exposed = |path: &&PathBuf| !path.ancestors().any(|outer| before.protected.contains(outer));
        let is_changed = |path: &&PathBuf| before.links.get(*path) != after.links.get(*path);
        let links = Vec::from_iter(before.links.keys().chain(after.links.keys()).filter(is_exposed).filter(is_changed));
        let mut planted = Vec::from_iter(new_files.chain(new_secrets).chain(links.iter().copied().cloned()));
        planted.sort();
        planted.dedup_by(|inner, outer| inner.starts_with(outer));
        planted.retain(|path| links.contains(&path) || !is_nothing(path));
        if planted.is_empty() {
            return Ok(());
        }
        let aside = folder_for_changes(&self.root);
        // One that cannot be moved must not spare the others.
        let moved = Vec::from_iter(planted.iter().map(|path| self.move_aside(path, &aside)));
        links.iter().for_each(|link| self.put_back(link));
        moved.into_iter().collect::<Result<()>>()?;
        let (names, aside) = (listed(&self.root, &planted), listed(&self.root, &[aside]));
        Err(Error::failed(format!(
            "files that steer agents were made or replaced while a program ran: {names}; they are now in {aside}"
        ))
        .with_hint("if one is yours, move it back"))
    }

    /// A folder that a program has closed to listing is opened again, since it could hide anything.
    fn survey_again(&self, surveyor: &Surveyor) -> Result<Survey> {
        loop {
            let survey = surveyor.survey(&self.folders)?;
            if survey.unlisted.difference(&self.before.unlisted).filter(|folder| make_listable(folder)).count() == 0 {
                return Ok(survey);
            }
        }
    }

    fn is_steering_secret(&self, path: &Path) -> bool {
        *path == self.root.join(".env") || STEERING_SECRETS.iter().any(|name| path.ends_with(name))
    }

    fn move_aside(&self, path: &Path, aside: &Path) -> Result<()> {
        if path.symlink_metadata().is_err() {
            return Ok(());
        }
        aside.ancestors().nth(2).map_or(Ok(()), make_state_folder)?;
        let place = place_in(aside, &self.root, path);
        files::create_parent(&place)?;
        // A program may have made its folder read-only.
        for folder in path.ancestors().take(2) {
            make_listable(folder);
        }
        // From another disk it cannot be moved here, so there it gets a name that steers nothing.
        let beside = || path.with_file_name(format!("set-aside-{:08x}", fastrand::u32(..)));
        fs::rename(path, place).or_else(|_| fs::rename(path, beside())).at(path)
    }

    /// Makes a link of the person's again, unless it would now lead to another file.
    fn put_back(&self, path: &Path) {
        #[cfg(unix)]
        if let Some(link) = self.before.links.get(path)
            && std::os::unix::fs::symlink(&link.text, path).is_ok()
            && path.canonicalize().ok() != link.target
        {
            fs::remove_file(path).ok();
        }
    }
}

/// A new folder's name, for the files of one breach.
pub fn folder_for_changes(root: &Path) -> PathBuf {
    root.join(SET_ASIDE).join(format!("{}-{:04x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u16(..)))
}

/// Where `path` goes in such a folder.
pub fn place_in(folder: &Path, root: &Path, path: &Path) -> PathBuf {
    let name = path.strip_prefix(root).unwrap_or(path).components();
    folder.join(PathBuf::from_iter(name.filter(|part| matches!(part, Component::Normal(_)))))
}

/// The first of `paths`, from `root`.
pub fn listed(root: &Path, paths: &[PathBuf]) -> String {
    let shown = |path: &PathBuf| path.strip_prefix(root).unwrap_or(path).display().to_string();
    Vec::from_iter(paths.iter().take(MOST_NAMED).map(shown)).join(", ")
}

/// Whether it is gone or an empty folder. Sandboxes make those to mount over.
fn is_nothing(path: &Path) -> bool {
    path.symlink_metadata().is_err() || fs::remove_dir(path).is_ok()
}

/// Gives a folder's owner all rights to it, and says whether that changed anything.
#[cfg(unix)]
fn make_listable(folder: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let mode = folder.symlink_metadata().ok().filter(fs::Metadata::is_dir).map(|it| it.permissions().mode());
    mode.is_some_and(|mode| {
        mode & 0o700 != 0o700 && fs::set_permissions(folder, fs::Permissions::from_mode(mode | 0o700)).is_ok()
    })
}

#[cfg(not(unix))]
fn make_listable(_: &Path) -> bool {
    false
}
