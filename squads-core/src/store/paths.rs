//! Where a path leads once its links are followed.

use std::path::{Path, PathBuf};

/// `path` with its links followed, as far as it exists. Nothing if one of them leads nowhere.
pub(crate) fn real(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|start| start.symlink_metadata().is_ok())?;
    let mut real = existing.canonicalize().ok()?;
    real.extend(path.strip_prefix(existing).ok()?);
    Some(real)
}

/// Where `path` really is, from `folder`. Nothing if that is outside it. Neither has to exist yet.
pub fn within(folder: &Path, path: &Path) -> Option<PathBuf> {
    real(path)?.strip_prefix(real(folder)?).ok().map(Path::to_owned)
}
