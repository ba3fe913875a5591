//! Fills a layer with the blocks that best match a query.
//!
//! The files of the layer, archives included, are ranked as one. An agent's logs first get their newest
//! blocks. Then come the blocks with a rare word of the query, then all matches, best first, and any room that is left
//! goes to the newest again.

use super::cut::Section;
use super::selection::Selection;
use super::slot::{Recalled, Slot};
use super::topic::LazyQuery;
use super::{BlockReason, Class, LayerStatus};
use crate::error::{Error, Result};
use crate::rank::{Indexed, Place, Ranking};
use crate::tokens::Counter;

/// The newest entries of an agent's logs get one in so many of the layer's tokens.
const NEWEST_SHARE: usize = 5;
/// The blocks with a rare word of the query get up to one in so many of the rest.
const RARE_SHARE: usize = 3;
/// A log stays whole only if that leaves one in so many for the matches in its archives.
const ARCHIVE_SHARE: usize = 4;
/// So many blocks may prove too long for the room that is left, before it is given up.
const MOST_MISSES: usize = 12;
/// A larger file is not indexed.
const LARGEST_LOG: u64 = 256 << 20;
/// Text with fewer bytes to a token of room, or with fewer words, may fit whole.
const BYTES_PER_TOKEN: u64 = 6;
const WORDS_PER_TOKEN: u64 = 3;

pub struct Recaller<'a> {
    pub query: &'a LazyQuery<'a>,
    pub counter: Counter<'a>,
}

type Log<'a> = Box<dyn Indexed + 'a>;

impl Recaller<'_> {
    /// Fills `layer` within `room`. The answer is `false` if nothing can be matched, and it is to be cut by position.
    pub fn fill(&self, layer: &mut [&mut Slot<'_>], room: usize) -> Result<bool> {
        for afresh in [false, true] {
            layer.iter_mut().for_each(|slot| slot.clear());
            if let Some(is_filled) = self.try_fill(layer, room, afresh)? {
                return Ok(is_filled);
            }
        }
        Ok(false)
    }

    /// Answers nothing if a file has changed since it was indexed.
    fn try_fill(&self, layer: &mut [&mut Slot<'_>], room: usize, afresh: bool) -> Result<Option<bool>> {
        let spared = if self.has_archived_match(layer, afresh) { room / ARCHIVE_SHARE } else { 0 };
        let room = room - self.keep_whole(layer, room - spared, afresh)?;
        let is_all_whole = layer.iter().all(|slot| slot.status != LayerStatus::Dropped);
        if is_all_whole || self.query.get().is_empty() {
            return Ok(Some(is_all_whole));
        }
        let (mut slots, mut logs) = (Vec::new(), Vec::new());
        for slot in layer.iter_mut().filter(|slot| slot.status == LayerStatus::Dropped) {
            match indexed(slot, afresh) {
                Ok(log) => {
                    logs.push(log);
                    slots.push(&mut **slot);
                }
                Err(problem) => {
                    slot.cannot_search(&problem);
                    if slot.part.class != Class::Archive {
                        return Ok(Some(false));
                    }
                }
            }
        }
        let selections = slots.iter().zip(&logs).map(|(slot, log)| Selection::new(&**log, &slot.frame(), self.counter));
        let mut choice = Choice { logs: selections.collect(), room, order: Vec::new() };
        let ranking = Ranking::new(self.query.get(), logs.iter().map(|log| log.index()));
        let live: Vec<usize> = (0..slots.len()).filter(|log| slots[*log].part.class != Class::Archive).collect();
        let mut matches = ranking.best_first().peekable();
        if matches.peek().is_none() && !live.is_empty() {
            return Ok(Some(false));
        }
        let newest = if slots.iter().any(|slot| slot.part.class == Class::Log) { room / NEWEST_SHARE } else { 0 };
        let Some(has_every_match) = choice.make(&live, newest, &ranking, matches) else {
            return Ok(None);
        };
        let sections = choice.sections(room);
        if choice.order.is_empty() && !live.is_empty() {
            return Ok(Some(false));
        }
        for ((slot, selection), section) in slots.into_iter().zip(&choice.logs).zip(sections) {
            let has_conflict = selection.index().has_conflict();
            slot.show(section, Recalled { blocks: selection.receipt(), has_conflict, lacked_room: !has_every_match });
        }
        Ok(Some(true))
    }

    fn has_archived_match(&self, layer: &[&mut Slot<'_>], afresh: bool) -> bool {
        let archives = layer.iter().filter(|slot| slot.part.class == Class::Archive && !self.query.get().is_empty());
        let mut logs = archives.filter_map(|slot| indexed(slot, afresh).ok());
        logs.any(|log| log.index().has_any_of(self.query.get()))
    }

    /// Keeps all files but archives whole if they fit, and else those that are small. Gives the tokens that they take.
    fn keep_whole(&self, layer: &mut [&mut Slot<'_>], room: usize, afresh: bool) -> Result<usize> {
        let is_live = |slot: &&mut &mut Slot<'_>| slot.part.class != Class::Archive && slot.wants_more();
        let mut live: Vec<_> = layer.iter_mut().filter(is_live).collect();
        let whole = |slot: &mut Slot<'_>, room: usize| -> Result<Option<usize>> {
            let limit = |per_token: u64| per_token.saturating_mul(room as u64);
            let may_fit = slot.size() <= limit(BYTES_PER_TOKEN)
                || !self.query.get().is_empty()
                    && indexed(slot, afresh).is_ok_and(|log| log.index().words <= limit(WORDS_PER_TOKEN));
            if may_fit {
                slot.fill_whole(room, self.counter)?;
            }
            Ok((!slot.wants_more()).then_some(slot.section.tokens))
        };
        let mut left = Some(room);
        for slot in &mut live {
            let Some(room) = left else { break };
            left = whole(slot, room)?.map(|tokens| room - tokens);
        }
        if let Some(left) = left {
            return Ok(room - left);
        }
        let (share, mut used) = (room / (2 * live.len()), 0);
        for slot in live {
            slot.clear();
            used += whole(slot, share)?.unwrap_or(0);
        }
        Ok(used)
    }
}

fn indexed<'a>(slot: &Slot<'a>, afresh: bool) -> Result<Log<'a>> {
    match slot.source() {
        Some(source) if source.size() <= LARGEST_LOG => source.indexed(afresh),
        _ => Err(Error::file(format!("it is over {} MB", LARGEST_LOG >> 20))),
    }
}

