//! What a loop on a branch leaves behind, and what it lacks.

use std::sync::{Arc, mpsc};

use squads_core::flows::{Loop, Prototype};
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions, RunResult, RunStatus};

use super::{Project, until};

const FIX: &str = "echo 42 > answer";
/// It installs packages and leaves a file, both of which git ignores.
const CHECK: &str = "mkdir -p node_modules; touch node_modules/a cache.local; grep 42 answer && cat draft";

fn project() -> Project {
    Project::new(&[("answer", ""), (".gitignore", "*.local\nnode_modules\n")])
}

/// A loop that its quota stopped, in whose worktree `line` has then run.
fn stopped(project: &Project, line: &str) -> (RunResult, String) {
    let model = Arc::new(Scripted::from_fn(|_| Err(Error::new(ErrorKind::Quota, "no credit").into())));
    let result = project.play(Loop { branch: true, ..until(CHECK) }, &model);
    let folder = result.details["worktree"].as_str().unwrap().to_owned();
    project.sh(&format!("cd {folder}; {line}"));
    (result, folder)
}

fn another_loop(project: &Project) {
    let result = project.play(Loop { branch: true, ..until("grep 42 answer") }, &project.doing(&[FIX]));
    assert_eq!(result.status, RunStatus::Done);
}

#[test]
fn the_next_loop_commits_and_removes_a_stopped_ones_worktree_and_resume_brings_it_back() {
    let project = project();
    let (first, folder) = stopped(&project, "echo half > draft; mkdir new; touch .squads-1.tmp new/.squads-1.tmp");
    another_loop(&project);
    assert!(!project.0.path(&folder).exists() && project.sh("git worktree list").lines().count() == 1);
    assert_eq!(project.sh(&format!("git show squads/{}:draft", first.id)), "half");

    let resumed = project.0.open().resume(&first.id, RunOptions::with_provider(project.doing(&[FIX]))).wait().unwrap();
    assert_eq!(resumed.status, RunStatus::Done, "{}", resumed.output);
    assert_eq!(resumed.details["files"], serde_json::json!(["answer", "draft"]));
    assert!(!project.0.path(&folder).exists());
}

#[test]
fn a_worktree_stays_while_it_is_in_use_or_holds_what_no_commit_can() {
    let project = project();
    stopped(&project, "echo mine > notes.local");
    stopped(&project, "git switch -qc mine");
    project.play(Prototype { question: "Can it?".into(), ..Prototype::default() }, &project.doing(&[FIX]));
    let (began, (go, wait)) = (mpsc::channel(), flume::unbounded::<()>());
    let model = project.model(move |_| began.0.send(()).map(|()| wait.recv()).map(|_| FIX.into()).unwrap());
    let running =
        project.0.open().start(Loop { branch: true, ..until("grep 42 answer") }, RunOptions::with_provider(model));
    began.1.recv().unwrap();
    another_loop(&project);
    assert_eq!(project.sh("git worktree list").lines().count(), 1 + 4);
    drop(go);
    assert_eq!(running.wait().unwrap().status, RunStatus::Done);
}

#[test]
fn tests_that_are_not_committed_are_named_in_a_notice_and_in_the_summary() {
    let project = Project::new(&[("answer", "42"), ("a_test.go", ""), (".gitignore", "*.local.js\n__pycache__\n")]);
    project.sh("git config status.showUntrackedFiles no; mkdir -p tests/__pycache__; echo new > a_test.go
        touch notes.md tests/test_new.py tests/b.local.js tests/__pycache__/a; echo '#[test] fn t() {}' > lib.rs");
    let flow = Loop { branch: true, if_failing: true, ..until("grep 42 answer") };
    let result = project.play(flow, &project.doing(&[]));
    let named = "these tests: a_test.go; lib.rs; tests/test_new.py; tests/b.local.js";
    assert!(result.notices.iter().any(|notice| notice.ends_with(named)), "{:?}", result.notices);
    assert!(result.output.contains(named), "{}", result.output);
}
