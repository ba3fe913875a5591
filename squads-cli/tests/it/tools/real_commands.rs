//! The real vendor commands with our MCP server, a dummy key and no network. `docs/providers.md` says how to run them.

use serde_json::json;
use squads_testkit::{Answer, ModelServer};

use super::{KEY, RUN, commits_after_approval, repository};
use crate::support::Sandbox;

fn with_command(command: &str, server: &ModelServer) -> Sandbox {
    assert!(std::fs::read_to_string("/proc/net/route").unwrap().lines().count() <= 1, "run this inside `unshare -n`");
    let installed = std::env::var("SQUADS_VENDOR_BIN").expect("SQUADS_VENDOR_BIN names node_modules/.bin");
    let sandbox = ["OPENAI", "GEMINI"].into_iter().fold(repository(server), |sandbox, vendor| {
        sandbox.var(&format!("{vendor}_BASE_URL"), &server.url()).var(&format!("{vendor}_API_KEY"), KEY)
    });
    sandbox.link_tool("node");
    std::os::unix::fs::symlink(format!("{installed}/{command}"), sandbox.path("../bin").join(command)).unwrap();
    sandbox
}

#[test]
#[ignore = "needs the vendors' commands"]
fn a_command_writes_memory_and_queues_a_commit() {
    let commands = [
        ("claude", "sonnet", "mcp__squads__"),
        ("gemini", "default", "mcp_squads_"),
        ("opencode", "gpt-5.5", "squads_"),
    ];
    for (command, model, prefix) in commands {
        let server = ModelServer::start([
            Answer::call(&format!("{prefix}memory_write"), json!({ "text": "Tea is dearer." })),
            Answer::call(&format!("{prefix}shell"), json!({ "command": "git commit -am 'Note it'" })),
            Answer::text("All done."),
        ]);
        let sandbox = with_command(command, &server);
        commits_after_approval(&sandbox, &["--provider", &format!("{command}-cli"), "--model", model]);
        assert!(sandbox.read(".agents/memory/research/analyst/learnings.md").contains("Tea is dearer."), "{command}");
        assert_eq!(server.requests().len(), 3, "{command}");
    }
}

/// Codex does not start unless the server does, and its shell reads the whole disk but for what is shut.
#[test]
#[ignore = "needs the vendors' commands"]
fn codex_connects_and_reads_the_keys_of_no_other_user() {
    let line = "cat notes.md ../home/.squads/users/bo/.env ../home/.squads/.env ../home/.ssh/id";
    let cat = Answer::call("exec_command", json!({ "cmd": line, "login": false }));
    let server = ModelServer::start([cat, Answer::text("All done.")]);
    let sandbox = with_command("codex", &server);
    sandbox.write("notes.md", "open words\n");
    for file in [".squads/users/bo/.env", ".squads/.env", ".ssh/id"] {
        sandbox.write(&format!("../home/{file}"), "A=private-words\n");
    }
    sandbox.write("../home/.squads/users/ana/.env", format!("OPENAI_BASE_URL={}\n", server.url()));
    sandbox.write("../tmp/keep", "");
    let tmp = sandbox.path("../tmp").canonicalize().unwrap();
    let sandbox = sandbox.var("TMPDIR", tmp.to_str().unwrap());
    sandbox.ok(&[&RUN[..], &["--provider", "codex-cli", "--model", "gpt-5.5", "--user", "ana"]].concat());
    let last = server.requests().pop().unwrap();
    assert!(last.mentions("open words") && !last.mentions("private-words"), "{}", last.body["input"]);
}
