//! A compiled prompt and its receipt.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rank::Query;

/// Ends the reason of a layer whose file holds a conflict.
pub(super) const CONFLICT: &str = "; it holds an unresolved merge conflict";
/// Start the reasons of a file from which a query took nothing.
pub(super) const UNMATCHED: &str = "an archive shows only what matches";
pub(super) const OUTRANKED: &str = "better matches took the room";

/// A prompt that fits its limit, with a receipt for each layer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    /// The whole prompt.
    pub text: String,
    /// The tokens that `text` takes, headings and cut markers included.
    pub tokens: usize,
    /// The limit that it was fitted to.
    pub max_tokens: usize,
    /// The model that it was counted for.
    pub model: String,
    /// The vocabulary that it was counted with.
    pub tokenizer: String,
    /// Whether that is the model's own vocabulary. If not, all counts are high estimates.
    pub exact: bool,
    /// What became of each layer, in the order they are kept. A layer has a row for each of its files.
    pub layers: Vec<LayerReceipt>,
    #[serde(skip)]
    pub(super) stable_bytes: usize,
    /// What blocks were matched against, if any had to be.
    #[serde(skip)]
    pub(crate) query: Option<Query>,
}

impl Context {
    /// The text in two: what stays the same from run to run, and the memory and task that follow.
    pub fn system_and_message(&self) -> (&str, &str) {
        self.text.split_at_checked(self.stable_bytes).unwrap_or(("", &self.text))
    }

    /// The first row of the layer called `name`.
    pub fn layer(&self, name: &str) -> Option<&LayerReceipt> {
        self.layers.iter().find(|layer| layer.name == name)
    }
}

/// What became of one layer, or of one file of a layer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LayerReceipt {
    /// The layer's name.
    pub name: String,
    /// Its file, relative to the workspace's root.
    pub path: Option<String>,
    /// How much of it is in the prompt.
    pub status: LayerStatus,
    /// The tokens that it takes in the prompt.
    pub tokens: usize,
    /// The size of the whole of it. What is left out is never counted in tokens.
    pub bytes: u64,
    /// Why it has this status.
    pub reason: String,
    /// If a query chose its blocks, those that are in the prompt, in their order.
    #[serde(default)]
    pub blocks: Vec<TakenBlock>,
}

/// A heading, list item, paragraph or code fence that was taken from a layer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TakenBlock {
    /// The line of the file or the text on which it starts, from 1.
    pub line: usize,
    /// The tokens that it takes.
    pub tokens: usize,
    /// Why it was taken.
    pub reason: BlockReason,
}

/// Why a block is in a prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BlockReason {
    /// It is among the newest.
    Newest,
    /// It has words of the query.
    Matches,
    /// Its heading or the blocks around it have.
    Near,
    /// A block that was taken stands under it.
    Heading,
}

impl fmt::Display for BlockReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl LayerReceipt {
    /// Whether its file holds a merge that git left unfinished. The prompt then shows both versions, labelled.
    pub fn has_conflict(&self) -> bool {
        self.reason.ends_with(CONFLICT)
    }

    /// Whether the limit kept all of it out. That a query passes over a file is the usual case, and no loss.
    pub(crate) fn found_no_room(&self) -> bool {
        self.status == LayerStatus::Dropped && ![UNMATCHED, OUTRANKED].iter().any(|it| self.reason.starts_with(it))
    }
}

/// How much of a layer is in the prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LayerStatus {
    /// All of it.
    Kept,
    /// One end of it or some of its blocks, with a marker.
    Cut,
    /// None, for lack of room or of a match.
    Dropped,
    /// None, since it does not exist or is empty.
    Missing,
    /// None, since the agent's role does not see it.
    NotForRole,
}

impl fmt::Display for LayerStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
