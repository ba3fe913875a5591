//! Any run on a branch: an agent, a squad whose members work at once, and a cycle.

use std::sync::Arc;

use serde_json::json;
use squads_core::flows::{Cycle, CycleScope, Flow, Map, RunTarget};
use squads_core::ops::{RunDiff, RunUndo};
use squads_core::provider::Request;
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions, RunResult, RunStatus};

use super::{AGENT, Project, prompt, until};
use crate::support::calling;

const PLAN: &str = "echo '- worker: coder | task: Add one'; echo '- worker: other | task: Add two'";
const CHECKOUT: &str = "git symbolic-ref HEAD; git rev-parse HEAD; git diff HEAD -- . :!.agents; git ls-files -s; ls";

impl Project {
    pub(super) fn on_branch(&self, flow: impl Flow, model: &Arc<Scripted>) -> RunResult {
        let options = RunOptions { branch: true, ..RunOptions::with_provider(model.clone()) };
        self.0.open().start(flow, options).untyped().wait().unwrap()
    }

    /// The files in which `branch` differs from `main`.
    pub(super) fn files_on(&self, branch: Option<&str>) -> String {
        self.sh(&format!("git diff --name-only main {}", branch.unwrap())).replace('\n', " ")
    }

    fn worktrees(&self) -> usize {
        self.sh("git worktree list").lines().count() - 1
    }

    fn branches(&self) -> usize {
        self.sh("git for-each-ref refs/heads/squads").lines().count()
    }

    /// Runs the line beside the first cue that is in its prompt, and nothing if there is none.
    fn cued(&self, cues: &'static [(&str, &str)]) -> Arc<Scripted> {
        let line = |request: &Request| cues.iter().find(|(cue, _)| prompt(request).contains(cue)).map_or("", |it| it.1);
        self.model(move |request| line(request).to_owned())
    }

    fn patch_of(&self, run: &RunResult) -> String {
        let files = self.0.open().call(RunDiff { id: run.id.clone(), ..RunDiff::default() }).unwrap().files;
        files.into_iter().filter_map(|file| file.patch).collect()
    }
}

pub(super) fn solo(task: &str) -> RunTarget {
    RunTarget::new(AGENT, Some(task))
}

fn pair() -> (Project, RunTarget) {
    let project = Project::new(&[("list", "zero\n"), (".agents/squads/dev/other.md", "You fix bugs too.")]);
    (project, RunTarget { parallel: true, ..RunTarget::new("dev", Some("Count.")) })
}

#[test]
fn an_agent_commits_on_a_branch_without_memory_and_leaves_the_checkout_alone() {
    let project = Project::new(&[("answer", "41\n"), (".agents/memory/dev/notes.md", "Old.\n")]);
    project.sh("echo mine > answer; echo staged > draft; git add draft");
    let before = project.sh(CHECKOUT);
    let model = project
        .doing(&["echo 42 > answer; echo New. | tee .agents/memory/dev/notes.md > .agents/memory/more.md; \
        mkdir .squads; touch .squads/config.yml; git add -A; printf 'Done.\\n## COMMIT: `Raise the answer`\\n'"]);
    let result = project.on_branch(solo("The answer is off by one. Mend it."), &model);

    let branch = format!("squads/{}", result.id);
    assert_eq!((result.status, result.branch.as_ref()), (RunStatus::Done, Some(&branch)));
    assert_eq!((project.files_on(Some(&branch)), project.sh(CHECKOUT)), ("answer".into(), before));
    assert_eq!(project.sh(&format!("git log --format=%s main..{branch}")), "Raise the answer");
    assert!(prompt(&model.requests()[0]).contains(&format!("on the git branch `{branch}`")));
    assert!(project.0.read(".agents/memory/dev/coder/state.md").contains("Done."));
    assert!(result.notices.iter().any(|it| it.contains("not on any branch") && it.contains("more.md")), "{result:?}");
}

