//! The inbox as plain text, for a terminal, a chat and a prompt.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::{InboxCost, InboxItem, InboxKind, InboxView};
use crate::model::Money;

/// How many items of each of the three lists are shown.
pub type Lengths = [usize; 3];

pub const USUAL_LENGTHS: Lengths = [10, 8, 8];
const FILES_SHOWN: usize = 3;
const SQUADS_SHOWN: usize = 3;

pub fn account(view: &InboxView, lengths: Lengths) -> String {
    let InboxView { needs_you, produced, outside, cost, since, autopilot, .. } = view;
    let needs = section("Needs you", needs_you, lengths[0], "\n\n", |item| for_deciding(item, *since));
    let can_dismiss = needs_you.iter().take(lengths[0]).any(|item| item.approval.is_none());
    let parts = [
        needs.or(Some("Nothing needs you.".to_owned())),
        can_dismiss.then(|| "`squads inbox dismiss ID` takes an item off this list.".to_owned()),
        section("Produced", produced, lengths[1], "\n", for_reading),
        section("Done outside", outside, lengths[2], "\n", for_reading),
        Some(format!(
            "Cost in the last {}: {}.\n{} autopilot is running.",
            period(*since),
            spending(cost),
            if *autopilot { "An" } else { "No" }
        )),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

/// The fullest account of at most `longest` bytes, or else the shortest. What needs a person is the last to give way.
pub fn within(view: &InboxView, longest: usize) -> String {
    let [needs, done, _] = USUAL_LENGTHS;
    let lengths = (0..=done).rev().map(|done| [needs, done, done]).chain((1..needs).rev().map(|needs| [needs, 0, 0]));
    let mut accounts = lengths.map(|lengths| account(view, lengths));
    accounts.find(|text| text.len() <= longest).unwrap_or_else(|| account(view, [1, 0, 0]))
}

fn section(
    title: &str,
    items: &[InboxItem],
    most: usize,
    gap: &str,
    shown: impl Fn(&InboxItem) -> String,
) -> Option<String> {
    let more = (items.len() > most && most > 0).then(|| format!("… and {} more", items.len() - most));
    let heading = items.first().map(|_| format!("{title} ({})", items.len()))?;
    Some(Vec::from_iter([heading].into_iter().chain(items.iter().take(most).map(shown)).chain(more)).join(gap))
}

fn for_deciding(item: &InboxItem, since: Timestamp) -> String {
    let date = if item.time < since { item.time.strftime(", on %F").to_string() } else { String::new() };
    let label = if item.kind == InboxKind::Question { "Asks" } else { "Why" };
    let lines = [
        (label, item.reason.clone()),
        ("Link", item.url.clone()),
        ("Branch", item.branch.clone()),
        ("Files", files(item)),
        ("Next", item.next.clone()),
        ("Hint", item.hint.clone()),
    ];
    format!("- {} [{}{date}]{}", item.title, item.id, labelled(lines))
}

fn for_reading(item: &InboxItem) -> String {
    let lines = [("Link", item.url.clone()), ("Branch", item.branch.clone()), ("Files", files(item))];
    format!("- {}{}", item.title, labelled(lines))
}

fn labelled<const N: usize>(lines: [(&str, Option<String>); N]) -> String {
    lines.into_iter().filter_map(|(label, text)| Some(format!("\n  {label}: {}", text?))).collect()
}

fn files(InboxItem { files, more_files, .. }: &InboxItem) -> Option<String> {
    let shown = &files[..FILES_SHOWN.min(files.len())];
    let more = Some(files.len() - shown.len() + more_files).filter(|more| *more > 0);
    shown.first().map(|_| shown.join(", ") + &more.map(|more| format!(" and {more} more")).unwrap_or_default())
}

fn period(since: Timestamp) -> String {
    match (Timestamp::now().duration_since(since).as_secs() + 30) / 60 {
        minutes @ ..120 => format!("{minutes} minutes"),
        minutes @ ..=2_880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", (minutes + 720) / 1_440),
    }
}

fn spending(InboxCost { spent, unpriced_tokens, squads }: &InboxCost) -> String {
    let Some(spent) = spent else { return "unknown".to_owned() };
    let mut dearest = Vec::from_iter(squads.iter().filter(|(_, spent)| **spent > Money::ZERO));
    dearest.sort_by_key(|(_, spent)| Reverse(**spent));
    let mut shares = Vec::from_iter(dearest.iter().take(SQUADS_SHOWN).map(|(squad, spent)| format!("{squad} {spent}")));
    shares.extend((dearest.len() > SQUADS_SHOWN).then(|| "…".to_owned()));
    let shares = if shares.len() > 1 { format!(" ({})", shares.join(", ")) } else { String::new() };
    match unpriced_tokens {
        0 => format!("{spent}{shares}"),
        tokens => format!("{spent}{shares}, and {tokens} tokens of models with no known price"),
    }
}
