//! Makes the archive of a release: a workspace with every stored format, and with work left in each state.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use squads_testkit::{Answer, ModelServer, Refusal};

use super::team::{FILES, answer, turn};
use super::{PLACE, archive, replace_in_files};
use crate::support::{PATIENCE, Sandbox};

#[test]
#[ignore = "run once, on the commit of a release"]
fn store_the_workspace_of_this_release() {
    store(env!("CARGO_PKG_VERSION"), every_format);
    store(concat!(env!("CARGO_PKG_VERSION"), "-resumed"), work_that_was_stopped_twice);
}

fn store(name: &str, make: fn() -> Sandbox) {
    let archive = archive(name);
    if archive.exists() {
        return println!("{} is stored already, and is never made again", archive.display());
    }
    let sandbox = make();
    replace_in_files(&sandbox, sandbox.path("").canonicalize().unwrap().to_str().unwrap(), PLACE);
    sandbox.link_tool("tar");
    sandbox.link_tool("gzip");
    sandbox.sh(&format!("tar --owner=0 --group=0 --numeric-owner --sort=name -czf '{}' .", archive.display()));
}

fn kill_once_stalled(sandbox: &Sandbox, arguments: &[&str], stalled: &mpsc::Receiver<()>) {
    let mut child = sandbox.command(arguments).spawn().unwrap();
    let has_stalled = stalled.recv_timeout(PATIENCE).is_ok();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(has_stalled);
}

/// A cycle that finished `dev`, and was stopped in `shop` both before and after it was resumed; and a killed wake-up.
fn work_that_was_stopped_twice() -> Sandbox {
    let ((is_stalled, stalled), mut stops) = (mpsc::channel(), vec!["shop/owner", "shop/clerk"]);
    let server = ModelServer::answering(move |request| match (&*request.agent(), turn(request)) {
        (agent, _) if stops.last() == Some(&agent) => stops.pop().map(|_| Refusal::Quota.into()).unwrap(),
        ("shop/clerk", 1) if stops.is_empty() => Answer::call("file_read", serde_json::json!({ "path": "menu.txt" })),
        ("shop/clerk", 2) => is_stalled.send(()).map(|()| Answer::Silence).unwrap(),
        _ => answer(request),
    });
    let sandbox = Sandbox::new().served_by(&server);
    FILES.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.ok(&["pause", "press"]);
    let stopped = sandbox.run(&["autopilot", "--once", "--max-parallel", "1", "--json"]);
    let stopped: serde_json::Value = serde_json::from_str(&stopped.stdout).unwrap();
    assert_eq!(sandbox.run(&["resume", stopped["id"].as_str().unwrap()]).code, 3);
    sandbox.ok(&["task", "add", "Count the stock", "--to", "clerk"]);
    kill_once_stalled(&sandbox, &["watch"], &stalled);
    sandbox
}

fn every_format() -> Sandbox {
    let (is_stalled, stalled) = mpsc::channel();
    let cycles = Arc::new(AtomicUsize::new(0));
    let cycle = Arc::clone(&cycles);
    let server = ModelServer::answering(move |request| {
        match (cycle.load(Ordering::Relaxed), &*request.agent(), turn(request)) {
            (_, _, 2) if request.mentions("MAKE-b") => Refusal::Quota.into(),
            (1, "shop/clerk", _) => Refusal::Quota.into(),
            (2, "dev/builder", 2) => is_stalled.send(()).map(|()| Answer::Silence).unwrap(),
            _ => answer(request),
        }
    });
    let sandbox = Sandbox::new().served_by(&server);
    FILES.iter().for_each(|(path, text)| sandbox.write(path, text));
    sandbox.write("../call.md", "Flour comes on Fridays.\n");
    sandbox
        .sh("git init -q -b main --template= && git config user.name Test && git config user.email t@example.invalid
        git add -A && git commit -qm Start");
    let ends_with = |code: i32, line: &str| {
        let ran = sandbox.run(&line.split('|').collect::<Vec<_>>());
        assert_eq!(ran.code, code, "{line}: {ran:?}");
    };
    [
        "run|shop/clerk|--task|Listen|--provider|echo",
        "run|shop/clerk|--task|READ-IT",
        "kpi|record|dev|fixes|3",
        "mail|send|--to|clerk|--subject|Prices|Raise them.",
        "watch|--once",
        "mail|send|--to|human|--subject|Holiday|We close on Monday.",
        "task|add|Count the stock",
        "task|add|Sweep the floor",
        "task|done|2|Swept",
        "wiki|add|../call.md",
        "wiki|update",
        "pipeline|run|post",
        "pause|press",
        "loop|dev/builder|--goal|MAKE-a|--verify|cat a|--branch",
    ]
    .into_iter()
    .for_each(|line| ends_with(0, line));
    ends_with(3, "loop|dev/builder|--goal|MAKE-b|--verify|cat b|--branch");
    sandbox.sh("echo stew > menu.txt && git add menu.txt");
    ends_with(4, "run|dev/builder|--task|COMMIT-IT");

    // The first cycle leaves `shop` stopped after its plan, and the second is killed in the middle of `dev`.
    ends_with(0, "pause|dev");
    cycles.store(1, Ordering::Relaxed);
    ends_with(3, "autopilot|--once");
    ["resume|dev", "pause|shop"].into_iter().for_each(|line| ends_with(0, line));
    cycles.store(2, Ordering::Relaxed);
    kill_once_stalled(&sandbox, &["autopilot", "--once"], &stalled);
    sandbox
}
