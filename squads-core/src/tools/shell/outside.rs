//! Makes an agent's call of git or `gh`. Those run outside the sandbox, so their arguments are held to the agent's files.

use super::route::Outside;
use crate::error::{Error, Result};
use crate::github::AgentsCall;
use crate::policy::has_flag;
use crate::policy::lines::git_command;
use crate::process::{Command, UNATTENDED_GIT, git};
use crate::provider::Session;
use crate::sandbox::{ProtectedFiles, Ran, program_outside};
use crate::store::{CONFIG, GitCheckout};
use crate::threads::run_blocking;
use crate::tool::{ToolContext, ToolError};
use crate::tools::allowed::{AllowedFolders, Use};

const LARGEST_PIPED: usize = 64 << 20;
/// The commands of git that leave the working folder's files as they are.
const LEAVING_FILES: [&str; 6] = ["add", "commit", "push", "fetch", "branch", "tag"];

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
        if let Some(repository) = GitCheckout::around(sandbox.workdir()).filter(|_| sandbox.absence().is_none()) {
            self.refuse_other_repositories(context).await?;
            command = command.var("GIT_DIR", repository.git_folder.to_string_lossy());
            command = command.var("GIT_WORK_TREE", repository.top.to_string_lossy());
        }
        if name == "git" && sandbox.is_own_branch() {
            command = command.args(UNATTENDED_GIT.split(' '));
        }
        if context.policy.is_confined() {
            super::own_history::keep_to(&command, &self.words[1..], context).await?;
        }
        self.refuse_to_stage_keys(&command, context).await?;
        let has_closed_blobs = git_command(&self.texts()) == Some("show") && sandbox.has_closed_history().await?;
        let confined = (name == "git").then(|| self.confined_git(context, has_closed_blobs)).transpose()?.flatten();
        let command = limited(command.args(confined.as_deref().unwrap_or(&self.words[1..])));
        let may_write = !context.policy.only_reads(&self.words);
        let leaves_files = !may_write || git_command(&self.texts()).is_some_and(|it| LEAVING_FILES.contains(&it));
        let (root, workdir) = (context.store.root().to_owned(), context.workdir.clone());
        let session = Session { root, workdir, policy: (*context.policy).clone(), ..Session::default() };
        // No mount keeps `git checkout` off the files that steer agents.
        let watch = match leaves_files || sandbox.is_own_branch() {
            true => None,
            false => Some(ProtectedFiles::read(name, &session).await?),
        };
        let _noted = (name == "gh" && may_write).then(|| AgentsCall::begin(&context.store)).transpose()?;
        let mut ran = sandbox.run_outside(command, may_write).await?;
        if let Some(watch) = watch {
            ran.breach = ran.breach.or(run_blocking(move || watch.verify()).await?.err());
        }
        Ok(ran)
    }

    /// The arguments that keep a call of git to the files that the agent may read, if it is one that shows files.
    fn confined_git(&self, context: &ToolContext, has_closed_blobs: bool) -> Result<Option<Vec<String>>> {
        let is_path = |word: &str| !word.starts_with('-') && (word.contains('*') || self.folder.join(word).exists());
        let Some(mut arguments) = context.policy.confined_git(&self.words[1..], has_closed_blobs, is_path) else {
            return Ok(None);
        };
        // There `git diff` would compare any two files or folders.
        if GitCheckout::around(&self.folder).is_none() {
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
        let is_in_own_tmp = |name: &str| Some(context.sandbox.own_tmp()?.join(name.strip_prefix("/tmp/")?).is_file());
        if names.clone().any(|name| is_in_own_tmp(name) == Some(true)) {
            return Err(ToolError::denied("it cannot read your /tmp; name the file `-`, and add a here-document"));
        }
        let allowed = AllowedFolders::of(context)?;
        let mut files = names.map(|name| self.folder.join(name)).filter(|path| path.is_file());
        files.try_for_each(|path| allowed.find(&path.to_string_lossy(), Use::Read).map(drop))
    }

    /// Once staged, a file stays among git's objects, where any line could read it.
    async fn refuse_to_stage_keys(&self, git: &Command, context: &ToolContext) -> Result<(), ToolError> {
        let words = self.texts();
        if git_command(&words) != Some("add") {
            return Ok(());
        }
        let arguments = words.iter().skip_while(|word| **word != "add").skip(1);
        let trial = git.clone().args(["add", "--dry-run"]).args(arguments).capture(LARGEST_PIPED);
        let listed = context.sandbox.run_outside(trial, false).await?.output.stdout;
        let mut staged = listed.lines().filter_map(|line| line.strip_prefix("add '")?.strip_suffix('\''));
        match staged.find(|path| !path.ends_with(CONFIG) && context.policy.hides(path.as_ref())) {
            Some(path) => {
                Err(ToolError::denied(format!("`git add`: {path} may hold keys; name the other files, or ignore it")))
            }
            None => Ok(()),
        }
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
