//! Makes an agent's call of git or `gh`. Those run outside the sandbox, so their arguments are held to the agent's files.

use super::route::Outside;
use crate::error::{Error, Result};
use crate::policy::has_flag;
use crate::policy::lines::git_command;
use crate::process::{Command, git};
use crate::sandbox::{Ran, Repository, program_outside};
use crate::tool::{ToolContext, ToolError};
use crate::tools::allowed::{AllowedFolders, Use};

const LARGEST_PIPED: usize = 64 << 20;
/// An unattended commit can wait for no passphrase.
const ON_OWN_BRANCH: &str = "-c user.name=squads -c user.email=squads@localhost -c commit.gpgSign=false -c gc.auto=0";

impl Outside {
    pub async fn run(&self, context: &ToolContext) -> Result<Ran, ToolError> {
        let (sandbox, env, name) = (&context.sandbox, &context.store.env, &*self.words[0]);
        let limited = |command: Command| {
            let command = command.stdin(self.input.clone()).timeout(context.timeout);
            if self.rest.is_some() { command.capture(LARGEST_PIPED) } else { command }
        };
        if !matches!(name, "git" | "gh") {
            return Ok(limited(sandbox.program(name).args(&self.words[1..]).in_folder(&self.folder))
                .run()
                .await?
                .into());
        }
        let mut command = program_outside(env, name, &self.folder);
        if let Some(repository) = Repository::around(sandbox.workdir()).filter(|_| sandbox.absence().is_none()) {
            self.refuse_other_repositories(context).await?;
            command = command.var("GIT_DIR", repository.git_folder.to_string_lossy());
            command = command.var("GIT_WORK_TREE", repository.top.to_string_lossy());
        }
        if name == "git" && sandbox.is_own_branch() {
            command = command.args(ON_OWN_BRANCH.split(' '));
        }
        let confined = (name == "git").then(|| self.confined_git(context)).transpose()?.flatten();
        let command = limited(command.args(confined.as_deref().unwrap_or(&self.words[1..])));
        Ok(sandbox.run_outside(command, !context.policy.only_reads(&self.words)).await?)
    }

    /// The arguments that keep a call of git to the files that the agent may read, if it is one that shows files.
    fn confined_git(&self, context: &ToolContext) -> Result<Option<Vec<String>>> {
        let is_path = |word: &str| !word.starts_with('-') && (word.contains('*') || self.folder.join(word).exists());
        let Some(mut arguments) = context.policy.confined_git(&self.words[1..], is_path) else { return Ok(None) };
        // There `git diff` would compare any two files or folders.
        if Repository::around(&self.folder).is_none() {
            return Err(Error::usage("the working folder is not in a git repository"));
        }
        let up =
            "../".repeat(self.folder.strip_prefix(context.sandbox.workdir()).map_or(0, |it| it.components().count()));
        let allowed = AllowedFolders::of(context)?;
        arguments.extend(allowed.linked_secrets().map(|target| format!(":(exclude,literal){up}{}", target.display())));
        Ok(Some(arguments))
    }

    /// As in `gh gist create ~/.ssh/id_rsa`, or `git commit -F .env`.
    pub fn refuse_closed_files(&self, context: &ToolContext) -> Result<(), ToolError> {
        let arguments = &self.texts()[1..];
        let reads_a_file =
            ["--file", "--template", "--pathspec-from-file"].iter().any(|it| has_flag(arguments, "Ft", it));
        if self.words[0] != "gh" && !(self.words[0] == "git" && reads_a_file) {
            return Ok(());
        }
        // A name may follow `=`, `@` or any letter of a short option, and `gh release` takes a label after `#`.
        let starts = |word: &str| match word.strip_prefix('-') {
            Some(letters) if !letters.starts_with('-') => Vec::from_iter(2..word.len().min(12)),
            _ => word.match_indices(['=', '@']).map(|(at, _)| at + 1).take(4).chain([0]).collect(),
        };
        let names = arguments
            .iter()
            .flat_map(|word| starts(word).into_iter().filter_map(|at| word.get(at..)?.split('#').next()));
        let allowed = AllowedFolders::of(context)?;
        let mut files = names.map(|name| self.folder.join(name)).filter(|path| path.is_file());
        files.try_for_each(|path| allowed.find(&path.to_string_lossy(), Use::Read).map(drop))
    }

    /// A repository that is named by its path could be a person's other one, or one with an agent's hooks.
    async fn refuse_other_repositories(&self, context: &ToolContext) -> Result<(), ToolError> {
        let words = self.texts();
        let Some(command @ ("push" | "fetch" | "pull")) = git_command(&words) else { return Ok(()) };
        let remotes = git(&context.store.env, &self.folder, &["remote"]).await?;
        let named =
            words.iter().skip_while(|word| **word != command).skip(1).map(|word| word.trim_start_matches("--repo="));
        let is_repository = |word: &&str| {
            let paths =
                ["", ".git", ".bundle"].map(|end| self.folder.join([word.trim_start_matches("file://"), end].concat()));
            word.starts_with(['~', '/'])
                || paths.iter().any(|path| path.is_file() || ["HEAD", ".git"].iter().any(|it| path.join(it).exists()))
        };
        match named.take_while(|word| remotes.lines().all(|remote| remote != *word)).find(is_repository) {
            Some(path) => {
                Err(ToolError::denied(format!("`git {command} {path}`: name one of the repository's remotes")))
            }
            None => Ok(()),
        }
    }
}
