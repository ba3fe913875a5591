//! Explains a topic from the wiki, on a page that shows what each statement rests on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::html::{self, Evidence, Quote};
use super::librarian;
use crate::flow::{Flow, Outcome, Run};
use crate::parse::entries::one_line;
use crate::parse::wiki::page;
use crate::parse::words;
use crate::store::wiki::SOURCES;
use crate::store::{Store, files};
use crate::{Error, Layer, Result};

const TASK: &str = "Explain this topic to a newcomer, in its own language, from the numbered pages alone. Be brief. \
    End each statement with its page's number in square brackets. Say so where a claim is marked as stale or \
    contradicted. The topic:";
const MOST_PAGES: usize = 5;
const MOST_SOURCES: usize = 20;
const QUOTED_BYTES: usize = 1_200;

/// Writes one HTML file that explains a topic from the wiki, with the pages and sources that it cites.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WikiExplain {
    /// What to explain.
    pub topic: String,
    /// The file to write, from the workspace's root. The default is in `.agents/wiki/explained/`.
    pub out: Option<PathBuf>,
}

/// The page that was written.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ExplainDetails {
    /// Where it is, from the workspace's root.
    pub path: String,
    /// The wiki's pages that the model was given.
    pub pages: Vec<String>,
    /// Those that it cites.
    pub cited: Vec<String>,
}

impl Flow for WikiExplain {
    const NAME: &'static str = "wiki_explain";
    type Output = ExplainDetails;

    fn target(&self) -> String {
        "wiki".to_owned()
    }

    async fn play(&self, run: &Run) -> Result<Outcome<ExplainDetails>> {
        let (store, topic, office) = (run.store(), one_line(&self.topic), librarian::office(run)?);
        let stem = page::stem_for(&topic).ok_or_else(|| Error::usage("the topic has no words"))?;
        let usual = PathBuf::from(format!(".agents/wiki/explained/{stem}.html"));
        let path = store.root().join(self.out.clone().unwrap_or(usual));
        let evidence = run.local_effect("recall", async || {
            if files::read_text(&path)?.is_some_and(|text| !text.contains(html::SIGNATURE)) {
                let refused = Error::usage("this file is not one that `wiki explain` wrote");
                return Err(refused.in_file(&path).with_hint("name another with --out"));
            }
            // Asked first, so that a topic with no pages needs no key to be told so.
            evidence(store, &topic, 0)?;
            evidence(store, &topic, librarian::helping(&office).await? / MOST_PAGES)
        });
        let evidence: Evidence = evidence.await?;

        let numbered = evidence.pages.iter().zip(1..).map(|(page, number)| {
            Layer::new("input", format!("[{number}] {}\n{}", page.title, page::CITATION.replace_all(&page.text, "")))
        });
        let (layers, rehearsal) = (numbered.collect(), Some("This is where it would be explained. [1]".to_owned()));
        let answer = office.step(librarian::step("explain", format!("{TASK} {topic}"), layers, rehearsal)).await?;
        let (text, cited) = html::render(&topic, &answer.text, &answer.summary.model, &evidence);
        if cited.is_empty() {
            run.notice("the explanation cites no page; check it against the pages below it");
        }
        run.effect("write", (), async || files::write(&path, text)).await?;
        let pages: Vec<String> = evidence.pages.into_iter().map(|page| page.path).collect();
        let (path, cited) = (store.shown(&path), cited.iter().map(|number| pages[number - 1].clone()).collect());
        Ok(Outcome::done(&path).with(ExplainDetails { path, pages, cited }))
    }
}

fn evidence(store: &Store, topic: &str, page_bytes: usize) -> Result<Evidence> {
    let (found, _) = store.wiki().search(topic, MOST_PAGES, page_bytes.max(QUOTED_BYTES / 4))?;
    if found.is_empty() {
        return Err(Error::usage(format!("the wiki has nothing on `{topic}`"))
            .with_hint("try other words, or add sources and run `squads wiki update`"));
    }
    let cited: BTreeSet<String> = found.iter().flat_map(|page| page::citations(&page.text)).collect();
    let mut sources = Vec::new();
    for file in store.wiki().files(SOURCES)? {
        let label = format!("source: {}", file.name);
        let is_wanted = cited.contains(&label) && sources.len() < MOST_SOURCES;
        let Some(Ok(text)) = is_wanted.then(|| store.wiki().text(SOURCES, &file.name)) else { continue };
        let lines = found.iter().flat_map(|page| page.text.lines());
        let claims = lines.filter(|line| page::citations(line).any(|other| other == label));
        let text = page::excerpt(&text, &claims.flat_map(words::terms).collect(), QUOTED_BYTES);
        sources.push(Quote { path: format!("{SOURCES}/{}", file.name), title: file.name, text });
    }
    let pages = found.into_iter().map(|page| Quote { title: page.title, path: page.path, text: page.text });
    Ok(Evidence { pages: pages.collect(), sources })
}
