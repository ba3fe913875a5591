//! Adds what an agent learned to its `state.md` and `facts.md`. The model only has to write text.

use super::{Answer, Run};
use crate::error::{ErrorKind, Result};
use crate::ops::memory::{FactKeep, FactRetire, append_entry};
use crate::parse::markers::{self, FactChange};

/// Of an answer that chose nothing, so many bytes are kept. The run's folder has the rest.
const LONGEST_UNCHOSEN: usize = 2_000;
/// Far above what one turn learns. It stops a model that repeats itself.
const MOST_FACT_CHANGES: usize = 20;

impl Run {
    /// Adds a dated entry to the state of the agent that gave `answer`: its `## MEMORY`, or else the answer itself.
    ///
    /// It also keeps and retires the facts that the answer names with `## FACT:` and `## FORGET:`.
    pub async fn remember(&self, answer: &Answer, title: &str) -> Result<()> {
        if !self.remembers() {
            return Ok(());
        }
        let refusals = self.change_facts(answer).await?;
        let key = format!("{}#remember", answer.summary.key);
        let add = async || {
            let text = markers::without_facts(&answer.text);
            let note = markers::memory(&text).unwrap_or_else(|| abridged(markers::without_status(&text), self.id()));
            // So that the agent learns of them, and no words are lost.
            let note = refusals.iter().fold(note, |note, refusal| format!("{note}\n\n{refusal}"));
            let path = self.store().memory(&answer.summary.agent).join("state.md");
            let (title, once) = (title.to_owned(), format!("{}/{key}", self.id()));
            self.blocking(move |store| append_entry(store, &path, &title, &note, Some(&once)).map(drop)).await
        };
        self.journaled(&key, 0, add).await
    }

    /// Gives a sentence for each change that was refused.
    async fn change_facts(&self, answer: &Answer) -> Result<Vec<String>> {
        let (agent, mut refusals) = (&answer.summary.agent, Vec::new());
        let changes = markers::fact_changes(&answer.text);
        if changes.len() > MOST_FACT_CHANGES {
            refusals
                .push(format!("Of {} changes to facts, only the first {MOST_FACT_CHANGES} were tried.", changes.len()));
        }
        for (change, number) in changes.into_iter().zip(1..=MOST_FACT_CHANGES) {
            let key = format!("{}#fact-{number}", answer.summary.key);
            let call = &format!("{key}/call");
            let attempt = async || {
                let (what, done) = match change {
                    FactChange::Keep(text) => (
                        format!("The fact \"{text}\" was not kept"),
                        self.call_as(agent, call, FactKeep { text, ..FactKeep::default() }).await,
                    ),
                    FactChange::Forget(text) => (
                        "A fact was not retired".to_owned(),
                        self.call_as(agent, call, FactRetire { text, ..FactRetire::default() }).await,
                    ),
                };
                match done {
                    Err(error) if error.kind() == ErrorKind::Io => Err(error),
                    done => Ok(done.err().map(|error| {
                        format!("{what}: {}; {}.", error.message(), error.hint().unwrap_or("nothing changed"))
                    })),
                }
            };
            refusals.extend(self.local_effect(&key, attempt).await?);
        }
        refusals.iter().for_each(|refusal| self.notice(format!("{agent}: {refusal}")));
        Ok(refusals)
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
