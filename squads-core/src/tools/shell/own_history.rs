//! Keeps a confined agent's git to the history of its own branch. The repository also holds what was never pushed.

use crate::process::Command;
use crate::tool::{ToolContext, ToolError};

/// These reach commits that no argument names.
const OTHER_SOURCES: [&str; 8] = [
    "-g",
    "--walk-reflogs",
    "--reflog",
    "--alternate-refs",
    "--indexed-objects",
    "--bisect",
    "--notes",
    "--show-notes",
];

/// Refuses `arguments` of `git` that name any object which `HEAD` does not lead to.
pub async fn keep_to(git: &Command, arguments: &[String], context: &ToolContext) -> Result<(), ToolError> {
    let ask = async |words: &[&str]| context.sandbox.run_outside(git.clone().args(words), false).await;
    for word in arguments {
        let refusal = || ToolError::denied(format!("`{word}`: this task sees only the history of its own branch"));
        // Braces may hold the very characters at which a word is split below.
        if OTHER_SOURCES.contains(&word.split('=').next().unwrap_or(word)) || word.contains("@{") || word.contains("^{")
        {
            return Err(refusal());
        }
        // One at a time, since `rev-parse` takes all that follows a path for paths.
        for revision in word.split("..").map(without_path).filter(|it| !it.is_empty()) {
            let named = ask(&["rev-parse", "--revs-only", "--no-flags", revision]).await?.output.stdout;
            let is_id = |line: &&str| line.len() >= 40 && line.bytes().all(|it| it.is_ascii_hexdigit());
            let ids = Vec::from_iter(named.lines().map(|line| line.trim_start_matches('^')).filter(is_id));
            if ids.is_empty() {
                continue;
            }
            let beyond = ask(&[&["rev-list", "--objects", "-1"], &ids[..], &["--not", "HEAD"]].concat()).await?.output;
            if !beyond.succeeded() || !beyond.stdout.is_empty() {
                return Err(refusal());
            }
        }
    }
    Ok(())
}

/// The commit in one end of a range, such as `main` in `main:README.md`.
fn without_path(end: &str) -> &str {
    let end = end.trim_start_matches('.');
    end.split_once(':').map(|(commit, _)| commit).filter(|it| !it.is_empty()).unwrap_or(end)
}
