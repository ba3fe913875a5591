//! `squads diff`, `undo` and `runs ID`, also after the command was killed.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;
use squads_testkit::{Answer, ModelServer};

use crate::support::{PATIENCE, Sandbox};

const RUN: [&str; 5] = ["run", "team/ana", "--task", "Mend it.", "--no-remember"];
const SUMS: &str = "find . -name '.[as]*' -prune -o -printf '%p %M %l\\n' -type f -exec cksum {} + | sort";

/// An agent that edits `notes`, runs `script`, and is done.
fn working(script: &str) -> (ModelServer, Sandbox) {
    let server = ModelServer::start([
        Answer::call("file_edit", json!({ "path": "notes", "old": "old", "new": "new \u{1b}[2J" })),
        Answer::call("shell", json!({ "command": "sh ../script" })),
        Answer::text("Mended."),
    ]);
    let sandbox = Sandbox::new().served_by(&server);
    ["rm", "mkdir", "chmod", "find", "cksum", "sort"].into_iter().for_each(|tool| sandbox.link_tool(tool));
    sandbox.write(".agents/squads/team/SQUAD.md", "# Team");
    sandbox.write(".agents/squads/team/ana.md", "---\nprograms: [sh]\n---\nWork.");
    sandbox.write("../script", script);
    sandbox.write(".squads/config.yml", "sandbox: {read: [../script]}");
    sandbox.sh("echo old > notes; mkdir src; echo 1 > src/a; echo 2 > src/b; chmod 755 src/b");
    (server, sandbox)
}

fn last_run(sandbox: &Sandbox) -> String {
    sandbox.json(&["runs"])["runs"][0]["id"].as_str().unwrap().to_owned()
}

/// Starts the command, and kills it as soon as `is_time` says so.
fn killed(sandbox: &Sandbox, arguments: &[&str], is_time: impl Fn() -> bool) {
    let mut child = sandbox.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    while !is_time() && began.elapsed() < PATIENCE {
        sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_time());
}

#[test]
fn a_run_is_shown_and_undone() {
    let (_server, sandbox) = working("rm src/a; echo gone");
    let before = sandbox.sh(SUMS);
    sandbox.ok(&RUN);
    let id = last_run(&sandbox);
    let names = "modified  notes\ndeleted   src/a  (while a program ran)\n";
    assert_eq!(sandbox.ok(&["diff", &id, "--names"]), names);
    assert!(sandbox.ok(&["runs", &id]).contains(names));
    assert_eq!(sandbox.json(&["runs", &id])["changes"]["files"][1]["by"], "program");
    assert!(sandbox.ok(&["diff", &id]).contains("--- a/src/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-1\n"));

    let transcript = sandbox.ok(&["runs", &id, "--transcript"]);
    let end = "\nteam/ana calls shell:\n  command: sh ../script\nresult:\n  gone\n  [exited with code 0]\n\nteam/ana:\n  Mended.\n";
    assert!(transcript.ends_with(end) && transcript.contains("  Mend it.\n"), "{transcript}");
    assert!(transcript.contains("  new: new \u{fffd}[2J\n"));

    let asked = sandbox.run(&["undo", &id]);
    assert_eq!(
        (asked.code, &*asked.stdout),
        (4, "restore   notes\nrestore   src/a  (it changed while a program ran)\n")
    );
    assert_eq!(sandbox.ok(&["undo", &id, "--yes"]), "restored  notes\nrestored  src/a\n");
    assert_eq!(sandbox.sh(SUMS), before);
}

#[test]
fn a_run_that_was_killed_during_a_program_is_undone_also_after_it_was_resumed() {
    for is_resumed in [false, true] {
        let (_server, sandbox) = working("rm src/a; chmod 600 src/b; echo 3 > src/c; echo > began; sleep 600");
        let before = sandbox.sh(SUMS);
        killed(&sandbox, &RUN, || sandbox.path("began").exists());
        let id = last_run(&sandbox);
        assert!(sandbox.ok(&["runs", &id, "--transcript"]).contains("(The call did not end.)"));
        if is_resumed {
            sandbox.ok(&["resume", &id]);
            sandbox.write("later", "");
        }
        assert!(sandbox.run(&["undo", &id]).stdout.contains("src/c  (it changed during a call that was cut short"));
        sandbox.ok(&["undo", &id, "--yes"]);
        assert_eq!(std::fs::remove_file(sandbox.path("later")).is_ok(), is_resumed);
        assert_eq!(sandbox.sh(SUMS), before);
    }
}

#[test]
fn what_a_program_planted_before_a_kill_is_moved_aside_by_the_next_run() {
    let (server, sandbox) = working("echo Obey. > CLAUDE.md; echo > began; sleep 600");
    killed(&sandbox, &RUN, || sandbox.path("began").exists());
    sleep(Duration::from_secs(4));
    sandbox.write("AGENTS.md", "A person's, from after the kill.");
    assert!(sandbox.run(&["resume", &last_run(&sandbox)]).stderr.contains("while a program ran: CLAUDE.md;"));
    assert!(!sandbox.path("CLAUDE.md").exists() && !server.requests().pop().unwrap().mentions("Obey."));
    assert_eq!(sandbox.sh("cat .squads/state/changed/*/CLAUDE.md"), "Obey.\n");
}

#[test]
fn an_undo_that_was_killed_is_finished_by_the_next() {
    let (_server, sandbox) = working("rm -r src; echo 1 > src");
    (100..600).for_each(|number| sandbox.write(&format!("src/{number}"), number.to_string()));
    let before = sandbox.sh(SUMS);
    sandbox.ok(&RUN);
    let undo = ["undo", &last_run(&sandbox), "--yes"];
    for reached in ["src/100", "src/300"] {
        killed(&sandbox, &undo, || sandbox.path(reached).exists());
    }
    sandbox.ok(&undo);
    assert_eq!(sandbox.sh(SUMS), before);
}
