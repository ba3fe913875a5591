//! One part on its way into the prompt.

use super::cut::{self, Fitted, Frame, Section};
use super::receipt::{CONFLICT, OUTRANKED, UNMATCHED};
use super::{BlockReason, Class, Content, Excerpt, Keep, LayerReceipt, LayerStatus, Part, Source, TakenBlock};
use crate::error::{Error, Result};
use crate::parse::dates::{End, newest_end};
use crate::tokens::Counter;

/// Few texts take more, so that one read is usually enough.
const BYTES_PER_TOKEN: usize = 6;
/// How much of each end of a log is searched for dates.
const DATED_STRETCH: usize = 32 << 10;
const OVER_ITS_CAP: &str = "it is longer than its own limit";

pub struct Slot<'a> {
    pub part: &'a Part<'a>,
    /// The end that is kept and what has been read from it, once the part has been opened.
    opened: Option<(End, Excerpt<'a>)>,
    pub status: LayerStatus,
    pub section: Section,
    /// Set if its blocks were chosen by a query.
    recalled: Option<Recalled>,
    /// Why they could not be.
    unsearchable: Option<String>,
    /// Why more room would not help, though it is not whole.
    closed_because: Option<&'static str>,
}

/// What a query took from a part.
#[derive(Default)]
pub struct Recalled {
    pub blocks: Vec<TakenBlock>,
    pub has_conflict: bool,
    /// Whether a match in its layer was left out for lack of room.
    pub lacked_room: bool,
}

impl<'a> Slot<'a> {
    pub fn new(part: &'a Part<'a>) -> Self {
        let status = match &part.content {
            Content::Absent(status, _) => *status,
            Content::Present(source) if source.size() == 0 => LayerStatus::Missing,
            Content::Present(_) => LayerStatus::Dropped,
        };
        Self {
            part,
            opened: None,
            status,
            section: Section::default(),
            recalled: None,
            unsearchable: None,
            closed_because: None,
        }
    }

    /// Whether more room would put more of it on the page.
    pub fn wants_more(&self) -> bool {
        let is_done = self.part.class == Class::Archive && self.recalled.as_ref().is_some_and(|it| !it.lacked_room);
        matches!(self.status, LayerStatus::Cut | LayerStatus::Dropped) && !is_done && self.closed_because.is_none()
    }

