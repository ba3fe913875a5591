//! How many tokens a model holds.
//!
//! Loading the data takes longer than compiling a prompt, so answers are remembered in memory and in
//! a file. The file is disposable: one that is damaged, foreign or read-only changes no answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use xxhash_rust::xxh3::xxh3_64;

use super::Listing;
use crate::store::{Store, files};
use crate::threads::locked;

const FILE: &str = "cache/windows";
/// Each release may bring new data.
const VERSION: &str = concat!("1/", env!("CARGO_PKG_VERSION"));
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
    windows.extend(load(store).unwrap_or_default());
    if !windows.contains_key(model) {
        if windows.len() >= MOST_ENTRIES {
            windows.clear();
        }
        windows.insert(model.to_owned(), listed(model));
        save(store, windows);
    }
    windows[model]
}

fn listed(model: &str) -> Option<usize> {
    let of_family = || FAMILIES.iter().find(|(start, _)| model.starts_with(start)).map(|(_, window)| *window);
    Listing::of(model).and_then(|listing| listing.window).or_else(of_family)
}

fn header(body: &str) -> String {
    format!("{VERSION} {:x}", xxh3_64(body.as_bytes()))
}

fn load(store: &Store) -> Option<Windows> {
    let text = files::read_text(&store.state(FILE)).ok()??;
    let (_, body) = text.split_once('\n').filter(|(first, body)| *first == header(body))?;
    serde_json::from_str(body).ok()
}

fn save(store: &Store, windows: &Windows) -> Option<()> {
    let body = serde_json::to_string(windows).ok()?;
    let path = store.writable_state(FILE).ok()?;
    // The checksum tells a torn file.
    files::write_disposable(&path, format!("{}\n{body}", header(&body))).ok()
}
