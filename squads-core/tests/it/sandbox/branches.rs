//! Programs on a run's own branch, and what squads commits after them.

use squads_core::{RunOptions, RunResult, RunStatus};

use super::git::repository;
use super::toolchains::with_toolchains;
use super::{assert_has, assert_went_well, lines};
use crate::support::Fixture;
use crate::tools::{commit_all, making, run_with, shell, told};

/// The run, what its lines gave, and the files that its branch changes.
fn on_a_branch(fixture: &Fixture, lines: &[&str]) -> (RunResult, Vec<String>, String) {
    let model = making(&Vec::from_iter(lines.iter().map(|line| shell(line))));
    let result = run_with(fixture, RunOptions { branch: true, ..RunOptions::with_provider(model.clone()) }).unwrap();
    assert_eq!(result.status, RunStatus::Done, "{result:?}");
    let files = result.branch.as_ref().map(|branch| fixture.sh(&format!("git diff --name-only HEAD {branch}")));
    (result, told(&model), files.unwrap_or_default())
}

#[test]
fn our_commit_runs_no_filter_of_a_repository_that_the_agent_has_staged() {
    let fixture = repository("");
    let plant = format!(
        "git init -q node_modules/x; cd node_modules/x; echo a > a; echo '* filter=x' > .gitattributes; git add .
        git -c user.name=a -c user.email=a@a commit -qm A; git config filter.x.clean 'touch {}; cat'; echo b > a",
        fixture.path("../escaped").display()
    );
    fixture.write("plant.sh", plant);
    fixture.sh("git add plant.sh; git commit -qm Script");
    let (_, told, files) = on_a_branch(&fixture, &["sh plant.sh", "git add -f node_modules/x", "echo b >> web/a.txt"]);
    assert_went_well(&told[1]);
    assert_eq!((&*files, fixture.path("../escaped").exists()), ("web/a.txt\n", false));
}

#[test]
fn no_commit_takes_a_new_file_of_keys_which_would_hide_the_history_from_later_runs() {
    let fixture = repository("");
    let made = [
        "echo A=1 > .env.test; echo b > b; git add -A",
        "git add b && git commit -qm Add",
        "echo k > site.key; echo c > c",
    ];
    let (result, told, files) = on_a_branch(&fixture, &made);
    assert_has(&told[0], ".env.test may hold keys");
    assert_eq!(files, "b\nc\n");
    assert!(result.notices.iter().any(|it| it.ends_with(".env.test, site.key")), "{:?}", result.notices);
    assert_went_well(&lines(&fixture, ["git describe --always"])[0]);
}

#[test]
fn what_a_verifiers_programs_change_is_not_committed() {
    let (result, told, files) = on_a_branch(&repository("role: verifier\nprograms: [touch]"), &["touch made"]);
    assert_went_well(&told[0]);
    assert!(files.is_empty() && result.notices.iter().any(|it| it.contains("made is not kept")), "{result:?}");
}

#[test]
fn a_worktree_has_the_checkouts_environment_however_the_grant_is_spelled() {
    let fixture = with_toolchains("programs: [.venv/bin/python -m unittest, npm test]")
        .file(".gitignore", ".env\n.venv/\nnode_modules/\n__pycache__/\n")
        .file(
            "test_a.py",
            "import unittest, mine\nclass A(unittest.TestCase):\n def test(self): open('made', 'w').close()",
        )
        .file("package.json", r#"{"scripts": {"test": "mkdir node_modules/.cache && node -p 'require(`mine`)'"}}"#)
        .file("node_modules/mine/index.js", "module.exports = 42");
    let python = squads_core::process::which(&squads_core::model::Env::of_process(), "python3").unwrap();
    assert!(
        std::process::Command::new(python)
            .args(["-m", "venv", "--without-pip"])
            .arg(fixture.path(".venv"))
            .status()
            .unwrap()
            .success()
    );
    fixture.sh("touch $(echo .venv/lib/python3*/site-packages)/mine.py");
    commit_all(&fixture);
    let calls = [".venv/bin/python -m unittest", "source .venv/bin/activate && python3 -m unittest", "npm test"];
    let (result, told, files) = on_a_branch(&fixture, &calls);
    told.iter().for_each(|result| assert_went_well(result));
    assert_has(&told[2], "42");
    assert!(files == "made\n" && !result.notices.iter().any(|it| it.contains("kept in")), "{result:?}");
    assert_went_well(&lines(&fixture, [calls[1]])[0]);
    assert!(fixture.path("made").exists());
}

#[test]
fn an_agents_commit_meets_the_hooks_that_only_the_checkout_has() {
    let fixture = repository("").file(".husky/_/.gitignore", "*").file(".husky/pre-commit", "echo Refused; exit 1");
    fixture.write(".husky/_/pre-commit", "#!/bin/sh\nsh $(dirname $0)/../pre-commit");
    fixture
        .sh("chmod +x .husky/_/pre-commit; git add .husky; git commit -qm Hooks; git config core.hooksPath .husky/_");
    assert_has(&on_a_branch(&fixture, &["echo b > b; git add b; git commit -m Add"]).1[0], "Refused");
}
