//! Programs in the real sandbox: what they reach, and what they are told when it stops them.

mod branches;
mod builds;
mod git;
mod hostile;
mod lines;
mod toolchains;

use squads_core::doctor::{Doctor, Severity};

use crate::support::Fixture;
use crate::tools::{results, shell, with_agent};

const PLANTED: &str = "planted-secret-value";

/// A workspace with one agent, and a secret in the home folder.
fn sandboxed(front_matter: &str) -> Fixture {
    let fixture = with_agent(front_matter).file("../home/.ssh/id_ed25519", PLANTED).file("../home/notes.txt", PLANTED);
    let findings = fixture.open().call(Doctor {}).unwrap().findings;
    let sandbox = findings.iter().find(|finding| finding.area == "sandbox").unwrap();
    assert_eq!(sandbox.severity, Severity::Ok, "these tests need bubblewrap: {sandbox:?}");
    fixture
}

/// What each of these lines gives.
fn lines<const N: usize>(fixture: &Fixture, lines: [&str; N]) -> [String; N] {
    results(fixture, &lines.map(shell)).try_into().unwrap()
}

#[track_caller]
fn assert_has(result: &str, text: &str) {
    assert!(result.contains(text), "no `{text}` in:\n{result}");
}

#[track_caller]
fn assert_went_well(result: &str) {
    assert!(result.ends_with("[exited with code 0]") && !result.contains("The sandbox stopped"), "{result}");
}
