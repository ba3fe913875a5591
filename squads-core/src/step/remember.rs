//! Adds what an agent learned to its `state.md` and `facts.md`. The model only has to write text.

use super::call::Screened;
use super::turn::Turn;
use super::{Answer, Run};
use crate::error::{ErrorKind, Result};
use crate::ops::memory::{FactKeep, FactRetire, append_entry, names_no_fact};
use crate::parse::entries::LONGEST_TITLE;
use crate::parse::markers::{self, FactChange};
use crate::parse::reasoning::without_reasoning;

/// Of an answer that chose nothing, so many bytes are kept. The run's folder has the rest.
const LONGEST_UNCHOSEN: usize = 2_000;
/// Far above what one turn learns. It stops a model that repeats itself.
const MOST_FACT_CHANGES: usize = 20;

impl Run {
    /// Adds a dated entry to the state of the agent that gave `answer`: its `## MEMORY`, or else the answer itself.
    ///
    /// It also [changes the facts](Self::change_facts) that the answer names.
    pub async fn remember(&self, answer: &Answer, title: &str) -> Result<()> {
        if !self.remembers_for(answer) {
            return Ok(());
        }
        let refusals = self.change_facts(answer).await?;
        let key = format!("{}#remember", answer.summary.key);
        let add = async || {
            let text = markers::without_facts(&answer.text);
            let note = markers::memory(&text).unwrap_or_else(|| abridged(markers::without_status(&text), self.id()));
            // What a customer said is often what matters next time, and a title holds only its start.
            let note = match self.store().memory_key().is_some() && title.chars().count() > LONGEST_TITLE {
                true => format!("Asked: {}\n\n{note}", abridged(title.to_owned(), self.id())),
                false => note,
            };
            // So that the agent learns of them, and no words are lost.
            let note = refusals.iter().fold(note, |note, refusal| format!("{note}\n\n{refusal}"));
            let path = self.store().memory(&answer.summary.agent).join("state.md");
            let (title, once) = (title.to_owned(), format!("{}/{key}", self.id()));
            self.blocking(move |store| append_entry(store, &path, &title, &note, Some(&once)).map(drop)).await
        };
        self.journaled(&key, 0, add).await
    }

    /// Keeps and retires the facts that `answer` names with `## FACT:` and `## FORGET:`, with a notice for each.
    ///
    /// It gives a sentence for each change that was refused.
    pub async fn change_facts(&self, answer: &Answer) -> Result<Vec<String>> {
        if !self.remembers_for(answer) {
            return Ok(Vec::new());
        }
        let (agent, mut refusals) = (&answer.summary.agent, Vec::new());
        let changes = answer.fact_changes();
        if changes.len() > MOST_FACT_CHANGES {
            refusals
                .push(format!("Of {} changes to facts, only the first {MOST_FACT_CHANGES} were tried.", changes.len()));
        }
        for (change, number) in changes.into_iter().zip(1..=MOST_FACT_CHANGES) {
            let key = format!("{}#fact-{number}", answer.summary.key);
            let attempt = async || self.change_fact(agent, &key, &change).await;
            match (self.local_effect(&key, attempt).await?, &change) {
                (Some(refusal), _) => refusals.push(refusal),
                (None, FactChange::Forget(old)) => self.notice(format!("{agent} retired its fact with \"{old}\"")),
                (None, FactChange::Keep(new) | FactChange::Correct { new, .. }) => {
                    self.notice(format!("{agent} keeps as a fact: {new}"));
                }
            }
        }
        refusals.iter().for_each(|refusal| self.notice(format!("{agent}: {refusal}")));
        Ok(refusals)
    }

    /// An agent whose definition has gone since it answered is taken to have had memory.
    fn remembers_for(&self, answer: &Answer) -> bool {
        self.remembers() && !self.store().definitions().agent(&answer.summary.agent).is_ok_and(|(_, it)| !it.memory)
    }

    /// Says why not, if it is refused.
    async fn change_fact(&self, agent: &str, key: &str, change: &FactChange) -> Result<Option<String>> {
        let keep = async |call: &str, text: &String, replaces: Option<&String>| {
            let keep = FactKeep { text: text.clone(), replaces: replaces.cloned(), ..FactKeep::default() };
            let kept = self.call_as(agent, &format!("{key}/{call}"), keep).await;
            kept.map_err(|error| (format!("The fact \"{text}\" was not kept"), error))
        };
        let not_retired = |error| ("A fact was not retired".to_owned(), error);
        let done = match change {
            FactChange::Keep(new) => keep("call", new, None).await,
            FactChange::Forget(old) => {
                let retire = FactRetire { text: old.clone(), ..FactRetire::default() };
                self.call_as(agent, &format!("{key}/call"), retire).await.map_err(not_retired)
            }
            FactChange::Correct { old, new } => match keep("call", new, Some(old)).await {
                // What it corrects may have been only a note.
                Err((_, error)) if names_no_fact(&error) => keep("anew", new, None).await.and(Err(not_retired(error))),
                done => done,
            },
        };
        match done {
            Ok(_) => Ok(None),
            Err((_, error)) if error.kind() == ErrorKind::Io => Err(error),
            Err((what, error)) => {
                Ok(Some(format!("{what}: {}; {}.", error.message(), error.hint().unwrap_or("nothing changed"))))
            }
        }
    }
}

impl Turn<'_> {
    /// Holds on to a reply that calls tools, if it has a marker. Models note a thing when they see it, and only then.
    pub(super) fn note_facts_in(&mut self, Screened { reply, keys_in_text, .. }: &Screened) {
        let text = without_reasoning(&reply.text);
        if markers::fact_changes(&text).is_empty() {
            return;
        }
        match keys_in_text.is_empty() {
            true => self.fact_replies.push(text.into_owned()),
            false => self.run.notice(format!("{}: a reply that holds a secret changes no fact", self.spec.agent)),
        }
    }
}

impl Answer {
    /// What all of its replies ask for, in order. A change that is repeated counts where it last stands.
    fn fact_changes(&self) -> Vec<FactChange> {
        let mut all = Vec::new();
        for changes in self.fact_replies.iter().chain([&self.text]).map(|reply| markers::fact_changes(reply)) {
            all.retain(|earlier| !changes.contains(earlier));
            all.extend(changes);
        }
        all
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
