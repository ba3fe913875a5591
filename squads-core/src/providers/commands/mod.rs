//! Providers that are programs: the four vendors' commands, and a user's own.
//!
//! A vendor's command runs its own tools for many turns. A [`Driver`] turns the policy into its flags
//! and its events into a [`Transcript`]; starting it, paying for it and judging it are the same for all.
//!
//! Only Codex keeps its shell. The others run programs through ours, so that none of those can read their login.

mod claude;
mod cloud;
mod codex;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod gemini;
mod loan;
mod opencode;
mod outage;
mod own;
mod payment;
mod record;
mod rules;
mod transcript;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use loan::Loan;
pub use own::OwnCommand;
pub use payment::Payment;
use record::SessionFile;
use transcript::Transcript;

use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::model::{Env, ProviderSettings, Vendor};
use crate::policy::{Capability, MEMORY};
use crate::process::{Command, Output, which};
use crate::provider::{
    Billing, EarlierSession, Failure, Message, Progress, Provider, Remedy, Reply, Request, Speaker, Spent, Update,
};
use crate::providers::access::Chooser;
use crate::sandbox::{self, Enclosure, Extras, ProtectedFiles, Rights, Sandbox, Site};
use crate::store::{Store, files};
use crate::threads::locked;

/// Ends a session that goes in circles, since not every command reports what it spends while it runs.
const MOST_TOOL_CALLS: usize = 200;
/// How long a command waits for one of our tools. The step's own time-out ends the call sooner.
const LONGEST_TOOL_CALL: Duration = Duration::from_secs(24 * 60 * 60);
/// Starts every prompt, since some commands run a leading `/name` themselves.
const OPENING: &str = "Your memory and your task follow.";
/// All that a session is told when it was cut short.
const GO_ON: &str = "You were interrupted. Go on with your task from where you stopped, and do not repeat what is done. \
    A call that has no result may or may not have taken effect. End with your whole answer.";

/// What is particular to one vendor's command.
trait Driver: Send + Sync {
    /// The npm package that installs it.
    fn package(&self) -> &'static str;

    /// What a person types to sign in.
    fn login(&self) -> &'static str;

