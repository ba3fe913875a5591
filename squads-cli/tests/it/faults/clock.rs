//! The system's clock jumps, under libfaketime, which leaves the monotonic clock alone.

use std::fs;
use std::sync::mpsc;
use std::thread::sleep;
use std::time::Duration;

use squads_testkit::{Answer, ModelServer};

use super::firm::{answer, firm};
use crate::support::{PATIENCE, Sandbox};

fn with_clock(sandbox: Sandbox, time: &str) -> Sandbox {
    let folders = fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path()).chain(["/usr/lib".into()]);
    let library = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1")).find(|path| path.exists());
    let clock = sandbox.path("../clock");
    let sandbox = sandbox
        .var("LD_PRELOAD", library.expect("this test needs libfaketime").to_str().unwrap())
        .var("FAKETIME_TIMESTAMP_FILE", clock.to_str().unwrap())
        .var("FAKETIME_NO_CACHE", "1")
        .var("FAKETIME_DONT_FAKE_MONOTONIC", "1")
        .var("TZ", "UTC");
    set_clock(&sandbox, time);
    sandbox
}

/// It stands still there.
fn set_clock(sandbox: &Sandbox, time: &str) {
    sandbox.write("../clock.new", format!("{time}:00\n"));
    fs::rename(sandbox.path("../clock.new"), sandbox.path("../clock")).unwrap();
}

#[test]
#[ignore = "needs libfaketime"]
fn only_a_new_day_renews_the_daily_cap_and_a_wrong_clock_is_named() {
    let server = ModelServer::start([Answer::BreakOff("Half".into())]);
    let sandbox = with_clock(firm(&server), "2031-05-05 12:00");
    sandbox.write(".agents/squads/shop/clerk.md", "---\nmax_retries: 0\n---\nYou sell.");
    // A call that breaks off counts at its worst case, which is all that this cap has room for.
    let run_at = |time| {
        set_clock(&sandbox, time);
        let ran = sandbox.run(&["run", "shop/clerk", "--daily-budget", "5c"]);
        (ran.code, ran.stderr.contains("the ledger is already at"))
    };
    let times = ["2031-05-05 12:00", "2031-05-05 23:59", "2031-05-04 12:00", "2031-05-06 00:00", "2031-05-05 12:00"];
    assert_eq!(times.map(run_at), [(1, false), (3, false), (3, true), (1, false), (3, true)]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
#[ignore = "needs libfaketime"]
fn routines_cooldowns_and_open_goals_keep_their_time_after_a_year_there_and_back() {
    let server = ModelServer::answering(answer);
    let sandbox = with_clock(firm(&server), "2031-05-05 08:00");
    let routine = "## Routines\n```yaml\n- {name: count, schedule: '0 9 * * *', agents: [clerk], task: Count}\n```\n";
    sandbox.write(".agents/squads/shop/SQUAD.md", routine);
    sandbox.write(".agents/squads/dev/SQUAD.md", "---\ncontext: {cooldown: 3600}\n---\n## Goals\n- [ ] Ship\n");
    fs::remove_dir_all(sandbox.path(".agents/squads/company")).unwrap();
    let days = [
        ("2031-05-05 08:00", "dev|shop"),
        ("2031-05-05 09:01", "shop, routine count"),
        ("2031-05-05 08:58", ""),
        ("2031-05-05 09:02", ""),
        ("2032-05-05 10:00", "shop, routine count|dev"),
        ("2031-05-05 11:00", ""),
        ("2031-05-06 11:30", "shop, routine count|dev"),
    ];
    for (time, expected) in days {
        set_clock(&sandbox, time);
        let result = sandbox.json(&["autopilot", "--once", "--no-eval"]);
        let ran = result["details"]["squads"].as_array().unwrap().iter().filter(|row| row["status"] == "done");
        assert_eq!(ran.map(|row| row["squad"].as_str().unwrap()).collect::<Vec<_>>().join("|"), expected, "at {time}");
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn a_jump_during_a_call_neither_brings_on_its_time_out_nor_puts_it_off() {
    for (jump, is_answered) in [("2032-05-05 12:00", true), ("2030-05-05 12:00", false)] {
        let ((arrived, arrival), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let server = ModelServer::answering(move |_| {
            arrived.send(()).ok();
            released.recv().ok();
            if is_answered { Answer::text("Sold.") } else { Answer::Silence }
        });
        let sandbox = with_clock(firm(&server), "2031-05-05 12:00");
        let minutes = if is_answered { "5" } else { "0.05" };
        let ran = std::thread::scope(|scope| {
            let run = scope.spawn(|| sandbox.run(&["run", "shop/clerk", "--timeout", minutes]));
            arrival.recv_timeout(PATIENCE).unwrap();
            set_clock(&sandbox, jump);
            sleep(Duration::from_millis(500));
            drop(release);
            run.join().unwrap()
        });
        assert!(if is_answered { ran.stdout == "Sold.\n" } else { ran.stderr.contains("within 3 seconds") }, "{ran:?}");
        assert_eq!(sandbox.json(&["stats", "--days", "999"])["total"]["calls"], 1);
    }
}
