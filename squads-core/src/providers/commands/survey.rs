//! Finds the protected and the secret files that a command could reach, and reads them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::policy::{LOGS, MEMORY, is_protected};
use crate::provider::Session;
use crate::store::versions::{UNWATCHED, Version};

/// How deep in the working folder a protected name is looked for.
const DEEPEST: usize = 6;
/// Folders that builds, editors, git or squads itself write to all the time.
const BUSY: [&str; 9] = [
    "node_modules",
    "__pycache__",
    ".venv",
    ".idea",
    ".DS_Store",
    ".claude/worktrees",
    ".squads/state",
    ".agents/observability",
    ".agents/conversations",
];
/// The parts of `.git` that can make git run a program.
const IN_GIT: [&str; 3] = ["config", "hooks", "info/attributes"];

#[derive(Default)]
pub struct Survey {
    pub versions: BTreeMap<PathBuf, Version>,
    /// The outermost protected paths that exist.
    pub protected: BTreeSet<PathBuf>,
    /// The outermost secret paths that exist.
    pub secret: BTreeSet<PathBuf>,
    /// Whether a file of keys, such as `.env`, lies in the working folder.
    pub has_keys_in_reach: bool,
}

impl Survey {
    pub fn of(session: &Session) -> Self {
        let (mut survey, Session { root, workdir, .. }) = (Self::default(), session);
        survey.walk(session, workdir, Path::new(""), DEEPEST);
        if root != workdir {
            survey.walk(session, root, Path::new(""), 1);
        }
        survey
    }

    /// The files that protected links lead to.
    pub fn targets(&self) -> Vec<PathBuf> {
        let links = self.versions.iter().filter(|(_, version)| version.is_link);
        links.filter_map(|(link, _)| link.canonicalize().ok()).filter(|target| target.is_file()).collect()
    }

    /// Whether `path` lies in a secret place, or where one links to.
    pub fn holds_keys(&self, path: &Path, workdir: &Path) -> bool {
        // A worktree lies in `.squads`, which makes none of its files secret.
        let mut places = self.secret.iter().filter(|place| !(workdir.starts_with(place) && path.starts_with(workdir)));
        places.any(|it| path.starts_with(it) || it.canonicalize().is_ok_and(|real| path.starts_with(real)))
    }

    /// Reads these files too.
    pub fn with<'a>(mut self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let unread = paths.into_iter().filter(|path| !self.versions.contains_key(*path));
        let more: Vec<_> = unread.filter_map(|path| Some((path.clone(), Version::of(path)?))).collect();
        self.versions.extend(more);
        self
    }

    fn walk(&mut self, session: &Session, base: &Path, folder: &Path, depth: usize) {
        for name in names_in(&base.join(folder)) {
            self.visit(session, base, &folder.join(name), depth);
        }
    }

    fn visit(&mut self, session: &Session, base: &Path, relative: &Path, depth: usize) {
        let (path, policy) = (base.join(relative), &session.policy);
        let is_scratch = [".swp", ".swx", "~", ".lock"].iter().any(|end| relative.to_string_lossy().ends_with(end));
        if is_scratch || BUSY.iter().any(|name| relative.ends_with(name)) {
            return;
        }
        let is_folder = path.symlink_metadata().is_ok_and(|file| file.is_dir());
        // Each is a Python environment or a build's output, whatever its name.
        let may_be_built = is_folder && (relative.ends_with(".env") || !is_protected(relative));
        if may_be_built && ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|marker| path.join(marker).exists()) {
            return;
        }
        let is_guarded = policy.protects(relative);
        if is_guarded && !relative.ends_with(".agents") {
            note(&mut self.protected, &path);
        }
        if policy.hides(relative) {
            note(&mut self.secret, &path);
            let holds_keys = path.file_name().is_some_and(|name| name != ".squads" && policy.hides(name.as_ref()));
            self.has_keys_in_reach |= holds_keys && base == session.workdir;
        }
        match (is_folder, is_guarded) {
            _ if UNWATCHED.iter().any(|name| relative.ends_with(name)) => {}
            (true, _) if relative.ends_with(".git") => {
                IN_GIT.iter().for_each(|part| self.visit(session, base, &relative.join(part), depth));
            }
            (true, true) => self.walk(session, base, relative, depth),
            (true, false) if depth > 1 => self.walk(session, base, relative, depth - 1),
            (false, true) if is_draft(relative) => {}
            (false, true) => self.versions.extend(Version::of(&path).map(|version| (path, version))),
            _ => {}
        }
    }
}

/// What exists in memory and is not the agent's to replace: the outermost paths, from the workspace's root.
pub fn closed_memory(session: &Session) -> Vec<PathBuf> {
    let own = PathBuf::from(session.policy.own_memory());
    let folders = own.ancestors().take_while(|folder| folder.starts_with(MEMORY));
    let inside = |folder: &Path| Vec::from_iter(names_in(&session.root.join(folder)).map(|name| folder.join(name)));
    folders.flat_map(inside).filter(|path| !own.starts_with(path) && session.policy.keeps_from_memory(path)).collect()
}

/// The agent's own logs, which need not exist yet, as patterns from the workspace's root.
pub fn own_logs(session: &Session) -> [String; LOGS.len()] {
    LOGS.map(|log| format!("{}/{log}", session.policy.own_memory()))
}

/// Whether this is the temporary file of a write by squads, such as `.SQUAD.md.a1b2c3`.
fn is_draft(relative: &Path) -> bool {
    let is_hidden = relative.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    relative.starts_with(".agents") && is_hidden && relative.extension().is_some_and(|ending| ending.len() == 6)
}

fn names_in(folder: &Path) -> impl Iterator<Item = std::ffi::OsString> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

fn note(outermost: &mut BTreeSet<PathBuf>, path: &Path) {
    if path.exists() && !path.ancestors().any(|outer| outermost.contains(outer)) {
        outermost.insert(path.to_owned());
    }
}
