//! Runs the command in a folder of its own, with no keys, an empty home and a bare PATH.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

const TOOLS: [&str; 4] = ["sh", "git", "cat", "sleep"];

pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

/// What a finished command printed.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// An empty folder.
    pub fn new() -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        for folder in ["work", "home", "bin"] {
            fs::create_dir(sandbox.folder.path().join(folder)).unwrap();
        }
        for tool in TOOLS {
            sandbox.link_tool(tool);
        }
        sandbox
    }

    /// The starter workspace.
    pub fn initialised() -> Self {
        let sandbox = Self::new();
        sandbox.ok(&["init"]);
        sandbox
    }

    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Puts one of this machine's programs on the sandbox's PATH.
    pub fn link_tool(&self, tool: &str) {
        let found =
            env::split_paths(&env::var_os("PATH").unwrap()).map(|folder| folder.join(tool)).find(|path| path.is_file());
        std::os::unix::fs::symlink(found.unwrap(), self.path("../bin").join(tool)).unwrap();
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join("work").join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// Any program, to be run in the sandbox.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.env("HOME", self.folder.path().join("home")).env("PATH", self.folder.path().join("bin"));
        command.envs(self.variables.clone());
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_squads"));
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// The output of a command that must succeed.
    pub fn ok(&self, arguments: &[&str]) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.code, 0, "{arguments:?}: {}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[arguments, &["--json"]].concat())).unwrap()
    }
}
