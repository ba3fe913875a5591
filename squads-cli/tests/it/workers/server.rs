//! Deaths, cancels and queues, on a real Temporal server.

use std::process::Command;

use super::farm::{Farm, Worker, until};
use super::{RUN, assert_fails};

/// Says who runs what in which process, and answers once it is let go.
const WAITS: &str = r#"echo "$NAME $SQUADS_AGENT $$" >>$HUB/started
    until test -e $HUB/go; do sleep 0.1; done
    echo "$NAME" >>"${SQUADS_AGENT%/*}.txt"; echo Written"#;
/// The allowance of a session, which a call that is lost counts as.
const LOST: f64 = 2.0;

fn kill(signal: &str, process: &str) -> bool {
    Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, process]).output().unwrap().status.success()
}

fn word(line: &str, index: usize) -> &str {
    line.split(' ').nth(index).unwrap()
}

/// Ends a worker as a power cut would, so that it tells the server nothing.
fn cut_power(worker: Worker) {
    let mut children = Command::new("pgrep");
    children.args(["-P", &worker.process.0.id().to_string(), "-x", "squads-temporal"]);
    assert!(kill("KILL", String::from_utf8(children.output().unwrap().stdout).unwrap().trim()));
}

/// The calls in the ledger, how many of them were never settled, and what they cost beyond their few tokens.
fn books(farm: &Farm) -> (u64, u64, f64) {
    let total = &farm.coordinator.json(&["stats"])["total"];
    let count = |name: &str| total[name].as_u64().unwrap();
    (count("calls"), count("unsettled_calls"), total["cost"].as_f64().unwrap().floor())
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn a_cycle_on_three_workers_survives_the_death_of_one_and_of_the_coordinator() {
    let cycle = ["autopilot", "--once", "--max-parallel", "3", "--temporal", "--budget", "7usd"];
    let farm = Farm::new(&["a", "b", "c"], WAITS);
    let [doomed, _second, _third] = ["doomed", "second", "third"].map(|name| farm.worker(name, &[], &[]));
    let coordinator = farm.start(&cycle);
    until("each worker has a call", || farm.lines("started").len() == 3);

    let lost = doomed.machine.read("../log");
    let retry = lost.rsplit_once("started ").unwrap().1.replace("/1\n", "/2");
    cut_power(doomed);
    farm.coordinator.link_tool("temporal");
    until("the call is queued again", || {
        let mut describe = farm.coordinator.program("temporal");
        describe.args(["activity", "describe", "--activity-id", &retry]).output().unwrap().status.success()
    });
    assert!(farm.coordinator.read("../log").contains("its worker fell silent"));
    drop(coordinator);
    // With nobody to settle them, all four count in full, and the budget is used up.
    assert_eq!(books(&farm), (4, 3, 7.0));

    let mut coordinator = farm.start(&cycle);
    until("the cycle is taken up", || farm.coordinator.read("../log").contains("taking up"));
    farm.signal("go");
    assert!(coordinator.0.wait().unwrap().success(), "{}", farm.coordinator.read("../log"));

    assert_eq!(farm.lines("started").len(), 4);
    assert_eq!(books(&farm), (4, 0, LOST));
    for squad in ["a", "b", "c"] {
        assert!(["second\n", "third\n"].contains(&&*farm.coordinator.read(&format!("{squad}.txt"))));
    }
    let runs = farm.coordinator.json(&["runs"]);
    assert_eq!(runs["runs"].as_array().unwrap().len(), 1);
    assert_eq!(runs["runs"][0]["cost"], farm.coordinator.json(&["stats"])["total"]["cost"]);
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn an_answer_that_comes_while_the_coordinator_is_dead_is_not_asked_for_again() {
    let farm = Farm::new(&["a"], WAITS);
    let worker = farm.worker("w", &[], &[]);
    let coordinator = farm.start(&RUN);
    until("the call has started", || farm.lines("started").len() == 1);
    drop(coordinator);
    farm.signal("go");
    until("the call has ended", || worker.machine.read("../log").contains("finished"));

    assert_eq!(resume(&farm).trim(), "Written");
    assert_eq!((farm.lines("started").len(), books(&farm)), (1, (1, 0, 0.0)));
    assert_eq!(farm.coordinator.read("a.txt"), "w\n");
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn a_cancel_ends_the_workers_child_and_the_run_can_be_resumed() {
    let farm = Farm::new(&["a"], WAITS);
    farm.coordinator.write(".agents/squads/a/writer.md", "---\nmax_retries: 0\n---\nWrite.\n");
    let _worker = farm.worker("w", &[], &[]);
    let mut coordinator = farm.start(&RUN);
    until("the call has started", || farm.lines("started").len() == 1);
    assert!(kill("INT", &coordinator.0.id().to_string()));
    assert_eq!(coordinator.0.wait().unwrap().code(), Some(130));
    until("the child has ended", || !kill("0", word(&farm.lines("started")[0], 2)));

    farm.signal("go");
    assert_eq!(resume(&farm).trim(), "Written");
    assert_eq!(books(&farm), (2, 0, LOST));
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn a_worker_that_is_stopped_gives_its_call_up_at_once() {
    let farm = Farm::new(&["a"], WAITS);
    let first = farm.worker("first", &[], &[]);
    let mut coordinator = farm.start(&RUN);
    until("the call has started", || farm.lines("started").len() == 1);
    let _second = farm.worker("second", &[], &[]);
    assert!(kill("TERM", &first.process.0.id().to_string()));
    until("another has it", || farm.lines("started").len() == 2);
    farm.signal("go");
    assert!(coordinator.0.wait().unwrap().success());
    assert!(farm.coordinator.read("../log").contains("its worker was stopped"));
    assert_eq!((&*farm.coordinator.read("a.txt"), books(&farm)), ("second\n", (2, 0, LOST)));
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn a_queue_chooses_the_workers_and_one_with_none_costs_nothing() {
    let farm = Farm::new(&["a"], "echo $NAME");
    let queue = format!("gpu-{}", std::process::id());
    farm.coordinator.write(".agents/squads/a/writer.md", format!("---\nqueue: {queue}\n---\nWrite.\n"));
    let _usual = farm.worker("usual", &[], &[]);
    let unclaimed = farm.coordinator.run(&[&RUN[..], &["--timeout", "0.02"]].concat());
    assert_fails(&unclaimed, 4, &format!("squads worker --queue {queue}"));
    assert_eq!(farm.coordinator.json(&["stats"])["total"]["cost"], 0.0);

    let _chosen = farm.worker("chosen", &[], &["--queue", &queue]);
    assert_eq!(farm.coordinator.ok(&RUN).trim(), "chosen");
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn the_time_limit_ends_the_workers_child() {
    let farm = Farm::new(&["a"], WAITS);
    let _worker = farm.worker("w", &[], &[]);
    assert_fails(&farm.coordinator.run(&[&RUN[..], &["--timeout", "0.1"]].concat()), 1, "no answer within 6 seconds");
    until("the child has ended", || !kill("0", word(&farm.lines("started")[0], 2)));
}

#[test]
#[ignore = "needs a Temporal server: run scripts/test-temporal"]
fn a_result_just_under_the_limit_arrives() {
    let farm = Farm::new(&["a"], "head -c 1500000 /dev/urandom >large; echo Written");
    let _worker = farm.worker("w", &[], &[]);
    farm.coordinator.ok(&RUN);
    assert_eq!(farm.coordinator.path("large").metadata().unwrap().len(), 1_500_000);
}

fn resume(farm: &Farm) -> String {
    farm.coordinator.ok(&["resume", farm.coordinator.json(&["runs"])["runs"][0]["id"].as_str().unwrap()])
}
