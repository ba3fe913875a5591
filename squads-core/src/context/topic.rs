//! What a prompt is about, which is what its logs and the wiki are searched for.

use std::cell::OnceCell;

use super::{Content, Part};
use crate::parse::dates::End;
use crate::parse::markdown;
use crate::rank::Query;

/// So much of each file's start says what it is about.
const BYTES_OF_A_FILE: usize = 4 << 10;

#[derive(Debug, Clone, Copy, Default)]
pub struct Topic<'a> {
    pub words: &'a str,
    /// The layers whose files count too, less their items that are ticked off.
    pub layers: &'a [&'a str],
}

impl Topic<'_> {
    /// All its words, where its layers are among `parts`.
    pub fn text(&self, parts: &[Part<'_>]) -> String {
        let mut words = self.words.to_owned();
        for part in parts.iter().filter(|part| part.path.is_some() && self.layers.contains(&part.name)) {
            // A file that cannot be read is reported when its own layer is filled.
            if let Content::Present(source) = &part.content
                && let Ok(start) = source.read(End::Head, BYTES_OF_A_FILE)
            {
                let is_open = |line: &markdown::Line<'_>| line.item().is_none_or(|item| item.checked != Some(true));
                let lines = markdown::lines(&start.text, 1).into_iter().filter(is_open);
                words.extend(lines.flat_map(|line| ["\n", line.text]));
            }
        }
        words
    }
}

/// A topic as a query. Most prompts fit without one, and read nothing for it.
pub struct LazyQuery<'a> {
    topic: Topic<'a>,
    parts: &'a [Part<'a>],
    query: OnceCell<Query>,
}

impl<'a> LazyQuery<'a> {
    pub fn new(topic: Topic<'a>, parts: &'a [Part<'a>]) -> Self {
        Self { topic, parts, query: OnceCell::new() }
    }

    pub fn get(&self) -> &Query {
        self.query.get_or_init(|| Query::new(&self.topic.text(self.parts)))
    }

    /// The query, if it was ever needed.
    pub fn used(&self) -> Option<Query> {
        self.query.get().cloned()
    }
}
