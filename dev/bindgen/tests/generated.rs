//! Holds the committed bindings to the core's operations and flows.

use std::process::Command;

#[test]
fn the_committed_bindings_are_up_to_date() {
    let checked = Command::new(env!("CARGO_BIN_EXE_squads-bindgen")).arg("--check").output().unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}