    /// Adds the flags, variables and input for `job`, or says which limit it cannot enforce.
    fn prepare(&self, command: Command, job: &CommandJob<'_>) -> Result<Command>;

    /// The files that it gets in its folder for the call, such as its login and its sessions.
    fn lent(&self, job: &CommandJob<'_>) -> Result<Vec<Loan>>;

    /// What it reads of the user's own besides.
    fn reads(&self, _job: &CommandJob<'_>) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether it keeps the programs that it starts in a sandbox of its own.
    fn has_sandbox(&self) -> bool {
        false
    }

    /// Whether its search in files shows even those that it may not read.
    fn greps_every_file(&self) -> bool {
        false
    }

    /// Takes in one line of its output.
    fn read(&self, event: &Value, transcript: &mut Transcript<'_>);

    /// Takes in one line of its standard error.
    fn read_log(&self, _line: &str, _transcript: &mut Transcript<'_>) {}

    /// Takes in what only its end tells.
    fn finish(&self, _output: &Output, _transcript: &mut Transcript<'_>) {}

    /// What it has saved of the session `id`, if its output leaves that out.
    fn session_file(&self, _job: &CommandJob<'_>, _id: &str) -> Option<SessionFile> {
        None
    }
}

/// One call, with all that a driver needs to start it.
#[derive(Clone, Copy)]
struct CommandJob<'a> {
    request: &'a Request,
    env: &'a Env,
    payment: &'a Payment,
    /// The session to go on in.
    earlier: Option<&'a EarlierSession>,
    /// What its programs may reach. Absent if they run with all the rights of the account.
    enclosure: Option<&'a Enclosure>,
    /// Whether the command goes without its search in files, which would show keys.
    lacks_grep: bool,
    /// The variables that a program in the working folder gets, and the command itself does not.
    for_programs: &'a Env,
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

    /// What the command is sent: the conversation, or the part of it that its session has not heard.
    fn prompt(&self) -> String {
        match self.earlier.map(|earlier| &earlier.unheard[..]) {
            None => conversation(self.request),
            Some([]) => GO_ON.to_owned(),
            Some(unheard) => with_headings(unheard, None),
        }
    }

    /// `flag` and the id of the session to go on in, if there is one.
    fn resuming<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.earlier.into_iter().flat_map(move |earlier| [flag, &earlier.id])
    }

    fn keeps_session(&self) -> bool {
        self.request.session.kept.is_some()
    }

    /// A private folder for the session's files, which outlasts the call if the session is kept.
    fn session_folder(&self) -> Result<&Path> {
        let folder = self.request.session.kept.as_ref().map_or(self.scratch, |kept| &kept.folder);
        files::make_private(folder).map(|()| folder)
    }

    /// Lends the session's folder as `name` in the folder for the call, and the files of a login that pays beside it.
    fn lend(&self, name: &str, login: impl IntoIterator<Item = (PathBuf, String)>) -> Result<Vec<Loan>> {
        let sessions = self.keeps_session().then(|| self.session_folder()).transpose()?;
        let login = login.into_iter().filter(|_| self.payment.is_by_login());
        let all = sessions.map(|folder| (folder.to_owned(), name.to_owned())).into_iter().chain(login);
        all.filter_map(|(own, name)| Loan::of(own, self.scratch.join(name)).transpose()).collect()
    }

    /// The user's own folder of a command, which `variable` names or else is `name` at home.
    fn own_home(&self, variable: &str, name: &str) -> PathBuf {
        self.env.get(variable).map_or_else(|| self.env.home().unwrap_or_default().join(name), PathBuf::from)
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
    with_headings(&request.messages, Some(OPENING))
}

fn with_headings(messages: &[Message], mut opening: Option<&str>) -> String {
    let turns = messages.iter().map(|message| {
        let heading = opening.take().filter(|_| message.role == Speaker::User).unwrap_or(match message.role {
            Speaker::User => "# The reply to that",
            Speaker::Assistant => "# What you answered",
            Speaker::Tool => "# What the tool returned",
        });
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
    site: Arc<Site>,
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
        Ok(Self {
            name: format!("{command}-cli"),
            driver,
            program,
            env: store.env.clone(),
            site: Arc::new(Site::of(store)),
            passed,
            payment,
        })
    }

    fn job<'a>(
        &'a self,
        request: &'a Request,
        guard: Option<&ProtectedFiles>,
        scratch: &'a Path,
        for_programs: &'a Env,
    ) -> CommandJob<'a> {
        CommandJob {
            request,
            env: &self.env,
            payment: &self.payment,
            earlier: None,
            enclosure: None,
            lacks_grep: self.driver.greps_every_file()
                && guard.is_some_and(|it| it.survey.has_keys_in(&request.session.workdir)),
            for_programs,
            scratch,
            is_attended: false,
        }
    }

    /// The sandbox for one start of the command.
    async fn enclose(&self, sandbox: &Sandbox, job: &CommandJob<'_>, lent: &[Loan]) -> Result<Option<Enclosure>> {
        match self.driver.has_sandbox() {
            true => sandbox.describe(self.extras(job)).await.map(Some),
            false => sandbox.enclose(Rights::Vendor, self.with_own_files(self.extras(job), job, lent)).await,
        }
    }

    fn extras(&self, job: &CommandJob<'_>) -> Extras {
        let session = &job.request.session;
        let memory = (!session.policy.is_confined()).then_some(session.policy.writes() && !session.spares_memory);
        Extras { programs: vec![self.program.clone()], memory, ..Extras::default() }
    }

    /// Adds what the command itself needs: our MCP server, its login and its state.
    fn with_own_files(&self, mut extras: Extras, job: &CommandJob<'_>, lent: &[Loan]) -> Extras {
        let server =
            job.request.session.mcp.iter().flat_map(|it| it.args.iter().map(PathBuf::from).chain([it.program.clone()]));
        let named = self.passed.iter().map(|(_, value)| PathBuf::from(value));
        extras.programs.extend(server.clone());
        extras
            .read
            .extend(server.chain(named).chain(self.payment.login_places(&self.env)).chain(self.driver.reads(job)));
        extras.write.extend(lent.iter().map(|loan| loan.own.clone()).chain([job.scratch.to_owned()]));
        extras
    }

    fn sandbox(&self, Request { session, .. }: &Request) -> Sandbox {
        Sandbox::at(Arc::clone(&self.site), &session.root, &session.workdir, &session.policy)
    }

    /// Opens its interactive program on this terminal, with the same limits as a call.
    pub async fn run_interactive(&self, request: &Request) -> Result<()> {
        let (scratch, sandbox) = (files::private_temporary_folder("squads-")?, self.sandbox(request));
        let guard = self.guard(&sandbox, request).await?;
        let for_programs = sandbox.variables();
        let job =
            CommandJob { is_attended: true, ..self.job(request, guard.as_deref(), scratch.path(), &for_programs) };
        let lent = self.driver.lent(&job)?;
        let enclosure = self.enclose(&sandbox, &job, &lent).await?;
        let command = self.command(&sandbox, &CommandJob { enclosure: enclosure.as_ref(), ..job })?;
        let ended_well = command.pass(&self.env, ["TERM", "COLORTERM"]).run_interactive().await?;
        guard.map_or(Ok(()), |guard| guard.verify())?;
        sandbox::close(enclosure).await?;
        match ended_well {
            true => Ok(()),
            false => {
                Err(Error::failed(format!("{} ended with an error", self.name)).with_hint("--plain chats without it"))
            }
        }
    }

    /// What stands in for a sandbox where there is none.
    async fn guard(&self, sandbox: &Sandbox, request: &Request) -> Result<Option<Arc<ProtectedFiles>>> {
        match self.driver.has_sandbox() || sandbox.absence().is_none() {
            true => Ok(None),
            false => ProtectedFiles::read(&self.name, &request.session).await.map(Some),
        }
    }

    fn command(&self, sandbox: &Sandbox, job: &CommandJob<'_>) -> Result<Command> {
        let command = self.driver.prepare(self.with_variables(sandbox.trusted_program(&self.program)), job)?;
        Ok(job.enclosure.into_iter().fold(command, |command, enclosure| enclosure.around(command)))
    }

    fn with_variables(&self, command: Command) -> Command {
        command.vars(&self.passed).vars(&self.payment.settings).vars(&self.payment.credentials)
    }

    /// Goes on in the earlier session if there is one and the command can, or else starts a new one.
    async fn session(
        &self,
        request: &Request,
        guard: Option<&ProtectedFiles>,
        progress: &Progress<'_>,
    ) -> Result<Reply, Failure> {
        let earlier = request.session.kept.as_ref().and_then(|kept| kept.earlier.as_ref());
        if earlier.is_some() {
            let ended = self.run(request, earlier, guard, progress).await;
            if !ended.as_ref().is_err_and(is_no_use) {
                return ended;
            }
            progress(Update::Notice(&format!("{} cannot go on in its session, so it starts a new one", self.name)));
        }
        self.run(request, None, guard, progress).await
    }

    /// Starts the command once.
    async fn run(
        &self,
        request: &Request,
        earlier: Option<&EarlierSession>,
        guard: Option<&ProtectedFiles>,
        progress: &Progress<'_>,
    ) -> Result<Reply, Failure> {
        let (driver, scratch) = (self.driver, files::private_temporary_folder("squads-")?);
        let sandbox = self.sandbox(request);
        let for_programs = sandbox.variables();
        let job = CommandJob { earlier, ..self.job(request, guard, scratch.path(), &for_programs) };
        let lent = driver.lent(&job)?;
        let enclosure = self.enclose(&sandbox, &job, &lent).await?;
        let command = self.command(&sandbox, &CommandJob { enclosure: enclosure.as_ref(), ..job })?;
        let auth_hint = self.payment.hint(driver.login());
        let mut transcript = Transcript::new(&self.name, &auth_hint, &request.session, progress);
        transcript.expected_id = earlier.map(|it| it.id.as_str());
        transcript.used_before = earlier.map(|it| driver.session_file(&job, &it.id).unwrap_or_default().usage);
        if job.lacks_grep && request.session.policy.declares(Capability::Grep) {
            let advice = "move them out of the working folder, as to ~/.squads/.env";
            transcript.notices.push(format!("{} gets no search in files, which would show keys; {advice}", self.name));
        }
        let transcript = Mutex::new(transcript);
        let take_in = |read: &dyn Fn(&mut Transcript<'_>)| {
            let mut transcript = locked(&transcript);
            read(&mut transcript);
            if transcript.must_stop() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let read_line = |line: &str| {
            take_in(&|transcript| {
                if let Ok(event) = serde_json::from_str(line) {
                    transcript.has_started = true;
                    driver.read(&event, transcript);
                }
            })
        };
        let output = command.stream_both(read_line, |line| take_in(&|it| driver.read_log(line, it))).await?;
        let mut transcript = transcript.into_inner().unwrap_or_else(PoisonError::into_inner);
        driver.finish(&output, &mut transcript);
        if let Some(file) = transcript.session_id.as_ref().and_then(|id| driver.session_file(&job, id)) {
            file.complete(&mut transcript);
        }
        let result = transcript.into_result(&output);
        match sandbox::close(enclosure).await {
            Ok(()) => result,
            Err(breach) => Err(Failure::from(breach).having_spent(Spent::on(&result))),
        }
    }
}

/// Whether a session that failed so is gone, damaged or full. Nothing was spent on it, and no wait would mend it.
fn is_no_use(Failure { error, remedy, spent, .. }: &Failure) -> bool {
    *spent == Spent::Nothing
        && error.kind() == ErrorKind::Failed
        && matches!(remedy, Remedy::None | Remedy::Shorten { .. })
}

#[async_trait]
impl Provider for VendorCommand {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        match self.guard(&self.sandbox(request), request).await? {
            Some(guard) => guard.over(progress, self.session(request, Some(&guard), progress)).await,
            None => self.session(request, None, progress).await,
        }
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