/// The blocks that have been taken from the files of a layer.
struct Choice<'a> {
    logs: Vec<Selection<'a>>,
    /// About how much is left.
    room: usize,
    /// The log of each block, in the order they were taken.
    order: Vec<usize>,
}

impl Choice<'_> {
    /// Says whether every match was taken. Like the methods below, it answers nothing if a log has changed.
    fn make(
        &mut self,
        live: &[usize],
        newest: usize,
        ranking: &Ranking<'_>,
        matches: impl Iterator<Item = Place>,
    ) -> Option<bool> {
        let reason = |place| if ranking.has_word(place) { BlockReason::Matches } else { BlockReason::Near };
        self.take_newest(live, newest)?;
        let reserved = self.room - self.room / RARE_SHARE;
        for place in ranking.rarest_first() {
            if !self.take(place, reason(place), self.room - reserved)? {
                break;
            }
        }
        let mut misses = 0;
        for place in matches {
            misses += usize::from(!self.take(place, reason(place), self.room)?);
            if misses == MOST_MISSES {
                break;
            }
        }
        self.take_newest(live, self.room)?;
        Some(misses == 0)
    }

    /// Gives each log an equal part of `tokens`, and what those before it have left.
    fn take_newest(&mut self, logs: &[usize], tokens: usize) -> Option<()> {
        let reserved = self.room - tokens;
        for (&log, waiting) in logs.iter().zip((1..=logs.len()).rev()) {
            let (index, floor) = (self.logs[log].index(), self.room - (self.room - reserved) / waiting);
            for block in (0..index.blocks()).map(|age| index.by_age(age)) {
                let is_wanted = index.stands_alone(block) || index.is_rule(block);
                if is_wanted && !self.take(Place { log, block }, BlockReason::Newest, self.room - floor)? {
                    break;
                }
            }
        }
        Some(())
    }

    /// Takes a block if that costs no more than `most`, and says whether it is now on the page.
    fn take(&mut self, Place { log, block }: Place, reason: BlockReason, most: usize) -> Option<bool> {
        let selection = &mut self.logs[log];
        if selection.has(block) {
            return Some(true);
        }
        let (before, tokens) = (selection.blocks(), selection.take(block, reason, most)?);
        self.order.extend(std::iter::repeat_n(log, selection.blocks() - before));
        self.room -= if selection.has(block) { tokens } else { 0 };
        Some(selection.has(block))
    }

    /// The page of each log. Where their exact count is over `room`, the blocks that were taken last go.
    fn sections(&mut self, room: usize) -> Vec<Section> {
        let mut sections: Vec<Section> = self.logs.iter().map(Selection::section).collect();
        loop {
            let Some(mut excess) = sections.iter().map(|it| it.tokens).sum::<usize>().checked_sub(room + 1) else {
                return sections;
            };
            let mut changed = Vec::new();
            while let Some(log) = self.order.pop() {
                let freed = self.logs[log].give_up();
                changed.push(log);
                let heads_nothing = self.order.last().is_some_and(|last| self.logs[*last].ends_with_heading());
                if freed > excess && !heads_nothing {
                    break;
                }
                excess = excess.saturating_sub(freed);
            }
            changed.sort_unstable();
            changed.dedup();
            changed.into_iter().for_each(|log| sections[log] = self.logs[log].section());
        }
    }
}
