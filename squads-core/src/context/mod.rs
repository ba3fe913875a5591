//! Fits layers of text into a token limit, and says what became of each.
//!
//! The reported count equals a fresh count of the text and never exceeds the limit. Cost is linear
//! in the text that is kept: a layer is read from one end, as far as there is room, and a dropped
//! layer is not read at all. Only a layer that is cut by relevance is indexed whole, and then once.
//! Nothing here touches the disk.
//!
//! `table` ranks an agent's layers and `share` gives each its room. `cut` makes a layer fit by position,
//! or `recall` by how well its blocks match a `topic`. `receipt` is the result.

pub(crate) mod conversation;
mod cut;
mod diff;
mod layer;
mod recall;
mod receipt;
mod selection;
mod share;
mod slot;
pub(crate) mod table;
mod topic;
pub(crate) mod update;

pub use diff::{ContextDiff, LayerChange};
pub(crate) use layer::{Class, Content, Excerpt, Part, Source};
pub use layer::{Keep, Layer};
pub use receipt::{BlockReason, Context, LayerReceipt, LayerStatus, TakenBlock};
pub(crate) use share::{Limit, compile};
pub(crate) use topic::Topic;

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
///
/// ```
/// use squads_core::{Keep, Layer, fit_for};
///
/// let mut log = String::from("- We raised the prices in March.\n");
/// log.extend((1..=500).map(|n| format!("- Order {n} was shipped.\n")));
/// let layers = [Layer::new("log", &log).keep(Keep::Relevant)];
/// assert!(fit_for("When did we raise prices?", &layers, 200, "gpt-5.5")?.text.contains("in March"));
/// # Ok::<(), squads_core::Error>(())
/// ```
pub fn fit_for(query: &str, layers: &[Layer<'_>], max_tokens: usize, model: &str) -> Result<Context> {
    fit_parts(query, layers.iter().map(Layer::part).collect(), max_tokens, model)
}

/// The same, with the layers that follow the query last on the page, where [`Context::system_and_message`] parts them off.
pub(crate) fn fit_in_two(query: &str, layers: &[Layer<'_>], max_tokens: usize, model: &str) -> Result<Context> {
    let parts = layers.iter().map(|layer| {
        let is_stable = layer.keep != Keep::Relevant;
        Part { is_stable, place: u8::from(!is_stable), ..layer.part() }
    });
    fit_parts(query, parts.collect(), max_tokens, model)
}

fn fit_parts(query: &str, parts: Vec<Part<'_>>, max_tokens: usize, model: &str) -> Result<Context> {
    compile(
        parts,
        Limit::Exactly(max_tokens),
        None,
        Topic { words: query, layers: &[] },
        model,
        Counts::shared().counter(Tokenizer::for_model(model)),
    )
}
