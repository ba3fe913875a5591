//! Providers that are programs: the four vendors' commands, and a user's own.
//!
//! A vendor's command runs its own tools for many turns. A [`Driver`] turns the policy into its flags
//! and its events into a [`Transcript`]; starting it, paying for it and judging it are the same for all.

mod claude;
mod codex;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod gemini;
mod guard;
mod opencode;
mod own;
mod payment;
mod rules;
mod survey;
mod transcript;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use guard::Guard;
pub use own::OwnCommand;
pub use payment::Payment;
use survey::Survey;
use transcript::Transcript;

use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::model::{Env, ProviderSettings, Vendor};
use crate::policy::{Capability, MEMORY};
use crate::process::{Command, Output, which};
use crate::provider::{Billing, Failure, Progress, Provider, Reply, Request, Speaker};
use crate::providers::access::Chooser;
use crate::store::{Store, files};
use crate::tools::history::{Exposure, exposure};

/// Ends a session that goes in circles, since not every command reports what it spends while it runs.
const MOST_TOOL_CALLS: usize = 200;
/// Starts every prompt, since some commands run a leading `/name` themselves.
const OPENING: &str = "Your memory and your task follow.";

/// What is particular to one vendor's command.
trait Driver: Send + Sync {
    /// The npm package that installs it.
    fn package(&self) -> &'static str;

    /// What a person types to sign in.
    fn login(&self) -> &'static str;

    /// Adds the flags, variables and input for `job`, or says which limit it cannot enforce.
    fn prepare(&self, command: Command, job: &CommandJob<'_>) -> Result<Command>;

    /// Whether its search in files shows even those that it may not read.
    fn greps_every_file(&self) -> bool {
        false
    }

    /// Takes in one line of its output.
    fn read(&self, event: &Value, transcript: &mut Transcript<'_>);

    /// Takes in what only its exit code or standard error tell.
    fn finish(&self, _output: &Output, _transcript: &mut Transcript<'_>) {}
}

/// One call, with all that a driver needs to start it.
struct CommandJob<'a> {
    request: &'a Request,
    env: &'a Env,
    payment: &'a Payment,
    survey: &'a Survey,
    /// Whether the command goes without its search in files, which would show keys.
    lacks_grep: bool,
    /// What git in the command's own shell could show that the agent may not read.
    exposure: Exposure,
    /// A private folder that is removed after the call.
    scratch: &'a Path,
    /// Whether a person sits at the command's own interactive program.
    is_attended: bool,
}

impl CommandJob<'_> {
    fn gets(&self, capability: Capability) -> bool {
        self.request.session.policy.allows(capability) && !(self.lacks_grep && capability == Capability::Grep)
    }

    /// The arguments that make a command answer once and report in JSON.
    fn unattended<const N: usize>(&self, arguments: [&str; N]) -> Vec<String> {
        arguments.into_iter().filter(|_| !self.is_attended).map(str::to_owned).collect()
    }

    /// Writes a file for the command to read, and gives its path.
    fn file(&self, name: &str, content: &str) -> Result<String> {
        let path = self.scratch.join(name);
        files::create_parent(&path)?;
        std::fs::write(&path, content).at(&path)?;
        Ok(path.to_string_lossy().into_owned())
    }

    /// The workspace's memory, where that lies outside the working folder and is open to the session.
    fn outside_memory(&self) -> Option<String> {
        let session = &self.request.session;
        let memory = session.root.join(MEMORY);
        let is_open = !session.spares_memory && memory.is_dir();
        (is_open && !memory.starts_with(&session.workdir)).then(|| memory.to_string_lossy().into_owned())
    }

    fn cannot_enforce(&self, provider: &str, reason: &str) -> Error {
        cannot_enforce(self.request, provider, reason)
    }
}

fn cannot_enforce(request: &Request, provider: &str, reason: &str) -> Error {
    Error::usage(format!("{provider} cannot hold {} to its limits: {reason}", request.agent))
        .with_hint("run it with claude-cli or an API provider, or change the `tools` in its file")
}

/// The conversation as one text, since a command takes one prompt.
fn conversation(request: &Request) -> String {
    let turns = request.messages.iter().enumerate().map(|(index, message)| {
        let heading = match message.role {
            Speaker::User if index == 0 => OPENING,
            Speaker::User => "# The reply to that",
            Speaker::Assistant => "# What you answered",
            Speaker::Tool => "# What the tool returned",
        };
        format!("{heading}\n\n{}", message.content)
    });
    turns.collect::<Vec<_>>().join("\n\n")
}

/// A vendor's command as a provider.
pub struct VendorCommand {
    name: String,
    driver: &'static dyn Driver,
    program: PathBuf,
    env: Env,
    passed: Env,
    payment: Payment,
}

impl VendorCommand {
    pub fn new(store: &Store, vendor: &'static Vendor, command: &str, model: &str) -> Result<Self> {
        let driver: &dyn Driver = match command {
            "claude" => &claude::Claude,
            "codex" => &codex::Codex,
            "gemini" => &gemini::Gemini,
            _ => &opencode::Opencode,
        };
        let program = which(&store.env, command).ok_or_else(|| {
            Error::new(ErrorKind::Auth, format!("the `{command}` command is not installed")).with_hint(format!(
                "run `npm install -g {}`, then `{}`",
                driver.package(),
                driver.login()
            ))
        })?;
        let payment = Payment::of(store, vendor, model)?;
        // The file that names an address must not be able to name a key for it too.
        let settings = store.settings.of_vendor(vendor).filter(|_| payment.access.chosen_by == Chooser::User);
        let passed = settings.map(|settings| passed_variables(store, settings)).unwrap_or_default();
        Ok(Self { name: format!("{command}-cli"), driver, program, env: store.env.clone(), passed, payment })
    }

