//! Steps and runs that work in one folder at once.

use super::*;

const WAIT: &str = "touch ../began; until [ -e ../go ]; do sleep 0.01; done";

#[test]
fn what_file_tools_and_undo_write_meanwhile_is_not_a_programs() {
    let fixture = project("seq 1 9 > shared; echo 1 > undone");
    let earlier = run(&fixture, &[edit("undone", "1", "2")]);
    let slow = start(&fixture, &[program(&fixture, &format!("sed -i s/1/a/ shared; {WAIT}; sed -i s/9/c/ shared"))]);
    wait_for(&fixture, "../began", &slow);
    let quick = run(&fixture, &[edit("shared", "5", "b"), write("new/file", "1")]);
    undo(&fixture, &earlier);
    fixture.write("../go", "");
    let slow = slow.wait().unwrap().id;
    assert_eq!(changed(&fixture, &quick), "added new/file, modified shared");
    assert_eq!(changed(&fixture, &slow), "modified shared, modified shared");
    undo(&fixture, &slow);
    fixture.sh("seq 1 9 | sed s/5/b/ | cmp - shared");
}

#[test]
fn a_change_during_the_programs_of_two_runs_is_on_both_records_and_says_so() {
    let fixture = project("");
    let slow = start(&fixture, &[program(&fixture, &format!("touch first; {WAIT}; touch last"))]);
    wait_for(&fixture, "../began", &slow);
    let quick = run(&fixture, &[program(&fixture, "touch between")]);
    fixture.write("../go", "");
    let slow = slow.wait().unwrap().id;
    let others =
        |id| Vec::from_iter(diff(&fixture, id).files.into_iter().map(|it| it.path + ":" + &it.other_runs.concat()));
    assert_eq!(others(&slow), [format!("between:{quick}"), "first:".into(), "last:".into()]);
    assert_eq!(others(&quick), [format!("between:{slow}")]);
}

#[test]
fn parallel_steps_are_undone_together() {
    let fixture =
        project("seq 1 9 > shared").agent("team/lead", "Lead.").agent("team/bo", "---\nprograms: [sh]\n---\nWork.");
    let before = tree(&fixture);
    let plan = "- worker: ana | task: one\n- worker: bo | task: two";
    let model = Scripted::always("## STATUS: DONE").then("team/lead", plan);
    let model = making(model, AGENT, &[program(&fixture, &format!("sed -i s/1/a/ shared; {WAIT}; echo 1 > ana"))]);
    let meet = program(&fixture, "until [ -e ../began ]; do sleep 0.01; done; sed -i s/2/b/ shared");
    let model = making(model, "team/bo", &[meet, edit("shared", "3", "c"), program(&fixture, "touch ../go")]);
    let flow = RunTarget { parallel: true, ..RunTarget::new("team", None) };
    let id = fixture.open().start(flow, RunOptions::with_provider(Arc::new(model))).wait().unwrap().id;
    assert_eq!(changed(&fixture, &id), "added ana, modified shared");
    assert_eq!(diff(&fixture, &id).files[1].steps.len(), 2);
    undo(&fixture, &id);
    assert_eq!(tree(&fixture), before);
}
