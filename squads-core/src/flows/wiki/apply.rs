//! Writes a model's changes to the pages. Doing it twice changes nothing more.
//!
//! A name from the model only picks among the pages that were listed, or becomes a slug. Only
//! what the model was just shown can be cited.

use std::collections::BTreeSet;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::material::Piece;
use crate::Result;
use crate::parse::wiki::changes::Change;
use crate::parse::wiki::page;
use crate::parse::words::{slug, terms};
use crate::store::Store;
use crate::store::wiki::{INDEX, PAGES};

/// What an update did.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Written {
    pub created: BTreeSet<String>,
    pub strengthened: BTreeSet<String>,
    /// The lines that were not written, each with the reason.
    pub left_out: Vec<String>,
}

/// A page as it was before any change of a batch, so that a second try at them reports the same.
#[derive(Serialize, Deserialize)]
pub struct Target {
    name: String,
    is_new: bool,
}

/// Gives each change the labels of the pieces that it rests on, which may be none.
pub fn ground(changes: &mut [Change], batch: &[Piece]) {
    let said: Vec<_> = batch.iter().map(|piece| (&piece.label, terms(&piece.text))).collect();
    for change in changes {
        let is_cited = |label: &&String| change.cited.iter().any(|cited| cited.to_lowercase() == label.to_lowercase());
        let mut cited: Vec<String> = said.iter().map(|(label, _)| *label).filter(is_cited).cloned().collect();
        cited.dedup();
        // Small models forget the label. Most of a claim's words in one piece stand in for it.
        let claimed = terms(&change.text);
        let shared = said.iter().map(|(label, said)| (claimed.intersection(said).count(), *label)).max();
        let evident =
            shared.filter(|(count, _)| cited.is_empty() && change.mark.is_none() && 2 * count > claimed.len());
        cited.extend(evident.map(|(_, label)| label.clone()));
        // A marked line is often copied with its old citation. With one input, only that can have shown it.
        let only = said.first().filter(|(first, _)| said.iter().all(|(label, _)| label == first));
        cited.extend(only.filter(|_| cited.is_empty() && change.mark.is_some()).map(|(label, _)| (*label).clone()));
        change.cited = cited;
    }
}

/// The page that each change goes to, if any. `shown` has the title and the name of each page that the model saw.
pub fn targets(store: &Store, changes: &[Change], shown: &[(String, String)]) -> Result<Vec<Option<Target>>> {
    let mut pages = store.wiki().pages()?;
    pages.sort_unstable_by(|a, b| b.name.cmp(&a.name));
    let mut files: HashMap<String, String> = HashMap::default();
    files
        .extend(pages.iter().map(|page| (slug(page.stem().rsplit('/').next().unwrap_or_default()), page.name.clone())));
    for (title, stem) in shown {
        files.extend(pages.iter().find(|page| page.stem() == stem).map(|page| (slug(title), page.name.clone())));
    }
    files.extend(pages.iter().map(|page| (slug(page.stem()), page.name.clone())));
    files.remove("");

    let target = |change: &Change| {
        let asked = asked_for(change);
        let known = pages.iter().find(|page| page.stem() == asked).map(|page| &page.name).or(files.get(&slug(asked)));
        if let Some(name) = known {
            return Some(Target { name: name.clone(), is_new: false });
        }
        let name = page::stem_for(asked).filter(|_| change.mark.is_none())? + ".md";
        Some(Target { name, is_new: true })
    };
    Ok(changes.iter().map(target).collect())
}

fn asked_for(change: &Change) -> &str {
    change.page.trim_start_matches(&format!("{PAGES}/")).trim_end_matches(".md")
}

pub fn write(store: &Store, changes: &[Change], targets: Vec<Option<Target>>) -> Result<Written> {
    let (mut written, mut listed) = (Written::default(), Vec::new());
    for (change @ Change { mark, text, cited, .. }, target) in changes.iter().zip(targets) {
        let Some(Target { name, is_new }) = target.filter(|_| !cited.is_empty()) else {
            let why = if cited.is_empty() { "it cites nothing that was read" } else { "it names no page" };
            written.left_out.push(format!("{why}: {text}"));
            continue;
        };
        let is_done = store.edit(&store.wiki().path_to_write(PAGES, &name)?, |page| {
            if page.is_empty() {
                *page = format!("# {}\n", page::inert(asked_for(change)));
            }
            let is_done = match mark {
                Some(word) => page::mark(page, text, word, cited),
                None => {
                    page::add_claim(page, &page::inert(text), cited);
                    true
                }
            };
            listed.push((page::title(page).unwrap_or_else(|| name.clone()), name.clone()));
            Ok(is_done)
        })?;
        if !is_done {
            written.left_out.push(format!("no one line of {name} says it, so the page as a whole was marked: {text}"));
        } else if is_new {
            written.created.insert(name);
        } else {
            written.strengthened.insert(name);
        }
    }
    store.edit(&store.wiki().path_to_write(PAGES, INDEX)?, |index| {
        for (title, name) in listed {
            let link = if name.contains([' ', '(', ')']) { format!("(<{name}>)") } else { format!("({name})") };
            if !index.contains(&link) {
                page::add_item(index, &format!("[{}]{link}", title.replace(['[', ']'], "")));
            }
        }
        Ok(written)
    })
}
