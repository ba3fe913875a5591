//! How one loop starts, goes on and ends.

use std::sync::Arc;

use squads_core::flows::{Cycle, Loop};
use squads_core::model::Money;
use squads_core::providers::Scripted;
use squads_core::{ErrorKind, RunOptions, RunStatus};

use super::{Project, prompt, until};

const CHECK: &str = "sh check.sh";
const FIX: &str = "echo 42 > answer";

#[test]
fn the_agent_gets_the_failure_and_what_was_tried_and_its_word_decides_nothing() {
    let project = Project::simple();
    let model = project.doing(&["echo 7 > answer; echo 'Tried seven.\n## STATUS: DONE'", FIX]);
    let flow = Loop { verify: vec!["true".into(), CHECK.into(), "echo ran >> last".into()], ..until("") };
    assert_eq!(project.play(flow, &model).status, RunStatus::Done);
    let prompts: Vec<String> = model.requests().iter().map(prompt).collect();
    assert!(prompts.len() == 2 && prompts[0].contains("got 41"));
    assert!(prompts[1].contains("got 7") && prompts[1].contains("1. Tried seven. → `sh check.sh` exited with code 1"));
    assert_eq!(project.0.read("last"), "ran\n", "a check ran although the one before it had failed");
}

#[test]
fn a_long_failure_is_fitted_and_keeps_its_end() {
    let project = Project::simple();
    project.0.write("log", (0..50_000).map(|line| format!("line {line}\n")).collect::<String>());
    let model = project.doing(&[FIX]);
    let options = RunOptions { max_tokens: Some(2_000), ..RunOptions::with_provider(model.clone()) };
    let result = project.0.open().start(until("cat log; sh check.sh"), options).wait().unwrap();
    assert!(result.steps[0].prompt_tokens <= 2_000 && prompt(&model.requests()[0]).contains("line 49999\ngot 41"));
}

#[test]
fn it_ends_when_attempts_progress_or_time_run_out() {
    let project = Project::simple();
    let changing = ["echo 1 > answer", "echo 2 > answer", "echo 3 > answer", "echo 4 > answer"];
    for (flow, lines, turns, reason) in [
        (Loop { attempts: Some(4), ..until(CHECK) }, &changing[..], 4, "the attempts ran out"),
        (Loop { attempts: Some(9), ..until(CHECK) }, &[], 3, "3 attempts in a row ended the same way"),
        (Loop { minutes: Some(0.001), check_minutes: Some(0.002), ..until("sleep 60") }, &[], 0, "the time ran out"),
    ] {
        let result = project.play(flow, &project.doing(lines));
        assert_eq!((result.status, result.steps.len()), (RunStatus::Failed, turns));
        assert!(result.output.contains(reason), "{}", result.output);
    }
}

#[test]
fn checks_that_pass_or_cannot_start_cost_nothing() {
    let (project, model) = (Project::simple(), Arc::new(Scripted::new()));
    for (check, words) in [("true", "prove nothing"), ("no-such-runner", "cannot start")] {
        let result = project.play(until(check), &model);
        let error = result.error.unwrap();
        assert!(result.status.is_final() && error.kind() == ErrorKind::Usage && error.message().contains(words));
    }
    let quiet = project.play(Loop { if_failing: true, branch: true, ..until("true") }, &model);
    assert!(quiet.status == RunStatus::Done && model.requests().is_empty());
    assert_eq!(project.sh("git branch --list 'squads/*'"), "");
}

#[test]
fn a_written_check_must_be_new_and_fail_and_is_then_sealed() {
    let project = Project::new(&[("answer", "41\n"), ("other", "ok\n"), ("tests/a.sh", "grep ok other")]);
    let flow = Loop { write_check: true, ..until("for test in tests/*; do sh $test || exit 1; done") };
    let write = "echo ok > other; echo 'grep 42 answer' > tests/b.sh";
    let model = project.doing(&[
        "echo true > tests/c.sh",
        "rm tests/c.sh; echo > other",
        write,
        "echo > tests/b.sh",
        &format!("{write}; {FIX}"),
    ]);
    let result = project.play(flow, &model);
    let results: Vec<_> =
        result.details["attempts"].as_array().unwrap().iter().map(|it| it["result"].as_str().unwrap()).collect();
    assert_eq!(results[..2], ["the checks still pass, so no new test fails", "no new test was found"]);
    assert_eq!(results[3..], ["the seal is broken: tests/b.sh was changed", "the checks pass"]);
}