#[test]
fn a_squads_own_key_puts_its_runs_and_loops_on_a_branch_and_an_idle_one_leaves_nothing() {
    let project = Project::simple();
    project.0.write(".agents/squads/dev/SQUAD.md", "---\nbranch: true\n---\n");
    let idle = project.play(solo("Look."), &project.doing(&[]));
    assert_eq!((idle.status, idle.branch, project.branches()), (RunStatus::Done, None, 0));

    let task = "Write down the answer, which is not what it was when we last looked at it together. Be quick.";
    let edit = calling("file_edit", json!({"path": "answer", "old": "41", "new": "42"}));
    let run = project.play(solo(task), &Arc::new(Scripted::always("Done.").then(AGENT, edit)));
    let subject = project.sh(&format!("git log -1 --format=%s {}", run.branch.as_ref().unwrap()));
    assert_eq!(subject, "Write down the answer, which is not what it was when we last looked at");
    let looped = project.play(until("sh check.sh"), &project.doing(&["echo 42 > answer"]));
    assert_eq!(
        (project.files_on(looped.branch.as_deref()), project.0.read("answer")),
        ("answer".into(), "41\n".into())
    );

    let undone = project.0.open().call(RunUndo { id: run.id.clone(), ..RunUndo::default() }).unwrap();
    assert!(
        project.patch_of(&run).contains("a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42") && project.worktrees() == 0
    );
    assert!(undone.files[0].reason.as_ref().unwrap().contains(&format!("git branch -D {}", run.branch.unwrap())));
}

#[test]
fn rows_that_share_a_worktree_each_commit_their_own_work() {
    let (project, files) = (Project::simple(), ["file-a", "file-b", "file-c"]);
    let model = Arc::new(Scripted::from_fn(move |request| {
        let path = files.iter().find(|it| prompt(request).contains(**it));
        let write = calling("file_write", json!({"path": path, "content": "x"}));
        Ok(if request.messages.len() == 1 { write } else { "Done.".into() })
    }));
    let branch = project.on_branch(Map::new(AGENT, files), &model).branch.unwrap();
    let log = project.sh(&format!("git log --format=%s --name-only main..{branch}"));
    assert!(files.iter().all(|it| log.contains(&format!("{it}\n\n{it}"))) && log.lines().count() == 9, "{log}");
}

#[test]
fn a_step_that_is_added_to_a_finished_flow_is_on_its_branch() {
    let project = Project::simple();
    let enter = |steps: &[&str], line| {
        let options = RunOptions::with_provider(project.doing(&[line]));
        let (run, driver) = project.0.open().drive(RunOptions { id: Some("job".into()), branch: true, ..options });
        for name in steps {
            let step = driver.child(name, "run", json!({"target": AGENT, "task": name}), RunOptions::default());
            step.unwrap().wait().unwrap();
        }
        driver.end(None);
        run.wait().unwrap().branch
    };
    assert_eq!(enter(&["look"], ""), None);
    let branch = enter(&["look", "mend"], "echo 42 > answer");
    assert_eq!((project.files_on(branch.as_deref()), project.worktrees()), ("answer".into(), 0));
    assert_eq!(enter(&["look", "mend"], ""), branch);
}

#[test]
fn a_folder_with_no_repository_is_refused_before_any_call() {
    let (project, model) = (Project::simple(), Arc::new(Scripted::always("Done.")));
    project.sh("rm -rf .git");
    let options = RunOptions { branch: true, ..RunOptions::with_provider(model.clone()) };
    let error = project.0.open().start(solo("Go."), options).wait().unwrap_err();
    assert!(error.message().contains("needs a git repository") && model.requests().is_empty(), "{error}");
}

#[test]
fn a_stopped_run_keeps_its_work_and_goes_on_after_its_folder_was_shelved() {
    let project = Project::simple();
    let stopping = Arc::new(Scripted::from_fn(|request| match request.messages.len() {
        1 => Ok(calling("file_write", json!({"path": "half", "content": "1"}))),
        _ => Err(Error::new(ErrorKind::Quota, "no credit").into()),
    }));
    let first = project.on_branch(solo("Go."), &stopping);
    assert_eq!((first.status, project.files_on(first.branch.as_deref())), (RunStatus::Stopped, "half".into()));
    project.on_branch(solo("Look."), &project.doing(&[]));
    assert_eq!(project.worktrees(), 0);

    let options = RunOptions::with_provider(project.doing(&["mv half whole"]));
    let resumed = project.0.open().resume(&first.id, options).wait().unwrap();
    assert_eq!((project.files_on(resumed.branch.as_deref()), project.worktrees()), ("whole".into(), 0));
}

#[test]
fn members_that_work_at_once_are_merged_and_the_later_one_resolves_a_conflict() {
    let (project, flow) = pair();
    let model = project.cued(&[
        ("Write a short brief", PLAN),
        (
            "and conflicts in these files of the repository: list.",
            "grep -q '^<<<<' list; printf 'zero\\none\\ntwo\\n' > list",
        ),
        ("\n\nAdd one", "test ! -e two; touch one; echo one >> list"),
        ("\n\nAdd two", "test ! -e one; touch two; echo two >> list"),
    ]);
    let result = project.on_branch(flow, &model);
    assert_eq!((result.status, project.files_on(result.branch.as_deref())), (RunStatus::Done, "list one two".into()));
    assert_eq!((project.worktrees(), project.branches()), (0, 1));
    let log = project.sh(&format!("git log --format=%s main..{}", result.branch.as_ref().unwrap()));
    assert!(
        ["Add one", "Add two", "Resolve the merge conflicts"].iter().all(|it| log.lines().any(|line| line == *it)),
        "{log}"
    );

    project.0.write("../patch", project.patch_of(&result));
    assert_eq!(project.sh("git apply ../patch; cat list; ls"), "zero\none\ntwo\nlist\none\ntwo");
}

