//! Shares the limit out among the layers.
//!
//! Pinned layers come first. A walk down the ranks then gives each layer what it needs until the
//! room is gone, except that a growing layer gets at most half. A second walk hands out the rest.

use std::cmp::Reverse;

use super::recall::Recaller;
use super::slot::Slot;
use super::topic::LazyQuery;
use super::{Class, Context, Keep, LayerStatus, Part, Topic};
use crate::error::{Error, ErrorCode, Result};
use crate::tokens::Counter;

/// A growing layer may take this many tokens even where that is more than half.
const GROWING_FLOOR: usize = 1_000;
/// State, feedback and learnings.
const LOG_LAYERS: usize = 3;
/// A cut may leave a twenty-fifth of the limit unused, or this many tokens, to end at a block or a line.
const LEAST_SLACK: usize = 80;

/// The bound on a whole prompt, in tokens of the model.
#[derive(Debug, Clone, Copy)]
pub enum Limit {
    Exactly(usize),
    /// The pinned and standing text plus `allowance`, up to `ceiling`.
    Standing {
        allowance: usize,
        ceiling: usize,
    },
}

/// Fits `parts`, given in the order they are kept. An agent's logs take at most `logs` together.
pub fn compile(
    parts: Vec<Part<'_>>,
    limit: Limit,
    logs: Option<usize>,
    topic: Topic<'_>,
    model: &str,
    counter: Counter<'_>,
) -> Result<Context> {
    let tokenizer = counter.tokenizer;
    let mut slots: Vec<Slot<'_>> = parts.iter().map(Slot::new).collect();
    let pinned = fill_class(&mut slots, Class::Pinned, usize::MAX, counter)?;
    if let Some(slot) = slots.iter().find(|it| it.part.class == Class::Pinned && it.status == LayerStatus::Dropped) {
        return Err(Error::usage(format!("the pinned layer `{}` does not fit its own limit", slot.part.name))
            .with_hint("raise its `max_tokens`"));
    }
    let max_tokens = match limit {
        Limit::Exactly(tokens) => tokens,
        Limit::Standing { allowance, ceiling } => {
            let standing = fill_class(&mut slots, Class::Standing, tokenizer.unscale(ceiling), counter)?;
            (tokenizer.scale(pinned + standing) + allowance).min(ceiling)
        }
    };
    let room = tokenizer
        .unscale(max_tokens)
        .checked_sub(pinned)
        .ok_or_else(|| too_small(&slots, max_tokens, limit, counter))?;

    let slack = tokenizer.unscale((max_tokens / 25).max(LEAST_SLACK));
    let mut unpinned: Vec<&mut Slot<'_>> = slots.iter_mut().filter(|slot| slot.part.class != Class::Pinned).collect();
    unpinned.sort_by_key(|slot| Reverse(slot.part.terms.priority));
    let query = LazyQuery::new(topic, &parts);
    let (floor, log_room) = (tokenizer.unscale(GROWING_FLOOR), logs.map(|tokens| tokenizer.unscale(tokens)));
    Sharing { counter, slack, floor, log_room, query: Some(&query) }.share(&mut unpinned, room, is_one_layer)?;
    unpinned.into_iter().try_for_each(|slot| slot.check_cap(counter))?;
    Ok(Context { query: query.used(), ..assemble(&slots, max_tokens, model, counter) })
}

fn is_one_layer(a: &Part<'_>, b: &Part<'_>) -> bool {
    a.name == b.name && [a, b].iter().all(|part| part.terms.cap.is_none() && !part.terms.is_whole)
}

fn fill_class(slots: &mut [Slot<'_>], class: Class, room: usize, counter: Counter<'_>) -> Result<usize> {
    let mut used = 0;
    for slot in slots.iter_mut().filter(|slot| slot.part.class == class) {
        slot.fill(room - used, LEAST_SLACK, counter)?;
        used += slot.section.tokens;
    }
    Ok(used)
}

#[derive(Clone, Copy)]
struct Sharing<'a> {
    counter: Counter<'a>,
    slack: usize,
    /// What a growing layer may take even where that is more than half.
    floor: usize,
    /// The most that an agent's logs take together.
    log_room: Option<usize>,
    /// Without one, every cut is by position.
    query: Option<&'a LazyQuery<'a>>,
}

