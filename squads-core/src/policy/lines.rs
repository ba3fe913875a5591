//! Which rights a shell line has in the sandbox, and which of its calls squads makes outside.
//!
//! Nothing here is a boundary. A line that is not wholly understood runs with no rights, and the sandbox holds it to that.

use super::arguments::{has_flag, without_pager};
use super::programs::{never, python_program};
use super::{Capability, Policy, Verdict, read_only};
use crate::parse::shell::{Call, Line, Redirect, WordKind, is_assignment, is_shell_word};

/// Programs that write no file and start no other, whatever their arguments.
const FILTERS: &str = "cat head tail grep egrep fgrep wc cut tr nl tac jq ls pwd echo true false : sleep";
/// The options of `set` that only make a line stop sooner, or say more.
const STRICT_OPTIONS: &str = "-e -u -x -o -eu -ex -eux -eo -euo -exo -euxo +e pipefail errexit nounset";
/// These decide which code a program's name stands for.
const LOADING_VARIABLES: [&str; 5] = ["PATH=", "LD_", "DYLD_", "BASH_", "ENV="];
/// The commands of git that cannot work in the sandbox, where the repository is read-only.
const GIT_WRITING: &str =
    "add commit push fetch pull checkout switch restore reset merge rebase cherry-pick revert stash";
/// The others that squads runs, once they are allowed. No argument makes any of these start a program, but for the options below.
const GIT_OTHERS: &str = "branch tag";
/// Commands, with the letters and the long name of an option that would start a program, or reach closed files.
const GIT_OPTIONS_KEPT_INSIDE: [(&str, &str, &str); 8] = [
    ("rebase", "x", "--exec"),
    ("push", "", "--exec"),
    ("push", "", "--receive-pack"),
    ("fetch pull", "", "--upload-pack"),
    ("add commit checkout restore reset stash", "p", "--patch"),
    ("commit", "v", "--verbose"),
    ("stash", "u", "--include-untracked"),
    ("stash", "a", "--all"),
];

/// What a line may do in the sandbox.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LineRights {
    /// What a granted program may.
    Granted,
    /// No more than any line. It has the verdict on the call that stands in the way, if one does.
    Plain(Option<Verdict>),
    /// It may not run at all.
    Denied(Verdict),
}

impl Policy {
    /// Whether the agent may run any line that the sandbox can hold. Any line can read files.
    pub fn has_free_shell(&self) -> bool {
        self.allows(Capability::Run) && self.allows(Capability::Read) && !self.only_granted
    }

    pub(crate) fn rights_of(&self, text: &str, line: Option<&Line>) -> LineRights {
        let is_understood = line.is_some_and(|line| line.is_flat && line.calls().all(|it| it.kind() < WordKind::Code));
        let calls = || line.into_iter().flat_map(Line::calls);
        let as_a_whole = ["sh", "-c", text];
        let refusal = if is_understood {
            calls().find_map(|call| self.refusal(&call.texts()))
        } else {
            self.refusal(&as_a_whole)
        };
        if let Some(refusal) = refusal {
            return LineRights::Denied(refusal);
        }
        if self.is_granted(&as_a_whole) && self.verdict(&as_a_whole) == Verdict::Allow {
            return LineRights::Granted;
        }
        let unread = line.is_none().then(|| never("this line cannot be read: a quotation may be left open"));
        let obstacles = Vec::from_iter(calls().filter_map(|call| self.obstacle(call)));
        // A program that could be granted is of more use to name than, say, the `for` around it.
        let grantable = obstacles.iter().rfind(|it| matches!(it, Verdict::Deny { allow_with: Some(_), .. }));
        match unread.or(grantable.or(obstacles.first()).cloned()) {
            None if calls().any(|call| self.is_granted(untimed(&call.texts()))) => LineRights::Granted,
            obstacle if self.has_free_shell() => LineRights::Plain(obstacle),
            None if calls().any(|call| call.name() == "git") => LineRights::Plain(None),
            obstacle => LineRights::Denied(
                obstacle.unwrap_or_else(|| self.verdict(&calls().next().map(Call::texts).unwrap_or_default())),
            ),
        }
    }

