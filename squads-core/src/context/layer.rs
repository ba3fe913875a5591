//! What the compiler is given.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LayerStatus;
use crate::error::Result;
use crate::parse::dates::End;
use crate::rank::{Indexed, IndexedText};

/// Text for a prompt, with a way to be cut.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Layer<'a> {
    /// Its heading in the prompt, and its name on the receipt.
    pub name: String,
    /// Its text.
    pub text: Cow<'a, str>,
    /// Whether it must be kept whole.
    #[serde(default)]
    pub pinned: bool,
    /// Which part of it survives a cut.
    #[serde(default)]
    pub keep: Keep,
    /// Whether it grows by itself. If so it first gets half of the room left, to spare the layers after it.
    #[serde(default)]
    pub grows: bool,
    /// Where the whole text can be found, for the marker at a cut.
    #[serde(default)]
    pub path: Option<String>,
    /// Layers with a higher one get their room first, wherever they stand. The default is 0.
    #[serde(default)]
    pub priority: i32,
    /// The most that it may take, even if it is pinned.
    #[serde(default)]
    pub max_tokens: Option<usize>,
    /// Whether it is left out rather than cut.
    #[serde(default)]
    pub whole: bool,
    /// Whether it goes without a heading.
    #[serde(default)]
    pub bare: bool,
}

/// Which part of a layer survives a cut.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// The start.
    #[default]
    Head,
    /// The end.
    Tail,
    /// The end that its dates say is newest, or the tail if they do not say.
    Newest,
    /// The blocks that best match the query, and then the newest. With no query it is `Newest`.
    Relevant,
}

impl<'a> Layer<'a> {
    /// A layer that keeps its head when it is cut.
    pub fn new(name: impl Into<String>, text: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.into(), text: text.into(), ..Self::default() }
    }

    /// Never cuts it.
    #[must_use]
    pub fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }

    /// Chooses which part survives a cut.
    #[must_use]
    pub fn keep(self, keep: Keep) -> Self {
        Self { keep, ..self }
    }

    /// Marks it as growing by itself.
    #[must_use]
    pub fn growing(self) -> Self {
        Self { grows: true, ..self }
    }

    /// Says where the whole text can be found.
    #[must_use]
    pub fn at_path(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// Gives it its room before the layers with a lower `priority`.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Keeps it within `tokens`.
    #[must_use]
    pub fn max_tokens(self, tokens: usize) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Leaves it out rather than cut it.
    #[must_use]
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    /// Gives it no heading.
    #[must_use]
    pub fn bare(self) -> Self {
        Self { bare: true, ..self }
    }

    /// Its text for the page. Counts add up only before a line that is not blank and does not start with `/`.
    pub(crate) fn body(&self) -> Cow<'_, str> {
        let indent = &self.text[..self.text.len() - self.text.trim_start().len()];
        match &self.text[indent.rfind(['\n', '\r']).map_or(0, |end| end + 1)..] {
            _ if !self.bare => Cow::Borrowed(&self.text),
            text if text.starts_with('/') => format!(" {text}").into(),
            text => text.into(),
        }
    }

    pub(crate) fn part(&self) -> Part<'_> {
        // Pinned text is placed before anything is matched.
        let is_first_to_match = self.pinned && self.keep == Keep::Relevant && self.max_tokens.is_some();
        let priority = if is_first_to_match { i32::MAX } else { self.priority };
        let class = match self {
            _ if is_first_to_match => Class::Ordinary,
            Self { pinned: true, .. } => Class::Pinned,
            Self { grows: true, whole: false, .. } => Class::Growing,
            _ => Class::Ordinary,
        };
        Part {
            name: &self.name,
            heading: self.name.as_str().into(),
            path: self.path.clone(),
            class,
            keep: self.keep,
            place: 0,
            terms: Terms { priority, cap: self.max_tokens, is_whole: self.whole, is_bare: self.bare },
            is_stable: false,
            content: Content::text(self.body()),
        }
    }
}

/// One file or text of a layer. Neighbours with the same name share that layer's room.
pub(crate) struct Part<'a> {
    pub name: &'a str,
    pub heading: Cow<'a, str>,
    pub path: Option<String>,
    pub class: Class,
    pub keep: Keep,
    /// Lower places come first on the page.
    pub place: u8,
    /// Whether it belongs to the system prompt.
    pub is_stable: bool,
    pub terms: Terms,
    pub content: Content<'a>,
}

/// What a [`Layer`] can ask for and a row of the table never does.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Terms {
    pub priority: i32,
    pub cap: Option<usize>,
    pub is_whole: bool,
    pub is_bare: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// Never cut.
    Pinned,
    /// May be cut, but the default limit makes room for it.
    Standing,
    Ordinary,
    /// Takes at most half of the room on the first walk.
    Growing,
    /// An agent's log. It grows, always keeps its newest entries, and shares a default limit with the others.
    Log,
    /// Old entries of the log before it. Only those that match are shown.
    Archive,
}

impl Class {
    pub fn grows(self) -> bool {
        matches!(self, Self::Growing | Self::Log | Self::Archive)
    }
}

pub(crate) enum Content<'a> {
    Present(Box<dyn Source + 'a>),
    /// Only listed on the receipt, with the reason.
    Absent(LayerStatus, Cow<'static, str>),
}

impl<'a> Content<'a> {
    pub fn text(text: Cow<'a, str>) -> Self {
        Self::Present(Box::new(text))
    }
}

/// Text that is read only as far as it is needed.
pub(crate) trait Source {
    /// The size of the whole, in bytes.
    fn size(&self) -> u64;

    /// About `bytes` from one end, or the whole if that is not much more.
    fn read(&self, end: End, bytes: usize) -> Result<Excerpt<'_>>;

    /// All of it, block by block. With `afresh`, no earlier look at a file is relied on.
    fn indexed(&self, afresh: bool) -> Result<Box<dyn Indexed + '_>>;
}

pub(crate) struct Excerpt<'a> {
    pub text: Cow<'a, str>,
    pub is_whole: bool,
    /// Whether it shows a merge that git left unfinished.
    pub has_conflict: bool,
}

impl Source for Cow<'_, str> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, end: End, bytes: usize) -> Result<Excerpt<'_>> {
        let text = match end {
            End::Head => &self[..self.floor_char_boundary(bytes)],
            End::Tail => &self[self.ceil_char_boundary(self.len().saturating_sub(bytes))..],
        };
        Ok(Excerpt { text: text.into(), is_whole: text.len() == self.len(), has_conflict: false })
    }

    fn indexed(&self, _afresh: bool) -> Result<Box<dyn Indexed + '_>> {
        Ok(Box::new(IndexedText::of(self)))
    }
}
