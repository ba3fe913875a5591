//! Finding runs, and what came of them, in a workspace with a past.

use std::fs;
use std::sync::{Arc, Barrier};

use squads_core::flows::RunTarget;
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunHandle, RunOptions, RunStatus, ops};

use crate::support::Fixture;

fn two_squads() -> Fixture {
    Fixture::new().agent("mail/sorter", "Sort.").agent("mailing/packer", "Pack.")
}

fn start(fixture: &Fixture, agent: &str, model: Scripted) -> RunHandle {
    fixture.open().start(RunTarget::new(agent, None), RunOptions::with_provider(Arc::new(model))).untyped()
}

fn finished(fixture: &Fixture, agent: &str, model: Scripted) -> String {
    start(fixture, agent, model).wait().unwrap().id
}

fn stopped(fixture: &Fixture) -> String {
    finished(fixture, "mail/sorter", Scripted::new().then_fail("mail/sorter", Error::new(ErrorKind::Quota, "no more")))
}

/// Moves a run to the first day of `month`.
fn aged(fixture: &Fixture, id: &str, month: u8) -> String {
    let (runs, older) = (fixture.path(".squads/state/runs"), format!("2020{month:02}01{}", &id[8..]));
    fs::rename(runs.join(id), runs.join(&older)).unwrap();
    let journal = format!(".squads/state/runs/{older}/journal.jsonl");
    fixture.write(&journal, fixture.read(&journal).replace(id, &older));
    older
}

fn found(fixture: &Fixture, target: Option<&str>, status: Option<RunStatus>) -> Vec<String> {
    let list = fixture.open().call(ops::Runs { target: target.map(Into::into), status, ..Default::default() }).unwrap();
    list.runs.into_iter().map(|run| run.id).collect()
}

#[test]
fn a_search_gives_the_same_runs_with_a_fresh_a_warm_and_a_garbled_cache() {
    let fixture = two_squads();
    let sorted = aged(&fixture, &finished(&fixture, "mail/sorter", Scripted::always("Sorted.")), 1);
    let packed = aged(&fixture, &finished(&fixture, "mailing/packer", Scripted::always("Packed.")), 1);
    let failed = aged(&fixture, &finished(&fixture, "mail/sorter", Scripted::new()), 2);
    let check = || {
        assert_eq!(found(&fixture, Some("mail"), None), [&*failed, &sorted]);
        assert_eq!(found(&fixture, Some("mailing/packer"), None), [&*packed]);
        assert_eq!(found(&fixture, None, Some(RunStatus::Failed)), [&*failed]);
    };
    check();
    check();
    let cache = fixture.path(".squads/state/cache/runs/20200101");
    let mut bytes = fs::read(&cache).unwrap();
    let name = memchr::memmem::find(&bytes, b"mail/sorter").unwrap();
    bytes[name] = b'n';
    fs::write(cache, bytes).unwrap();
    check();
}

#[test]
fn a_search_sees_a_run_that_has_ended_since_the_last_one() {
    let fixture = two_squads();
    let id = aged(&fixture, &stopped(&fixture), 1);
    assert!(found(&fixture, None, Some(RunStatus::Done)).is_empty());
    fixture.open().resume(&id, RunOptions::with_provider(Arc::new(Scripted::always("Sorted.")))).wait().unwrap();
    assert_eq!(found(&fixture, None, Some(RunStatus::Done)), [id]);
}

#[test]
fn an_old_run_is_shown_for_as_long_as_it_is_played() {
    let (fixture, gate) = (two_squads(), Arc::new(Barrier::new(2)));
    let id = aged(&fixture, &stopped(&fixture), 1);
    (0..15).for_each(|_| drop(finished(&fixture, "mailing/packer", Scripted::always("Packed."))));
    let is_shown = || {
        let workspace = fixture.open();
        let in_status = workspace.call(ops::Status::default()).unwrap().activity.runs.iter().any(|run| run.id == id);
        let on_board = workspace.call(ops::Board {}).unwrap().runs.iter().any(|run| run.id == id);
        [in_status, on_board, found(&fixture, None, Some(RunStatus::Running)).contains(&id)]
    };
    assert_eq!(is_shown(), [false; 3]);

    let inside = Arc::clone(&gate);
    let model = Scripted::from_fn(move |_| {
        inside.wait();
        inside.wait();
        Ok("Sorted.".into())
    });
    let run = fixture.open().resume(&id, RunOptions::with_provider(Arc::new(model)));
    gate.wait();
    let while_played = is_shown();
    gate.wait();
    run.wait().unwrap();
    assert_eq!((while_played, is_shown()), ([true; 3], [false; 3]));
}

#[test]
fn the_board_shows_the_open_tasks_and_the_five_that_were_finished_last() {
    let fixture = two_squads();
    let workspace = fixture.open();
    for _ in 1..=8 {
        workspace.call(ops::TaskAdd { title: "Sort".into(), ..ops::TaskAdd::default() }).unwrap();
    }
    for id in ["7", "6", "5", "4", "3", "1", "2"] {
        workspace.call(ops::TaskDone { id: id.into(), ..ops::TaskDone::default() }).unwrap();
    }
    let shown: Vec<_> = workspace.call(ops::Board {}).unwrap().tasks.into_iter().map(|task| task.id).collect();
    assert_eq!(shown, ["8", "2", "1", "3", "4", "5"]);
}

#[test]
fn a_journal_of_junk_is_reported_and_one_that_was_cut_in_its_first_line_is_not() {
    let journal = ".squads/state/runs/20200101-000000-00000/journal.jsonl";
    for (text, problems) in [("junk", 1), ("", 0), (r#"{"start":{"vers"#, 0)] {
        let fixture = two_squads().file(journal, text);
        let list = fixture.open().call(ops::Runs::default()).unwrap();
        assert_eq!((list.runs.len(), list.problems.len()), (0, problems), "{text}");
    }
}
