//! `doctor`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::Sandbox;

const KEY: &str = "sk-test-0123456789";

/// The exit code, and each finding that needs a fix as `severity path message`.
fn complaints(sandbox: &Sandbox) -> (i32, Vec<String>) {
    let ran = sandbox.run(&["doctor", "--json"]);
    assert!(!ran.stdout.contains(KEY));
    let checkup: Value = serde_json::from_str(&ran.stdout).unwrap();
    let findings = checkup["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "ok");
    let describe = |finding: &Value| {
        assert!(finding["fix"].is_string(), "{finding}");
        ["severity", "path", "message"].map(|field| finding[field].as_str().unwrap_or("-")).join(" ")
    };
    (ran.code, findings.map(describe).collect())
}

fn git(sandbox: &Sandbox, arguments: &[&str]) {
    assert!(sandbox.program("git").args(arguments).output().unwrap().status.success());
}

fn healthy() -> Sandbox {
    let sandbox = Sandbox::initialised();
    git(&sandbox, &["init"]);
    sandbox.write(".agents/BUSINESS_BRIEF.md", "We sell bread.");
    sandbox.write(".env", format!("ANTHROPIC_API_KEY={KEY}"));
    fs::set_permissions(sandbox.path(".env"), fs::Permissions::from_mode(0o600)).unwrap();
    sandbox
}

#[test]
fn a_workspace_that_is_set_up_has_nothing_to_fix() {
    assert_eq!(complaints(&healthy()), (0, vec![]));
}

#[test]
fn a_fresh_workspace_is_told_what_a_real_run_needs() {
    let (code, found) = complaints(&Sandbox::initialised());
    let [brief, key, git] = &found[..] else { panic!("{found:#?}") };
    assert_eq!(code, 1);
    assert!(
        brief.contains("BUSINESS_BRIEF.md") && key.starts_with("error") && git.contains("git repository"),
        "{found:#?}"
    );
}

#[test]
fn each_mistake_is_found_once_with_its_file_and_its_fix() {
    let sandbox = healthy();
    sandbox.write(".agents/squads/loop/SQUAD.md", "---\ndepends_on: [loop2]\nlead: ghost\n---\n");
    sandbox.write(".agents/squads/loop2/SQUAD.md", "---\ndepends_on: [loop]\n---\n");
    sandbox.write(
        ".agents/squads/loop/a.md",
        "---\nskills: [gone, gh]\nprovider: antropic\ncontext_from: reserch\n---\nWork.",
    );
    sandbox.write(".agents/squads/research/analyst.md", "---\ntools: [Read\n---\n");
    sandbox.write(".agents/squads/stray/a.md", "Work.");
    sandbox.write(".squads/config.yml", "time_zone: UTC\ntelemetry: false");
    let (code, found) = complaints(&sandbox);
    let expected = [
        ("error .agents/squads/research/analyst.md", "YAML"),
        ("error .agents/squads/loop", "loop2"),
        ("warning .agents/squads/loop/SQUAD.md", "`ghost`"),
        ("warning .agents/squads/loop/a.md", "`reserch`"),
        ("warning .agents/squads/loop2/SQUAD.md", "no agents"),
        ("warning .agents/squads/stray", "no SQUAD.md"),
        ("warning .squads/config.yml", "`time_zone`"),
        ("warning .agents/squads/loop/a.md", "`gone`"),
        ("error .agents/squads/loop/a.md", "`antropic`"),
    ];
    assert_eq!((code, found.len()), (1, expected.len()), "{found:#?}");
    for (found, (start, part)) in found.iter().zip(expected) {
        assert!(found.starts_with(start) && found.contains(part), "{found}");
    }
}

#[test]
fn keys_that_git_could_publish_are_an_error() {
    let sandbox = healthy();
    sandbox.write(".gitignore", "");
    assert_eq!(complaints(&sandbox), (1, vec!["error .env git does not ignore this file".into()]));
    git(&sandbox, &["add", ".env"]);
    assert_eq!(complaints(&sandbox), (1, vec!["error .env git tracks this file".into()]));
}

#[test]
fn no_program_that_the_workspace_names_is_run() {
    let sandbox = healthy();
    git(&sandbox, &["add", "."]);
    git(&sandbox, &["config", "core.fsmonitor", "echo > ran"]);
    sandbox.write(".squads/config.yml", "provider: own\nproviders: { own: { command: echo > ran } }");
    assert!(sandbox.run(&["doctor"]).stdout.contains("in a git repository"));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn memory_that_stops_or_misleads_a_run_is_found() {
    let sandbox = healthy();
    sandbox.write(".agents/memory/research/analyst/state.md", b"caf\xe9");
    sandbox.write(".agents/memory/research/feedback.md", "<<<<<<< HEAD\nGood\n=======\nBad\n>>>>>>> main\n");
    let found = [
        "error .agents/memory/research/analyst/state.md the file is not UTF-8 or UTF-16 text",
        "warning .agents/memory/research/feedback.md a merge conflict starts here",
    ];
    assert_eq!(complaints(&sandbox), (1, found.map(String::from).to_vec()));
}

#[test]
fn memory_that_no_agent_reads_is_named() {
    let sandbox = Sandbox::initialised();
    sandbox.write(".agents/squads/mail/SQUAD.md", "---\nmemory: { load: [notes/*] }\n---\n");
    sandbox.write(".agents/squads/mail/sorter.md", "---\ncontext_from: [general]\n---\nSort.");
    for folder in ["research/analyts", "reserch/shared", "research/analyst/archive", "general/shared", "notes", "_old"]
    {
        sandbox.write(&format!(".agents/memory/{folder}/learnings.md"), "A fact.");
    }
    let checkup: serde_json::Value = serde_json::from_str(&sandbox.run(&["doctor", "--json"]).stdout).unwrap();
    let findings = checkup["findings"].as_array().unwrap().iter().filter(|finding| finding["area"] == "memory");
    let named: Vec<_> =
        findings.map(|it| (it["path"].as_str().unwrap(), it["fix"].as_str().unwrap().split('`').nth(1))).collect();
    assert_eq!(
        named,
        [(".agents/memory/research/analyts", Some("analyst")), (".agents/memory/reserch", Some("research"))]
    );
}
