//! Has Python import a worktree's own code, and not the checkout's that `pip install -e` points at.

use std::env::{join_paths, split_paths};
use std::path::{Path, PathBuf};

use super::Command;
use crate::store::WORKTREES;

const PROJECT_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// `PYTHONPATH` comes before the standard library, of which projects often use these names again.
const STANDARD: &str =
    "types typing io enum json logging email random string token queue select signal collections http";

impl Command {
    /// Sets the folder of a program that may run the code there. It comes after any `PYTHONPATH` is passed on.
    pub fn on_code_in(self, folder: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        let is_worktree = folder.ancestors().any(|outer| outer.ends_with(WORKTREES));
        if !is_worktree || !PROJECT_FILES.iter().any(|name| folder.join(name).is_file()) {
            return self.in_folder(folder);
        }
        let own = [folder.join("src"), folder.clone()].into_iter().filter(|folder| holds_packages(folder));
        match join_paths(own.chain(self.env.get("PYTHONPATH").into_iter().flat_map(split_paths))) {
            Ok(path) => self.var("PYTHONPATH", path.to_string_lossy()).in_folder(folder),
            Err(_) => self.in_folder(folder),
        }
    }
}

/// Whether its modules are imported by their own names, and not as parts of a package such as `src`.
fn holds_packages(folder: &Path) -> bool {
    let has = |name: &str| folder.join(format!("{name}.py")).exists() || folder.join(name).join("__init__.py").exists();
    folder.is_dir() && !STANDARD.split(' ').chain(["__init__"]).any(has)
}
