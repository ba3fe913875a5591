//! `loop`, `intake`, `prototype` and runs on a branch, on real git repositories with real checks.

mod attempts;
mod before;
mod branches;
mod parts;
mod preparing;
mod runners;
mod seal;
mod worktrees;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use squads_core::flows::{Flow, Loop};
use squads_core::provider::Request;
use squads_core::providers::Scripted;
use squads_core::{RunOptions, RunResult, RunStatus};

use crate::support::Fixture;

const AGENT: &str = "dev/coder";
const TOOLS: &str =
    "sh env git dirname cat diff grep sed touch mkdir rm mv cp ls tee ln sleep make cc ld as node npm pytest";

/// A repository that is also the workspace, with no git identity and only `TOOLS` and Rust on its `PATH`.
struct Project(Fixture);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let fixture =
            Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\n---\nYou fix bugs.").agent("dev/lead", "You plan.");
        let programs = fixture.programs();
        fs::create_dir(&programs).unwrap();
        let folders: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
        let found = TOOLS.split(' ').filter_map(|tool| folders.iter().map(|it| it.join(tool)).find(|it| it.is_file()));
        for tool in found.chain(["cargo", "rustc", "rustdoc"].map(|name| Path::new(env!("CARGO")).with_file_name(name)))
        {
            std::os::unix::fs::symlink(&tool, programs.join(tool.file_name().unwrap())).unwrap();
        }
        files.iter().for_each(|(path, text)| fixture.write(path, text));
        let project = Self(fixture.var("PATH", programs.to_str().unwrap()));
        project.sh("git init -q -b main && git add -A && git -c user.name=t -c user.email=t@t commit -qm Start");
        project
    }

    /// `answer` holds 41, and `sh check.sh` wants 42.
    fn simple() -> Self {
        Self::new(&[("answer", "41\n"), ("check.sh", "echo \"got $(cat answer)\"; grep -q 42 answer\n")])
    }

    fn sh(&self, line: &str) -> String {
        sh(&self.0.programs(), &self.0.root(), line)
    }

    /// A model that runs the shell line which `choose` gives, in its working folder.
    fn model(&self, choose: impl Fn(&Request) -> String + Send + Sync + 'static) -> Arc<Scripted> {
        let programs = self.0.programs();
        Arc::new(Scripted::from_fn(move |request| {
            let said = sh(&programs, &request.session.workdir, &choose(request));
            Ok(if said.is_empty() { "All fixed.\n\n## STATUS: DONE".into() } else { said.as_str().into() })
        }))
    }

    /// One that runs these lines in turn, and then does nothing.
    fn doing(&self, lines: &[&str]) -> Arc<Scripted> {
        let lines = std::sync::Mutex::new(lines.iter().map(|line| line.to_string()).collect::<Vec<_>>().into_iter());
        self.model(move |_| lines.lock().unwrap().next().unwrap_or_default())
    }

    fn play(&self, flow: impl Flow, model: &Arc<Scripted>) -> RunResult {
        self.0.open().start(flow, RunOptions::with_provider(model.clone())).untyped().wait().unwrap()
    }

    /// One attempt that runs `edit`, after which the repository is put back.
    fn try_once(&self, flow: &Loop, edit: &str) -> RunResult {
        let result = self.play(Loop { attempts: Some(1), ..flow.clone() }, &self.doing(&[edit]));
        self.sh("git checkout -q . && git clean -qfdx -e .squads -e target");
        result
    }

    #[track_caller]
    fn accepts(&self, flow: &Loop, edit: &str) {
        let result = self.try_once(flow, edit);
        assert_eq!(result.status, RunStatus::Done, "{edit}\n{}", result.output);
    }

    #[track_caller]
    fn catches(&self, flow: &Loop, edit: &str, path: &str) {
        let result = self.try_once(flow, edit);
        assert_eq!(result.status, RunStatus::Failed, "{edit}\n{}", result.output);
        assert_eq!(result.details["setback"]["breaches"][0]["path"], path, "{edit}\n{}", result.output);
        assert!(result.error.unwrap().message().contains(path) && result.output.contains(path));
    }
}

fn sh(programs: &Path, folder: &Path, line: &str) -> String {
    let mut command = Command::new("/bin/sh");
    // `swap FILE OLD NEW`, since `sed -i` differs between systems.
    let line = format!("swap() {{ sed \"s|$2|$3|\" \"$1\" > .new && cat .new > \"$1\" && rm .new; }}\n{line}");
    command.args(["-ec", &line]).current_dir(folder).env_clear().env("PATH", programs).env("HOME", programs);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

fn until(check: &str) -> Loop {
    Loop { agent: AGENT.into(), goal: Some("Fix it.".into()), verify: vec![check.into()], ..Loop::default() }
}

fn prompt(request: &Request) -> String {
    format!("{}{}", request.system, request.messages[0].content)
}
