//! Runs git and `gh` outside the sandbox, and keeps them from starting there what a program could have written.
//!
//! That is a hook, a program on the project's own `PATH`, and the filters in the settings of a repository within the checkout.

use std::path::Path;

use super::{Ran, Sandbox, close};
use crate::error::{Error, Result};
use crate::model::Env;
use crate::parse::shell::{Line, WordKind};
use crate::policy::lines::is_filter;
use crate::process::{Command, git_command, gitlinks, with_git_identity, without_project_programs};
use crate::store::{GitCheckout, files};

const GH_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GH_TOKEN", "GH_HOST", "GH_CONFIG_DIR"];

/// git with the user's identity, or `gh` with its token, in `folder`.
pub fn program_outside(env: &Env, name: &str, folder: &Path) -> Command {
    match name {
        "git" => git_command(env, folder).var("GIT_EDITOR", "true"),
        _ => with_logins(Command::new(env, name), env, folder).in_folder(folder),
    }
}

/// `command` with what both git and `gh` need.
pub fn with_logins(command: Command, env: &Env, folder: &Path) -> Command {
    let command = with_git_identity(command, env).pass(&without_project_programs(env, folder), ["PATH"]);
    command.pass(env, GH_VARIABLES).var("GH_PROMPT_DISABLED", "1")
}

/// Whether `line` starts no other program than git, `gh` and plain filters.
pub fn is_only_git(line: &str) -> bool {
    let Some(line) = Line::read(line) else { return false };
    let is_git = |name: &str| matches!(name, "git" | "gh");
    line.calls().any(|call| is_git(call.name()))
        && line
            .calls()
            .all(|call| call.kind() < WordKind::Code && (is_git(call.name()) || call.name() == "cd" || is_filter(call)))
}

impl Sandbox {
    /// Runs a command that starts git or `gh` in this checkout. If it `may_write`, hooks may run, and they do so inside.
    pub(crate) async fn run_outside(&self, command: Command, may_write: bool) -> Result<Ran> {
        let Some(repository) = GitCheckout::around(&self.workdir).filter(|_| self.absence().is_none()) else {
            return command.run().await.map(Ran::from);
        };
        self.refuse_nested_settings(&repository).await?;
        let scratch = files::private_temporary_folder("squads-hooks-")?;
        let enclosure = if may_write { self.wrap_hooks(&repository, scratch.path()).await? } else { None };
        // For this repository alone: a person's line may turn to another.
        let settings = scratch.path().join("settings");
        files::write_disposable(
            &settings,
            format!("[core]\nhooksPath = {}\nfsmonitor = false\n", serde_json::json!(scratch.path())),
        )?;
        let own = repository.git_folder.to_string_lossy().replace('[', "\\[").replace('*', "\\*").replace('?', "\\?");
        let pairs = [
            (format!("includeIf.gitdir:{own}.path"), settings.to_string_lossy().into_owned()),
            ("safe.bareRepository".to_owned(), "explicit".to_owned()),
        ];
        let command = pairs.iter().enumerate().fold(command, |command, (at, (key, value))| {
            command.var(&format!("GIT_CONFIG_KEY_{at}"), key).var(&format!("GIT_CONFIG_VALUE_{at}"), value)
        });
        let output = command.var("GIT_CONFIG_COUNT", pairs.len().to_string()).run().await?;
        let Some(enclosure) = enclosure else { return Ok(output.into()) };
        Ok(Ran { denials: enclosure.denials(&output), output, breach: close(Some(enclosure)).await.err() })
    }

    /// git looks into each submodule with that one's own settings. A program may have written those.
    async fn refuse_nested_settings(&self, repository: &GitCheckout) -> Result<()> {
        let mut checkouts = vec![repository.top.clone()];
        while let Some(checkout) = checkouts.pop() {
            let links = gitlinks(git_command(&self.site.env, &checkout)).await.unwrap_or_default();
            let inner = links.iter().map(|(path, _)| checkout.join(path));
            for folder in inner.filter(|folder| folder.join(".git").symlink_metadata().is_ok()) {
                let is_own = |it: GitCheckout| {
                    [it.git_folder, it.common]
                        .iter()
                        .all(|path| path.starts_with(&repository.common) && *path != repository.git_folder)
                };
                if !GitCheckout::around(&folder).is_some_and(is_own) {
                    return Err(Error::failed(format!(
                        "git would use the settings in {}/.git, which a program could have written",
                        folder.display()
                    ))
                    .with_hint("if that submodule is yours, run `git submodule absorbgitdirs`"));
                }
                checkouts.push(folder);
            }
        }
        Ok(())
    }
}
