//! The operations that read memory. Each reads one file at a time, and takes secrets out of what it gives.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folder::{self, MemoryFile};
use crate::error::{Error, Result};
use crate::ops::{Access, Operation, Scope};
use crate::parse::dates::{End, heading_date, item_date};
use crate::parse::entries;
use crate::store::files;

pub(super) const USUAL_LIMIT: usize = 10;
/// In bytes: what an agent gets of one file.
const AGENTS_SHARE: usize = 16_000;

fn text_of(scope: &Scope<'_>, file: &MemoryFile) -> Result<String> {
    let text = files::read_text(&scope.store.root().join(&file.path))?.unwrap_or_default();
    Ok(scope.store.secrets.mask(text).into_owned())
}

/// Lists the Markdown files in memory.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryList {
    /// Only this squad.
    pub squad: Option<String>,
}

/// Files in memory.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoryFiles {
    /// Sorted by path.
    pub files: Vec<MemoryFile>,
}

impl Operation for MemoryList {
    const NAME: &'static str = "memory_list";
    type Output = MemoryFiles;

    fn apply(self, scope: &Scope<'_>) -> Result<MemoryFiles> {
        Ok(MemoryFiles { files: folder::list(scope, self.squad.as_deref(), None)? })
    }
}

/// Reads the memory of a squad or of one of its agents, without the archive.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryRead {
    /// The squad's id, or `squad/agent`.
    pub squad: String,
    /// Only this agent.
    pub agent: Option<String>,
}

/// What files in memory say.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoryTexts {
    /// Sorted by path.
    pub files: Vec<MemoryText>,
    /// What is wrong with the files that are missing.
    pub problems: Vec<Error>,
}

/// What one file says.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoryText {
    /// From the workspace's root.
    pub path: String,
    /// Its text.
    pub text: String,
    /// Whether this is only its newest end, as an agent gets of a long file.
    pub cut: bool,
}

impl Operation for MemoryRead {
    const NAME: &'static str = "memory_read";
    const ACCESS: Access = Access::AgentsRead;
    type Output = MemoryTexts;

    fn apply(self, scope: &Scope<'_>) -> Result<MemoryTexts> {
        let mut read = MemoryTexts { files: Vec::new(), problems: Vec::new() };
        let files = folder::list(scope, Some(&self.squad), self.agent.as_deref())?;
        for file in files.into_iter().filter(|file| !file.is_archived()) {
            match text_of(scope, &file) {
                Ok(text) if scope.caller.is_some() && text.len() > AGENTS_SHARE => {
                    let text = match entries::newest(&text) {
                        End::Head => &text[..text.floor_char_boundary(AGENTS_SHARE)],
                        End::Tail => &text[text.ceil_char_boundary(text.len() - AGENTS_SHARE)..],
                    };
                    read.files.push(MemoryText { path: file.path, text: text.to_owned(), cut: true });
                }
                Ok(text) => read.files.push(MemoryText { path: file.path, text, cut: false }),
                Err(problem) => read.problems.push(scope.store.located(problem)),
            }
        }
        Ok(read)
    }
}

/// An entry or a section of a file in memory.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Passage {
    /// The file, from the workspace's root.
    pub path: String,
    /// The line where it starts, from 1.
    pub line: usize,
    /// What it says.
    pub text: String,
}

/// Parts of files in memory.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Passages {
    /// The best or newest first.
    pub passages: Vec<Passage>,
    /// How many there were before the limit.
    pub total: usize,
    /// What is wrong with the files that could not be read.
    pub problems: Vec<Error>,
}

/// A passage's date, and how far it lies from the old end of its file. The greater is the newer.
type Recency = (Option<[u16; 3]>, usize);

fn with_recency(text: &str) -> impl Iterator<Item = (Recency, usize, &str)> {
    let mut passages = entries::passages(text);
    if entries::newest(text) == End::Head {
        passages.reverse();
    }
    passages.into_iter().enumerate().map(|(place, (line, text))| {
        let date = heading_date(text.lines().next().unwrap_or_default()).or_else(|| item_date(text));
        ((date.and_then(|date| date.day_first.or(date.month_first)), place), line, text)
    })
}

/// The passages of a squad's files whose names are `wanted`, newest first.
pub(in crate::ops) fn newest_passages(
    scope: &Scope<'_>,
    squad: &str,
    wanted: fn(&str) -> bool,
) -> Result<Vec<Passage>> {
    let mut found = Vec::new();
    for file in folder::list(scope, Some(squad), None)?.iter().filter(|it| wanted(it.name()) && !it.is_archived()) {
        let passage = |line, text: &str| Passage { path: file.path.clone(), line, text: text.to_owned() };
        found.extend(with_recency(&text_of(scope, file)?).map(|(recency, line, text)| (recency, passage(line, text))));
    }
    found.sort_by_key(|(recency, _)| Reverse(*recency));
    Ok(found.into_iter().map(|(_, passage)| passage).collect())
}

pub(super) fn holds_learnings(name: &str) -> bool {
    name.to_lowercase().starts_with("learnings")
}

/// Shows a squad's latest learnings, its agents' included.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LearningsShow {
    /// The squad's id.
    pub squad: String,
    /// The most to give. The default is 10.
    pub limit: Option<usize>,
}

impl Operation for LearningsShow {
    const NAME: &'static str = "learnings_show";
    type Output = Passages;

    fn apply(self, scope: &Scope<'_>) -> Result<Passages> {
        let mut passages = newest_passages(scope, &self.squad, holds_learnings)?;
        let total = passages.len();
        passages.truncate(self.limit.unwrap_or(USUAL_LIMIT));
        Ok(Passages { passages, total, problems: Vec::new() })
    }
}
