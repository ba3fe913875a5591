//! One part on its way into the prompt.

use super::cut::{self, Fitted, Frame, Section};
use super::receipt::CONFLICT;
use super::{Content, Excerpt, Keep, LayerReceipt, LayerStatus, Part, Source};
use crate::error::Result;
use crate::parse::dates::{End, newest_end};
use crate::tokens::Counter;

/// Few texts take more, so that one read is usually enough.
const BYTES_PER_TOKEN: usize = 6;
/// How much of each end of a log is searched for dates.
const DATED_STRETCH: usize = 32 << 10;

pub struct Slot<'a> {
    pub part: &'a Part<'a>,
    /// The end that is kept and what has been read from it, once the part has been opened.
    opened: Option<(End, Excerpt<'a>)>,
    pub status: LayerStatus,
    pub section: Section,
}

impl<'a> Slot<'a> {
    pub fn new(part: &'a Part<'a>) -> Self {
        let status = match &part.content {
            Content::Absent(status, _) => *status,
            Content::Present(source) if source.size() == 0 => LayerStatus::Missing,
            Content::Present(_) => LayerStatus::Dropped,
        };
        Self { part, opened: None, status, section: Section::default() }
    }

    /// Whether more room would put more of it on the page.
    pub fn wants_more(&self) -> bool {
        matches!(self.status, LayerStatus::Cut | LayerStatus::Dropped)
    }

    /// Gives its room back.
    pub fn clear(&mut self) {
        if matches!(self.status, LayerStatus::Kept | LayerStatus::Cut) {
            (self.status, self.section) = (LayerStatus::Dropped, Section::default());
        }
    }

    /// Puts as much of it on the page as fits in `room`.
    pub fn fill(&mut self, room: usize, slack: usize, counter: Counter<'_>) -> Result<()> {
        let Content::Present(source) = &self.part.content else { return Ok(()) };
        let mut bytes = room.saturating_mul(BYTES_PER_TOKEN).max(1024);
        let (end, mut excerpt) = self.opened.take().map_or_else(|| open(&**source, self.part.keep, bytes), Ok)?;
        let frame = Frame { heading: &self.part.heading, path: self.part.path.as_deref() };
        (self.status, self.section) = loop {
            if excerpt.is_whole && excerpt.text.trim_start().is_empty() {
                break (LayerStatus::Missing, Section::default());
            }
            match cut::fit(&excerpt, end, &frame, room, slack, counter) {
                Fitted::Whole(section) => break (LayerStatus::Kept, section),
                Fitted::Cut(section) => break (LayerStatus::Cut, section),
                Fitted::Nothing => break (LayerStatus::Dropped, Section::default()),
                Fitted::NeedsMore => {
                    excerpt = source.read(end, bytes)?;
                    bytes = bytes.saturating_mul(3);
                }
            }
        };
        self.opened = Some((end, excerpt));
        Ok(())
    }

    pub fn receipt(&self, tokens: usize) -> LayerReceipt {
        let (bytes, absent_because) = match &self.part.content {
            Content::Present(source) => (source.size(), None),
            Content::Absent(_, reason) => (0, Some(&**reason)),
        };
        let reason = absent_because.unwrap_or(match (self.status, self.part.keep, self.opened.as_ref()) {
            (LayerStatus::Kept, ..) if self.part.class == super::Class::Pinned => "pinned",
            (LayerStatus::Kept, ..) => "it fits",
            (LayerStatus::Cut, Keep::Newest | Keep::Relevant, Some((End::Head, _))) => {
                "kept the newest entries, at the top"
            }
            (LayerStatus::Cut, Keep::Newest | Keep::Relevant, _) => "kept the last entries",
            (LayerStatus::Cut, Keep::Head, _) => "kept the start",
            (LayerStatus::Cut, Keep::Tail, _) => "kept the end",
            (LayerStatus::Dropped, ..) => "the layers above it took the room",
            (LayerStatus::Missing | LayerStatus::NotForRole, ..) => "it is empty",
        });
        let (name, path) = (self.part.name.to_owned(), self.part.path.clone());
        let has_conflict = tokens > 0 && self.opened.as_ref().is_some_and(|(_, excerpt)| excerpt.has_conflict);
        let reason = [reason, if has_conflict { CONFLICT } else { "" }].concat();
        LayerReceipt { name, path, status: self.status, tokens, bytes, reason }
    }
}

fn open(source: &dyn Source, keep: Keep, bytes: usize) -> Result<(End, Excerpt<'_>)> {
    match keep {
        Keep::Head => Ok((End::Head, source.read(End::Head, bytes)?)),
        Keep::Tail => Ok((End::Tail, source.read(End::Tail, bytes)?)),
        Keep::Newest | Keep::Relevant => {
            let head = source.read(End::Head, DATED_STRETCH)?;
            if head.is_whole {
                return Ok((newest_end(&head.text, &head.text), head));
            }
            let tail = source.read(End::Tail, DATED_STRETCH)?;
            let end = newest_end(&head.text, &tail.text);
            Ok((end, if end == End::Head { head } else { tail }))
        }
    }
}
