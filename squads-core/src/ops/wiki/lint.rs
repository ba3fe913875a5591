//! Checks the wiki, and changes nothing.

use std::fmt;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::duplicates::Duplicates;
use crate::error::{Error, Result};
use crate::ops::{Operation, Scope};
use crate::parse::front_matter;
use crate::parse::markdown::lines;
use crate::parse::wiki::page::{self, CITATION};
use crate::parse::words::slug;
use crate::store::Store;
use crate::store::wiki::{INDEX, PAGES, SOURCES, WikiRecord};

/// Finds dead links, pages that cite nothing, altered sources and duplicate pages in the wiki.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WikiLint {}

/// The state of the wiki.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WikiFindings {
    /// How many pages it has.
    pub pages: usize,
    /// How many sources it has.
    pub sources: usize,
    /// What is wrong.
    pub findings: Vec<WikiFinding>,
    /// The claims marked as stale or contradicted, which are for a person to settle.
    pub marks: Vec<WikiFinding>,
}

/// One thing to look at.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WikiFinding {
    /// What sort of thing it is.
    pub kind: WikiFault,
    /// The file, from the workspace's root.
    pub path: String,
    /// The line, from 1.
    pub line: Option<usize>,
    /// What it is, and what to do.
    pub message: String,
}

/// A sort of finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WikiFault {
    /// A link or a citation leads nowhere.
    DeadLink,
    /// A page cites nothing.
    Uncited,
    /// A source has changed or gone since it was added.
    AlteredSource,
    /// A page has the title or nearly the text of another.
    Duplicate,
    /// A file is not text, or is too large.
    Unreadable,
    /// A claim is marked as stale or contradicted.
    Marked,
}

impl fmt::Display for WikiFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Operation for WikiLint {
    const NAME: &'static str = "wiki_lint";
    type Output = WikiFindings;

    fn apply(self, scope: &Scope<'_>) -> Result<WikiFindings> {
        let store = scope.store;
        let (mut pages, sources) = (store.wiki().pages()?, store.wiki().files(SOURCES)?);
        pages.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        let names = pages.iter().flat_map(|page| [page.stem(), page.stem().rsplit('/').next().unwrap_or_default()]);
        let mut lint = Lint {
            store,
            record: store.wiki().record()?,
            names: names.chain(["index"]).map(slug).collect(),
            sources: sources.iter().map(|source| source.name.clone()).collect(),
            titles: HashMap::default(),
            duplicates: Duplicates::default(),
            found: WikiFindings { pages: pages.len(), sources: sources.len(), ..WikiFindings::default() },
        };
        sources.iter().for_each(|source| lint.check_source(&source.name));
        lint.check_for_lost_sources();
        let index = store.root().join(PAGES).join(INDEX).is_file().then_some(INDEX);
        index.into_iter().chain(pages.iter().map(|page| &*page.name)).for_each(|name| lint.check_page(name));
        Ok(lint.found)
    }
}

struct Lint<'a> {
    store: &'a Store,
    record: WikiRecord,
    /// What a `[[link]]` can name.
    names: HashSet<String>,
    sources: HashSet<String>,
    titles: HashMap<String, String>,
    duplicates: Duplicates,
    found: WikiFindings,
}

