//! The job that is timed: ten layers of 20 KB into 16,000 tokens, by squads and by its peers.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use squads_core::model::Env;
use squads_core::{CompileOptions, Context, Layer, OpenOptions, Workspace};
use text_splitter::{ChunkConfig, ChunkSizer, MarkdownSplitter};
use tiktoken_rs::o200k_base_singleton;

/// The limit.
pub const MAX_TOKENS: usize = 16_000;
/// The size of each layer.
pub const LAYER_BYTES: usize = 20_000;
/// A model whose tokenizer is o200k.
pub const MODEL: &str = "gpt-4o";
/// Whose prompt it is.
pub const AGENT: &str = "team/worker";
/// The ten layers, in the order they are kept.
pub const FILES: [&str; 10] = [
    ".agents/config/SYSTEM.md",
    ".agents/squads/team/worker.md",
    ".agents/squads/team/SQUAD.md",
    ".agents/BUSINESS_BRIEF.md",
    "AGENTS.md",
    ".agents/memory/team/priorities.md",
    ".agents/memory/company/directives.md",
    ".agents/memory/team/active-work.md",
    ".agents/memory/team/worker/state.md",
    ".agents/memory/team/feedback.md",
];

/// Writes one layer.
pub fn write(root: &Path, layer: usize, text: &str) {
    let path = root.join(FILES[layer]);
    fs::create_dir_all(path.parent().expect("it is in a folder")).expect("the folder can be made");
    fs::write(path, text).expect("the file can be written");
}

/// Opens a workspace with an empty environment.
pub fn open(root: &Path) -> Workspace {
    Workspace::open_with(root, OpenOptions { env: Some(Env::default()), ..OpenOptions::default() }).expect("it opens")
}

/// Compiles from the files.
pub fn squads(workspace: &Workspace) -> Arc<Context> {
    let options =
        CompileOptions { max_tokens: Some(MAX_TOKENS), model: Some(MODEL.into()), ..CompileOptions::default() };
    workspace.compile(AGENT, options).expect("it compiles")
}

/// Fits text that is in memory, as the peers do.
pub fn squads_fit(layers: &[String]) -> Context {
    let layers: Vec<Layer<'_>> = FILES.iter().zip(layers).map(|(name, text)| Layer::new(*name, text)).collect();
    squads_core::fit(&layers, MAX_TOKENS, MODEL).expect("it fits")
}

/// The count that all results are checked against.
pub fn reference_count(text: &str) -> usize {
    o200k_base_singleton().encode_ordinary(text).len()
}

/// Encodes layers with tiktoken-rs until the limit is full, slices the last, and counts the result.
pub fn baseline(layers: &[String]) -> (String, usize) {
    let (encoding, mut kept) = (o200k_base_singleton(), Vec::new());
    for layer in layers {
        kept.extend(encoding.encode_ordinary(layer));
        if kept.len() >= MAX_TOKENS {
            break;
        }
    }
    // A slice may end inside a character.
    let ends = (0..=kept.len().min(MAX_TOKENS)).rev();
    let text = ends.into_iter().find_map(|end| encoding.decode(&kept[..end]).ok()).unwrap_or_default();
    let tokens = reference_count(&text);
    (text, tokens)
}

/// The first chunk that text-splitter makes of the joined layers.
pub fn text_splitter(joined: &str) -> &str {
    struct O200k;
    impl ChunkSizer for O200k {
        fn size(&self, chunk: &str) -> usize {
            reference_count(chunk)
        }
    }
    let splitter = MarkdownSplitter::new(ChunkConfig::new(MAX_TOKENS).with_sizer(O200k));
    splitter.chunks(joined).next().unwrap_or_default()
}
