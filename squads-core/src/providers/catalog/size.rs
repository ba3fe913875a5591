//! How many tokens a model holds, and writes.
//!
//! Loading the data takes longer than compiling a prompt, so answers are remembered in memory and in
//! a file. The file is disposable: one that is damaged, foreign or read-only changes no answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::{Listing, ModelId, makers_models};
use crate::store::Store;
use crate::threads::locked;

const FILE: &str = "cache/sizes";
/// Each release may bring new data.
const VERSION: &str = env!("CARGO_PKG_VERSION");
const MOST_ENTRIES: usize = 256;

/// What the data says of a model.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Size {
    /// Prompt and answer together.
    pub window: Option<usize>,
    /// Whether the window is only that of a relative.
    pub is_borrowed: bool,
    /// The most that it writes in one reply.
    pub output: Option<usize>,
}

type Sizes = BTreeMap<String, Size>;

static BY_WORKSPACE: Mutex<BTreeMap<PathBuf, Sizes>> = Mutex::new(BTreeMap::new());

/// The window of `model`, prompt and answer together, if it is known.
pub fn window(store: &Store, model: &str) -> Option<usize> {
    stated(store, model).or_else(|| remembered(store, model).window)
}

pub fn size(store: &Store, model: &str) -> Size {
    let listed = remembered(store, model);
    stated(store, model).map_or(listed, |window| Size { window: Some(window), is_borrowed: false, ..listed })
}

fn stated(store: &Store, model: &str) -> Option<usize> {
    store.settings.models.get(model)?.window
}

fn remembered(store: &Store, model: &str) -> Size {
    let mut by_workspace = locked(&BY_WORKSPACE);
    if let Some(size) = by_workspace.get(store.root()).and_then(|sizes| sizes.get(model)) {
        return *size;
    }
    if by_workspace.len() >= MOST_ENTRIES {
        by_workspace.clear();
    }
    let sizes = by_workspace.entry(store.root().to_owned()).or_default();
    let saved = store.cached::<(String, Sizes)>(FILE).filter(|(version, _)| version == VERSION);
    sizes.extend(saved.into_iter().flat_map(|(_, saved)| saved));
    if !sizes.contains_key(model) {
        if sizes.len() >= MOST_ENTRIES {
            sizes.clear();
        }
        sizes.insert(model.to_owned(), listed(model));
        store.cache(FILE, &(VERSION, &sizes));
    }
    sizes[model]
}

fn listed(model: &str) -> Size {
    let (id, own) = (ModelId::read(model), Listing::of(model).and_then(|listing| listing.window));
    let of_relative = |id: &ModelId| id.nearest(makers_models(id).filter_map(|(other, it)| Some((other, it.window?))));
    #[cfg(feature = "http")]
    let output = id.as_ref().and_then(|id| id.spec()?.max_output_tokens?.try_into().ok());
    #[cfg(not(feature = "http"))]
    let output = None;
    Size { window: own.or_else(|| of_relative(id.as_ref()?)), is_borrowed: own.is_none(), output }
}
