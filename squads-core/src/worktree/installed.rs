//! Lets a worktree use the packages that are installed in the person's checkout, unless `setup` has made its own.

use std::fs;
use std::path::Path;

use crate::changes::in_checkout;
use crate::error::{AtPath, Result};
use crate::sandbox::INSTALLED;
use crate::store::files;

/// Gives `folder`, and those around it in its worktree, a stand-in for each such folder of the checkout.
pub fn lend_to(folder: &Path) -> Result<()> {
    let twins = folder.ancestors().map_while(|outer| Some((outer, in_checkout(outer)?)));
    let places = twins.flat_map(|(outer, twin)| INSTALLED.map(|name| (outer.join(name), twin.join(name))));
    for (place, theirs) in places.filter(|(place, theirs)| place.symlink_metadata().is_err() && theirs.is_dir()) {
        let is_environment = theirs.join("pyvenv.cfg").is_file();
        if is_environment || place.ends_with("node_modules") {
            // Node looks further up by itself. It only needs a place for its tools' caches.
            files::write_disposable(&place.join(".gitignore"), "*\n")?;
        }
        #[cfg(unix)]
        if is_environment {
            for entry in fs::read_dir(&theirs).at(&theirs)?.flatten() {
                std::os::unix::fs::symlink(entry.path(), place.join(entry.file_name())).ok();
            }
        }
    }
    Ok(())
}