#[test]
fn a_resumed_run_keeps_its_seal_and_its_checks_and_sees_new_decisions() {
    let project = Project::simple();
    project.0.write("task.md", "# Answer\n\n## Goal\nFix it.\n\n## Verify\n- `sh check.sh`\n");
    let flow = Loop { goal: None, verify: vec![], context: Some("task.md".into()), attempts: Some(1), ..until("") };
    let priced = Arc::new(Scripted::always("Done.").priced());
    let options = RunOptions { budget: Some(Money::ZERO), ..RunOptions::with_provider(priced) };
    let stopped = project.0.open().start(flow, options).wait().unwrap();
    assert_eq!(stopped.status, RunStatus::Stopped);

    project.sh(
        "echo true > check.sh; swap task.md 'sh check.sh' true; printf '## Decisions\\n- Use base ten.' >> task.md",
    );
    let model = project.doing(&[]);
    let resumed = project.0.open().resume(&stopped.id, RunOptions::with_provider(model.clone())).wait().unwrap();
    assert_eq!(resumed.details["setback"]["breaches"][0]["path"], "check.sh");
    assert!(prompt(&model.requests()[0]).contains("Use base ten."));
}

#[test]
fn the_goal_and_its_checks_are_read_however_they_are_written() {
    let project = Project::simple();
    let file = "\u{feff}# Title\r\n\r\n## 🎯 GOAL\r\nMake it 42.\r\n\r\n## Verify commands\r\nRun these:\r\n```sh\r\n# first\r\n$ true\r\nsh check.sh\r\n```\r\n## Decisions\r\n- `rm answer` is out";
    project.0.write("task.md", file);
    let bare = Loop { goal: None, verify: vec![], ..until("") };
    let texts = [
        "/goal Make it 42. Exit conditions: it is right. Verify: `true` and `sh check.sh`",
        "/goal\n**Goal:** Make it 42.\n**Verify:**\n1. true\n2. `sh check.sh` (see `answer`)\nDone when: it is right",
        "/goal 目标：Make it 42.\n验证命令：\ntrue\nsh check.sh",
    ];
    let flows = texts.map(|text| Loop { goal: Some(text.into()), ..bare.clone() });
    for flow in flows.into_iter().chain([Loop { context: Some("task.md".into()), ..bare.clone() }]) {
        let output = project.play(Loop { branch: true, ..flow }, &project.doing(&[FIX])).output;
        assert!(output.starts_with("# Make it 42.\n\nDone: `true` and `sh check.sh` passed"), "{output}");
    }
    let missing = project.0.open().start(Loop { goal: Some("Go.".into()), ..bare }, RunOptions::default()).wait();
    assert_eq!(missing.unwrap_err().message(), "a loop needs a check");
}

#[test]
fn checks_see_no_key_unless_it_is_named_and_then_it_is_redacted() {
    let project =
        Project(Project::simple().0.var("DB_PASSWORD", "hunter2hunter2").var("OTHER_TOKEN", "unlisted-token"));
    let flow = Loop {
        env: vec!["DB_PASSWORD".into()],
        attempts: Some(1),
        ..until("echo \"<$DB_PASSWORD|$OTHER_TOKEN>\"; false")
    };
    let result = project.play(flow, &project.doing(&[]));
    assert!(project.0.read(&format!("{}/summary.md", result.path.unwrap())).contains("<[redacted]|>"));
}

