//! A coordinator and its workers, each with a clone and a home of its own.
//!
//! With `SQUADS_TEST_TEMPORAL` set to a server's address they use it, and the `squads-temporal` on `PATH`.
//! Without it they use a stand-in.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

use crate::support::Sandbox;

pub const WORKERS_KEY: &str = "key-of-the-workers-7f3a9c21";

/// Each call of `script` is a session whose answer costs a cent a token.
const SETTINGS: &str = "provider: script\nmodel: dear\nmax_output_tokens: 100\ncost_ceiling: 20\n\
    providers:\n  script: { command: 'cat >/dev/null; . $HUB/agent.sh', env: [HUB, NAME, ACME_KEY] }\n\
    models:\n  dear: { window: 32000, input: 0, output: 10000 }\n";

pub struct Farm {
    pub coordinator: Sandbox,
    /// What the machines share, so that a test can see and steer their agents.
    pub hub: TempDir,
}

/// Is killed when it is dropped.
pub struct Process(pub Child);

pub struct Worker {
    pub process: Process,
    pub machine: Sandbox,
}

impl Farm {
    /// A committed workspace with one agent in each of `squads`, whose provider is the shell script `agent`.
    pub fn new(squads: &[&str], agent: &str) -> Self {
        let hub = TempDir::new().unwrap();
        fs::write(hub.path().join("agent.sh"), agent).unwrap();
        assert!(Command::new("mkfifo").args(["calls", "answers"]).current_dir(&hub).status().unwrap().success());
        let coordinator = machine(&hub);
        for squad in squads {
            coordinator.write(&format!(".agents/squads/{squad}/SQUAD.md"), "# Squad\n\n## Goals\n\n- [ ] Write\n");
            coordinator.write(&format!(".agents/squads/{squad}/writer.md"), "Write.\n");
        }
        coordinator.write(".squads/config.yml", SETTINGS);
        coordinator.write("notes.txt", "one\ntwo\nthree\nfour\nfive\n");
        git(&coordinator, &["init", "--quiet"]);
        commit(&coordinator);
        Self { coordinator, hub }
    }

    pub fn worker(&self, name: &str, variables: &[(&str, &str)], flags: &[&str]) -> Worker {
        let machine = machine(&self.hub).var("NAME", name).var("ACME_KEY", WORKERS_KEY);
        let machine = variables.iter().fold(machine, |machine, (name, value)| machine.var(name, value));
        git(&machine, &["clone", "--quiet", self.coordinator.path("").to_str().unwrap(), "."]);
        let mut command = machine.command(&[&["worker", "--slots", "1"], flags].concat());
        let process = Process(command.stderr(File::create(machine.path("../log")).unwrap()).spawn().unwrap());
        until("the worker is ready", || machine.read("../log").contains("taking calls"));
        Worker { process, machine }
    }

    /// Starts the coordinator without waiting for it.
    pub fn start(&self, arguments: &[&str]) -> Process {
        let log = File::create(self.coordinator.path("../log")).unwrap();
        Process(self.coordinator.command(arguments).stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    /// The lines that agents have written to a file of the hub.
    pub fn lines(&self, file: &str) -> Vec<String> {
        fs::read_to_string(self.hub.path().join(file)).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    pub fn signal(&self, file: &str) {
        fs::write(self.hub.path().join(file), "").unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

fn machine(hub: &TempDir) -> Sandbox {
    let (folder, name) = (hub.path().to_str().unwrap(), hub.path().file_name().unwrap().to_str().unwrap());
    let (machine, server) = (Sandbox::new(), env::var("SQUADS_TEST_TEMPORAL").ok());
    ["mkdir", "rm", "ln", "head"].into_iter().for_each(|tool| machine.link_tool(tool));
    if server.is_some() {
        machine.link_tool("squads-temporal");
    } else {
        let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/workers/stand-in.sh");
        symlink(stand_in, machine.path("../bin/squads-temporal")).unwrap();
    }
    let temporary = machine.path("../tmp");
    fs::create_dir(&temporary).unwrap();
    machine
        .var("TEMPORAL_ADDRESS", server.as_deref().unwrap_or(folder))
        .var("SQUADS_QUEUE", name)
        .var("HUB", folder)
        .var("TMPDIR", temporary.to_str().unwrap())
}

pub fn git(machine: &Sandbox, arguments: &[&str]) -> String {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
    let output = machine.program("git").args(identity).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn commit(machine: &Sandbox) {
    git(machine, &["add", "--all"]);
    git(machine, &["commit", "--quiet", "--message", "Work"]);
}

pub fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "never: {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
