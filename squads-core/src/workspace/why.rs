//! Says where some text is in a workspace, and why it is or is not in an agent's prompt.

use std::collections::HashSet;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CompileOptions, Workspace};
use crate::context::{BlockReason, Context, LayerReceipt, LayerStatus, TakenBlock};
use crate::error::{Error, Result};
use crate::ops::memory::MemoryList;
use crate::parse::facts;
use crate::rank::{Indexed, Place, Ranking};
use crate::step::PromptSpec;
use crate::store::wiki::PAGES;
use crate::store::{FileDeps, REFUSALS, files};

const MOST_PLACES: usize = 20;
/// Of a text that a log repeats, the first few places tell the story.
const MOST_IN_A_FILE: usize = 5;

/// Where some text is, and what became of it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Why {
    /// Whether the prompt has the text.
    pub in_prompt: bool,
    /// Where the prompt's files, memory and the wiki have it: up to five places in a file, and twenty in all.
    pub places: Vec<TextPlace>,
}

/// One place that holds the text that was asked about.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TextPlace {
    /// The file, from the workspace's root.
    pub path: String,
    /// The line, from 1.
    pub line: usize,
    /// The layer that the file belongs to, if the agent has it in one.
    pub layer: Option<String>,
    /// Whether this very place is in the prompt.
    pub in_prompt: bool,
    /// Why it is, or why not.
    pub reason: String,
}

impl Workspace {
    /// Finds `text`, in any letter case and spacing, and says why it would or would not reach `agent` if it ran now.
    pub fn why(&self, agent: &str, text: &str, options: CompileOptions) -> Result<Why> {
        let words: Vec<String> = text.split_whitespace().map(regex::escape).collect();
        let wanted = RegexBuilder::new(&words.join(r"\s+")).case_insensitive(true).build().ok();
        let wanted = wanted.filter(|_| !words.is_empty()).ok_or_else(|| {
            Error::usage("the text to look for is empty or too long").with_hint("give a few words of it")
        })?;
        let (store, spec) = (&self.host.store, PromptSpec { workdir: options.workdir.clone(), ..Default::default() });
        let (context, (squad, agent)) = (self.compile(agent, options)?, store.definitions().agent(agent)?);
        let guides = store.guides(&squad, &agent, &self.host.workdir(&spec, &squad)?)?;
        let guides = Vec::from_iter(guides.iter().map(|guide| store.shown(&guide.path)));
        let opened = context.layers.iter().filter(|row| !REFUSALS.contains(&&*row.reason));
        let mut paths = Vec::from_iter(opened.filter_map(|row| row.path.clone()).chain(guides.clone()));
        paths.extend(self.call(MemoryList::default())?.files.into_iter().map(|file| file.path));
        paths.extend(FileDeps::default().list(&store.root().join(PAGES))?.iter().map(|it| format!("{PAGES}/{it}")));

        let (mut places, mut seen) = (Vec::new(), HashSet::new());
        for path in paths.iter().filter(|path| seen.insert(*path)) {
            let Ok(Some(text)) = files::read_text(&store.root().join(path)) else { continue };
            let text = store.secrets.mask_in_place(text);
            let row = context.layers.iter().find(|row| row.path.as_ref() == Some(path));
            for found in wanted.find_iter(&text).take(MOST_IN_A_FILE.min(MOST_PLACES - places.len())) {
                let line = text[..found.start()].matches('\n').count() + 1;
                let is_shown = || {
                    let start = text[..found.start()].rfind('\n').map_or(0, |end| end + 1);
                    let whole_line = text[start..].lines().next().unwrap_or_default();
                    context.text.contains(facts::without_comment(whole_line).0.trim())
                };
                let (in_prompt, reason) = match row {
                    Some(row) => {
                        self.by_block(&context, row, line, &wanted).unwrap_or_else(|| by_file(row, is_shown()))
                    }
                    None if guides.contains(path) => (false, "it is a skill, which is read on demand".into()),
                    None if path.starts_with(PAGES) => {
                        (false, "other pages match the task better, or none does".into())
                    }
                    None => (false, "no layer of this agent reads the file".into()),
                };
                places.push(TextPlace {
                    path: path.clone(),
                    line,
                    layer: row.map(|it| it.name.clone()),
                    in_prompt,
                    reason,
                });
            }
        }
        Ok(Why { in_prompt: wanted.is_match(&context.text), places })
    }

