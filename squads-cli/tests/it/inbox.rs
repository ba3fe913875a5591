//! A night of the real command, and the morning after.

use std::process::Stdio;
use std::sync::{Once, mpsc};

use serde_json::json;
use squads_testkit::{Answer, ModelServer, Received};

use crate::support::{PATIENCE, Sandbox};

fn answer(request: &Received) -> Answer {
    let shell = |line: &str| Answer::call("shell", json!({ "command": line }));
    match (&*request.agent(), request.mentions("exited with code") || request.mentions("said no")) {
        ("eng/dev", false) => shell("git commit -am 'Round prices to cents'"),
        ("eng/dev", true) => Answer::text("Prices are rounded now."),
        ("support/triager", false) => shell("gh issue close 12 --comment 'A duplicate of #7'"),
        ("support/triager", true) => Answer::text("## Triage\n\nOf five new issues, one was a duplicate."),
        _ => Answer::text("## STATUS: FAILED the rival's price page answers with 403"),
    }
}

fn after_a_night(server: &ModelServer) -> Sandbox {
    let sandbox = Sandbox::new().served_by(server);
    let squads = [
        ("eng/dev", "", ""),
        ("support/triager", "", "programs: [gh issue]\n"),
        ("research/analyst", "", ""),
        ("marketing/writer", "budget: {daily: 0.001}\n", ""),
    ];
    for (address, of_squad, of_agent) in squads {
        let squad = address.split('/').next().unwrap();
        sandbox.write(&format!(".agents/squads/{squad}/SQUAD.md"), format!("---\nname: {squad}\n{of_squad}---\n"));
        sandbox.write(&format!(".agents/squads/{address}.md"), format!("---\nrole: worker\n{of_agent}---\nWork."));
    }
    sandbox.link_tool("chmod");
    sandbox.sh("printf '#!/bin/sh\\n' > ../bin/gh; chmod +x ../bin/gh; echo 1 > prices.py
        git init -qb main; git config user.name Ann; git config user.email ann@example.com
        git add prices.py; git commit -qm Start; echo 2 > prices.py");
    sandbox.run(&["autopilot", "--interval", "0.0001", "--cycles", "4"]);
    sandbox
}

#[test]
fn the_morning_is_done_from_the_inbox() {
    let server = ModelServer::answering(answer);
    let sandbox = after_a_night(&server);
    let text = sandbox.ok(&["inbox"]);
    let in_order = [
        "Needs you (3)",
        "eng/dev asks to run `git commit",
        "Files: prices.py",
        "research is parked",
        "answers with 403",
        "marketing was stopped",
        "support: Of five new issues",
        "support/triager closed issue #12",
        "Cost in the last 24 hours: $",
        "No autopilot is running.",
    ];
    in_order.iter().fold(&*text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("{part}:\n{text}")).1);

    let items = sandbox.json(&["inbox", "--since", "3d"])["needs_you"].take();
    let id = |at: usize| items[at]["id"].as_str().unwrap();
    assert_eq!(items[0]["next"], format!("squads approve {}", id(0)));
    assert!(sandbox.ok(&["approve", id(0)]).contains("Next: squads resume "));
    // The cycle still has a squad with no money, which its exit code tells.
    assert!(sandbox.run(&["approve", id(0), "--resume"]).stdout.contains("eng: done"));
    assert_eq!(sandbox.sh("git log -1 --format=%s"), "Round prices to cents\n");
    sandbox.ok(&["inbox", "dismiss", id(1)]);
    sandbox.ok(&["pause", "marketing"]);
    assert!(sandbox.ok(&["inbox"]).starts_with("Nothing needs you."));
}

#[test]
fn an_autopilot_that_is_killed_in_a_run_that_it_took_up_goes_on_with_it() {
    let (reached, is_reached) = mpsc::channel();
    let first_time = Once::new();
    let server = ModelServer::answering(move |request| {
        let mut hangs = false;
        if request.agent() == "eng/dev" && request.mentions("exited with code") {
            first_time.call_once(|| hangs = reached.send(()).is_ok());
        }
        if hangs { Answer::Silence } else { answer(request) }
    });
    let sandbox = after_a_night(&server);
    let waiting = sandbox.json(&["inbox"])["needs_you"][0].take();
    sandbox.ok(&["approve", waiting["id"].as_str().unwrap()]);
    let mut autopilot = sandbox.command(&["autopilot"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    is_reached.recv_timeout(PATIENCE).unwrap();
    assert_eq!(sandbox.json(&["status"])["data"]["autopilot"], true);
    autopilot.kill().and_then(|()| autopilot.wait()).unwrap();

    sandbox.run(&["autopilot", "--once"]);
    let inbox = sandbox.json(&["inbox"]);
    let produced = inbox["produced"].as_array().unwrap().iter().find(|item| item["squad"] == "eng").unwrap();
    assert_eq!((&produced["title"], &produced["run"]), (&json!("eng: Prices are rounded now."), &waiting["run"]));
    assert_eq!(sandbox.sh("git log --format=%s"), "Round prices to cents\nStart\n");
}
