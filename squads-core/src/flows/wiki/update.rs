//! Upkeep: reads what is new a batch at a time, and adds it to the pages.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::apply::{self, Written};
use super::librarian;
use super::material::{self, Piece};
use crate::flow::{Flow, Outcome, Run};
use crate::ops::wiki::found_wiki;
use crate::parse::wiki::changes::{self, FORMAT};
use crate::store::wiki::{GOVERNANCE, PAGES};
use crate::store::{Store, files, markdown_stem};
use crate::{Error, ErrorKind, Layer, Result};

const TASK: &str = "Add the lasting facts of the input to the wiki. Use a page that exists wherever one fits.";
const SHOWN_PAGES: usize = 5;
const NAMED_PAGES: usize = 40;
const PAGE_BYTES: usize = 4_000;
/// After so many in a row, the model is unlikely to do better on the rest.
const MOST_FAILURES: usize = 3;

/// Reads what is new in the wiki's sources, finished tasks, runs and git history, and adds it to the pages.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WikiUpdate {}

/// What an update of the wiki did.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UpdateDetails {
    /// What it read, each by the label that claims cite.
    pub read: BTreeSet<String>,
    /// What it failed to read, and left for the next update.
    pub unread: BTreeSet<String>,
    /// The pages that it made.
    pub created: BTreeSet<String>,
    /// The pages that it added to.
    pub strengthened: BTreeSet<String>,
    /// The lines that were not written, each with the reason.
    pub left_out: Vec<String>,
}

/// What the librarian is shown beside a batch.
#[derive(Serialize, Deserialize)]
struct Shelf {
    layers: Vec<Layer<'static>>,
    /// The title and the name of each page among them.
    pages: Vec<(String, String)>,
}

impl Flow for WikiUpdate {
    const NAME: &'static str = "wiki_update";
    type Output = UpdateDetails;

    fn target(&self) -> String {
        "wiki".to_owned()
    }

    async fn play(&self, run: &Run) -> Result<Outcome<UpdateDetails>> {
        let _only_update = files::try_lock(&run.store().writable_state("wiki.lock")?)?.ok_or_else(|| {
            Error::usage("another update of the wiki is going on").with_hint("`squads sessions` shows it")
        })?;
        let office = librarian::office(run)?;
        let plan = async || match material::unread(run).await? {
            unread if unread.is_empty() => Ok((Vec::new(), true)),
            unread => Ok(material::batches(&unread, librarian::helping(&office).await?)),
        };
        let (batches, is_all): (Vec<Vec<Piece>>, bool) = run.local_effect("plan", plan).await?;
        if !is_all {
            run.notice("there is more to read than one update takes on; run it again for the rest");
        }

        let (mut all, mut read, mut failed) = (Written::default(), BTreeSet::new(), BTreeSet::new());
        let (mut failure, mut in_a_row) = (None, 0);
        for (mut batch, number) in batches.into_iter().zip(1..) {
            // A source is read from its start to its end, so one that has failed waits for the next update.
            batch.retain(|piece| !failed.contains(&piece.label));
            if batch.is_empty() {
                continue;
            }
            let labels = batch.iter().map(|piece| piece.label.clone());
            if in_a_row == MOST_FAILURES {
                failed.extend(labels);
                continue;
            }
            match take_in(run, &office, &format!("batch-{number}"), &batch).await {
                Ok(Written { created, strengthened, left_out }) => {
                    all.created.extend(created);
                    all.strengthened.extend(strengthened.into_iter().filter(|name| !all.created.contains(name)));
                    all.left_out.extend(left_out);
                    read.extend(labels);
                    in_a_row = 0;
                }
                Err(error) if error.kind() == ErrorKind::Failed => {
                    failure.get_or_insert(error);
                    failed.extend(labels);
                    in_a_row += 1;
                }
                Err(stop) => return Err(stop),
            }
        }
        read.retain(|label| !failed.contains(label));
        let output = describe(&all, read.len(), failed.len(), run.remembers());
        let Written { created, strengthened, left_out } = all;
        let details = UpdateDetails { read, unread: failed, created, strengthened, left_out };
        Ok(Outcome { output, ..failure.map_or_else(Outcome::default, Outcome::from) }.with(details))
    }
}

