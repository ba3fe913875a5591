//! Messages that fit their limit, and what became of each.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::context::{LayerReceipt, LayerStatus};

/// Messages that fit their limit, with a receipt for each message and each layer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FittedMessages {
    /// The messages to send, in the form in which they came.
    pub messages: Vec<Value>,
    /// The `system` to send, with the layers. It is empty text if there is none.
    pub system: Value,
    /// The tokens of the whole request, framing and tools included.
    pub tokens: usize,
    /// The limit that it was fitted to.
    pub max_tokens: usize,
    /// The model that it was counted for.
    pub model: String,
    /// The vocabulary that it was counted with.
    pub tokenizer: String,
    /// Whether the vendor has published how all of this request is counted. If not, the counts are high estimates.
    pub exact: bool,
    /// The share of `tokens` that the tools take.
    pub tool_tokens: usize,
    /// What became of each message that was given.
    pub receipt: Vec<MessageReceipt>,
    /// What became of each layer.
    pub layers: Vec<LayerReceipt>,
}

/// What became of one message.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MessageReceipt {
    /// Its place among the messages that were given, from 0.
    pub index: usize,
    /// Its role, or its type if it has none.
    pub role: String,
    /// Whether it was kept, cut or dropped.
    pub status: LayerStatus,
    /// The tokens that it takes in the request.
    pub tokens: usize,
    /// Why it has this status.
    pub reason: String,
}
