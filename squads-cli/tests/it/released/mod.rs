//! What a release stored opens whole in this build, and its unfinished work goes on with no journaled call repeated.

mod store;
mod team;

use std::path::PathBuf;

use serde_json::{Value, json};
use squads_testkit::ModelServer;

use crate::support::Sandbox;

/// Stands in an archive for the folder that its workspace was in.
const PLACE: &str = "/stored/workspace";

fn archive(version: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/it/released", &format!("{version}.tar.gz")].iter().collect()
}

fn replace_in_files(sandbox: &Sandbox, from: &str, to: &str) {
    for (path, text) in sandbox.files(".").into_iter().filter(|(_, text)| text.contains(from)) {
        assert!(!text.contains(char::REPLACEMENT_CHARACTER), "{path} is not text");
        sandbox.write(&path, text.replace(from, to));
    }
}

struct Stored {
    sandbox: Sandbox,
    server: ModelServer,
}

impl Stored {
    fn open() -> Self {
        Self::from("0.1.0")
    }

    fn from(name: &str) -> Self {
        let server = ModelServer::answering(team::answer);
        let sandbox = Sandbox::new().served_by(&server);
        sandbox.link_tool("tar");
        sandbox.link_tool("gzip");
        sandbox.sh(&format!("tar --no-same-owner -xzf '{}'", archive(name).display()));
        replace_in_files(&sandbox, PLACE, sandbox.path("").canonicalize().unwrap().to_str().unwrap());
        Self { sandbox, server }
    }

    fn runs(&self) -> Vec<Value> {
        let list = self.sandbox.json(&["runs"]);
        assert_eq!(list["problems"], json!([]));
        list["runs"].as_array().unwrap().clone()
    }

    /// The id of the newest run of this flow with this status.
    fn run(&self, flow: &str, status: &str) -> String {
        let run = self.runs().into_iter().find(|run| run["flow"] == flow && run["status"] == status);
        run.unwrap()["id"].as_str().unwrap().to_owned()
    }

    /// Each call that this build has made, as the agent and the call's number in its step.
    fn calls(&self) -> Vec<String> {
        self.server.requests().iter().map(|request| format!("{} {}", request.agent(), team::turn(request))).collect()
    }
}

#[test]
fn every_format_is_read_whole() {
    let stored = Stored::open();
    let sandbox = &stored.sandbox;
    let statuses: Vec<String> = stored.runs().iter().map(|run| run["status"].as_str().unwrap().to_owned()).collect();
    assert_eq!(statuses.join(" "), "interrupted stopped waiting stopped done done done done done done");
    let finished = stored.run("run", "done");
    for (command, expected) in [
        (&["runs", &finished][..], "Report of shop/clerk."),
        (&["resume", &finished], "Report of shop/clerk."),
        (&["mail", "list"], "Holiday"),
        (&["mail", "list", "--to", "clerk"], "Prices"),
        (&["task", "list"], "Count the stock"),
        (&["task", "list", "--all", "--history"], "Swept"),
        (&["kpi", "show", "dev"], "3"),
        (&["wiki", "search", "flour"], "Fridays"),
        (&["memory", "read", "shop"], "Note of shop/clerk."),
        (&["approvals"], "git commit -m Stew"),
        (&["doctor"], "files"),
    ] {
        let output = sandbox.ok(command);
        assert!(output.contains(expected), "{command:?}: {output}");
    }
    assert_eq!(sandbox.json(&["stats", "--days", "36500"])["total"]["calls"], 18);
    assert_eq!(stored.calls(), [""; 0]);
}

#[test]
fn its_runs_say_that_they_have_no_record_of_changes() {
    let stored = Stored::open();
    let id = stored.run("run", "done");
    for (command, code) in [("runs", 0), ("diff", 0), ("undo", 1)] {
        let ran = stored.sandbox.run(&[command, &id]);
        assert!(ran.code == code && format!("{ran:?}").contains("kept no record of changes"), "{ran:?}");
    }
    assert!(stored.sandbox.ok(&["runs", &id, "--transcript"]).contains("  Report of shop/clerk."));
}