async fn take_in(run: &Run, office: &Run, key: &str, batch: &[Piece]) -> Result<Written> {
    let store = run.store();
    let shelf = async || {
        if run.remembers() {
            found_wiki(store)?;
        }
        shelf(store, batch)
    };
    let Shelf { mut layers, pages } = run.local_effect(&format!("{key}/recall"), shelf).await?;
    layers.extend(batch.iter().map(|piece| Layer::new("input", format!("[{}]\n{}", piece.label, piece.text))));
    let rehearsal = batch.first().map(|piece| format!("## PAGE: Rehearsal\n- A fact would go here. [{}]", piece.label));
    let answer = office.step(librarian::step(key, format!("{TASK} {FORMAT}"), layers, rehearsal)).await?;

    let unusable = |why: &str| {
        Error::failed(format!("the librarian's answer {why}")).with_hint("try again, or name a stronger --model")
    };
    let mut changes = changes::changes(&answer.text).ok_or_else(|| unusable("has no `## PAGE:` line with facts"))?;
    apply::ground(&mut changes, batch);
    if !changes.is_empty() && changes.iter().all(|change| change.cited.is_empty()) {
        return Err(unusable("cites nothing that it was given"));
    }
    if !run.remembers() {
        return Ok(Written::default());
    }
    let targets = run.local_effect(&format!("{key}/targets"), async || apply::targets(store, &changes, &pages)).await?;
    run.local_effect(&format!("{key}/write"), async || {
        let written = apply::write(store, &changes, targets)?;
        note_as_read(store, batch).map(|()| written)
    })
    .await
}

fn shelf(store: &Store, batch: &[Piece]) -> Result<Shelf> {
    let mut layers = Vec::new();
    for file in store.wiki().files(GOVERNANCE)?.iter().filter(|file| markdown_stem(&file.name).is_some()) {
        layers.push(Layer::new("directives", store.wiki().text(GOVERNANCE, &file.name)?));
    }
    let query: String = batch.iter().flat_map(|piece| [&*piece.text, "\n"]).collect();
    let (found, _) = store.wiki().search(&query, NAMED_PAGES, PAGE_BYTES)?;
    let pages: Vec<_> = found.iter().map(|page| (page.title.clone(), page.page.clone())).collect();
    if !pages.is_empty() {
        let names: Vec<&str> = pages.iter().map(|(_, name)| name.as_str()).collect();
        layers.push(Layer::new("wiki", format!("Pages that exist and may fit: {}", names.join(", "))));
    }
    layers.extend(found.into_iter().take(SHOWN_PAGES).map(|page| Layer::new("wiki", page.text).at_path(page.path)));
    Ok(Shelf { layers, pages })
}

fn note_as_read(store: &Store, batch: &[Piece]) -> Result<()> {
    store.wiki().change_record(|record| {
        for Piece { label, end, of, .. } in batch {
            // A source that was dropped into the folder is held to what it said when it was first read.
            if let Some(name) = label.strip_prefix("source: ").filter(|name| !record.sources.contains_key(*name)) {
                record.sources.insert(name.to_owned(), store.wiki().source_digest(name)?);
            }
            if end == of {
                record.begun.remove(label);
                record.read.insert(label.clone());
            } else {
                record.begun.insert(label.clone(), *end);
            }
        }
        Ok(())
    })
}

fn describe(written: &Written, read: usize, unread: usize, was_saved: bool) -> String {
    let mut lines = vec![match (read, unread) {
        (0, 0) => "Nothing is new.".to_owned(),
        (_, 0) => format!("Read: {read}."),
        _ => format!("Read: {read}. Left for the next update: {unread}."),
    }];
    lines.extend(written.created.iter().map(|name| format!("created {PAGES}/{name}")));
    lines.extend(written.strengthened.iter().map(|name| format!("strengthened {PAGES}/{name}")));
    lines.extend(written.left_out.iter().map(|line| format!("left out, since {line}")));
    lines.extend((!was_saved && read > 0).then(|| "Nothing was saved, since this run does not remember.".to_owned()));
    lines.join("\n")
}
