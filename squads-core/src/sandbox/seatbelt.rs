//! A view as a profile for `sandbox-exec`, the sandbox on macOS. No test has run it.
//!
//! It has no mounts, so a masked file is one that cannot be opened. Of two rules that match, the later wins.

use std::ffi::OsString;
use std::path::Path;

use super::view::{Mount, View};

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty sysctl-read ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper" "com.apple.FSEvents"))
(allow file-read* (literal "/") (subpath "/dev"))
(allow file-write* file-ioctl (literal "/dev/null") (literal "/dev/ptmx") (subpath "/dev/fd"))
"#;
/// Of the local sockets, only the resolver's.
const NETWORK: &str = r#"(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.trustd.agent" "com.apple.networkd" "com.apple.ocspd"
    "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

pub fn arguments(view: &View) -> Vec<OsString> {
    let (mut profile, mut paths) = (BASE.to_owned(), Vec::new());
    // Paths go in as parameters, so that no name can be read as a rule.
    let mut add = |rules: &str, path: &Path| {
        profile += &rules.replace("PATH", &format!("(param \"P{}\")", paths.len()));
        paths.push(OsString::from_iter([format!("-DP{}=", paths.len()).as_ref(), path.as_os_str()]));
    };
    for (place, mount) in view.mounts() {
        if !view.shows(place) && !matches!(mount, Mount::Link(_)) {
            add("(deny file-read-data file-write* (subpath PATH))\n", place);
        }
        match mount {
            Mount::Read(source) => add("(allow file-read* (subpath PATH)) (deny file-write* (subpath PATH))\n", source),
            Mount::Write(source) => {
                add("(allow file-read* file-write* (subpath PATH)) (deny file-write-unlink (literal PATH))\n", source);
            }
            Mount::Hidden | Mount::Link(_) => {}
        }
    }
    profile += if view.has_network { NETWORK } else { "" };
    ["-p".into(), profile.into()].into_iter().chain(paths).chain(["--".into()]).collect()
}
