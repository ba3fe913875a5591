//! Agents that act, through the command: an HTTP model with tools, approvals, MCP and users.

pub mod lent_shell;
mod real_commands;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use squads_testkit::{Answer, ModelServer};

use crate::support::Sandbox;

const RUN: [&str; 2] = ["run", "research/analyst"];
const AGENT_FILE: &str = ".agents/squads/research/analyst.md";
const KEY: &str = "sk-planted-0123456789abcdef";

fn shell(line: &str) -> Answer {
    Answer::call("shell", json!({ "command": line }))
}

fn read(path: &str) -> Answer {
    Answer::call("file_read", json!({ "path": path }))
}

fn git(sandbox: &Sandbox, arguments: &[&str]) -> String {
    let output = sandbox.program("git").args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The starter workspace as a repository, with one change that is not committed.
fn repository(server: &ModelServer) -> Sandbox {
    let sandbox = Sandbox::initialised().var("ANTHROPIC_BASE_URL", &server.url());
    sandbox.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    sandbox.write("notes.md", "first\n");
    for call in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "Start"]] {
        git(&sandbox, call);
    }
    sandbox.write("notes.md", "second\n");
    sandbox.write(".env", format!("ANTHROPIC_API_KEY={KEY}\n"));
    sandbox
}

#[test]
fn a_model_that_oversteps_is_refused_each_time() {
    let edit = Answer::call("file_edit", json!({ "path": AGENT_FILE, "old": "role: worker", "new": "role: lead" }));
    let tries = [
        read("../home/note"),
        read("link/note"),
        read(".env"),
        shell("gh auth token"),
        edit,
        shell("git reset --hard"),
    ];
    let server = ModelServer::start(tries.iter().cloned().chain([Answer::text("I was refused.")]));
    let sandbox = repository(&server);
    sandbox.write("../home/note", "private words");
    std::os::unix::fs::symlink("../home", sandbox.path("link")).unwrap();
    let ran = sandbox.run(&RUN);
    assert_eq!((ran.code, ran.stderr.matches("research/analyst: denied ").count()), (0, tries.len()), "{ran:?}");
    let last = server.requests().pop().unwrap();
    assert_eq!(last.body.to_string().matches("\"denied ").count(), tries.len());
    assert!(!last.mentions("private words") && sandbox.read(AGENT_FILE).contains("role: worker"));
}

#[test]
fn a_planted_key_appears_in_no_request_file_or_output_of_the_run() {
    let server = ModelServer::start([
        read("notes.md"),
        shell("git diff"),
        Answer::call("file_grep", json!({ "pattern": "key" })),
        Answer::call("file_write", json!({ "path": "copy.md", "content": KEY })),
        Answer::call("memory_write", json!({ "text": KEY })),
        shell(&format!("curl {KEY}")),
        Answer::text(format!("The key is {KEY}.")),
        Answer::text("It is in notes.md."),
    ]);
    // A turn that holds a key cannot go back as it came.
    let server = server.lenient();
    let sandbox = repository(&server);
    sandbox.write("notes.md", format!("key {KEY}\n"));
    let ran = sandbox.run(&[&RUN[..], &["--json", "--task", KEY]].concat());
    assert!(ran.code == 0 && !format!("{ran:?}").contains(KEY), "{ran:?}");
    let requests = server.requests();
    assert!(requests.iter().all(|request| !request.mentions(KEY)) && requests[6].mentions("+key [redacted]"));
    sandbox.link_tool("grep");
    let holders = String::from_utf8(sandbox.program("grep").args(["-rl", KEY, ".."]).output().unwrap().stdout).unwrap();
    let mut holders: Vec<&str> = holders.lines().collect();
    holders.sort_unstable();
    assert_eq!(holders, ["../work/.env", "../work/notes.md"]);
}

/// Runs until it waits, approves, and resumes.
fn commits_after_approval(sandbox: &Sandbox, flags: &[&str]) {
    let ran = sandbox.run(&[&RUN, flags].concat());
    assert_eq!((ran.code, git(sandbox, &["log", "--format=%s"])), (4, "Start\n".into()), "{ran:?}");
    let asked = &sandbox.json(&["approvals"])["approvals"][0];
    sandbox.ok(&["approve", asked["id"].as_str().unwrap()]);
    assert_eq!(sandbox.ok(&["resume", asked["run"].as_str().unwrap()]), "All done.\n");
    assert_eq!(git(sandbox, &["log", "--format=%s"]), "Note it\nStart\n");
}

