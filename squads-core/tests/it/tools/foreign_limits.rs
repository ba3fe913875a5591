//! A limit in another tool's words holds, or the file is refused.

use super::{AGENT, assert_denied, edit, read, results, shell, with_agent, write};

#[test]
fn an_agent_that_another_tool_keeps_from_editing_changes_nothing() {
    for keys in [
        "permission:\n  edit: deny\n  bash: deny",
        "description: Plans: never edits\npermission:\n  edit: deny",
        "permission: {edit: ask}",
        "permission: deny",
        "permission: {'*': deny, read: allow}",
        "permission: {edit: {'*': deny, 'docs/*': allow}}",
        "permission: {edit: {'*.txt': deny}}",
        "permissions:\n  - {action: edit, resource: '*', effect: deny}",
        "permissionMode: plan",
        "permission-mode: dontAsk",
        "readonly: true",
        "sandbox_mode: read-only",
        "excludeTools: [write_file, replace]",
        "tools: {write: false, edit: false}",
    ] {
        let fixture = with_agent(keys).file("prices.txt", "mine\n");
        if keys == "permission: deny" {
            assert_eq!(
                super::run(&fixture, &super::making(&[write("new.txt", "x")])).status,
                squads_core::RunStatus::Failed
            );
        } else {
            assert_denied(&results(&fixture, &[write("new.txt", "x"), edit("prices.txt", "mine", "x")]));
        }
        assert!(fixture.read("prices.txt") == "mine\n" && !fixture.path("new.txt").exists(), "{keys}");
    }
}

#[test]
fn of_opencodes_rules_the_last_that_matches_decides_and_none_grants() {
    let keys = "programs: [ls, cat]\npermission:\n  '*': deny\n  edit: allow\n  read: {'*': allow, 'docs/*.md': deny}\n  \
        bash: {'*': allow, 'cat *': deny, 'rm *': allow}";
    let fixture = with_agent(keys).file("docs/a/b.md", "x").file("open.md", "open");
    let said = results(
        &fixture,
        &[read("open.md"), write("new", "x"), shell("ls"), read("docs/a/b.md"), shell("cat open.md"), shell("rm new")],
    );
    assert!(said[0] == "1→open" && said[1] == "saved new" && said[2].contains("open.md"), "{said:?}");
    assert_denied(&said[3..5]);
    assert!(fixture.path("new").exists());
}

#[test]
fn limits_on_turns_and_time_are_read_and_modes_that_limit_nothing_change_nothing() {
    let agent = |keys| with_agent(keys).open().agent(AGENT).unwrap();
    assert_eq!(
        ["steps: 5", "maxSteps: 5\nmax_turns: 9", "steps: [plan, do]"].map(|keys| agent(keys).max_turns),
        [Some(5), Some(5), None]
    );
    assert_eq!(agent("timeout_mins: 2").timeout_seconds, Some(120));
    for keys in ["permissionMode: acceptEdits", "readonly: false", "permission: {edit: allow}", "hooks: {Stop: []}"] {
        assert!(!agent(keys).read_only && agent(keys).disallowed_tools.is_empty(), "{keys}");
    }
}

#[test]
fn a_limit_that_would_not_hold_refuses_the_file_at_its_line() {
    for keys in [
        "hooks:\n  PreToolUse:\n    - matcher: Bash",
        "isolation: worktree",
        "disable: true",
        "permission: {edit: never}",
        "permissions: [read]",
        "permissionMode: readOnly",
        "permisionMode: plan",
    ] {
        let error = with_agent(keys).open().agent(AGENT).unwrap_err();
        assert!(error.line() == Some(3) && error.hint().is_some(), "{keys}: {error}");
    }
}
