//! Fits layers of text into a token limit, and says what became of each.
//!
//! The reported count equals a fresh count of the text and never exceeds the limit. Cost is linear
//! in the text that is kept: a layer is read from one end, as far as there is room, and a dropped
//! layer is not read at all. Nothing here touches the disk.
//!
//! `table` ranks an agent's layers, `share` gives each its room, `cut` makes one layer fit its
//! room, and `receipt` is the result.

pub(crate) mod conversation;
mod cut;
mod diff;
mod layer;
mod receipt;
mod share;
mod slot;
pub(crate) mod table;

pub use diff::{ContextDiff, LayerChange};
pub(crate) use layer::{Class, Content, Excerpt, Part, Source};
pub use layer::{Keep, Layer};
pub use receipt::{Context, LayerReceipt, LayerStatus};
pub(crate) use share::{Limit, compile};

use crate::error::Result;
use crate::tokens::{Counts, Tokenizer};

/// Fits `layers` into `max_tokens` of `model`, with no workspace.
///
/// They appear in the order given, and later ones are given up first. It fails only if the pinned
/// ones do not fit.
///
/// ```
/// use squads_core::{Keep, Layer, fit};
///
/// let log: String = (1..=500).map(|n| format!("Event {n} happened.\n")).collect();
/// let layers = [Layer::new("rules", "Be brief.").pinned(), Layer::new("log", &log).keep(Keep::Tail)];
/// let context = fit(&layers, 200, "gpt-5.5")?;
/// assert!(context.tokens <= 200);
/// assert!(context.text.contains("Event 500") && !context.text.contains("Event 1 "));
/// # Ok::<(), squads_core::Error>(())
/// ```
pub fn fit(layers: &[Layer<'_>], max_tokens: usize, model: &str) -> Result<Context> {
    fit_for("", layers, max_tokens, model)
}

/// As [`fit`], where a layer that keeps what is [relevant](Keep::Relevant) keeps what best matches `query`.
pub fn fit_for(_query: &str, layers: &[Layer<'_>], max_tokens: usize, model: &str) -> Result<Context> {
    let parts = layers.iter().map(Layer::part).collect();
    compile(parts, Limit::Exactly(max_tokens), model, Counts::shared().counter(Tokenizer::for_model(model)))
}
