use std::fs::{self, File};
use std::sync::{Arc, Barrier};
use std::time::{Duration, SystemTime};

use serde_json::json;
use squads_core::flows::{Cycle, RunTarget};
use squads_core::model::Memory;
use squads_core::providers::Scripted;
use squads_core::{ErrorKind, KeptBecause, Prune, Pruned, RunOptions, RunStatus, operations, ops};

use super::{HELPER, answering, looking_up, out_of_quota, run, shop};
use crate::support::Fixture;

const DAY: Duration = Duration::from_secs(24 * 3_600);

/// Makes all that there is so far as old as `days`.
fn let_pass(fixture: &Fixture, days: u32) {
    for path in fixture.files().iter().filter(|path| path.starts_with(fixture.path(".squads/state/runs"))) {
        File::options().append(true).open(path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
    }
}

fn month() -> Prune {
    Prune { older_than: "30d".into(), ..Prune::default() }
}

fn all() -> Prune {
    Prune { older_than: "0s".into(), unfinished: true, dry_run: false }
}

fn reasons(pruned: &Pruned) -> Vec<(&str, KeptBecause)> {
    pruned.kept.iter().map(|run| (&*run.id, run.reason)).collect()
}

/// The files outside the ledger that have `id` in their paths or in their text.
fn traces_of(fixture: &Fixture, id: &str) -> Vec<String> {
    let files = fixture.files().into_iter().map(|path| (path.display().to_string(), fs::read(path).unwrap()));
    let naming = files.filter(|(path, bytes)| path.contains(id) || String::from_utf8_lossy(bytes).contains(id));
    naming.map(|(path, _)| path).filter(|path| !path.contains("ledger") && !path.ends_with("state.md")).collect()
}

fn of_customer(options: RunOptions) -> RunOptions {
    RunOptions { memory: Some(Memory::Key("ann".into())), ..options }
}

#[test]
fn old_runs_go_without_a_trace_and_the_money_stays() {
    let fixture = shop();
    let named = RunOptions { id: Some("ticket-7".into()), ..of_customer(answering()) };
    let (teams, keyed) = (run(&fixture, "Help.", answering()).id, run(&fixture, "Help.", named).id);
    fixture.write(&format!(".squads/state/patches/{teams}-0123abcd.patch"), "A worker's patch.");
    fixture.write(&format!(".squads/state/running/{teams}"), "");
    let_pass(&fixture, 31);
    let (workspace, young) = (fixture.open(), run(&fixture, "Help.", of_customer(answering())).id);
    let done = || workspace.call(ops::Runs { status: Some(RunStatus::Done), ..Default::default() }).unwrap().runs;
    let money = || ["stats", "budget"].map(|name| workspace.call_json(name, json!({})).unwrap());
    assert_eq!(done().len(), 3);
    let (before, files) = (money(), fixture.files());
    assert!(before[0]["total"]["cost"].as_f64().unwrap() > 0.0);

    let planned = workspace.call(Prune { dry_run: true, ..month() }).unwrap();
    assert_eq!(fixture.files(), files);
    let pruned = workspace.call(month()).unwrap();
    assert_eq!((&pruned.deleted, pruned.bytes), (&planned.deleted, planned.bytes));
    assert_eq!(pruned.deleted, [&*keyed, &teams]);
    assert_eq!([traces_of(&fixture, &teams), traces_of(&fixture, &keyed)].concat(), [""; 0]);
    assert_eq!((money(), &done()[0].id), (before, &young));
    assert_eq!(workspace.call(ops::memory::MemoryErase { key: "ann".into() }).unwrap().runs, [young]);
}

#[test]
fn unfinished_runs_stay_until_they_are_asked_for() {
    let fixture = shop();
    let stopped = run(&fixture, "Help.", out_of_quota()).id;
    let waiting = run(&fixture, "Help.", looking_up(true)).id;
    let damaged = run(&fixture, "Help.", answering()).id;
    fixture.write(&format!(".squads/state/runs/{damaged}/journal.jsonl"), "garbage\n");
    let_pass(&fixture, 31);
    let (workspace, kept) = (fixture.open(), fixture.open().call(month()).unwrap());
    let expected =
        [(&*damaged, KeptBecause::Unreadable), (&waiting, KeptBecause::Waiting), (&stopped, KeptBecause::Resumable)];
    assert_eq!((reasons(&kept), kept.deleted.len()), (expected.into(), 0));

    // It is old by its start, and young by its end.
    assert_eq!(workspace.resume(&stopped, answering()).wait().unwrap().status, RunStatus::Done);
    assert_eq!(workspace.call(Prune { unfinished: true, ..month() }).unwrap().deleted, [&*damaged, &waiting]);
    assert_eq!(traces_of(&fixture, &waiting), [""; 0]);
}

#[test]
fn a_running_run_stays_whatever_is_asked() {
    let (fixture, meeting) = (shop(), Arc::new(Barrier::new(2)));
    let in_model = Arc::clone(&meeting);
    let model = Scripted::from_fn(move |_| {
        in_model.wait();
        in_model.wait();
        Ok("Here.".into())
    });
    let running = fixture.open().start(RunTarget::new(HELPER, Some("Help.")), super::with(model));
    meeting.wait();
    let pruned = fixture.open().call(all());
    meeting.wait();
    let result = running.wait().unwrap();
    assert_eq!(
        (reasons(&pruned.unwrap()), result.status),
        (vec![(&*result.id, KeptBecause::Running)], RunStatus::Done)
    );
}

#[test]
fn a_cycle_stays_for_as_long_as_the_next_needs_its_answers() {
    let fixture = shop()
        .agent("shop/lead", "---\nmodel: gpt-4o\n---\nYou lead.")
        .file(".agents/memory/shop/priorities.md", "Sell.");
    let cycle = |model| fixture.open().start(Cycle::default(), super::with(model)).wait().unwrap().id;
    let quota = || squads_core::Error::new(ErrorKind::Quota, "no more");
    let first = cycle(Scripted::from_fn(move |_| Err(quota().into())).then("shop/lead", "Go on.\n## STATUS: CONTINUE"));
    assert_eq!(reasons(&fixture.open().call(all()).unwrap()), [(&*first, KeptBecause::Bookmarked)]);
    let second = cycle(Scripted::always("Sold.\n## STATUS: DONE"));
    assert_eq!(fixture.open().call(all()).unwrap().deleted, [second, first]);
}

#[test]
fn what_a_kill_left_half_deleted_is_not_shown_and_goes_with_the_next_deletion() {
    let fixture = shop();
    let (workspace, id) = (fixture.open(), run(&fixture, "Help.", of_customer(looking_up(true))).id);
    assert_eq!(workspace.call(ops::Approvals {}).unwrap().approvals.len(), 1);
    fs::create_dir(fixture.path(".squads/state/trash")).unwrap();
    let place = |folder: &str| fixture.path(format!(".squads/state/{folder}/{id}"));
    fs::rename(place("runs"), place("trash")).unwrap();
    assert!(workspace.call(ops::Approvals {}).unwrap().approvals.is_empty());
    workspace.call(month()).unwrap();
    assert_eq!(traces_of(&fixture, &id), [""; 0]);
}

#[test]
fn an_age_that_could_be_misread_is_refused_and_agents_cannot_prune() {
    let fixture = shop();
    run(&fixture, "Help.", answering());
    let_pass(&fixture, 20);
    let prune = |age: &str| fixture.open().call(Prune { older_than: age.into(), dry_run: true, ..month() });
    for age in ["", "30", "3m", "6M", "1.5", "-3d", "3d ago", "2 months", "soon"] {
        assert_eq!(prune(age).map(|it| it.deleted).map_err(|it| it.kind()), Err(ErrorKind::Usage), "{age}");
    }
    for (age, count) in [("19d", 1), ("21 days", 0), ("2w", 1), ("3w", 0), ("12h", 1), ("10min", 1), ("900000w", 0)] {
        assert_eq!(prune(age).unwrap().deleted.len(), count, "{age}");
    }
    assert_eq!(operations().iter().find(|it| it.name == "prune").unwrap().access, ops::Access::People);
}