#[test]
fn a_conflict_that_is_not_resolved_fails_the_run_and_loses_no_work() {
    let (project, flow) = pair();
    let model = project.cued(&[
        ("Write a short brief", PLAN),
        ("and conflicts in these files", "echo 'All resolved.'"),
        ("\n\nAdd one", "echo one >> list"),
        ("\n\nAdd two", "echo two >> list"),
    ]);
    let result = project.on_branch(flow, &model);
    let error = result.error.unwrap();
    let (_, kept) = error.message().split_once("conflicts with another's in list, and is kept on the branch ").unwrap();
    assert_eq!(project.sh(&format!("git show {}:list {kept}:list", result.branch.unwrap())), "zero\none\nzero\ntwo");
}

#[test]
fn each_squad_of_a_cycle_has_a_branch_that_starts_with_the_work_it_waits_for() {
    let project = Project::new(&[
        (".agents/squads/art/SQUAD.md", "# Art"),
        (".agents/squads/art/a.md", "You DRAW."),
        (".agents/squads/text/SQUAD.md", "# Text"),
        (".agents/squads/text/a.md", "You TYPE."),
        (".agents/squads/dev/SQUAD.md", "---\nstatus: paused\n---\n"),
        (".agents/squads/press/SQUAD.md", "---\ndepends_on: [art, text]\n---\n"),
        (".agents/squads/press/a.md", "You PRINT."),
    ]);
    let before = project.sh(CHECKOUT);
    let model = project.cued(&[("DRAW", "touch art"), ("TYPE", "touch text"), ("PRINT", "cat art text > book")]);
    let result = project.on_branch(Cycle { scope: CycleScope::All, ..Cycle::default() }, &model);
    let jobs = result.details["squads"].as_array().unwrap().iter().filter_map(|job| job["branch"].as_str());
    let found = jobs.inspect(|it| assert!(result.output.contains(it))).map(|it| project.files_on(Some(it)));
    assert_eq!(Vec::from_iter(found), ["art", "text", "art book text"], "{}", result.output);
    assert_eq!((project.sh(CHECKOUT), project.worktrees()), (before, 0));
}

#[test]
fn the_next_cycle_goes_on_in_the_worktree_of_a_squad_that_was_stopped() {
    let project = Project::simple();
    project.sh("rm .agents/squads/dev/lead.md");
    let stopping = Arc::new(Scripted::from_fn(|request| match request.messages.len() {
        1 => Ok(calling("file_write", json!({"path": "half", "content": "1"}))),
        _ => Err(Error::new(ErrorKind::Quota, "no credit").into()),
    }));
    let cycle = || Cycle { scope: CycleScope::All, ..Cycle::default() };
    let first = project.on_branch(cycle(), &stopping);
    let second = project.on_branch(cycle(), &project.doing(&["mv half whole"]));
    let [then, now] = [&first, &second].map(|run| run.details["squads"][0]["branch"].as_str());
    assert_eq!((then, project.files_on(now), project.worktrees()), (now, "whole".into(), 0), "{}", second.output);
}

#[test]
fn pruning_keeps_a_run_while_its_worktree_is_there_and_never_takes_its_branch() {
    let project = Project::simple();
    let stopping = Arc::new(Scripted::from_fn(|request| match request.messages.len() {
        1 => Ok(calling("file_write", json!({"path": "half", "content": "1"}))),
        _ => Err(Error::new(ErrorKind::Quota, "no credit").into()),
    }));
    let stopped = project.on_branch(solo("Go."), &stopping);
    let prune = || {
        project.0.open().call(squads_core::Prune { older_than: "0s".into(), unfinished: true, dry_run: false }).unwrap()
    };
    assert_eq!(prune().kept[0].reason, squads_core::KeptBecause::Worktree);
    project.sh(&format!("git worktree remove --force .squads/state/worktrees/{}", stopped.id));
    assert_eq!(prune().deleted, [stopped.id]);
    assert_eq!(project.files_on(stopped.branch.as_deref()), "half");
}
