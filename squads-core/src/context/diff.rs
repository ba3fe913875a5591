//! What changed between two prompts.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::{Context, LayerReceipt, LayerStatus};

/// Past this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// What changed between an earlier prompt and a later one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ContextDiff {
    /// The layers whose status or size changed.
    pub layers: Vec<LayerChange>,
    /// A unified diff of the two texts, empty if they are the same.
    pub diff: String,
}

/// How one layer changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LayerChange {
    /// The layer's name.
    pub name: String,
    /// Its file.
    pub path: Option<String>,
    /// Its status in the earlier prompt.
    pub status_before: LayerStatus,
    /// Its status in the later one.
    pub status: LayerStatus,
    /// Its tokens in the earlier prompt.
    pub tokens_before: usize,
    /// Its tokens in the later one.
    pub tokens: usize,
}

impl Context {
    /// What changed since `earlier`.
    pub fn since(&self, earlier: &Self) -> ContextDiff {
        let gone = earlier.layers.iter().filter(|layer| self.row_like(layer).is_none());
        let change = |layer: &LayerReceipt| {
            let (before, now) = (earlier.row_like(layer), self.row_like(layer));
            let measure = |row: Option<&LayerReceipt>| {
                row.map_or((LayerStatus::Missing, 0, 0), |row| (row.status, row.tokens, row.bytes))
            };
            let ((status_before, tokens_before, bytes_before), (status, tokens, bytes)) =
                (measure(before), measure(now));
            // Estimated counts are rounded along the page, so a layer may move by one with no change.
            let is_changed = status != status_before
                || bytes != bytes_before
                || tokens.abs_diff(tokens_before) > usize::from(!self.exact);
            let (name, path) = (layer.name.clone(), layer.path.clone());
            is_changed.then_some(LayerChange { name, path, status_before, status, tokens_before, tokens })
        };
        let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&earlier.text, &self.text);
        ContextDiff {
            layers: self.layers.iter().chain(gone).filter_map(change).collect(),
            diff: lines.unified_diff().header("before", "now").to_string(),
        }
    }

    fn row_like(&self, other: &LayerReceipt) -> Option<&LayerReceipt> {
        self.layers.iter().find(|layer| layer.name == other.name && layer.path == other.path)
    }
}