#[test]
fn work_that_was_finished_is_not_done_again() {
    let stored = Stored::open();
    stored.sandbox.ok(&["pipeline", "run", "post"]);
    stored.sandbox.ok(&["watch", "--once"]);
    // The record of a loop is named after its folder too, and so has to move with it.
    let same = format!("{:?}", (stored.sandbox.path("").canonicalize().unwrap(), "MAKE-a", ["cat a"], [0; 0], [0; 0]));
    stored.sandbox.link_tool("mv");
    stored
        .sandbox
        .sh(&format!("cd .squads/state/loops; mv *.json {}.json", &blake3::hash(same.as_bytes()).to_hex()[..16]));
    let again = ["loop", "dev/builder", "--goal", "MAKE-a", "--verify", "cat a", "--branch", "--if-failing"];
    stored.sandbox.ok(&again);
    assert_eq!(stored.calls(), [""; 0]);
    stored.sandbox.ok(&["wiki", "lint"]);
    stored.sandbox.write(".agents/raw/sources/call.md", "Altered.\n");
    assert!(stored.sandbox.run(&["wiki", "lint", "--json"]).stdout.contains("altered_source"));
}

#[test]
fn a_killed_cycle_is_taken_up_and_a_stopped_squad_goes_on() {
    let stored = Stored::open();
    let killed = stored.run("cycle", "interrupted");
    stored.sandbox.ok(&["autopilot", "--once"]);
    assert_eq!(stored.sandbox.json(&["runs", &killed])["status"], "done");
    assert_eq!(stored.calls(), ["dev/builder 2", "dev/critic 1", "dev/lead 1"]);

    stored.sandbox.ok(&["resume", "shop"]);
    stored.sandbox.ok(&["autopilot", "--once"]);
    assert_eq!(stored.calls()[3..], ["shop/clerk 1", "shop/owner 1"]);
}

#[test]
fn a_stopped_cycle_is_resumed() {
    let stored = Stored::open();
    stored.sandbox.ok(&["resume", "shop"]);
    stored.sandbox.ok(&["pause", "dev"]);
    stored.sandbox.ok(&["resume", &stored.run("cycle", "stopped")]);
    assert_eq!(stored.calls(), ["shop/clerk 1", "shop/owner 1"]);
}

#[test]
fn a_stopped_loop_ends_on_its_branch() {
    let stored = Stored::open();
    let id = stored.run("loop", "stopped");
    stored.sandbox.ok(&["resume", &id]);
    assert_eq!(stored.calls(), ["dev/builder 2"]);
    assert_eq!(stored.sandbox.sh(&format!("git show squads/{id}:b")), "done\n");
}

#[test]
fn a_waiting_commit_is_approved_and_made() {
    let stored = Stored::open();
    let waiting = stored.sandbox.json(&["approvals"])["approvals"][0].clone();
    stored.sandbox.ok(&["approve", waiting["id"].as_str().unwrap()]);
    stored.sandbox.ok(&["resume", waiting["run"].as_str().unwrap()]);
    assert_eq!(stored.calls(), ["dev/builder 2"]);
    assert_eq!(stored.sandbox.sh("git log -1 --format=%s && git show HEAD:menu.txt"), "Stew\nstew\n");
    assert_eq!(stored.sandbox.json(&["approvals"])["approvals"], json!([]));
}

#[test]
fn a_cycle_that_was_stopped_twice_goes_on_in_its_own_run_or_in_the_next() {
    let stored = Stored::from("0.1.0-resumed");
    let result = stored.sandbox.json(&["resume", &stored.run("cycle", "stopped")]);
    assert_eq!((&result["status"], stored.calls()), (&json!("done"), vec!["shop/owner 1".to_owned()]));

    let stored = Stored::from("0.1.0-resumed");
    let stopped = stored.run("cycle", "stopped");
    stored.sandbox.ok(&["autopilot", "--once"]);
    assert!(stored.sandbox.ok(&["resume", &stopped]).contains("it has been taken up since"));
    assert_eq!(stored.calls(), ["shop/owner 1"]);
}

#[test]
fn a_killed_wake_up_is_taken_up_and_its_task_wakes_nobody_again() {
    let stored = Stored::from("0.1.0-resumed");
    for _ in 0..2 {
        stored.sandbox.ok(&["watch", "--once"]);
        assert_eq!(stored.calls(), ["shop/clerk 2"]);
    }
}
