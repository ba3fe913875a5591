//! How much of each file the model of one step has seen, so that it replaces no text that it has not.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Some lines of one version of a file. It is journaled with the result of the call that showed or wrote them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SeenLines {
    pub path: PathBuf,
    pub hash: String,
    /// Counted from 0.
    pub lines: Range<usize>,
    pub all_lines: usize,
}

impl SeenLines {
    /// All of a file.
    pub fn of(path: &Path, bytes: &[u8], text: &str) -> Self {
        let all_lines = text.lines().count();
        Self { path: path.to_owned(), hash: hash(bytes), lines: 0..all_lines, all_lines }
    }
}

#[derive(Clone, Default)]
pub struct Seen {
    /// By file, the parts that were seen of the version that was seen last, each with the id of its call.
    parts: HashMap<PathBuf, Vec<(SeenLines, String)>>,
    /// Whether a result has had a placeholder for a secret, which the model may copy.
    pub has_met_a_placeholder: bool,
}

/// What the model knows of a file as it is now.
pub enum Knowledge {
    Whole,
    /// All before this line, counted from 1.
    UpTo(usize),
    EarlierVersion,
    Nothing,
}

impl Seen {
    pub fn add(&mut self, seen_lines: SeenLines, call: &str) {
        let parts = self.parts.entry(seen_lines.path.clone()).or_default();
        parts.retain(|(part, _)| part.hash == seen_lines.hash);
        parts.push((seen_lines, call.to_owned()));
        parts.sort_by_key(|(part, _)| part.lines.start);
    }

    /// For a call whose result has been cut from the conversation.
    pub fn forget(&mut self, call: &str) {
        self.parts.values_mut().for_each(|parts| parts.retain(|(_, id)| id != call));
    }

    pub fn of(&self, path: &Path, bytes: &[u8]) -> Knowledge {
        let Some(parts @ [(first, _), ..]) = self.parts.get(path).map(Vec::as_slice) else { return Knowledge::Nothing };
        let reach = |end: usize, part: &SeenLines| if part.lines.start <= end { end.max(part.lines.end) } else { end };
        match parts.iter().map(|(part, _)| part).fold(0, reach) {
            _ if first.hash != hash(bytes) => Knowledge::EarlierVersion,
            end if end < first.all_lines => Knowledge::UpTo(end + 1),
            _ => Knowledge::Whole,
        }
    }
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
