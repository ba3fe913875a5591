//! Runs git and `gh` outside the sandbox, and keeps them from starting there what a program could have written.
//!
//! That is a hook, a program on the project's own `PATH`, and the filters in the settings of a repository within the checkout.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Enclosure, Extras, Ran, Repository, Rights, Sandbox, close};
use crate::error::{AtPath, Error, Result};
use crate::model::Env;
use crate::parse::shell::{Line, WordKind};
use crate::policy::lines::is_filter;
use crate::process::{
    Command, command_line, git, git_command, is_program, with_git_identity, without_project_programs,
};
use crate::store::files;

const GH_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GH_TOKEN", "GH_HOST", "GH_CONFIG_DIR"];
/// A hook gets a copy of the index and a folder for new objects, since tools such as pre-commit write both to look at a change.
/// So what is committed is what was approved. Only the message is its to edit.
const BEFORE_HOOK: &str = r#"own=$(mktemp -d) && mkdir "$own/objects" || exit
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$1/objects" GIT_OBJECT_DIRECTORY="$own/objects"
index=${GIT_INDEX_FILE:-$2/index}
[ ! -f "$index" ] || { cp -p "$index" "$own/index" && export GIT_INDEX_FILE="$own/index"; }
shift 2
exec "$@""#;
/// All that a hook keeps of git's variables. The others may be keys.
const HOOK_VARIABLES: &str =
    "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_EDITOR";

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
        let Some(repository) = Repository::around(&self.workdir).filter(|_| self.absence().is_none()) else {
            return command.run().await.map(Ran::from);
        };
        self.refuse_nested_settings(&repository).await?;
        let scratch = files::private_temporary_folder("squads-hooks-")?;
        let hooks = if may_write { self.hooks(&repository).await? } else { Vec::new() };
        let message = repository.git_folder.join("COMMIT_EDITMSG");
        let enclosure = match hooks.is_empty() {
            true => None,
            false => {
                fs::File::options().append(true).create(true).open(&message).at(&message)?;
                self.enclose(
                    Rights::Granted,
                    Extras { programs: hooks.clone(), write: vec![message], ..Extras::default() },
                )
                .await?
            }
        };
        for (enclosure, hook) in enclosure.iter().flat_map(|it| hooks.iter().map(move |hook| (it, hook))) {
            write_program(
                &scratch.path().join(hook.file_name().unwrap_or_default()),
                &self.hook_inside(enclosure, &repository, hook),
            )?;
        }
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

    async fn hooks(&self, repository: &Repository) -> Result<Vec<PathBuf>> {
        let asked = ["rev-parse", "--path-format=absolute", "--git-path", "hooks"];
        let folder = git(&self.site.env, &repository.top, &asked).await.unwrap_or_default();
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        Ok(files.filter(|path| path.extension().is_none() && is_program(path)).collect())
    }

    /// A script that starts `hook` in the sandbox, with the variables of any program there.
    fn hook_inside(&self, enclosure: &Enclosure, repository: &Repository, hook: &Path) -> String {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let inside = enclosure.around(self.program("sh"));
        let variables = inside.variables().iter().map(|(name, value)| format!("{name}={value}"));
        let launcher = enclosure.launcher().into_iter().map(|word| text(word.as_ref()));
        let start = ["/bin/sh", "-c", BEFORE_HOOK, "sh"].map(str::to_owned);
        let paths = [&*repository.common, &repository.git_folder, hook].map(text);
        let call = Vec::from_iter(variables.chain(launcher).chain(start).chain(paths));
        let kept = String::from_iter(HOOK_VARIABLES.split(' ').map(|name| format!("${{{name}+\"{name}=${name}\"}} ")));
        format!("#!/bin/sh\nexec /usr/bin/env -i {kept}{} \"$@\"\n", command_line(&call))
    }

    /// git looks into each submodule with that one's own settings. A program may have written those.
    async fn refuse_nested_settings(&self, repository: &Repository) -> Result<()> {
        let mut checkouts = vec![repository.top.clone()];
        while let Some(checkout) = checkouts.pop() {
            let listed = git(&self.site.env, &checkout, &["ls-files", "-z", "--stage"]).await.unwrap_or_default();
            let inner = listed
                .split('\0')
                .filter_map(|entry| Some(checkout.join(entry.strip_prefix("160000 ")?.split_once('\t')?.1)));
            for folder in inner.filter(|folder| folder.join(".git").symlink_metadata().is_ok()) {
                let is_own = |it: Repository| {
                    [it.git_folder, it.common]
                        .iter()
                        .all(|path| path.starts_with(&repository.common) && *path != repository.git_folder)
                };
                if !Repository::around(&folder).is_some_and(is_own) {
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

fn write_program(path: &Path, script: &str) -> Result<()> {
    fs::write(path, script).at(path)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700)).at(path)?;
    Ok(())
}
