//! Workspaces on disk for tests.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use squads_core::model::Env;
use squads_core::provider::{Reply, ToolCall};
use squads_core::{Event, OpenOptions, RunHandle, Workspace};
use tempfile::TempDir;

/// A workspace in a temporary folder, with an environment and a home of its own.
pub struct Fixture {
    folder: TempDir,
    env: Env,
}

impl Fixture {
    /// A workspace with no squads.
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir_all(folder.path().join("work/.agents/squads")).unwrap();
        let env = Env::from_iter([("HOME", folder.path().join("home").to_str().unwrap())]);
        Self { folder, env }
    }

    /// An empty folder, to be laid out for another tool.
    pub fn bare() -> Self {
        let fixture = Self::new();
        fs::remove_dir_all(fixture.path(".agents")).unwrap();
        fixture
    }

    /// Adds `squad/agent` with the given file, and its squad if that is new.
    pub fn agent(self, address: &str, text: &str) -> Self {
        let (squad, _) = address.split_once('/').unwrap();
        let squad_file = format!(".agents/squads/{squad}/SQUAD.md");
        if !self.path(&squad_file).exists() {
            self.write(&squad_file, format!("# Squad: {squad}\n"));
        }
        self.file(&format!(".agents/squads/{address}.md"), text)
    }

    pub fn file(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.write(path, content);
        self
    }

    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.env.set(name, value);
        self
    }

    /// Installs a shell script as a program, on a `PATH` that holds nothing else.
    #[cfg(unix)]
    pub fn program(self, name: &str, script: &str) -> Self {
        self.write(&format!("../bin/{name}.txt"), format!("#!/bin/sh\n{script}\n"));
        // A file that this process wrote may still be open in another test's child, and could not be run.
        let mut install = std::process::Command::new("/usr/bin/install");
        assert!(install.args([&format!("{name}.txt"), name]).current_dir(self.programs()).status().unwrap().success());
        let programs = self.programs();
        self.var("PATH", programs.to_str().unwrap())
    }

    #[cfg(unix)]
    pub fn programs(&self) -> PathBuf {
        self.folder.path().join("bin")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// The output of a shell line that must succeed, run in the workspace with the system's programs and no settings.
    #[cfg(unix)]
    pub fn sh(&self, line: &str) -> String {
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-ec", line]).current_dir(self.root()).env_clear().env("PATH", "/usr/bin:/bin");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Every file in the workspace.
    pub fn files(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.root()).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
    }

    /// Makes each routine due, as if it had last run years ago.
    pub fn age_routines(&self) {
        const FILE: &str = ".squads/state/autopilot/cycles.json";
        let since = regex::Regex::new(r#""since": ?"[^"]*""#).unwrap();
        self.write(FILE, &*since.replace_all(&self.read(FILE), r#""since": "2000-01-01T00:00:00Z""#));
    }

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("work")
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root().join(path)
    }

    pub fn try_open(&self) -> squads_core::Result<Workspace> {
        Workspace::open_with(self.root(), OpenOptions { env: Some(self.env.clone()), ..OpenOptions::default() })
    }

    pub fn open(&self) -> Workspace {
        self.try_open().unwrap()
    }
}

/// Text of exactly `count` tokens.
pub fn words(count: usize) -> String {
    vec!["word"; count].join(" ")
}

/// A count by a tokenizer that squads does not use.
pub fn o200k(text: &str) -> usize {
    tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len()
}

/// A reply that calls these tools.
pub fn calls<const N: usize>(calls: [(&str, Value); N]) -> Reply {
    let call = |(name, arguments): (&str, _)| ToolCall { id: String::new(), name: name.into(), arguments };
    Reply { tool_calls: calls.map(call).into(), ..Reply::default() }
}

pub fn calling(name: &str, arguments: Value) -> Reply {
    calls([(name, arguments)])
}

/// The events of a run, as they come.
pub fn events<Details>(run: &RunHandle<Details>) -> impl Iterator<Item = Event> {
    std::iter::from_fn(|| futures::executor::block_on(run.next_event()))
}
