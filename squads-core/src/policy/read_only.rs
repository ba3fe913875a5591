//! The calls of git and `gh` that only read: they write no file, start no program and show no secret.

use std::path::Path;

use super::Policy;
use super::arguments::{has_flag, without_pager};
use super::git_view::{View, view};

pub const GIT: [&str; 4] = ["status", "log", "diff", "show"];

/// What a verifier can be granted of git.
pub const GIT_INSPECTING: [&str; 10] =
    ["status", "log", "diff", "show", "blame", "grep", "ls-files", "rev-parse", "shortlog", "--version"];

/// `gh api` is not here, since only its options tell reading from writing.
pub const GH: [&str; 18] = [
    "status",
    "search",
    "issue list",
    "issue view",
    "issue status",
    "pr list",
    "pr view",
    "pr status",
    "pr diff",
    "pr checks",
    "repo list",
    "repo view",
    "run list",
    "run view",
    "release list",
    "release view",
    "workflow list",
    "label list",
];

const GIT_OPTIONS_THAT_ACT: [&str; 6] =
    ["--output", "--ext-diff", "--textconv", "--no-index", "--show-signature", "--help"];

pub fn git(policy: &Policy, arguments: &[&str]) -> bool {
    git_is_confined(arguments) && !without_pager(arguments)[1..].iter().any(|it| names_a_secret(policy, it))
}

/// Whether a call only reads, and shows no file that pathspecs could not hold back.
pub fn git_is_confined(arguments: &[&str]) -> bool {
    without_pager(arguments).split_first().is_some_and(|(command, rest)| {
        GIT.contains(command)
            && view(arguments) != View::Open
            && !GIT_OPTIONS_THAT_ACT.iter().any(|option| has_flag(rest, "", option))
            // `-O` opens a file, and the format `%G` starts gpg.
            && !rest.iter().any(|it| it.starts_with("-O") || it.contains("%G") || leaves_the_folder(it))
    })
}

/// Whether a call of git that shows files names a closed one. No grant lets it.
pub fn git_shows_a_secret(policy: &Policy, arguments: &[&str]) -> bool {
    without_pager(arguments).split_first().is_some_and(|(command, rest)| {
        matches!(*command, "diff" | "log" | "show" | "blame" | "grep" | "cat-file")
            && rest.iter().any(|argument| names_a_secret(policy, argument))
    })
}

/// Given a path outside the repository, `git diff` shows that file.
fn leaves_the_folder(argument: &str) -> bool {
    let has_drive = matches!(argument.as_bytes(), [_, b':', ..]);
    let is_from_the_top = argument.contains(":/") && argument.starts_with("-L");
    has_drive
        || is_from_the_top
        || argument.starts_with(['/', '\\'])
        || argument.split(['/', '\\', ':']).any(|name| name == "..")
}

/// A path may follow a revision or a range of lines, as in `HEAD:.env`.
fn names_a_secret(policy: &Policy, argument: &str) -> bool {
    let mut parts = argument.split(':').skip(usize::from(argument.starts_with('-')));
    parts.any(|part| policy.hides(Path::new(part)))
}

pub fn gh(arguments: &[&str]) -> bool {
    let starts_with =
        |command: &&str| command.split(' ').enumerate().all(|(at, word)| arguments.get(at) == Some(&word));
    // In `gh run list`, `-w` names a workflow. Elsewhere it opens a browser.
    let opens_a_browser = has_flag(arguments, if starts_with(&"run list") { "" } else { "w" }, "--web");
    let reads = match arguments {
        ["api", rest @ ..] => is_plain_get(rest),
        _ => GH.iter().any(starts_with),
    };
    reads && !opens_a_browser
}

/// Whether a call of `gh` could print its token, or start a program that gets it.
pub fn gh_shows_the_token(arguments: &[&str]) -> bool {
    let names_the_environment = |argument: &&str| {
        argument.split(|c: char| !c.is_ascii_alphabetic()).any(|word| matches!(word, "env" | "ENV" | "qenv"))
    };
    match arguments {
        ["auth", "status", rest @ ..] => has_flag(rest, "t", "--show-token"),
        ["auth" | "alias" | "config" | "extension" | "extensions" | "ext" | "codespace" | "cs" | "copilot", ..] => true,
        _ => has_flag(arguments, "q", "--jq") && arguments.iter().any(names_the_environment),
    }
}

/// A request with a method, a body, a header or a host of its own is not known to only read.
fn is_plain_get(arguments: &[&str]) -> bool {
    let options = ["--method", "--field", "--raw-field", "--input", "--header", "--hostname"];
    !options.iter().any(|option| has_flag(arguments, "XfFH", option))
        && !arguments.iter().any(|argument| argument.contains("://"))
}
