//! Decides where one part of a line runs: in the sandbox, outside it, or not at all.

use std::path::{Path, PathBuf};

use crate::parse::shell::{Call, Line, Pipeline, WordKind};
use crate::policy::lines::{LineRights, git_command, is_filter, needs_outside, suits_outside, without_folder};
use crate::policy::{Policy, Verdict};
use crate::sandbox::{Rights, Sandbox};
use crate::store::GitCheckout;
use crate::store::paths::within;

/// Models set these to keep git from paging, which it does not do here anyway.
const IDLE_VARIABLES: [&str; 4] = ["PAGER=", "GIT_PAGER=", "GH_PAGER=", "NO_COLOR="];
const ONLY_PLAINLY: &str = "give `gh`, and git where it changes anything, a line of its own, with its arguments written out and \
    no option that shows a patch";
const NO_MOVES: &str =
    "git cannot move or remove files here; do that as you would without git, and `git add -A` stages it";

pub enum Route {
    /// The whole line, in the sandbox. A plain one has what kept it from a grant.
    Inside(Rights, Option<Verdict>),
    Outside(Outside),
    Denied(Verdict),
}

/// A call that squads makes itself, as a list of arguments.
pub struct Outside {
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub input: String,
    pub errors: Errors,
    /// The line that reads its output, in the sandbox.
    pub rest: Option<String>,
    pub needs_approval: bool,
}

/// Where a call's standard error goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errors {
    Shown,
    WithOutput,
    Dropped,
}

impl Route {
    pub fn of(text: &str, policy: &Policy, sandbox: &Sandbox) -> Self {
        let line = Line::read(text);
        let alone = line.as_ref().and_then(|line| Outside::read(line, sandbox));
        if let Some(absence) = sandbox.absence() {
            return match alone.filter(|call| call.rest.is_none()) {
                Some(call) => call.judged(policy, sandbox),
                None => denied(format!(
                    "there is no sandbox ({}), and so no shell: run one program in each call, with no pipe or variable",
                    absence.message()
                )),
            };
        }
        if let Some(call) = alone.filter(|call| call.suits(sandbox)) {
            let needs_it = needs_outside(&call.texts());
            match call.judged(policy, sandbox) {
                Self::Denied(_) if !needs_it && policy.has_free_shell() => {}
                route => return route,
            }
        }
        if let Some(call) = line.as_ref().and_then(|line| stranded(line, sandbox)) {
            return match policy.verdict(&without_folder(&call.texts()).1) {
                _ if matches!(git_command(&without_folder(&call.texts()).1), Some("mv" | "rm")) => {
                    denied(NO_MOVES.to_owned())
                }
                denial @ Verdict::Deny { .. } => Self::Denied(denial),
                _ => denied(ONLY_PLAINLY.to_owned()),
            };
        }
        match policy.rights_of(text, line.as_ref()) {
            LineRights::Granted => Self::Inside(Rights::Granted, None),
            LineRights::Plain(obstacle) => Self::Inside(Rights::Plain, obstacle),
            LineRights::Denied(verdict) => Self::Denied(verdict),
        }
    }
}

