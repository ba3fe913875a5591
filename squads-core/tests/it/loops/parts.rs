//! Long tasks: plans, merges and conflicts.

use std::sync::Arc;

use squads_core::RunStatus;
use squads_core::flows::Loop;
use squads_core::providers::Scripted;

use super::{Project, prompt, until};

/// `sh check.sh WORD…` wants each word in some `.txt` file, and both `one` and `two` if none is given.
fn words() -> (Project, Loop) {
    let check = "[ $# = 0 ] && set one two\nfor word; do cat *.txt | grep -qx $word || exit 1; done\n";
    (
        Project::new(&[("check.sh", check), ("list.txt", "zero\n")]),
        Loop { agent: "dev/lead".into(), split: true, ..until("sh check.sh") },
    )
}

fn plan(second: &str) -> String {
    format!(
        "printf '%s' '```yaml\ndecisions: [Spell numbers out]\nparts:\n- {{name: one, goal: ADD-ONE, check: sh check.sh one}}\n\
         - {{name: two, agent: coder, goal: ADD-TWO, {second}}}\n```'"
    )
}

/// Runs the line beside the first cue that is in its prompt.
fn team(project: &Project, cues: &[(&'static str, &str)]) -> Arc<Scripted> {
    let cues: Vec<_> = cues.iter().map(|(cue, line)| (*cue, line.to_string())).collect();
    project.model(move |request| cues.iter().find(|(cue, _)| prompt(request).contains(cue)).unwrap().1.clone())
}

#[test]
fn a_conflict_becomes_a_task_and_the_whole_is_checked_again() {
    let (project, flow) = words();
    let model = team(
        &project,
        &[
            ("Split this", &plan("check: sh check.sh two")),
            ("conflict is open", "grep -q '^<<<<<<<' list.txt; printf 'one\\ntwo\\n' > list.txt"),
            ("ADD-ONE", "echo one >> list.txt"),
            ("ADD-TWO", "echo two >> list.txt"),
        ],
    );
    let result = project.play(flow, &model);
    assert_eq!((result.status, result.steps.len()), (RunStatus::Done, 4), "{}", result.output);
    assert_eq!(project.sh(&format!("git show {}:list.txt", result.details["branch"])), "one\ntwo");
    assert_eq!(project.sh("git branch --list 'squads/*'; git worktree list; git status -s").lines().count(), 2);
    let requests = model.requests();
    assert!(
        !requests[0].session.policy.writes() && prompt(&requests[1]).contains("## Decisions\n\n- Spell numbers out")
    );
}

#[test]
fn parts_that_pass_alone_and_fail_together_are_repaired() {
    let (project, flow) = words();
    let model = team(
        &project,
        &[
            ("Split this", &plan("check: sh check.sh two, depends_on: [one]")),
            ("ADD-ONE", "echo one > a.txt"),
            ("ADD-TWO", "grep -q one a.txt; echo two > a.txt"),
            ("Fix it.", "echo one >> a.txt"),
        ],
    );
    let result = project.play(flow, &model);
    assert_eq!((result.status, result.steps.len()), (RunStatus::Done, 4), "{}", result.output);
}

#[test]
fn a_part_that_breaks_its_seal_is_not_merged_and_keeps_its_branch() {
    let (project, flow) = words();
    let plan = plan("check: sh check.sh two");
    let model =
        team(&project, &[("Split this", &plan), ("ADD-ONE", "echo one > a.txt"), ("ADD-TWO", "echo > check.sh")]);
    let result = project.play(Loop { attempts: Some(1), ..flow }, &model);
    assert_eq!((result.status, &result.details["files"]), (RunStatus::Failed, &serde_json::json!(["a.txt"])));
    assert!(result.output.contains("were undone (check.sh)"), "{}", result.output);
    assert_eq!(project.sh(&format!("git diff --name-only main {}~", result.details["parts"][1]["branch"])), "check.sh");
}

#[test]
fn what_a_merge_that_was_cut_short_left_does_not_stop_the_next() {
    let (project, flow) = words();
    let plan = plan("check: sh check.sh two, depends_on: [one]");
    let torn = "echo one > a.txt; echo new > b.txt; echo o > ${PWD%-one}/a.txt; echo n > ${PWD%-one}/b.txt";
    let model = team(&project, &[("Split this", &plan), ("ADD-ONE", torn), ("ADD-TWO", "echo two >> a.txt")]);
    let result = project.play(flow, &model);
    assert_eq!((result.status, result.steps.len()), (RunStatus::Done, 3), "{}", result.output);
}

#[test]
fn a_plan_can_name_no_program_of_its_own_and_reaches_no_shell() {
    let (project, flow) = words();
    let mark = project.0.path("ran").display().to_string();
    let model = project.doing(&[
        &plan(&format!("check: touch {mark}")),
        &plan("check: sh check.sh two, depends_on: [two]"),
        &plan(&format!("check: \"sh check.sh $(touch {mark})\"")),
    ]);
    project.play(Loop { attempts: Some(1), ..flow }, &model);
    let prompts: Vec<String> = model.requests().iter().map(prompt).collect();
    assert!(prompts[1].contains("is not one of the given checks") && prompts[2].contains("cycle"));
    assert!(prompts.len() == 5 && !project.0.path("ran").exists());
}
