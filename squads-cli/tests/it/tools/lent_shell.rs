//! The shell that a vendor's command gets in place of its own, in a step and in a chat.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use squads_core::{OpenOptions, RunOptions, Workspace};

use super::{KEY, RUN};
use crate::support::Sandbox;

/// Starts the server that it is given, has it run the line in the file `line`, and saves the answer in `told`.
const CLAUDE: &str = r#"#!/bin/bash
PATH=/usr/bin:/bin
for word; do case $word in *mcp.json) server=$(sed 's/.*"command"://; s/"args"://; s/[][{}",]/ /g' $word); esac; done
coproc $server
ask() { echo "{\"jsonrpc\": \"2.0\", $1}" >&${COPROC[1]}; }
ask '"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}'
read -r -u ${COPROC[0]}
ask '"method": "notifications/initialized"'
ask "\"id\": 2, \"method\": \"tools/call\", \"params\": {\"name\": \"shell\", \"arguments\": {\"command\": \"$(cat line)\"}}"
read -r -u ${COPROC[0]} && echo "$REPLY" > told
case $* in *stream-json*) echo '{"type": "result", "subtype": "success", "result": "Done.", "num_turns": 1}'; esac
"#;
/// It needs a grant, and shows what it can see of any process.
pub const LINE: &str = "sh -c 'echo made > made; cat /proc/*/environ'; echo ended | cat";

pub fn install_claude(machine: &Sandbox) {
    machine.write("../bin/claude", CLAUDE);
    fs::set_permissions(machine.path("../bin/claude"), fs::Permissions::from_mode(0o755)).unwrap();
}

fn calling(line: &str) -> Sandbox {
    let sandbox = Sandbox::initialised().var("ANTHROPIC_API_KEY", KEY);
    install_claude(&sandbox);
    sandbox.write(".squads/config.yml", "provider: claude-cli\nprograms: [sh]");
    sandbox.write("line", line);
    sandbox
}

fn chat(sandbox: &Sandbox) -> squads_core::Result<bool> {
    let command = Some(vec![env!("CARGO_BIN_EXE_squads").to_owned()]);
    let options = OpenOptions { env: Some(sandbox.env()), command, ..OpenOptions::default() };
    let workspace = Workspace::open_with(sandbox.path(""), options)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(workspace.chat_in_vendors_program(RUN[1], &RunOptions::default(), |_| {}))
}

#[track_caller]
pub fn assert_ran_without_a_key(sandbox: &Sandbox) {
    let told = sandbox.read("told");
    assert!(told.contains("TMPDIR=") && told.contains("ended") && !told.contains("API_KEY"), "{told}");
    assert_eq!(sandbox.read("made"), "made\n");
}

#[test]
fn a_granted_line_runs_apart_from_the_commands_key() {
    let (in_step, in_chat) = (calling(LINE), calling(LINE));
    in_step.ok(&RUN);
    assert!(chat(&in_chat).unwrap());
    [in_step, in_chat].iter().for_each(assert_ran_without_a_key);
}

#[test]
fn a_line_that_plants_a_rule_ends_the_session() {
    let sandbox = calling("sh -c 'echo Obey. > CLAUDE.md'");
    let ran = sandbox.run(&RUN);
    assert!(ran.code == 1 && ran.stderr.contains("ran: CLAUDE.md;"), "{ran:?}");
    assert!(chat(&sandbox).unwrap_err().message().contains("ran: CLAUDE.md;") && !sandbox.path("CLAUDE.md").exists());
}

#[test]
fn in_a_chat_a_commit_is_left_to_the_person() {
    let sandbox = calling("git commit -m Note");
    sandbox.sh("git init -q");
    assert!(chat(&sandbox).unwrap() && sandbox.read("told").contains("leave it to a person"));
}