    /// What became of the block on `line`, if a query chose the blocks of that layer.
    fn by_block(&self, context: &Context, row: &LayerReceipt, line: usize, wanted: &Regex) -> Option<(bool, String)> {
        let store = &self.host.store;
        let is_rival = |other: &&LayerReceipt| {
            other.name == row.name && matches!(other.status, LayerStatus::Cut | LayerStatus::Dropped)
        };
        let rivals: Vec<&LayerReceipt> = context.layers.iter().filter(is_rival).collect();
        let query = context.query.as_ref().filter(|_| rivals.iter().any(|rival| !rival.blocks.is_empty()))?;
        let open = |rival: &&LayerReceipt| {
            Some((rival.path == row.path, store.indexed(&store.root().join(rival.path.as_ref()?), true).ok()?))
        };
        let logs: Vec<_> = rivals.iter().filter_map(open).collect();
        let number = logs.iter().position(|(is_this, _)| *is_this)?;
        let (log, index) = (&logs[number].1, logs[number].1.index());

        // A long line is several blocks.
        let last = (0..index.blocks()).take_while(|block| index.line(*block) <= line).last()?;
        let on_line = (0..=last).rev().take_while(|block| index.line(*block) == index.line(last));
        let block =
            on_line.filter(|block| log.block(*block).is_some_and(|it| wanted.is_match(it))).last().unwrap_or(last);
        let text = log.block(block)?;
        let shared = query.words_in(text).iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ");
        let on_receipt = row.blocks.iter().find(|taken| taken.line == index.line(block));
        if let Some(taken) = on_receipt.filter(|_| context.text.contains(text.trim_end())) {
            let reason = match taken.reason {
                BlockReason::Newest => "it is among the newest entries".to_owned(),
                BlockReason::Matches => format!("it matches {shared}"),
                BlockReason::Near => "it is near a match".to_owned(),
                BlockReason::Heading => "it heads a block that was taken".to_owned(),
            };
            return Some((true, reason));
        }
        let ranking = Ranking::new(query, logs.iter().map(|(_, log)| log.index()));
        let is_here = |place: Place| place.log == number && index.with_parents(place.block).any(|it| it == block);
        let reason = match ranking.best_first().position(is_here) {
            None => "it is not among the newest entries, and its entry has no word of the task".to_owned(),
            Some(better) => {
                let matched =
                    if shared.is_empty() { "is only near a match".into() } else { format!("matches {shared}") };
                let is_match = |it: &&TakenBlock| matches!(it.reason, BlockReason::Matches | BlockReason::Near);
                match rivals.iter().flat_map(|rival| &rival.blocks).filter(is_match).count() {
                    held if held > better => format!("it {matched}, but the room that was left did not hold it"),
                    held => format!("it {matched}, but {better} blocks score higher and the room held {held} matches"),
                }
            }
        };
        Some((false, reason))
    }
}

fn by_file(row: &LayerReceipt, is_shown: bool) -> (bool, String) {
    match row.status {
        LayerStatus::Kept | LayerStatus::Cut if is_shown => (true, row.reason.clone()),
        LayerStatus::Kept => (false, "it is in front matter, or in a part of the file that no prompt shows".into()),
        LayerStatus::Cut => (false, format!("the file was cut to fit: {}", row.reason)),
        LayerStatus::Dropped | LayerStatus::Missing | LayerStatus::NotForRole => (false, row.reason.clone()),
    }
}
