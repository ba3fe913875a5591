//! An answer lets the work go on.

use squads_core::model::Money;
use squads_core::ops::{Answered, Approvals, Approve, Continuation, Deny, RunShow, Status};
use squads_core::{Event, RunStatus};

use super::*;
use crate::support::events;

fn approve(fixture: &Fixture, run: &str) -> Answered {
    let workspace = fixture.open();
    let asked = workspace.call(Approvals {}).unwrap().approvals.into_iter().find(|asked| asked.run == run);
    workspace.call(Approve { id: asked.unwrap().id, seen: None }).unwrap()
}

fn commits(fixture: &Fixture) -> usize {
    fixture.read("git.log").matches("commit -am Fix").count()
}

fn status(fixture: &Fixture, id: &str) -> RunStatus {
    fixture.open().call(RunShow { id: id.into() }).unwrap().status
}

#[test]
fn a_running_autopilot_takes_up_its_cycle_and_another_run_without_waiting_out_its_interval() {
    let (fixture, model) = (squads(), committing());
    let by_hand = run(&fixture, "b/one", options(&model)).id;
    let of_program = run(&fixture, "b/one", RunOptions { id: Some("mine".into()), ..options(&model) }).id;
    let daily = Autopilot { interval_minutes: Some(1_440.0), ..Autopilot::default() };
    let autopilot = fixture.open().autopilot(daily, options(&model));
    let ended = |event| if let Event::RunFinished { result, .. } = event { Some(*result) } else { None };
    let next_end = || events(&autopilot).find_map(ended).unwrap();
    let waiting = next_end();
    assert!(fixture.open().call(Status::default()).unwrap().autopilot && inbox(&fixture).autopilot);
    assert_eq!(approve(&fixture, &of_program).continuation, Continuation::NeedsResume);
    for id in [waiting.id, by_hand] {
        let answered = approve(&fixture, &id);
        assert_eq!((answered.continuation, answered.next), (Continuation::Autopilot, None));
        let taken_up = next_end();
        assert_eq!((taken_up.id, taken_up.status), (id, RunStatus::Done));
    }
    autopilot.cancel();
    autopilot.wait().unwrap();
    assert_eq!((commits(&fixture), status(&fixture, &of_program)), (2, RunStatus::Waiting));
    assert!(!inbox(&fixture).autopilot);
}

#[test]
fn with_no_autopilot_the_inbox_keeps_the_run_and_the_next_one_takes_it_up() {
    let (fixture, model) = (squads(), committing());
    let (id, workspace) = (cycle(&fixture, options(&model)).id, fixture.open());
    let asked = inbox(&fixture).needs_you.remove(0).approval.unwrap();
    let denied = workspace.call(Deny { id: asked, reason: Some("add a test".into()) }).unwrap();
    assert_eq!((denied.continuation, &denied.next), (Continuation::NeedsResume, &Some(format!("squads resume {id}"))));
    let [item] = inbox(&fixture).needs_you.try_into().unwrap();
    assert_eq!((item.kind, item.next), (InboxKind::Answered, denied.next));

    cycle(&fixture, options(&model));
    assert_eq!((status(&fixture, &id), needs(&fixture), commits(&fixture)), (RunStatus::Done, vec![], 0));
    assert!(model.requests().pop().unwrap().messages.last().unwrap().content.ends_with("add a test"));
}

#[test]
fn a_step_that_still_waits_goes_on_by_itself() {
    let fixture = squads();
    let handle =
        fixture.open().start(RunTarget::new("b/one", None), RunOptions { interactive: true, ..options(&committing()) });
    events(&handle).find(|event| matches!(event, Event::Question { .. })).unwrap();
    let id = inbox(&fixture).needs_you.remove(0).run.unwrap();
    assert_eq!(approve(&fixture, &id).continuation, Continuation::GoesOn);
    assert_eq!((handle.wait().unwrap().status, commits(&fixture)), (RunStatus::Done, 1));
}

#[test]
fn a_squad_waits_for_its_answer_though_another_of_its_cycle_was_stopped() {
    let fixture = squads().file(".agents/squads/a/SQUAD.md", "---\nbudget: {per_run: 0.0001}\n---\n");
    let model = Arc::new(Scripted::from_fn(|request| Ok(running(request, "git commit -am Fix"))).priced());
    let within_budget = || RunOptions { budget: Some(Money::from_cents(500)), ..options(&model) };
    let first = cycle(&fixture, within_budget());
    cycle(&fixture, within_budget());
    assert_eq!((first.status, needs(&fixture)), (RunStatus::Stopped, vec![InboxKind::Approval, InboxKind::Stopped]));
    approve(&fixture, &first.id);
    cycle(&fixture, within_budget());
    assert_eq!((commits(&fixture), needs(&fixture)), (1, vec![InboxKind::Stopped]));
}
