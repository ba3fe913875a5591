//! Tells a model how its prompt has changed, so that the prompt which it has can stay as it is.
//!
//! Prompts are compared block by block within each section. A log shows only some of its blocks at a time, so one that
//! is no longer shown still holds, and one that was ever shown is not shown again.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use super::table::{ROWS, Row};
use super::{Context, LayerStatus};
use crate::rank::{LOWEST_HEADING, blocks};

const START: &str =
    "<context-update>\nYour context has changed since your last turn. This part is not from the user.\n\n";
const REMOVED: &str = "These no longer hold:\n\n";
const END: &str = "</context-update>\n\n";

/// The blocks that one conversation has been shown.
#[derive(Debug, Clone, Default)]
pub struct Shown(HashSet<u64>);

impl Shown {
    pub fn add(&mut self, prompt: &Context) {
        self.0.extend(blocks_of(prompt).iter().map(|block| block.id));
    }
}

/// What a model must be told of the prompt `now`, if its last was `before`. It is empty if nothing is new.
pub fn update(now: &Context, before: &Context, shown: &Shown) -> String {
    let [blocks_now, blocks_before] = [now, before].map(blocks_of);
    let [ids_now, ids_before] =
        [&blocks_now, &blocks_before].map(|all| HashSet::<u64>::from_iter(all.iter().map(|it| it.id)));
    let is_cut = |row: &Row| {
        now.layers.iter().any(|it| it.name == row.name && matches!(it.status, LayerStatus::Cut | LayerStatus::Dropped))
    };
    let is_complete = |block: &Block<'_>| block.row.is_some_and(|row| !row.class.grows() && !is_cut(row));
    let is_new = |block: &&Block<'_>| !if is_complete(block) { &ids_before } else { &shown.0 }.contains(&block.id);
    let added = written(blocks_now.iter().filter(is_new));
    let removed = written(blocks_before.iter().filter(|block| is_complete(block) && !ids_now.contains(&block.id)));
    match (added.is_empty(), removed.is_empty()) {
        (true, true) => String::new(),
        (_, true) => [START, &added, END].concat(),
        (_, false) => [START, &added, REMOVED, &removed, END].concat(),
    }
}

/// The user's own words in a `message` that may start with an update.
pub fn without_update(message: &str) -> &str {
    message.strip_prefix(START).and_then(|rest| rest.split_once(END)).map_or(message, |(_, words)| words)
}

/// A paragraph, a list item, a code fence or a lone heading of a prompt.
struct Block<'a> {
    text: &'a str,
    /// The layer, unless it is the caller's own.
    row: Option<&'static Row>,
    /// The heading of its section, and the nearest heading within that.
    under: [&'a str; 2],
    id: u64,
}

fn blocks_of(prompt: &Context) -> Vec<Block<'_>> {
    let starts = blocks(&prompt.text);
    let ends = starts.iter().skip(1).map(|next| next.at).chain([prompt.text.len()]);
    // A gap may be marked in one prompt and not in the next.
    let all = starts.iter().zip(ends).map(|(start, end)| {
        let text = prompt.text[start.at..end].trim_end().trim_end_matches("\n…").trim_start_matches("…\n").trim_end();
        (text, start.level)
    });
    let is_marker = |text: &str| text == "…" || text.starts_with('[') && text.contains(" was cut to fit.");
    let mut all = all.filter(|(text, _)| !is_marker(text)).peekable();
    let (mut found, mut row, mut under) = (Vec::new(), None, [""; 2]);
    while let Some((text, level)) = all.next() {
        let title = text.strip_prefix("# ").map(|heading| heading.split(" (").next().unwrap_or(heading));
        let of_row = ROWS.iter().find(|row| Some(row.title) == title);
        if of_row.is_some() || prompt.layers.iter().any(|layer| Some(&*layer.name) == text.strip_prefix("# ")) {
            (row, under) = (of_row, [text, ""]);
        } else if level <= LOWEST_HEADING && all.peek().is_some_and(|(_, next)| *next > level) {
            under[1] = text;
        } else {
            // A note of one line is a heading with nothing under it.
            under[1] = if level <= LOWEST_HEADING { "" } else { under[1] };
            found.push(Block { text, row, under, id: xxh3_64([under[0], under[1], text].join("\0").as_bytes()) });
        }
    }
    found
}

fn written<'a>(blocks: impl Iterator<Item = &'a Block<'a>>) -> String {
    let (mut text, mut last) = (String::new(), [""; 2]);
    for block in blocks {
        let headings = block.under.iter().zip(last).skip_while(|(own, last)| *own == last).map(|(own, _)| *own);
        headings.chain([block.text]).filter(|part| !part.is_empty()).for_each(|part| text.extend([part, "\n\n"]));
        last = block.under;
    }
    // Memory could otherwise end the update, and go on as if the user spoke.
    text.replace("</context-update", "<\\/context-update")
}
