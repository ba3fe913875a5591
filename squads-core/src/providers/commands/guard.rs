//! Notices when a program changes a protected file.
//!
//! Flags ask a command to keep off these files, but a program that it starts is not asked. So they are
//! hashed before and after. Nothing is put back, since the change may be a person's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::policy::is_protected;
use crate::provider::{Failure, Reply, Session, Spent};
use crate::threads::off_the_run;

/// How deep in the working folder a protected name is looked for.
const DEEPEST: usize = 6;
/// A larger file is compared by its size and time.
const LARGEST_HASHED: u64 = 1 << 20;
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
/// Protected, but changed through squads by anyone while a program runs.
const SHARED: [&str; 2] = [".agents/mail", ".agents/tasks"];
/// The parts of `.git` that can make git run a program.
const IN_GIT: [&str; 3] = ["config", "hooks", "info/attributes"];

#[derive(Default)]
pub struct Guard {
    session: Session,
    hashes: BTreeMap<PathBuf, blake3::Hash>,
    /// The outermost protected paths that exist.
    pub protected: BTreeSet<PathBuf>,
    /// The outermost secret paths that exist.
    pub secret: BTreeSet<PathBuf>,
    /// Whether a file of keys, such as `.env`, lies in the working folder.
    pub has_keys_in_reach: bool,
}

impl Guard {
    pub async fn take(session: &Session) -> Result<Self> {
        let mut guard = Self { session: session.clone(), ..Self::default() };
        let walk = move || {
            let Session { root, workdir, .. } = guard.session.clone();
            guard.walk(&workdir, Path::new(""), DEEPEST);
            if root != workdir {
                guard.walk(&root, Path::new(""), 1);
            }
            guard
        };
        off_the_run(walk).await
    }

    /// `result`, or a final failure that names the files if any have changed.
    pub async fn check(self, provider: &str, result: Result<Reply, Failure>) -> Result<Reply, Failure> {
        let spent = Spent::on(&result);
        self.verify(provider).await.map_err(|error| Failure::from(error).having_spent(spent)).and(result)
    }

    /// Fails, naming the files, if any have changed.
    pub async fn verify(&self, provider: &str) -> Result<()> {
        let after = Self::take(&self.session).await?;
        let paths: BTreeSet<&PathBuf> = self.hashes.keys().chain(after.hashes.keys()).collect();
        let changed = paths.into_iter().filter(|path| self.hashes.get(*path) != after.hashes.get(*path));
        let shown = |path: &PathBuf| path.strip_prefix(&self.session.root).unwrap_or(path).display().to_string();
        let changed: Vec<String> = changed.take(20).map(shown).collect();
        if changed.is_empty() {
            return Ok(());
        }
        Err(Error::failed(format!("protected files changed while {provider} ran: {}", changed.join(", ")))
            .with_hint("unless the change is yours, undo it before the next run"))
    }

    fn walk(&mut self, base: &Path, folder: &Path, depth: usize) {
        for entry in fs::read_dir(base.join(folder)).into_iter().flatten().flatten() {
            self.visit(base, &folder.join(entry.file_name()), depth);
        }
    }

    fn visit(&mut self, base: &Path, relative: &Path, depth: usize) {
        let path = base.join(relative);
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
        let is_guarded = self.session.policy.protects(relative);
        if is_guarded && !relative.ends_with(".agents") {
            note(&mut self.protected, &path);
        }
        if self.session.policy.hides(relative) {
            note(&mut self.secret, &path);
            let holds_keys =
                path.file_name().is_some_and(|name| name != ".squads" && self.session.policy.hides(name.as_ref()));
            self.has_keys_in_reach |= holds_keys && base == self.session.workdir;
        }
        match (is_folder, is_guarded) {
            _ if SHARED.iter().any(|name| relative.ends_with(name)) => {}
            (true, _) if relative.ends_with(".git") => {
                IN_GIT.iter().for_each(|part| self.visit(base, &relative.join(part), depth));
            }
            (true, true) => self.walk(base, relative, depth),
            (true, false) if depth > 1 => self.walk(base, relative, depth - 1),
            (false, true) => self.hashes.extend(hash(&path).map(|hash| (path, hash))),
            _ => {}
        }
    }
}

fn note(outermost: &mut BTreeSet<PathBuf>, path: &Path) {
    if path.exists() && !path.ancestors().any(|outer| outermost.contains(outer)) {
        outermost.insert(path.to_owned());
    }
}

/// An empty file counts as none, since sandboxes make empty ones to mount over.
fn hash(path: &Path) -> Option<blake3::Hash> {
    let target = fs::read_link(path).ok();
    let content = match path.metadata().ok().filter(|file| file.is_file() && file.len() > 0) {
        None => target.as_ref().map(|_| Vec::new())?,
        Some(file) if file.len() > LARGEST_HASHED => format!("{} {:?}", file.len(), file.modified().ok()).into(),
        Some(_) if path.ends_with("SQUAD.md") => {
            crate::store::files::read_text(path).ok().flatten().map(|text| without_goals(&text))?.into()
        }
        Some(_) => fs::read(path).ok()?,
    };
    Some(blake3::Hasher::new().update(format!("{target:?}").as_bytes()).update(&content).finalize())
}

/// Agents change their squad's goals through squads, which is no breach.
fn without_goals(text: &str) -> String {
    let mut in_goals = false;
    let is_kept = |line: &&str| {
        if line.starts_with("## ") || line.starts_with("# ") {
            in_goals = line.to_lowercase().contains("goals");
        }
        in_goals &= line.trim() != "---";
        !in_goals && !line.trim().is_empty()
    };
    text.lines().filter(is_kept).collect::<Vec<_>>().join("\n")
}