    /// The first program in `line` that has a grant, which it would keep in a line of its own.
    pub(crate) fn granted_in<'a>(&self, line: &'a Line) -> Option<&'a str> {
        line.calls().find(|call| self.is_granted(untimed(&call.texts()))).map(Call::name)
    }

    /// Why `call` may not be part of a line that has a grant's rights.
    fn obstacle(&self, call: &Call) -> Option<Verdict> {
        let texts = call.texts();
        let words = untimed(&texts);
        let (is_granted, verdict) = (self.is_granted(words), self.verdict(words));
        let loads_code = |text: &str| LOADING_VARIABLES.iter().any(|start| text.starts_with(start));
        let is_harmless = match texts[..] {
            ["cd", ..] => true,
            ["set", ref options @ ..] => !options.is_empty() && options.iter().all(|it| is_in(STRICT_OPTIONS, it)),
            ["export", ref set @ ..] => set.iter().all(|it| is_assignment(it) && !loads_code(it)),
            // The agent could change that script, but so it could any code that Python runs.
            ["source" | ".", script] => python_program(script) == Some("activate") && self.is_granted_python(),
            _ => self.allows(Capability::Read) && is_filter(call),
        };
        let is_plain = |redirect: &Redirect| match &*redirect.target.text {
            _ if redirect.document.is_some() || redirect.operator.ends_with("<<<") => true,
            _ if redirect.target.kind != WordKind::Literal => false,
            target if redirect.operator.ends_with('&') && target.parse::<u8>().is_ok() => true,
            target if target == "/dev/null" || is_temporary(target) => true,
            // bash opens a connection for `/dev/tcp/…`.
            target if target.starts_with("/dev/") => false,
            _ if redirect.operator == "<" => self.allows(Capability::Read),
            _ => is_granted && self.allows(Capability::Write) && self.folders.is_none(),
        };
        match () {
            () if call.kind() == WordKind::Code => Some(never("a line that holds `$(…)` has no grant")),
            () if words.is_empty() || call.variables.iter().any(|it| loads_code(&it.text)) => {
                Some(never("a line that sets this variable has no grant"))
            }
            () if !is_harmless && !is_granted && is_shell_word(call.name()) => {
                Some(never(format!("a line that holds `{}` has no grant", call.name())))
            }
            () if !is_harmless && verdict != Verdict::Allow => Some(verdict),
            () if !call.redirects.iter().all(is_plain) => {
                Some(never("a line that writes a file with `>` has no grant"))
            }
            () => None,
        }
    }

    /// Whether any line may change the files of the agent's own worktree. One could disguise a call that is disallowed.
    pub(crate) fn lets_lines_write(&self) -> bool {
        self.allows(Capability::Write) && self.allows(Capability::Edit) && self.refused.is_empty()
    }
}

/// Whether `call` only passes text on.
pub fn is_filter(call: &Call) -> bool {
    let texts = call.texts();
    let Some((name, arguments)) = texts.split_first() else { return false };
    let is_range = |script: &str| {
        script.strip_suffix('p').is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || ",$".contains(c)))
    };
    // A variable or a glob could stand for any option.
    let is_fixed = call.kind() == WordKind::Literal && !arguments.iter().any(|it| it.contains(['*', '?', '[']));
    match *name {
        "sort" => is_fixed && !has_flag(arguments, "o", "--output") && !has_flag(arguments, "", "--compress-program"),
        "uniq" => is_fixed && arguments.iter().all(|it| it.starts_with('-') && it.len() > 1 && *it != "--"),
        "sed" => is_fixed && matches!(arguments, ["-n", script] if is_range(script)),
        "tee" => is_fixed && arguments.iter().all(|it| *it == "-a" || is_temporary(it)),
        name => is_in(FILTERS, name),
    }
}

/// Whether squads can make this call outside the sandbox, if the agent may make it at all.
pub fn suits_outside(call: &[&str]) -> bool {
    match call {
        ["gh", ..] => true,
        ["git", arguments @ ..] => without_pager(arguments).split_first().is_some_and(|(command, rest)| {
            let mut kept = GIT_OPTIONS_KEPT_INSIDE.iter().filter(|(commands, ..)| is_in(commands, command));
            let options = without_messages(rest);
            read_only::git_is_confined(arguments)
                || (is_in(GIT_WRITING, command) || is_in(GIT_OTHERS, command))
                    && !kept.any(|(_, letters, long)| has_flag(&options, letters, long))
                    && !(*command == "stash" && matches!(rest.first(), Some(&("show" | "list"))))
        }),
        _ => false,
    }
}

/// `arguments` without the text that follows `-m`, which may look like an option.
fn without_messages<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let takes_one = |option: &str| matches!(option, "-m" | "-am" | "-qm" | "-qam" | "-sm" | "--message");
    let (mut kept, mut rest) = (Vec::new(), arguments.iter().copied());
    while let Some(argument) = rest.next() {
        kept.extend((!takes_one(argument) || rest.next().is_none()).then_some(argument));
    }
    kept
}

/// Whether this call could only fail in the sandbox.
pub fn needs_outside(call: &[&str]) -> bool {
    call.first() == Some(&"gh") || git_command(call).is_some_and(|command| is_in(GIT_WRITING, command))
}

/// The folder of `git -C folder …`, and the call without it.
pub fn without_folder<'a>(call: &[&'a str]) -> (Option<&'a str>, Vec<&'a str>) {
    match call {
        ["git", "-C", folder, rest @ ..] => (Some(folder), [&["git"], rest].concat()),
        _ => (None, call.to_vec()),
    }
}

/// `commit`, for `git --no-pager commit -a`.
pub fn git_command<'a>(call: &'a [&'a str]) -> Option<&'a str> {
    without_pager(call.strip_prefix(&["git"])?).first().copied()
}

/// The call that `time` or `timeout 60` makes.
fn untimed<'a>(words: &'a [&'a str]) -> &'a [&'a str] {
    match words {
        ["time", rest @ ..] => untimed(rest),
        ["timeout", length, rest @ ..] if length.starts_with(|c: char| c.is_ascii_digit()) => rest,
        _ => words,
    }
}

fn is_temporary(path: &str) -> bool {
    path.strip_prefix("/tmp/").is_some_and(|name| !name.contains('/'))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