impl Lint<'_> {
    fn note(&mut self, kind: WikiFault, path: &str, line: Option<usize>, message: String) {
        let list = if kind == WikiFault::Marked { &mut self.found.marks } else { &mut self.found.findings };
        list.push(WikiFinding { kind, path: path.to_owned(), line, message });
    }

    fn note_unreadable(&mut self, path: &str, error: &Error) {
        let message = [error.message()].into_iter().chain(error.hint()).collect::<Vec<_>>().join("; ");
        self.note(WikiFault::Unreadable, path, error.line(), message);
    }

    fn check_source(&mut self, name: &str) {
        let path = format!("{SOURCES}/{name}");
        match self.store.wiki().source_digest(name) {
            Err(error) => self.note_unreadable(&path, &error),
            Ok(now) if self.record.sources.get(name).is_some_and(|then| *then != now) => {
                let message = "it has changed since it was added; restore it, and add the new text as a new source";
                self.note(WikiFault::AlteredSource, &path, None, message.to_owned());
            }
            Ok(_) => {}
        }
    }

    fn check_for_lost_sources(&mut self) {
        let lost: Vec<String> =
            self.record.sources.keys().filter(|name| !self.sources.contains(*name)).cloned().collect();
        for name in lost {
            let message = "it is gone; restore it, or take it out of .agents/raw/record.json".to_owned();
            self.note(WikiFault::AlteredSource, &format!("{SOURCES}/{name}"), None, message);
        }
    }

    fn check_page(&mut self, name: &str) {
        let path = format!("{PAGES}/{name}");
        let text = match self.store.wiki().text(PAGES, name) {
            Ok(text) => text,
            Err(error) => return self.note_unreadable(&path, &error),
        };
        let is_cited = self.check_links(&path, &text) | self.check_lines(&path, &text);
        if name == INDEX {
            return;
        }
        if !is_cited {
            self.note(
                WikiFault::Uncited,
                &path,
                None,
                "it cites nothing; end a claim with `[source: NAME]`".to_owned(),
            );
        }
        let title = page::title(&text);
        let body = CITATION.replace_all(&front_matter::body(&text), "").replacen(title.as_deref().unwrap_or(""), "", 1);
        let namesake = title.and_then(|title| self.titles.insert(title.to_lowercase(), name.to_owned()));
        let twin = self.duplicates.twin_of(name, &body).map(|twin| format!("it says nearly the same as {twin}"));
        if let Some(likeness) = twin.or(namesake.map(|other| format!("it has the same title as {other}"))) {
            self.note(WikiFault::Duplicate, &path, None, format!("{likeness}; merge them"));
        }
    }

    /// Says whether any line has a citation.
    fn check_lines(&mut self, path: &str, text: &str) -> bool {
        let mut is_cited = false;
        for line in lines(text, 1).iter().filter(|line| line.prose().is_some()) {
            for cited in page::citations(line.text) {
                is_cited = true;
                if let Some(name) = cited.strip_prefix("source: ").filter(|name| !self.sources.contains(*name)) {
                    self.note(WikiFault::DeadLink, path, Some(line.number), format!("no source is named `{name}`"));
                }
            }
            if let Some(word) = page::mark_of(line.text) {
                self.note(WikiFault::Marked, path, Some(line.number), format!("a claim is marked as {word}"));
            }
        }
        is_cited
    }

    /// Says whether any link leads to the sources.
    fn check_links(&mut self, path: &str, text: &str) -> bool {
        let (mut is_cited, mut line, mut counted) = (false, 1, 0);
        for (event, span) in
            Parser::new_ext(text, Options::ENABLE_WIKILINKS | Options::ENABLE_FOOTNOTES).into_offset_iter()
        {
            let Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) = event
            else {
                continue;
            };
            let target = percent_decode_str(dest_url.split(['#', '?']).next().unwrap_or_default()).decode_utf8_lossy();
            let is_alive = match link_type {
                _ if target.is_empty() => true,
                LinkType::WikiLink { .. } => self.names.contains(&slug(target.trim_end_matches(".md"))),
                _ if link_type == LinkType::Email || target.contains(':') || target.starts_with("//") => true,
                _ => {
                    let from = if target.starts_with('/') { None } else { Path::new(path).parent() };
                    self.store.root().join(from.unwrap_or("".as_ref())).join(target.trim_start_matches('/')).exists()
                }
            };
            is_cited |= target.contains("raw/sources/");
            if !is_alive {
                line += text.get(counted..span.start).map_or(0, |passed| passed.matches('\n').count());
                counted = counted.max(span.start);
                self.note(WikiFault::DeadLink, path, Some(line), format!("the link to `{target}` leads nowhere"));
            }
        }
        is_cited
    }
}
