//! The readable copies of each step's prompt, receipt and answer.
//!
//! They are made from the journal and never read back, so they are not synced.

use std::fs;
use std::sync::Arc;

use serde_json::json;

use super::{History, Journal, Record, StepSummary};
use crate::context::Context;
use crate::error::{AtPath, Result};
use crate::store::{Store, files};

const LONGEST_STEM: usize = 120;

impl Journal {
    /// Writes `<n>-<key>.prompt.md`, `.receipt.json` and `.answer.md` for the step that has just ended.
    pub fn export(&self, summary: &StepSummary, context: &Context, answer: &str) -> Result<()> {
        let safe =
            summary.key.chars().map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' }).collect::<String>();
        let stem = format!("{:03}-{}", self.tally().steps.len(), &safe[..safe.floor_char_boundary(LONGEST_STEM)]);
        let Context { tokens, max_tokens, model, tokenizer, exact, layers, .. } = context;
        let receipt = json!({
            "version": super::VERSION, "tokens": tokens, "max_tokens": max_tokens,
            "model": model, "tokenizer": tokenizer, "exact": exact, "layers": layers,
        });
        for (ending, text) in
            [("prompt.md", &*context.text), ("receipt.json", &format!("{receipt:#}\n")), ("answer.md", answer)]
        {
            let path = self.folder.join(format!("{stem}.{ending}"));
            fs::write(&path, text).at(path)?;
        }
        Ok(())
    }

    /// Notes that this is the latest run of `agent`.
    pub fn mark_latest(&self, store: &Store, agent: &str) -> Result<()> {
        let path = store.state("latest").join(agent);
        files::create_parent(&path)?;
        fs::write(&path, &self.start.id).at(path)
    }
}

/// The prompt that `agent` was last shown, and the run that showed it.
pub fn last_prompt(store: &Store, agent: &str) -> Result<Option<(String, Arc<Context>)>> {
    let Some(id) = files::read_text(&store.state("latest").join(agent))? else { return Ok(None) };
    let Ok(folder) = super::history::folder(store, &id) else { return Ok(None) };
    let shown = History::read(&folder)?.records.into_iter().rev().find_map(|record| match record {
        Record::Prompt { agent: whose, context, .. } if whose == agent => Some(context),
        _ => None,
    });
    Ok(shown.map(|context| (id, context)))
}
