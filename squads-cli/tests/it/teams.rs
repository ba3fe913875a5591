//! Mail and tasks from many processes at once.

use std::collections::HashSet;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Sandbox;

const SEND: [&str; 8] = ["mail", "send", "--json", "--from", "research/lead", "--to", "analyst", "--subject"];

/// Kills every third sender at some point of its life, until `count` messages have been acknowledged.
fn send_under_fire(count: usize) {
    let sandbox = Sandbox::initialised();
    let sender = |seed: usize| {
        let (mut acknowledged, mut killed, mut life) = (Vec::new(), 0, Duration::ZERO);
        for turn in seed.. {
            let began = Instant::now();
            let mut child = sandbox.command(&SEND).arg("Hello").stdout(Stdio::piped()).spawn().unwrap();
            if turn % 3 == 0 {
                thread::sleep(life.mul_f64((turn % 10) as f64 / 10.0));
                child.kill().unwrap();
            }
            let output = child.wait_with_output().unwrap();
            match serde_json::from_slice::<Value>(&output.stdout) {
                Ok(sent) => {
                    acknowledged.push(sent["id"].as_str().unwrap().to_owned());
                    life = began.elapsed();
                }
                Err(_) => killed += 1,
            }
            if acknowledged.len() == count / 8 {
                break;
            }
        }
        (acknowledged, killed)
    };
    let (acknowledged, killed): (Vec<_>, Vec<usize>) = thread::scope(|scope| {
        let senders: Vec<_> = (0..8).map(|seed| scope.spawn(move || sender(seed))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap()).unzip()
    });
    assert!(killed.iter().sum::<usize>() > 0);
    let listed = sandbox.json(&["mail", "list", "--to", "research/analyst"]);
    let ids: HashSet<_> = listed["messages"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect();
    let acknowledged: HashSet<_> = acknowledged.iter().flatten().map(String::as_str).collect();
    assert_eq!((acknowledged.len(), acknowledged.difference(&ids).count()), (count, 0));
    assert_eq!(listed["problems"], Value::Array(Vec::new()));
}

#[test]
fn senders_that_are_killed_lose_no_acknowledged_message() {
    send_under_fire(80);
}

#[test]
#[ignore = "starts some 1,500 processes"]
fn eight_senders_that_are_killed_lose_none_of_a_thousand_messages() {
    send_under_fire(1_000);
}

#[test]
fn a_claim_has_exactly_one_winner() {
    let sandbox = Sandbox::initialised();
    let added = sandbox.json(&["task", "add", "Scan prices"]);
    let claim = ["task", "claim", added["id"].as_str().unwrap(), "--as", "research/analyst"];
    let start = |_| sandbox.command(&claim).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let rivals: Vec<_> = (0..8).map(start).collect();
    let mut codes: Vec<_> = rivals.into_iter().map(|mut rival| rival.wait().unwrap().code().unwrap()).collect();
    codes.sort_unstable();
    assert_eq!(codes, [0, 1, 1, 1, 1, 1, 1, 1]);
}

#[test]
fn the_check_is_silent_once_the_mail_is_read() {
    let sandbox = Sandbox::initialised();
    let sent: Value = serde_json::from_str(&sandbox.ok(&[&SEND[..], &["Prices", "They fell."]].concat())).unwrap();
    assert!(sandbox.ok(&["context", "research/analyst"]).contains("> They fell."));
    assert_eq!(sandbox.ok(&["mail", "check", "--to", "analyst"]), "Unread messages: 1. Open tasks: 0.\n");
    assert!(sandbox.ok(&["mail", "read", sent["id"].as_str().unwrap()]).ends_with("They fell.\n"));
    assert_eq!(sandbox.ok(&["mail", "check"]), "");
    assert_eq!(sandbox.run(&["mail", "check", "--exit-code"]).code, 1);
}
