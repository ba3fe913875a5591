//! Runs one program as an argument list. No shell reads a model's text.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::allowed::AllowedFolders;
use super::{Called, SHELL, ToolOutcome, ToolOutput, Toolbox, Trouble, read_arguments};
use crate::context::Keep;
use crate::error::{Error, Result};
use crate::model::Env;
use crate::policy::{Pattern, Verdict};
use crate::process::{Command, command_line, git_command};

const OPERATORS: [&str; 10] = ["|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"];
const GH_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GH_TOKEN", "GH_HOST", "GH_CONFIG_DIR"];
const SHOWN_BYTES: usize = 200;

#[derive(Deserialize)]
struct Running {
    command: Spelled,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`command` must be a line of text")]
enum Spelled {
    Line(String),
    Words(Vec<String>),
}

impl Toolbox<'_> {
    /// The program and its arguments, if this is a call of `shell`.
    pub fn words(&self, name: &str, arguments: &Value) -> Option<Vec<String>> {
        (name == SHELL).then(|| words(arguments).ok()).flatten()
    }

    /// The program and its arguments, if this is a call that a person must agree to.
    pub fn needs_approval(&self, name: &str, arguments: &Value) -> Option<Vec<String>> {
        self.words(name, arguments).filter(|call| self.policy.verdict(call) == Verdict::NeedsApproval)
    }

    pub(super) async fn shell(&self, arguments: &Value) -> Called {
        let call = words(arguments)?;
        if let Verdict::Deny { reason, allow_with } = self.policy.verdict(&call) {
            let line = self.store.secrets.redact(command_line(&call));
            let line = &line[..line.floor_char_boundary(SHOWN_BYTES)];
            let way_out = allow_with.map(|line| format!("; to allow it, put {line}")).unwrap_or_default();
            return Err(Trouble::Denied(format!("`{line}`: {reason}{way_out}")));
        }
        let confined = (call[0] == "git").then(|| self.confined_git(&call[1..])).transpose()?.flatten();
        let command = program(&self.store.env, &call[0], self.workdir).args(confined.as_deref().unwrap_or(&call[1..]));
        let ran = command.timeout(self.timeout).run().await?;
        let text = format!("{}{}[{}]", ran.stdout, ran.stderr, ran.exit);
        Ok(ToolOutcome {
            output: ToolOutput { text, is_error: !ran.succeeded() },
            keep: Keep::Tail,
            ..ToolOutcome::default()
        })
    }

    /// The arguments that keep a call of git to the files that the agent may read, if it is one that shows files.
    fn confined_git(&self, arguments: &[String]) -> Result<Option<Vec<String>>> {
        let is_path = |word: &str| !word.starts_with('-') && (word.contains('*') || self.workdir.join(word).exists());
        let Some(mut arguments) = self.policy.confined_git(arguments, is_path) else { return Ok(None) };
        // There `git diff` would compare any two files or folders.
        if !self.workdir.ancestors().any(|folder| folder.join(".git").exists()) {
            return Err(Error::usage("the working folder is not in a git repository"));
        }
        let allowed = AllowedFolders::new(self.store.root(), self.workdir, self.remembers, self.policy.clone())?;
        arguments.extend(allowed.linked_secrets().map(|target| format!(":(exclude,literal){}", target.display())));
        Ok(Some(arguments))
    }

    /// What the agent may run, in few words.
    pub(super) fn programs(&self) -> String {
        let is_allowed = |call: &[&str]| !matches!(self.policy.verdict(call), Verdict::Deny { .. });
        let git =
            ["status", "log", "diff", "add", "commit", "push"].into_iter().filter(|name| is_allowed(&["git", name]));
        let git = Some(git.collect::<Vec<_>>().join("|")).filter(|all| !all.is_empty()).map(|all| format!("git {all}"));
        let gh = is_allowed(&["gh", "status"]).then(|| "gh, to read".to_owned());
        let granted = self.policy.granted().iter().map(Pattern::to_string);
        git.into_iter().chain(gh).chain(granted).collect::<Vec<_>>().join("; ")
    }
}

/// A program in `folder`. Only git gets the user's identity, and only `gh` its token.
pub fn program(env: &Env, name: &str, folder: &Path) -> Command {
    match name {
        "git" => git_command(env, folder).var("GIT_EDITOR", "true"),
        "gh" => Command::new(env, name).pass(env, GH_VARIABLES).var("GH_PROMPT_DISABLED", "1").in_folder(folder),
        _ => Command::new(env, name).on_code_in(folder),
    }
}

fn words(arguments: &Value) -> Result<Vec<String>> {
    let line = match read_arguments::<Running>(arguments)?.command {
        Spelled::Words(words) => return Ok(words),
        Spelled::Line(line) => line,
    };
    let words = shlex::split(&line).ok_or_else(|| Error::usage("a quotation mark is never closed"))?;
    match words.iter().find(|word| OPERATORS.contains(&word.as_str())) {
        Some(operator) => {
            Err(Error::usage(format!("there is no shell to read `{operator}`"))
                .with_hint("run one program in each call"))
        }
        None => Ok(words),
    }
}