    async fn job<'a>(
        &'a self,
        request: &'a Request,
        Guard { survey, .. }: &'a Guard,
        scratch: &'a Path,
    ) -> CommandJob<'a> {
        let exposure = exposure(&self.env, &request.session.policy, &request.session.workdir).await;
        let lacks_grep = survey.has_keys_in_reach && self.driver.greps_every_file();
        CommandJob {
            request,
            env: &self.env,
            payment: &self.payment,
            survey,
            lacks_grep,
            exposure,
            scratch,
            is_attended: false,
        }
    }

    /// Opens its interactive program on this terminal, with the same limits as a call.
    pub async fn run_interactive(&self, request: &Request) -> Result<()> {
        let (scratch, guard) =
            (files::private_temporary_folder("squads-")?, &Guard::take(&self.name, &request.session).await?);
        let job = CommandJob { is_attended: true, ..self.job(request, guard, scratch.path()).await };
        let command = Command::new(&self.env, &self.program).in_folder(&request.session.workdir);
        let command = command.vars(&self.passed).pass(&self.env, ["TERM", "COLORTERM"]);
        let ended_well = self.driver.prepare(command, &job)?.run_interactive().await?;
        guard.verify()?;
        match ended_well {
            true => Ok(()),
            false => {
                Err(Error::failed(format!("{} ended with an error", self.name)).with_hint("--plain chats without it"))
            }
        }
    }

    async fn session(&self, request: &Request, guard: &Guard, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let scratch = files::private_temporary_folder("squads-")?;
        let job = self.job(request, guard, scratch.path()).await;
        let command = Command::new(&self.env, &self.program).vars(&self.passed);
        let command = self.driver.prepare(command.on_code_in(&request.session.workdir), &job)?;
        let mut transcript = Transcript::new(&request.session.policy, progress);
        if job.lacks_grep && request.session.policy.declares(Capability::Grep) {
            let advice = "move them out of the working folder, as to ~/.squads/.env";
            transcript.notices.push(format!("{} gets no search in files, which would show keys; {advice}", self.name));
        }
        let read_line = |line: &str| {
            if let Ok(event) = serde_json::from_str(line) {
                transcript.has_started = true;
                self.driver.read(&event, &mut transcript);
            }
            if transcript.tool_calls > MOST_TOOL_CALLS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let output = command.stream(read_line).await?;
        self.driver.finish(&output, &mut transcript);
        let auth_hint = match self.payment.key() {
            Some(_) => self.payment.access.key_hint(),
            None => format!("sign in with `{}`, or {}", self.driver.login(), self.payment.access.key_hint()),
        };
        transcript.into_result(&self.name, &output, &auth_hint)
    }
}

#[async_trait]
impl Provider for VendorCommand {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let guard = Guard::take(&self.name, &request.session).await?;
        guard.over(progress, self.session(request, &guard, progress)).await
    }

    fn billing(&self) -> Billing {
        Billing::Session
    }
}

/// The variables that a provider's settings hand to its command.
fn passed_variables(store: &Store, settings: &ProviderSettings) -> Env {
    let value = |name: &str| {
        if store.names_own_providers { store.env.get(name) } else { store.env.for_workspace_command(name) }
    };
    settings.env.iter().filter_map(|name| Some((name, value(name)?))).collect()
}

/// The text at `value`, or none.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The count at `value`, or zero.
fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
