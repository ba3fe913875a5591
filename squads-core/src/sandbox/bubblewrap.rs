//! A view as the arguments of bubblewrap, the sandbox on Linux.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::view::{Mount, View};

/// With a namespace of its own for processes, all that a program starts ends with it. A new session keeps it from typing
/// into our terminal, and with no capabilities even root cannot take a mask away.
const ISOLATION: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev";

pub fn arguments(view: &View) -> Vec<OsString> {
    let mut arguments =
        Vec::from_iter(ISOLATION.split(' ').chain(view.has_network.then_some("--share-net")).map(OsStr::new));
    for (place, mount) in view.mounts() {
        match mount {
            // What has gone since the view was made needs no mount.
            Mount::Read(source) => arguments.extend(["--ro-bind-try".as_ref(), source.as_os_str()]),
            Mount::Write(source) => arguments.extend(["--bind-try".as_ref(), source.as_os_str()]),
            Mount::Link(text) => arguments.extend(["--symlink".as_ref(), text.as_os_str()]),
            Mount::Hidden => arguments.push("--tmpfs".as_ref()),
        }
        arguments.push(place.as_ref());
    }
    // Otherwise a write there would seem to work, and be lost.
    let made_up = view.mounts().filter(|(_, mount)| **mount == Mount::Hidden).map(|(place, _)| place);
    let root = Some(Path::new("/")).filter(|root| !view.shows(root));
    arguments.extend(made_up.chain(root).flat_map(|place| ["--remount-ro".as_ref(), place.as_os_str()]));
    arguments.into_iter().chain(["--".as_ref()]).map(OsStr::to_owned).collect()
}