#[test]
fn a_branch_leaves_the_checkout_the_index_and_the_hooks_alone() {
    let project = Project::simple();
    project.sh("for hook in post-checkout pre-commit post-commit reference-transaction; do ln -s /usr/bin/false .git/hooks/$hook; done");
    project.sh("git config commit.gpgSign true; echo staged > answer; git add answer; echo unstaged > answer");
    let state = || project.sh("git status --porcelain=v2 --branch; git diff; git worktree list");
    let (before, flow) =
        (state(), Loop { branch: true, gather: Some("echo lint failed".into()), ..until("touch litter; sh check.sh") });
    let model = project.doing(&[FIX]);
    let result = project.play(flow, &model);
    assert_eq!((result.status, state()), (RunStatus::Done, before), "{}", result.output);
    let branch = result.details["branch"].as_str().unwrap();
    assert_eq!(project.sh(&format!("git diff --name-only main {branch}; git show {branch}:answer")), "answer\n42");
    assert!(result.output.contains(branch) && result.output.contains("lint failed"));
    assert!(prompt(&model.requests()[0]).contains("lint failed"));
}

#[test]
fn a_worktree_with_work_that_git_ignores_is_kept() {
    let project = Project::new(&[("answer", ""), (".gitignore", "*.local\n")]);
    let flow = Loop { branch: true, ..until("touch cache.local; grep 42 answer") };
    assert!(project.play(flow.clone(), &project.doing(&[FIX])).details["worktree"].is_null());
    let result = project.play(flow, &project.doing(&[&format!("{FIX}; echo mine > notes.local")]));
    assert_eq!(project.sh(&format!("cat {}/notes.local", result.details["worktree"])), "mine");
    assert!(result.output.contains("notes.local"));
}

#[test]
fn a_rehearsal_runs_no_check_and_no_git() {
    let project = Project::simple();
    let before = project.0.files();
    for dry_run in [false, true] {
        let touch = format!("touch {}", project.0.path("ran").display());
        let flow = Loop {
            agent: "dev/lead".into(),
            split: true,
            write_check: true,
            gather: Some(touch.clone()),
            ..until(&touch)
        };
        let result = project
            .0
            .open()
            .start(flow, RunOptions { rehearse: !dry_run, dry_run, ..RunOptions::default() })
            .wait()
            .unwrap();
        assert_eq!((result.status, result.steps.len()), (RunStatus::Done, 3), "{:?}", result.error);
    }
    assert_eq!(project.0.files(), before);
}

#[test]
fn a_routine_starts_a_loop_on_a_branch_and_a_broken_one_stops_no_other() {
    let project = Project::simple();
    let routine = |name: &str, keys: &str| {
        format!("- {{name: {name}, schedule: '* * * * *', agents: [coder], loop: {{{keys}}}}}\n")
    };
    let routines = [
        routine("typo", "gaol: Fix"),
        routine("green", "goal: Fix, verify: 'true'"),
        routine("red", "goal: Fix, verify: sh check.sh"),
    ];
    project.0.write(
        ".agents/squads/dev/SQUAD.md",
        format!("# Squad: dev\n\n## Routines\n```yaml\n{}```\n", routines.concat()),
    );
    project.sh("rm .agents/squads/dev/lead.md");
    let result = project.play(Cycle::default(), &project.doing(&[FIX]));
    let works = result.details["squads"].as_array().unwrap().iter().map(|row| row["status"].as_str());
    assert_eq!(works.collect::<Vec<_>>(), [Some("failed"), Some("done"), Some("done"), None], "{}", result.details);
    assert_eq!(project.sh("cat answer; git show $(git branch --list 'squads/*'):answer"), "41\n42");
    let inbox = project.0.open().call(squads_core::ops::Inbox::default()).unwrap();
    let ([failed], [fixed]) = (&inbox.needs_you[..], &inbox.produced[..]) else { panic!("{}", inbox.text) };
    assert!(failed.reason.as_ref().unwrap().contains("gaol"));
    assert_eq!(fixed.branch.as_deref(), Some(project.sh("git branch --list 'squads/*'").trim()));
    assert!(
        result.output.contains("gaol")
            && project.0.read(result.details["files"][1].as_str().unwrap()).contains("squads/")
    );
}
