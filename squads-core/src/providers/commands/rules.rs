//! The policy as patterns, for commands that match a shell line or a path against lists of their own.
//!
//! A pattern sees text where the policy sees arguments, so each denial here is drawn wider than its rule.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::CommandJob;
use crate::policy::{LOGS, MEMORY, Pattern, Policy, Verdict};
use crate::provider::Session;

/// A `*` stands for any text. A `$` could put the command's own key in an argument.
const NEVER: &str = "*$*,*`*,git commit*,git push*,git send-pack*,git http-push*,git -*,git reset*--h*,\
    rm -*r*,rm -*R*,rm * -*r*,rm * -*R*";
const UNLESS_GIT_IS_GRANTED: &str = "git *--ou*,git *--ext*,git *--textc*,git *--no-i*,git *--show-s*,git *--he*,\
    git * -O*,git *%G*,git diff* /*,git diff* ~*,git diff*../*,git *.env*";
const UNLESS_GH_IS_GRANTED: &str = "gh *--web*,gh *--jq*env*,gh * -q*env*,gh *--jq*ENV*,gh * -q*ENV*";
/// The files in memory by which people steer, which are shut even before they exist.
const STEERING: [&str; 5] =
    ["*/priorities.md", "*/goals.md", "company/directives.md", "company/strategy.md", "company/company.md"];

/// The calls that may run unasked. Those that wait for a person are left out, since a command cannot wait.
pub fn allowed_calls(policy: &Policy) -> Vec<Pattern> {
    let is_safe = |pattern: &&Pattern| match &pattern.words[..] {
        [] => true,
        words => policy.verdict(words) == Verdict::Allow,
    };
    policy.standard().into_iter().chain(policy.granted().iter().filter(is_safe).cloned()).collect()
}

/// The shell lines that are denied even where an allowed call covers them.
pub fn denied_lines(job: &CommandJob<'_>) -> Vec<String> {
    let policy = &job.request.session.policy;
    let unless = |call: [&str; 3], lines| (policy.verdict(&call) != Verdict::Allow).then_some(lines);
    let lists = [
        Some(NEVER),
        // The `shell` of our own server runs these, with the closed files left out.
        job.git_exposes_files.then_some("git diff*,git log*,git show*,git status*-*v*"),
        unless(["git", "diff", "--no-index"], UNLESS_GIT_IS_GRANTED),
        unless(["gh", "status", "--web"], UNLESS_GH_IS_GRANTED),
        // What a grant of all of git would otherwise give a verifier.
        unless(["git", "add", "."], "git add*,git checkout*,git restore*,git stash*,git clean*,git reset*,git apply*")
            .filter(|_| !policy.writes()),
    ];
    let refused = policy.refused().iter().flat_map(|pattern| {
        let words = pattern.words.join(" *");
        [format!("{words} *"), words]
    });
    lists.into_iter().flatten().flat_map(|lines| lines.split(',')).map(str::to_owned).chain(refused).collect()
}

/// The names that may not be read, at any depth.
pub fn unreadable(session: &Session) -> Vec<String> {
    outside(&session.workdir, session.policy.secret_names())
}

/// The names that may not be written, at any depth.
pub fn unwritable(session: &Session) -> Vec<String> {
    [outside(&session.workdir, session.policy.protected_names()), unreadable(session), shut_memory(session)].concat()
}

/// The parts of memory that may not be written, from the workspace's root. No list can say "all but this folder".
fn shut_memory(session: &Session) -> Vec<String> {
    if session.spares_memory {
        return vec![MEMORY.to_owned()];
    }
    let existing = closed_memory(session).into_iter().map(|path| path.to_string_lossy().replace('\\', "/"));
    let steering = STEERING.iter().map(|name| format!("{MEMORY}/{name}"));
    existing.chain(steering).chain(own_logs(session)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// What exists in memory and is not the agent's to replace: the outermost paths, from the workspace's root.
fn closed_memory(session: &Session) -> Vec<PathBuf> {
    let own = PathBuf::from(session.policy.own_memory());
    let folders = own.ancestors().take_while(|folder| folder.starts_with(MEMORY));
    let inside = |folder: &Path| {
        Vec::from_iter(
            fs::read_dir(session.root.join(folder))
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| folder.join(it.file_name())),
        )
    };
    folders.flat_map(inside).filter(|path| !own.starts_with(path) && session.policy.keeps_from_memory(path)).collect()
}

/// The agent's own logs, which need not exist yet, as patterns from the workspace's root.
pub fn own_logs(session: &Session) -> [String; LOGS.len()] {
    LOGS.map(|log| format!("{}/{log}", session.policy.own_memory()))
}

/// A working folder that lies inside `.squads` or `.claude` must not be shut by that name.
fn outside(workdir: &Path, mut names: Vec<String>) -> Vec<String> {
    names.retain(|name| !workdir.ancestors().any(|folder| folder.ends_with(name)));
    names
}
