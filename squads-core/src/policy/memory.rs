//! What an agent's file tools may change in memory: the files of its own folder, less its logs and facts.
//!
//! People write in every file that prompts are made from, so those are only ever added to, through operations.

use std::path::Path;
use std::sync::LazyLock;

use super::paths::names;
use super::{PathPatterns, Policy};

/// The folder of memory, from the workspace's root.
pub const MEMORY: &str = ".agents/memory";
/// In an agent's own folder.
pub const LOGS: [&str; 6] = ["facts.md", "state.md", "learnings.md", "learnings-*.md", "feedback.md", "archive"];

static LOG_PATTERNS: LazyLock<PathPatterns> = LazyLock::new(|| PathPatterns::as_in_git(LOGS));

impl Policy {
    /// The agent's own folder in memory, from the workspace's root.
    pub fn own_memory(&self) -> String {
        format!("{MEMORY}/{}", self.address)
    }

    /// Whether `path` is in memory, and not the agent's to replace.
    pub fn keeps_from_memory(&self, path: &Path) -> bool {
        let (path, own) = (names(path), names(Path::new(&self.address)));
        let Some(at) = path.windows(2).position(|pair| pair == [".agents", "memory"]) else { return false };
        let inside = path[at + 2..].strip_prefix(&own[..]).filter(|_| !own.is_empty());
        inside.and_then(<[_]>::first).is_none_or(|first| LOG_PATTERNS.matches(first))
    }

    /// What the agent is to do in place of such a write.
    pub(crate) fn memory_advice(&self) -> String {
        format!(
            "people write there too, so it is only added to. Use the operations `memory_write`, `fact_keep`, `learn` and \
             `feedback_add`, or `## MEMORY` in your answer; files of your own go in {}/",
            self.own_memory()
        )
    }
}
