//! How many tokens a model holds.
//!
//! Loading the data takes longer than compiling a prompt, so answers are remembered in memory and in
//! a file. The file is disposable: one that is damaged, foreign or read-only changes no answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use super::Listing;
use crate::store::Store;
use crate::threads::locked;

const FILE: &str = "cache/windows";
/// Each release may bring new data.
const VERSION: &str = env!("CARGO_PKG_VERSION");
const MOST_ENTRIES: usize = 256;
/// The least that any model of a family holds, for those that the data gives no window.
const FAMILIES: [(&str, usize); 2] = [("claude-", 200_000), ("gemini-", 1_000_000)];

type Windows = BTreeMap<String, Option<usize>>;

static BY_WORKSPACE: Mutex<BTreeMap<PathBuf, Windows>> = Mutex::new(BTreeMap::new());

/// The window of `model`, prompt and answer together, if it is known.
pub fn window(store: &Store, model: &str) -> Option<usize> {
    store.settings.models.get(model).and_then(|stated| stated.window).or_else(|| remembered(store, model))
}

fn remembered(store: &Store, model: &str) -> Option<usize> {
    let mut by_workspace = locked(&BY_WORKSPACE);
    if let Some(window) = by_workspace.get(store.root()).and_then(|windows| windows.get(model)) {
        return *window;
    }
    if by_workspace.len() >= MOST_ENTRIES {
        by_workspace.clear();
    }
    let windows = by_workspace.entry(store.root().to_owned()).or_default();
    let saved = store.cached::<(String, Windows)>(FILE).filter(|(version, _)| version == VERSION);
    windows.extend(saved.into_iter().flat_map(|(_, saved)| saved));
    if !windows.contains_key(model) {
        if windows.len() >= MOST_ENTRIES {
            windows.clear();
        }
        windows.insert(model.to_owned(), listed(model));
        store.cache(FILE, &(VERSION, &windows));
    }
    windows[model]
}

fn listed(model: &str) -> Option<usize> {
    let of_family = || FAMILIES.iter().find(|(start, _)| model.starts_with(start)).map(|(_, window)| *window);
    Listing::of(model).and_then(|listing| listing.window).or_else(of_family)
}