impl Sharing<'_> {
    /// Shares `room` among the runs of slots that go `together`.
    fn share(
        &self,
        slots: &mut [&mut Slot<'_>],
        mut room: usize,
        together: fn(&Part<'_>, &Part<'_>) -> bool,
    ) -> Result<()> {
        slots.iter_mut().for_each(|slot| slot.clear());
        let mut log_room = self.log_room.unwrap_or(usize::MAX);
        for is_first_walk in [true, false] {
            let mut layers: Vec<_> =
                slots.chunk_by_mut(|a, b| together(a.part, b.part)).filter(|it| wants_more(it)).collect();
            let mut rivals = layers.len().saturating_sub(1);
            for layer in &mut layers {
                let class = layer[0].part.class;
                let logged = |layer: &[&mut Slot<'_>]| if class == Class::Log { tokens(layer) } else { 0 };
                (room, log_room) = (room + tokens(layer), log_room + logged(layer));
                // With nobody to leave room for, one walk gives what two would.
                let is_held_back = is_first_walk && class.grows() && rivals > 0;
                let most = if class == Class::Log { room.min(log_room) } else { room };
                let allowed = if is_held_back { most.min(self.floor_of(class, 1).max(most / 2)) } else { most };
                self.fill(layer, allowed)?;
                if allowed == room && wants_more(layer) {
                    return Ok(());
                }
                (room, log_room) = (room - tokens(layer), log_room - logged(layer));
                rivals = rivals.saturating_sub(usize::from(!wants_more(layer)));
            }
        }
        Ok(())
    }

    /// The floor for each of a layer's `files`. Where logs have a room of their own, it leaves some to all of them.
    fn floor_of(&self, class: Class, files: usize) -> usize {
        let share = self.log_room.filter(|_| class == Class::Log).map(|room| room / (LOG_LAYERS * files));
        share.map_or(self.floor, |share| share.min(self.floor))
    }

    fn fill(&self, layer: &mut [&mut Slot<'_>], room: usize) -> Result<()> {
        let mut within = Self { floor: self.floor_of(layer[0].part.class, layer.len()), log_room: None, ..*self };
        let cap = layer[0].cap_within(room, self.counter);
        if layer.iter().all(|slot| slot.part.keep == Keep::Relevant && !slot.part.terms.is_whole)
            && let Some(query) = within.query.take()
            && (Recaller { query, counter: self.counter }).fill(layer, cap.unwrap_or(room))?
        {
            layer[0].close_at(cap);
            return Ok(());
        }
        match layer {
            [slot] => slot.fill(room, self.slack, self.counter),
            // The files of one layer share its room by the same rule.
            files => within.share(files, room, |_, _| false),
        }
    }
}

fn wants_more(layer: &[&mut Slot<'_>]) -> bool {
    layer.iter().any(|slot| slot.wants_more())
}

fn tokens(layer: &[&mut Slot<'_>]) -> usize {
    layer.iter().map(|slot| slot.section.tokens).sum()
}

fn assemble(slots: &[Slot<'_>], max_tokens: usize, model: &str, counter: Counter<'_>) -> Context {
    let tokenizer = counter.tokenizer;
    // Scaling the running total, not each layer, keeps the receipt's sum equal to the whole.
    let mut count = 0;
    let receipts = slots.iter().map(|slot| {
        let before = tokenizer.scale(count);
        count += slot.section.tokens;
        slot.receipt(tokenizer.scale(count) - before)
    });
    let layers = receipts.collect();

    let mut page: Vec<&Slot<'_>> = slots.iter().collect();
    page.sort_by_key(|slot| slot.part.place);
    Context {
        text: page.iter().map(|slot| slot.section.text.as_str()).collect::<Vec<_>>().concat(),
        query: None,
        tokens: tokenizer.scale(count),
        max_tokens,
        model: model.to_owned(),
        tokenizer: tokenizer.name().to_owned(),
        exact: tokenizer.is_exact(),
        layers,
        stable_bytes: page.iter().take_while(|slot| slot.part.is_stable).map(|slot| slot.section.text.len()).sum(),
    }
}

fn too_small(slots: &[Slot<'_>], max_tokens: usize, limit: Limit, counter: Counter<'_>) -> Error {
    let pinned = || slots.iter().filter(|slot| slot.part.class == Class::Pinned && slot.section.tokens > 0);
    let size = |slot: &Slot<'_>| format!("{} {}", slot.part.name, counter.tokenizer.scale(slot.section.tokens));
    let sizes = pinned().map(size).collect::<Vec<_>>().join(", ");
    let needed = counter.tokenizer.scale(pinned().map(|slot| slot.section.tokens).sum());
    let hint = match limit {
        Limit::Exactly(_) => format!("raise the limit to at least {needed}, or shorten these layers"),
        Limit::Standing { .. } => "shorten these layers, or use a model with a larger window".to_owned(),
    };
    Error::usage(format!("the pinned layers take {needed} tokens, over the limit of {max_tokens}: {sizes}"))
        .with_code(ErrorCode::TooLong)
        .with_hint(hint)
}
