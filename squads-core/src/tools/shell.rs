//! Runs one program as an argument list. No shell reads a model's text.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::allowed::AllowedFolders;
use crate::error::{Error, Result};
use crate::model::Env;
use crate::policy::{Pattern, Policy, Verdict};
use crate::process::{Command, command_line, git_command, plain};
use crate::provider::ToolSpec;
use crate::tool::{Access, Tool, ToolContext, ToolError};

const SHELL: &str = "shell";
const OPERATORS: [&str; 10] = ["|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"];
const GH_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GH_TOKEN", "GH_HOST", "GH_CONFIG_DIR"];
const SHOWN_BYTES: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct ShellArgs {
    #[schemars(with = "String")]
    command: Spelled,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`command` must be a line of text")]
enum Spelled {
    Line(String),
    Words(Vec<String>),
}

pub struct Shell;

impl Shell {
    /// The tool, with words of the caller's for what it runs.
    pub fn described_as(description: String) -> ToolSpec {
        ToolSpec { description, ..ToolSpec::of::<ShellArgs>(SHELL) }
    }
}

impl Tool for Shell {
    type Args = ShellArgs;
    type Output = String;

    fn name(&self) -> &str {
        SHELL
    }

    fn access(&self) -> Access {
        Access::Writes
    }

    fn access_of(&self, args: &ShellArgs, context: &ToolContext) -> Access {
        let call = words(args).unwrap_or_default();
        match context.policy().verdict(&call) {
            Verdict::NeedsApproval => Access::NeedsApproval,
            _ if context.policy().only_reads(&call) => Access::Reads,
            _ => Access::Writes,
        }
    }

    fn command(&self, args: &ShellArgs) -> Option<Vec<String>> {
        words(args).ok()
    }

    fn spec(&self, context: &ToolContext) -> ToolSpec {
        Self::described_as(format!("Run one program, without pipes. Allowed: {}.", programs(context.policy())))
    }

    async fn call(&self, args: ShellArgs, context: &ToolContext) -> Result<String, ToolError> {
        let (call, store) = (words(&args)?, context.store());
        if let Verdict::Deny { reason, allow_with } = context.policy().verdict(&call) {
            let line = store.secrets.redact(command_line(&call));
            let line = &line[..line.floor_char_boundary(SHOWN_BYTES)];
            let way_out = allow_with.map(|line| format!("; to allow it, put {line}")).unwrap_or_default();
            return Err(ToolError::denied(format!("`{line}`: {reason}{way_out}")));
        }
        let confined = (call[0] == "git").then(|| confined_git(&call[1..], context)).transpose()?.flatten();
        let command = program(&store.env, &call[0], context.workdir()).args(confined.as_deref().unwrap_or(&call[1..]));
        let ran = command.timeout(context.timeout).run().await?;
        context.notes().is_failure = !ran.succeeded();
        Ok(format!("{}{}[{}]", plain(&ran.stdout), plain(&ran.stderr), ran.exit))
    }
}

/// The arguments that keep a call of git to the files that the agent may read, if it is one that shows files.
fn confined_git(arguments: &[String], context: &ToolContext) -> Result<Option<Vec<String>>> {
    let is_path = |word: &str| !word.starts_with('-') && (word.contains('*') || context.workdir().join(word).exists());
    let Some(mut arguments) = context.policy().confined_git(arguments, is_path) else { return Ok(None) };
    // There `git diff` would compare any two files or folders.
    if !context.workdir().ancestors().any(|folder| folder.join(".git").exists()) {
        return Err(Error::usage("the working folder is not in a git repository"));
    }
    let allowed = AllowedFolders::of(context)?;
    arguments.extend(allowed.linked_secrets().map(|target| format!(":(exclude,literal){}", target.display())));
    Ok(Some(arguments))
}

/// What an agent may run, in few words.
fn programs(policy: &Policy) -> String {
    let is_allowed = |call: &[&str]| !matches!(policy.verdict(call), Verdict::Deny { .. });
    let git = ["status", "log", "diff", "add", "commit", "push"].into_iter().filter(|name| is_allowed(&["git", name]));
    let git = Some(git.collect::<Vec<_>>().join("|")).filter(|all| !all.is_empty()).map(|all| format!("git {all}"));
    let gh = is_allowed(&["gh", "status"]).then(|| "gh, to read".to_owned());
    let granted = policy
        .granted()
        .iter()
        .filter(|it| it.words.is_empty() || is_allowed(&Vec::from_iter(it.words.iter().map(String::as_str))));
    let granted = granted.map(Pattern::to_string);
    git.into_iter().chain(gh).chain(granted).collect::<Vec<_>>().join("; ")
}

/// A program in `folder`. Only git gets the user's identity, and only `gh` its token.
pub fn program(env: &Env, name: &str, folder: &Path) -> Command {
    match name {
        "git" => git_command(env, folder).var("GIT_EDITOR", "true"),
        "gh" => Command::new(env, name).pass(env, GH_VARIABLES).var("GH_PROMPT_DISABLED", "1").in_folder(folder),
        _ => Command::new(env, name).on_code_in(folder),
    }
}

fn words(args: &ShellArgs) -> Result<Vec<String>> {
    let line = match &args.command {
        Spelled::Words(words) => return Ok(words.clone()),
        Spelled::Line(line) => line,
    };
    let words = shlex::split(line).ok_or_else(|| Error::usage("a quotation mark is never closed"))?;
    match words.iter().find(|word| OPERATORS.contains(&word.as_str())) {
        Some(operator) => {
            Err(Error::usage(format!("there is no shell to read `{operator}`"))
                .with_hint("run one program in each call"))
        }
        None => Ok(words),
    }
}
