//! Finds programs.

use std::path::{Path, PathBuf};

use crate::model::Env;

/// Where `name` is on the `PATH` of `env`.
///
/// Relative folders such as `.` are skipped, since an agent could put a program there.
pub fn which(env: &Env, name: impl AsRef<Path>) -> Option<PathBuf> {
    let name = name.as_ref();
    let endings = if cfg!(windows) && name.extension().is_none() { &["exe", "cmd", "bat"][..] } else { &[""] };
    let folders = std::env::split_paths(env.get("PATH")?).filter(|folder| folder.is_absolute());
    folders
        .flat_map(|folder| endings.iter().map(move |ending| folder.join(name).with_added_extension(ending)))
        .find(|path| is_program(path))
}

#[cfg(unix)]
fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_program(path: &Path) -> bool {
    path.is_file()
}