    pub fn source(&self) -> Option<&'a (dyn Source + 'a)> {
        if let Content::Present(source) = &self.part.content { Some(&**source) } else { None }
    }

    pub fn size(&self) -> u64 {
        self.source().map_or(0, Source::size)
    }

    pub fn frame(&self) -> Frame<'a> {
        Frame { heading: (!self.part.terms.is_bare).then_some(&self.part.heading), path: self.part.path.as_deref() }
    }

    /// Gives its room back.
    pub fn clear(&mut self) {
        (self.recalled, self.closed_because) = (None, None);
        if matches!(self.status, LayerStatus::Kept | LayerStatus::Cut) {
            (self.status, self.section) = (LayerStatus::Dropped, Section::default());
        }
    }

    /// Puts as much of it on the page as `room` and its own terms allow.
    pub fn fill(&mut self, room: usize, slack: usize, counter: Counter<'_>) -> Result<()> {
        let cap = self.cap_within(room, counter);
        let slack = (!self.part.terms.is_whole).then(|| cap.map_or(slack, |cap| slack.min(cap / 4)));
        self.fill_by_position(cap.unwrap_or(room), slack, counter)?;
        // With no heading, a cut within the first line's indent would start the section with a blank line.
        if self.section.text.lines().next().is_some_and(|line| line.trim().is_empty()) {
            self.clear();
        }
        self.close_at(cap);
        Ok(())
    }

    /// Its own limit, if that and not `room` bounds it.
    pub fn cap_within(&self, room: usize, counter: Counter<'_>) -> Option<usize> {
        self.part.terms.cap.map(|cap| counter.tokenizer.unscale(cap)).filter(|cap| *cap <= room)
    }

    /// Asks for no more room if its own terms are what left some of it out.
    pub fn close_at(&mut self, cap: Option<usize>) {
        self.closed_because = match self.status {
            LayerStatus::Dropped if self.part.terms.is_whole => Some("it does not fit whole"),
            LayerStatus::Cut | LayerStatus::Dropped => cap.map(|_| OVER_ITS_CAP),
            _ => None,
        };
    }

    /// Gives its own limit as the reason if it was dropped whole and no room would have helped.
    pub fn check_cap(&mut self, counter: Counter<'_>) -> Result<()> {
        let is_dropped_whole = self.part.terms.is_whole && self.status == LayerStatus::Dropped;
        if let Some(cap) = self.cap_within(usize::MAX, counter).filter(|_| is_dropped_whole) {
            let mut alone = Self::new(self.part);
            alone.fill_whole(cap, counter)?;
            if alone.status == LayerStatus::Dropped {
                self.closed_because = Some(OVER_ITS_CAP);
            }
        }
        Ok(())
    }

    /// Puts all of it on the page if that fits in `room`, and else nothing.
    pub fn fill_whole(&mut self, room: usize, counter: Counter<'_>) -> Result<()> {
        self.fill_by_position(room, None, counter)
    }

    /// Puts blocks that a query chose on the page.
    pub fn show(&mut self, section: Section, recalled: Recalled) {
        self.status = if recalled.blocks.is_empty() { LayerStatus::Dropped } else { LayerStatus::Cut };
        (self.section, self.recalled) = (section, Some(recalled));
    }

    /// Notes for the receipt why no query could choose its blocks.
    pub fn cannot_search(&mut self, problem: &Error) {
        let line = problem.line().map(|line| format!(" (line {line})")).unwrap_or_default();
        self.unsearchable = Some(format!("; it was not searched, since {}{line}", problem.message()));
        self.recalled = Some(Recalled::default());
    }

    fn fill_by_position(&mut self, room: usize, slack: Option<usize>, counter: Counter<'_>) -> Result<()> {
        self.recalled = (self.part.class == Class::Archive).then(Recalled::default);
        let Some(source) = self.source().filter(|_| self.recalled.is_none()) else { return Ok(()) };
        let mut bytes = room.saturating_mul(BYTES_PER_TOKEN).max(1024);
        let (end, mut excerpt) = self.opened.take().map_or_else(|| open(source, self.part.keep, bytes), Ok)?;
        let frame = self.frame();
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
        let blocks = self.recalled.as_ref().map(|it| it.blocks.clone()).unwrap_or_default();
        let has = |reason| blocks.iter().any(|block| block.reason == reason);
        let given = absent_because.or(self.closed_because);
        let reason = given.unwrap_or(match (self.status, self.part.keep, self.opened.as_ref()) {
            (LayerStatus::Kept, ..) if self.part.class == Class::Pinned => "pinned",
            (LayerStatus::Kept, ..) => "it fits",
            (LayerStatus::Cut, ..) if has(BlockReason::Matches) || has(BlockReason::Near) => {
                match has(BlockReason::Newest) {
                    true => "kept the newest entries, and the blocks that match best",
                    false => "kept the blocks that match best",
                }
            }
            (LayerStatus::Cut, ..) if has(BlockReason::Newest) => "kept the newest entries",
            (LayerStatus::Dropped, ..) if !self.wants_more() => UNMATCHED,
            (LayerStatus::Dropped, ..) if self.recalled.is_some() => OUTRANKED,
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
        let in_excerpt = || self.opened.as_ref().is_some_and(|(_, excerpt)| excerpt.has_conflict);
        let has_conflict = tokens > 0 && self.recalled.as_ref().map_or_else(in_excerpt, |it| it.has_conflict);
        let unsearchable = self.unsearchable.as_deref().unwrap_or_default();
        let reason = [reason, unsearchable, if has_conflict { CONFLICT } else { "" }].concat();
        LayerReceipt { name, path, status: self.status, tokens, bytes, reason, blocks }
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