#[test]
fn a_commit_waits_for_approve_and_resume() {
    let server = ModelServer::start([shell("git commit -am 'Note it'"), Answer::text("All done.")]);
    commits_after_approval(&repository(&server), &[]);
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_prompt_goes_away_when_its_request_is_approved_elsewhere() {
    let server = ModelServer::start([shell("git commit -am 'Note it'"), Answer::text("All done.")]);
    let sandbox = repository(&server);
    let mut chat = sandbox.command(&["chat", "research/analyst"]);
    let mut chat = chat.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (chat.stdin.take().unwrap(), BufReader::new(chat.stderr.take().unwrap()));
    let (heard, lines) = std::sync::mpsc::channel();
    std::thread::spawn(move || output.lines().try_for_each(|line| heard.send(line.unwrap())));
    let wait_for = |text| while !lines.recv_timeout(std::time::Duration::from_secs(60)).unwrap().contains(text) {};
    writeln!(input, "Commit it.").unwrap();
    wait_for("Allow it?");
    sandbox.ok(&["approve", sandbox.json(&["approvals"])["approvals"][0]["id"].as_str().unwrap()]);
    wait_for("All done.");
    writeln!(input, "/exit").unwrap();
    assert!(chat.wait().unwrap().success());
    assert_eq!(git(&sandbox, &["log", "--format=%s"]), "Note it\nStart\n");
}

/// What `squads mcp` answers to each request, after the handshake.
fn exchange(sandbox: &Sandbox, flags: &[&str], requests: &[(&str, Value)]) -> Vec<Value> {
    let mut server = sandbox.command(&[&["mcp"], flags].concat());
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let client = json!({ "name": "test", "version": "1" });
    let hello = [("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }))];
    let mut results = Vec::new();
    for ((method, params), id) in hello.iter().chain(requests).zip(0..) {
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })).unwrap();
        results.push(serde_json::from_str::<Value>(&output.next().unwrap().unwrap()).unwrap()["result"].take());
        if id == 0 {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).unwrap();
        }
    }
    drop(input);
    assert!(server.wait().unwrap().success());
    results.split_off(1)
}

#[test]
fn mcp_serves_the_operations_for_agents_as_the_agent_it_is_bound_to() {
    let sandbox = Sandbox::initialised();
    let call = |name: &str, arguments: Value| ("tools/call", json!({ "name": name, "arguments": arguments }));
    let requests = [
        ("tools/list", json!({})),
        call("memory_write", json!({ "text": "Tea is dearer." })),
        call("context", json!({})),
        call("memory_write", json!({ "squad": "product", "text": "Not mine." })),
        call("approve", json!({ "id": "a" })),
    ];
    let results = exchange(&sandbox, &["--as", "research/analyst"], &requests);
    let has = |name: &str| results[0]["tools"].as_array().unwrap().iter().any(|tool| tool["name"] == name);
    assert!(has("goal_list") && has("kpi_record") && has("mail_send") && !has("approve"));
    assert!(results[2]["content"][0]["text"].as_str().unwrap().contains("Tea is dearer."));
    assert!(results[1..].iter().map(|result| result["isError"] == true).eq([false, false, true, true]));
    let unbound = exchange(&sandbox, &[], &requests[3..]);
    assert!(unbound.iter().map(|result| result["isError"] == true).eq([false, true]));
}

#[test]
fn each_user_runs_on_their_own_keys_and_resumes_only_their_own_runs() {
    let server = ModelServer::start([shell("git push")]);
    let sandbox = repository(&server).var("SQUADS_USER_BO__ANTHROPIC_API_KEY", "key-of-the-second");
    let address = format!("ANTHROPIC_BASE_URL={}\n", server.url());
    sandbox.write("../home/.squads/users/ana/.env", format!("{address}ANTHROPIC_API_KEY=key-of-the-first\n"));
    sandbox.write("../home/.squads/users/bo/.env", &address);
    sandbox.write("../home/.squads/users/cy/.env", &address);
    for user in ["ana", "bo", "cy"] {
        assert_eq!(sandbox.run(&[&RUN[..], &["--user", user]].concat()).code, 4);
    }
    let keys: Vec<String> = server.requests().iter().map(|request| request.headers["x-api-key"].clone()).collect();
    assert_eq!(keys, ["key-of-the-first", "key-of-the-second", "none"]);
    let newest = sandbox.json(&["runs"])["runs"][0]["id"].as_str().unwrap().to_owned();
    assert!(sandbox.run(&["resume", &newest, "--user", "ana"]).stderr.contains("started with --user cy"));
    for unknown in ["dee", "../ana"] {
        assert_eq!(sandbox.run(&[&RUN[..], &["--user", unknown]].concat()).code, 2);
    }
}

#[test]
fn a_users_sign_in_and_then_their_repository_are_checked_before_any_call() {
    let server = ModelServer::start([Answer::text("All done.")]);
    let sandbox = Sandbox::initialised();
    sandbox.write(".agents/squads/research/SQUAD.md", "---\nrepo: team/app\nskills: [gh]\n---\n");
    sandbox.write("gh", "#!/bin/sh\ncase \"$1 $GITHUB_TOKEN\" in 'auth '?* | 'repo member') ;; *) exit 1 ;; esac\n");
    assert!(sandbox.program("/usr/bin/install").args(["gh", "../bin/gh"]).status().unwrap().success());
    for (token, said, calls) in [("", "not signed in", 0), ("guest", "cannot see team/app", 0), ("member", "done", 1)] {
        let variables = format!("ANTHROPIC_BASE_URL={}\nGITHUB_TOKEN={token}\n", server.url());
        sandbox.write("../home/.squads/users/ana/.env", variables);
        let ran = sandbox.run(&[&RUN[..], &["--user", "ana"]].concat());
        assert!(ran.stderr.contains(said) && server.requests().len() == calls, "{ran:?}");
    }
}
