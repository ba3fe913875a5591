//! The runs in the `executions.jsonl` of an existing workspace. It is read and never written.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::error::Result;
use crate::ledger::{Call, Entry};
use crate::model::{Money, Usage};
use crate::ops::Scope;
use crate::store::files;

const FILE: &str = ".agents/observability/executions.jsonl";

#[derive(Deserialize)]
struct Row {
    id: String,
    ts: Timestamp,
    squad: String,
    agent: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    root_run_id: Option<String>,
    duration_ms: Option<f64>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cost_usd: Option<Money>,
}

impl Row {
    fn entry(self, ids_by_label: &HashMap<String, String>) -> Entry {
        let usage = Usage {
            input_tokens: self.input_tokens.unwrap_or(0),
            cache_read_tokens: self.cache_read_tokens.unwrap_or(0),
            cache_write_tokens: self.cache_write_tokens.unwrap_or(0),
            output_tokens: self.output_tokens.unwrap_or(0),
        };
        // Tokens that cost nothing were not priced.
        let cost = Some(self.cost_usd.unwrap_or_default()).filter(|cost| *cost > Money::ZERO || usage.total() == 0);
        let named = |name: Option<String>| name.unwrap_or_else(|| "unknown".to_owned());
        let call = Call {
            children: Vec::new(),
            run: self.root_run_id.unwrap_or_else(|| self.id.clone()),
            step: self.id,
            squad: ids_by_label.get(&self.squad.to_lowercase()).cloned().unwrap_or(self.squad),
            agent: named(self.agent),
            provider: named(self.provider),
            model: named(self.model),
            tier: None,
        };
        let unpriced_tokens = if cost.is_none() { usage.total() } else { 0 };
        let duration_ms = self.duration_ms.unwrap_or(0.0) as u64;
        Entry { at: self.ts, call, usage, cost, unpriced_tokens, settled: true, duration_ms }
    }
}

/// Visits the last row of each id, and gives the number of lines that could not be read.
pub(super) fn read(scope: &Scope<'_>, visit: impl FnMut(Entry)) -> Result<usize> {
    let Some(bytes) = files::read(&scope.store.root().join(FILE))? else { return Ok(0) };
    let (mut rows, mut skipped) = (HashMap::new(), 0);
    // Not strictly, since a line that was cut inside a character spoils only itself.
    for line in encoding_rs::UTF_8.decode(&bytes).0.lines().filter(|line| !line.trim().is_empty()) {
        match serde_json::from_str::<Row>(line) {
            Ok(row) => drop(rows.insert(row.id.clone(), row)),
            Err(_) => skipped += 1,
        }
    }
    let (names, _) = scope.each_squad(None, |squad| Ok((squad.name.clone(), squad.id.clone())))?;
    // Ids come last, so that they win over another squad's label.
    let spellings = names.iter().map(|(label, id)| (label, id)).chain(names.iter().map(|(_, id)| (id, id)));
    let ids_by_label = spellings.map(|(spelling, id)| (spelling.to_lowercase(), id.clone())).collect();
    rows.into_values().map(|row| row.entry(&ids_by_label)).for_each(visit);
    Ok(skipped)
}
