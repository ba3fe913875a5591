//! Chooses what leaves a conversation that is too long, whatever form its messages have.
//!
//! A *round* is what the model says at once, with the results of its calls. It stays or goes whole. An *exchange* is a
//! message of the user's and the rounds that follow. One that stays in part keeps those words and its last round, so
//! no answer is left without its question and the speakers still take turns.

use super::{Keep, Layer, fit};
use crate::error::Result;
use crate::provider::Speaker;

/// What a chat template adds to each message, generously.
pub const MESSAGE_TOKENS: usize = 16;
/// Vendors add their own instructions to a request that offers tools.
pub const TOOLS_PREAMBLE_TOKENS: usize = 600;

/// What the choice needs to know of a message.
#[derive(Debug, Clone, Copy)]
pub struct MessageSize {
    /// Nobody for one that always stays, such as a system message.
    pub speaker: Option<Speaker>,
    pub tokens: usize,
}

/// How many tokens a cut is to free.
#[derive(Debug, Clone, Copy)]
pub struct Goal {
    /// Without these, the request does not fit.
    pub needed: usize,
    /// With these, it has room to grow.
    pub wanted: usize,
    /// The user's first exchange sets the task. If what stays of it takes no more than this, it goes only where that is needed.
    pub task_room: usize,
}

/// The places of the messages that go, rising. The oldest go first, and the user's last words and the last round never.
pub fn to_drop(messages: &[MessageSize], Goal { needed, wanted, task_room }: Goal) -> Vec<usize> {
    let size = |group: &[usize]| group.iter().map(|at| messages[*at].tokens).sum::<usize>();
    let speaker = |at: &usize| messages[*at].speaker.unwrap_or_default();
    let places = Vec::from_iter((0..messages.len()).filter(|at| messages[*at].speaker.is_some()));
    let exchanges = Vec::from_iter(places.chunk_by(|_, next| speaker(next) != Speaker::User));
    let first_request = exchanges.iter().position(|exchange| speaker(&exchange[0]) == Speaker::User);
    let (mut groups, mut task) = (Vec::new(), None);
    for (index, exchange) in exchanges.iter().enumerate() {
        let (words, rest) = exchange.split_at(usize::from(speaker(&exchange[0]) == Speaker::User));
        let rounds = rest.chunk_by(|a, b| speaker(a) == Speaker::Assistant || speaker(b) == Speaker::Tool);
        let mut rounds = Vec::from_iter(rounds.map(<[usize]>::to_vec));
        let ends = [words, &rounds.pop().unwrap_or_default()].concat();
        groups.extend(rounds);
        match index {
            _ if index + 1 == exchanges.len() => {}
            _ if Some(index) == first_request && size(&ends) <= task_room => task = Some(ends),
            _ => groups.push(ends),
        }
    }
    let (mut dropped, mut freed) = (Vec::new(), 0);
    for group in groups {
        if freed >= wanted.max(needed) {
            break;
        }
        freed += size(&group);
        dropped.extend(group);
    }
    dropped.extend(task.filter(|_| freed < needed).into_iter().flatten());
    dropped.sort_unstable();
    dropped
}

/// The highest cap under which texts of these `sizes` take no more than `room` together. The short ones stay whole.
pub fn fair_cap(sizes: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_unstable();
    for (size, left) in sizes.iter().zip((1..=sizes.len()).rev()) {
        if *size > room / left {
            return room / left;
        }
        room -= size;
    }
    usize::MAX
}

/// One end of a long `text` in `limit` tokens of `model`, marked as such.
pub fn end_of(text: &str, keep: Keep, limit: usize, model: &str) -> Result<String> {
    let cut = fit(&[Layer::new("Part of the output", text).keep(keep)], limit, model)?.text;
    Ok(if cut.is_empty() { "[cut]".to_owned() } else { cut })
}

/// The same for both its ends. A program's first error and its summary lie there.
pub fn both_ends(text: &str, limit: usize, model: &str) -> Result<String> {
    Ok(end_of(text, Keep::Head, limit / 2, model)? + &end_of(text, Keep::Tail, limit / 2, model)?)
}
