//! Adds what an agent learned to its `state.md`. The model only has to write text.

use super::{Answer, Run};
use crate::error::Result;
use crate::ops::memory::append_entry;
use crate::parse::markers;

/// Of an answer that chose nothing, so many bytes are kept. The run's folder has the rest.
const LONGEST_UNCHOSEN: usize = 2_000;

impl Run {
    /// Adds a dated entry to the state of the agent that gave `answer`: its `## MEMORY`, or else the answer itself.
    pub async fn remember(&self, answer: &Answer, title: &str) -> Result<()> {
        if !self.remembers() {
            return Ok(());
        }
        let key = format!("{}#remember", answer.summary.key);
        let add = async || {
            let note = markers::memory(&answer.text)
                .unwrap_or_else(|| abridged(markers::without_status(&answer.text), self.id()));
            let path = self.store().memory(&answer.summary.agent).join("state.md");
            let (title, once) = (title.to_owned(), format!("{}/{key}", self.id()));
            self.blocking(move |store| append_entry(store, &path, &title, &note, Some(&once)).map(drop)).await
        };
        self.journaled(&key, 0, add).await
    }
}

/// Both ends, since an answer tends to open with its finding and close with what is next.
fn abridged(text: String, run: &str) -> String {
    if text.len() <= LONGEST_UNCHOSEN {
        return text;
    }
    let head = &text[..text.floor_char_boundary(LONGEST_UNCHOSEN * 2 / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - LONGEST_UNCHOSEN / 3)..];
    format!("{head} [… `squads runs {run}` has the whole answer …] {tail}")
}
