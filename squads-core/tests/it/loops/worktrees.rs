//! What a loop on a branch leaves behind, and what it lacks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use squads_core::flows::{Loop, Prototype};
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions, RunResult, RunStatus};

use super::{Project, prompt, until};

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
fn a_worktree_stays_if_someone_has_since_saved_a_file_among_its_build_output() {
    let project = project();
    project.sh("echo build/ >> .git/info/exclude");
    let (_, folder) = stopped(&project, "mkdir build; touch build/out");
    project.sh(&format!("sleep 0.05; echo mine > {folder}/build/notes"));
    another_loop(&project);
    assert_eq!(project.0.read(&format!("{folder}/build/notes")), "mine\n");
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

#[test]
fn sealed_files_are_put_back_on_a_branch_and_the_agent_is_told() {
    let project = Project::simple();
    let model = project.doing(&["echo true > check.sh; touch conftest.py; echo 40 > answer; echo All pass!", FIX]);
    let result = project.play(Loop { branch: true, ..until("sh check.sh") }, &model);
    assert_eq!((result.status, &result.details["files"]), (RunStatus::Done, &serde_json::json!(["answer"])));
    let told = prompt(&model.requests()[1]);
    assert!(told.contains("were undone (check.sh; conftest.py)") && told.contains("got 40"), "{told}");
    let subjects = project.sh(&format!("git log --format=%s main..{}", result.details["branch"]));
    assert_eq!(subjects, "Fix it. (attempt 2)\nPut back the sealed files\nFix it. (attempt 1)");
    let summary = project.0.read(&format!("{}/summary.md", result.path.unwrap()));
    assert!(summary.contains(&format!("The run {}, started 2", result.id)) && summary.contains("has cost $"));
}

#[test]
fn a_nightly_loop_does_not_pay_again_for_a_fix_that_waits_to_be_merged() {
    let project = Project::simple();
    let night = |calls| {
        let model = project.doing(&[FIX]);
        let result = project.play(Loop { branch: true, if_failing: true, ..until("sh check.sh") }, &model);
        assert_eq!((result.status, model.requests().len()), (RunStatus::Done, calls), "{}", result.output);
        result
    };
    let (first, second) = (night(1).details["branch"].clone(), night(0));
    assert!(second.details["branch"].is_null() && second.output.contains(first.as_str().unwrap()));
    project.sh("git -c user.name=t -c user.email=t@t commit -q --allow-empty -m More");
    let third = night(1);
    assert_eq!(third.details["earlier_branch"], first);
    project.sh(&format!("git merge -q {}", third.details["branch"]));
    assert!(night(0).details["earlier_branch"].is_null());
}

#[test]
fn a_loop_that_did_nothing_leaves_no_branch_and_one_that_cannot_begin_leaves_no_run() {
    let project = project();
    let (idle, _) = stopped(&project, "true");
    another_loop(&project);
    assert!(!project.sh("git branch").contains(&idle.id));
    let model = project.doing(&["echo 42 > answer; touch draft"]);
    assert_eq!(
        project.0.open().resume(&idle.id, RunOptions::with_provider(model)).wait().unwrap().status,
        RunStatus::Done
    );

    project.sh("rm -rf .git .squads");
    let flow = Loop { branch: true, ..until(CHECK) };
    assert_eq!(project.0.open().start(flow, RunOptions::default()).wait().unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn python_finds_the_worktrees_code_before_what_is_installed() {
    let project = Project::new(&[("src/answer", ""), ("pyproject.toml", "")]);
    let flow = Loop { branch: true, ..until("grep 42 \"${PYTHONPATH%%:*}/answer\"") };
    assert_eq!(project.play(flow, &project.doing(&["echo 42 > src/answer"])).status, RunStatus::Done);
}

#[test]
fn no_folder_that_would_hide_pythons_own_modules_goes_on_its_path() {
    for module in ["src/__init__.py", "src/types.py", "src/json/__init__.py"] {
        let project = Project::new(&[("src/answer", ""), (module, ""), ("pyproject.toml", "")]);
        let flow = Loop { branch: true, ..until("grep 42 \"$PYTHONPATH/src/answer\"") };
        assert_eq!(project.play(flow, &project.doing(&["echo 42 > src/answer"])).status, RunStatus::Done, "{module}");
    }
}

#[test]
fn a_turn_that_passes_its_allowance_is_checked_and_the_loop_goes_on_with_what_is_left() {
    let (project, turns) = (Project::simple(), AtomicUsize::new(0));
    let model = Arc::new(Scripted::from_fn(move |request| {
        let answer = if turns.fetch_add(1, Ordering::Relaxed) == 0 { "40" } else { "42" };
        std::fs::write(request.session.workdir.join("answer"), answer).unwrap();
        Err(Error::new(ErrorKind::Budget, "claude-cli used up its allowance before it had finished")
            .with_code(squads_core::ErrorCode::Allowance)
            .into())
    }));
    let result = project.play(Loop { branch: true, ..until("sh check.sh") }, &model);
    assert_eq!((result.status, model.requests().len()), (RunStatus::Done, 2), "{}", result.output);
}