impl Outside {
    /// The call in a line such as `cd web && git diff 2>&1 | head`, if all its arguments are written out.
    fn read(line: &Line, sandbox: &Sandbox) -> Option<Self> {
        let (last, before) = line.pipelines.split_last().filter(|_| line.is_flat)?;
        let go = |folder: PathBuf, pipeline: &Pipeline| match &pipeline.calls[..] {
            [call] => entered(&folder.join(call.goes_to()?), sandbox),
            _ => None,
        };
        let folder = before.iter().try_fold(sandbox.workdir().to_owned(), go)?;
        let (call, readers) = last.calls.split_first()?;
        let is_idle = call.variables.iter().all(|it| IDLE_VARIABLES.iter().any(|name| it.text.starts_with(name)));
        if call.kind() != WordKind::Literal || call.words.is_empty() || !is_idle {
            return None;
        }
        let (mut input, mut errors, mut copy) = (String::new(), Errors::Shown, Line::read("cat")?.pipelines.pop()?);
        for redirect in &call.redirects {
            match (&*redirect.operator, &*redirect.target.text) {
                _ if let Some(document) = &redirect.document => input.clone_from(&document.text),
                ("<", "/dev/null") => {}
                ("2>&", "1") => errors = Errors::WithOutput,
                ("2>", "/dev/null") => errors = Errors::Dropped,
                (">" | ">>" | "1>", _) => copy.calls[0].redirects.push(redirect.clone()),
                _ => return None,
            }
        }
        copy.calls.retain(|call| !call.redirects.is_empty());
        copy.calls.extend_from_slice(readers);
        let rest = (!copy.calls.is_empty()).then(|| copy.to_string());
        let (inner, texts) = without_folder(&call.texts());
        let folder = entered(&folder.join(inner.unwrap_or_default()), sandbox)?;
        let mut words = Vec::from_iter(texts.iter().copied().map(str::to_owned));
        // A person who approves a commit has to see its message.
        if let Some(at) = words.windows(2).position(|pair| pair == ["-F", "-"] || pair == ["--file", "-"])
            && git_command(&texts) == Some("commit")
        {
            words.splice(at..at + 2, ["-m".to_owned(), input.trim_end().to_owned()]);
        }
        input.retain(|_| call.name() != "git");
        Some(Self { words, folder, input, errors, rest, needs_approval: false })
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }

    /// Only the checkout of the working folder has settings that no program wrote.
    fn suits(&self, sandbox: &Sandbox) -> bool {
        let top = |folder| GitCheckout::around(folder).map(|it| it.top);
        suits_outside(&self.texts()) && top(&self.folder) == top(sandbox.workdir())
    }

    fn judged(self, policy: &Policy, sandbox: &Sandbox) -> Route {
        let rest = self.rest.as_deref().map(|rest| (rest, Line::read(rest)));
        let only_filters = |line: &Line| line.calls().all(is_filter) && policy.allows(crate::policy::Capability::Read);
        if let Some((text, line)) = rest.filter(|(_, line)| !line.as_ref().is_some_and(only_filters))
            && let LineRights::Denied(verdict) = policy.rights_of(text, line.as_ref())
        {
            return Route::Denied(verdict);
        }
        // Nobody else works on that branch, and nothing leaves it unasked.
        let is_own_work = || matches!(git_command(&self.texts()), Some("add" | "commit")) && sandbox.is_own_branch();
        match policy.verdict(&self.words) {
            Verdict::NeedsApproval if !is_own_work() => Route::Outside(Self { needs_approval: true, ..self }),
            Verdict::Allow | Verdict::NeedsApproval => Route::Outside(self),
            denial => Route::Denied(denial),
        }
    }
}

/// A call in `line` that can only fail in the sandbox, where the rest of the line might hide that.
fn stranded<'a>(line: &'a Line, sandbox: &Sandbox) -> Option<&'a Call> {
    let is_inside = |folder: &str| entered(&sandbox.workdir().join(folder), sandbox).is_some();
    // A repository in /tmp is the agent's to commit in.
    let stays = line.calls().filter(|call| call.name() == "cd").all(|call| call.goes_to().is_some_and(is_inside));
    line.calls().find(|call| match without_folder(&call.texts()) {
        (_, words) if words.first() == Some(&"gh") => true,
        (folder, words) => {
            stays
                && folder.is_none_or(is_inside)
                && matches!(git_command(&words), Some("commit" | "push" | "mv" | "rm"))
        }
    })
}

/// Where `folder` really is, if that is a folder in the working one.
fn entered(folder: &Path, sandbox: &Sandbox) -> Option<PathBuf> {
    let real = PathBuf::from_iter(sandbox.workdir().join(within(sandbox.workdir(), folder)?).components());
    real.is_dir().then_some(real)
}

pub fn denied(reason: String) -> Route {
    Route::Denied(Verdict::Deny { reason, allow_with: None })
}
