//! How much of each file the model of one step has seen, so that it replaces no text that it has not.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Some lines of one version of a file. It is journaled with the result of the call that showed or wrote them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sight {
    pub path: PathBuf,
    pub hash: String,
    /// Counted from 0.
    pub lines: Range<usize>,
    pub all_lines: usize,
}

impl Sight {
    /// All of a file.
    pub fn of(path: &Path, bytes: &[u8], text: &str) -> Self {
        let all_lines = text.lines().count();
        Self { path: path.to_owned(), hash: hash(bytes), lines: 0..all_lines, all_lines }
    }
}

/// By file, the parts that were seen of the version that was seen last.
#[derive(Clone, Default)]
pub struct Seen(HashMap<PathBuf, Vec<Sight>>);

/// What the model knows of a file as it is now.
pub enum Knowledge {
    Whole,
    /// All before this line, counted from 1.
    UpTo(usize),
    EarlierVersion,
    Nothing,
}

impl Seen {
    pub fn add(&mut self, sight: Sight) {
        let parts = self.0.entry(sight.path.clone()).or_default();
        parts.retain(|part| part.hash == sight.hash);
        parts.push(sight);
        parts.sort_by_key(|part| part.lines.start);
    }

    pub fn of(&self, path: &Path, bytes: &[u8]) -> Knowledge {
        let Some(parts @ [first, ..]) = self.0.get(path).map(Vec::as_slice) else { return Knowledge::Nothing };
        let reach = |end: usize, part: &Sight| if part.lines.start <= end { end.max(part.lines.end) } else { end };
        match parts.iter().fold(0, reach) {
            _ if first.hash != hash(bytes) => Knowledge::EarlierVersion,
            end if end < first.all_lines => Knowledge::UpTo(end + 1),
            _ => Knowledge::Whole,
        }
    }
}

fn hash(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}
