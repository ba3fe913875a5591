//! Searches memory with the ranker that fills prompts.

use std::collections::HashSet;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Deserialize;

use super::folder::{self, MemoryFile};
use super::read::{Passage, Passages, USUAL_LIMIT, holds_learnings};
use crate::error::{Error, Result};
use crate::ops::{Access, Operation, Scope};
use crate::rank::{Indexed, Place, Query, Ranking};

/// In bytes: about the most that is given of one entry.
const EXCERPT: usize = 1_200;

/// Searches memory, the archive included. The entries that match best come first, and of equals the newer.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MemoryQuery {
    /// The words to look for, in any letter case.
    pub text: String,
    /// Only this squad.
    pub squad: Option<String>,
    /// Only this agent.
    pub agent: Option<String>,
    /// Only learnings.
    #[serde(default)]
    pub learnings: bool,
    /// The most to give. The default is 10.
    pub limit: Option<usize>,
}

impl Operation for MemoryQuery {
    const NAME: &'static str = "memory_query";
    const ACCESS: Access = Access::AgentsRead;
    type Output = Passages;

    fn apply(self, scope: &Scope<'_>) -> Result<Passages> {
        let words = scope.one_line("a query", &self.text)?;
        let mut files = folder::list(scope, self.squad.as_deref(), self.agent.as_deref())?;
        files.retain(|file| !self.learnings || holds_learnings(file.name()));
        let search = |afresh| search(scope, &files, &words, self.limit.unwrap_or(USUAL_LIMIT), afresh);
        search(false).or_else(|| search(true)).ok_or_else(|| Error::failed("memory's index cannot be read back"))
    }
}

/// Answers nothing if a file has changed since it was indexed.
fn search(scope: &Scope<'_>, files: &[MemoryFile], words: &str, limit: usize, afresh: bool) -> Option<Passages> {
    let (store, mut logs, mut problems) = (scope.store, Vec::new(), Vec::new());
    for file in files {
        match store.indexed(&store.root().join(&file.path), afresh) {
            Ok(log) => logs.push((&file.path, log)),
            Err(problem) => problems.push(store.located(problem)),
        }
    }
    let index = |place: Place| logs[place.log].1.index();
    let ranking = Ranking::new(&Query::new(words), logs.iter().map(|(_, log)| log.index()));
    let is_hit = |place: &Place| {
        let heading = Place { block: index(*place).entry_of(place.block).start, ..*place };
        ranking.has_word(*place) || index(heading).is_heading(heading.block) && ranking.has_word(heading)
    };
    let mut hits: Vec<Place> = ranking.best_first().filter(is_hit).collect();
    if hits.is_empty() {
        for (number, (_, log)) in logs.iter().enumerate() {
            hits.extend(containing(log, words)?.into_iter().map(|block| Place { log: number, block }));
        }
    }
    // An entry is given once, unless it is too long to be given whole.
    let (mut passages, mut shown) = (Vec::new(), HashSet::new());
    let mut unshown_entries = HashSet::new();
    for place @ Place { log, block } in hits {
        let (path, text) = &logs[log];
        if shown.contains(&place) {
            continue;
        } else if passages.len() >= limit {
            unshown_entries.insert((log, index(place).entry_of(block).start));
            continue;
        }
        let (blocks, text) = excerpt(text, block)?;
        passages.push(Passage { path: (*path).clone(), line: index(place).line(blocks.start), text });
        shown.extend(blocks.map(|block| Place { log, block }));
    }
    Some(Passages { total: passages.len() + unshown_entries.len(), passages, problems })
}

/// The blocks that hold any of `words` as plain text, newest first. This finds signs, and parts of words.
fn containing(log: &impl Indexed, words: &str) -> Option<Vec<usize>> {
    let (words, mut found) = (words.to_lowercase(), Vec::new());
    for block in (0..log.index().blocks()).map(|age| log.index().by_age(age)) {
        let text = log.block(block)?.to_lowercase();
        found.extend(words.split(' ').any(|word| text.contains(word)).then_some(block));
    }
    Some(found)
}

/// The entry that holds `block`. Of a long one, it is the blocks around that one, under the entry's heading.
fn excerpt(log: &impl Indexed, block: usize) -> Option<(Range<usize>, String)> {
    let (index, mut entry) = (log.index(), log.index().entry_of(block));
    entry.start += usize::from(index.is_rule(entry.start) && entry.start < block);
    let (mut blocks, mut bytes) = (block..block + 1, log.block(block)?.len());
    while blocks != entry {
        let has_more_after = blocks.end - block > block - blocks.start + 1;
        let goes_back = blocks.start > entry.start && (blocks.end == entry.end || has_more_after);
        let next = if goes_back { blocks.start - 1 } else { blocks.end };
        bytes += log.block(next)?.len();
        if bytes > EXCERPT {
            break;
        }
        blocks = blocks.start.min(next)..blocks.end.max(next + 1);
    }
    let mut text = String::new();
    if blocks.start > entry.start {
        text.extend(index.is_heading(entry.start).then(|| log.block(entry.start)).flatten());
        text.push_str("…\n");
    }
    for block in blocks.clone() {
        text.push_str(log.block(block)?);
    }
    text.truncate(text.trim_end().len());
    text.extend((blocks.end < entry.end).then_some("\n…"));
    Some((blocks, text))
}
