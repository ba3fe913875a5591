//! Which files make up each layer of an agent's prompt.
//!
//! Names are matched against remembered folder listings. That finds them in any letter case, and
//! one `stat` of a folder vouches for all the files that are not in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::roster::is_plain_name;
use super::{ARCHIVE, FACTS, FileDeps, Store};
use crate::context::table::Kind;
use crate::error::Result;
use crate::model::{Agent, Squad};

/// The files of one layer.
pub struct LayerFiles {
    /// Those that exist, the most important first.
    pub found: Vec<PathBuf>,
    /// Where one would go.
    pub usual: Option<String>,
}

pub struct Finder<'a> {
    pub store: &'a Store,
    pub deps: &'a mut FileDeps,
    pub squad: &'a Squad,
    pub agent: &'a Agent,
    listings: Vec<(PathBuf, Arc<[String]>)>,
}

impl<'a> Finder<'a> {
    pub fn new(store: &'a Store, deps: &'a mut FileDeps, squad: &'a Squad, agent: &'a Agent) -> Self {
        Self { store, deps, squad, agent, listings: Vec::new() }
    }

    pub fn files(&mut self, kind: Kind) -> Result<LayerFiles> {
        let patterns = self.patterns(kind)?;
        let mut found = Vec::new();
        let apart = (kind.is_remembered() && !self.store.shares_memory()).then(|| self.store.memory(""));
        let places = patterns.iter().map(|pattern| match apart.as_deref().zip(pattern.strip_prefix("memory/")) {
            Some(inside) => inside,
            None => (&*self.store.agents, &**pattern),
        });
        let places = Vec::from_iter(places);
        for (folder, pattern) in &places {
            self.find(folder, pattern, &mut found)?;
        }
        Ok(LayerFiles { found, usual: places.first().map(|(folder, pattern)| self.store.shown(&folder.join(pattern))) })
    }

    /// The files that hold the old entries of `logs`.
    pub fn archives(&mut self, logs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for (folder, stem) in logs.iter().filter_map(|log| log.parent().zip(log.file_stem()?.to_str())) {
            self.find(folder, &[ARCHIVE, "/", stem, "-*.md"].concat(), &mut found)?;
        }
        found.retain(|archive| !logs.contains(archive));
        Ok(found)
    }

    /// What the receipt names for a layer that the agent does not get: its files, or else where one would go.
    pub fn unseen(&mut self, kind: Kind) -> Result<Vec<Option<String>>> {
        // That layer has a file in each squad, which is too many to look for in every compile.
        if kind == Kind::Org {
            return Ok(vec![None]);
        }
        let LayerFiles { found, usual } = self.files(kind)?;
        Ok(if found.is_empty() { vec![usual] } else { found.iter().map(|it| Some(self.store.shown(it))).collect() })
    }

    /// Paths under `.agents`, whose last part may hold a `*`.
    fn patterns(&mut self, kind: Kind) -> Result<Vec<String>> {
        let (squad, agent) = (self.squad.id.as_str(), self.agent.id.as_str());
        let fixed = |paths: &[&str]| paths.iter().map(|path| (*path).to_owned()).collect();
        let of_squad = |file: &str| ["memory/", squad, "/", file].concat();
        let of_agent = |file: &str| ["memory/", squad, "/", agent, "/", file].concat();
        // Where `squads memory write` puts things unless it is told an agent.
        let of_unnamed = |file: &str| ["memory/", squad, "/", squad, "-lead/", file].concat();
        Ok(match kind {
            Kind::System => fixed(&["config/SYSTEM.md", "SYSTEM.md", "config/approval-instructions.md"]),
            Kind::Brief => fixed(&["BUSINESS_BRIEF.md", "memory/company/BUSINESS_BRIEF.md"]),
            Kind::Priorities => vec![of_squad("priorities.md"), of_squad("goals.md")],
            Kind::Directives => fixed(&[
                "memory/company/directives.md",
                "memory/company/strategy.md",
                "company.md",
                "memory/company/company.md",
            ]),
            Kind::ActiveWork => vec![of_squad("active-work.md")],
            Kind::Facts => vec![of_agent(FACTS)],
            Kind::State => vec![of_agent("state.md")],
            Kind::Feedback => {
                let company = "memory/company/feedback.md".to_owned();
                vec![of_squad("feedback.md"), of_agent("feedback.md"), of_unnamed("feedback.md"), company]
            }
            Kind::Learnings => {
                let mut patterns = vec![of_agent("learnings.md"), of_agent("learnings-*.md")];
                for squad in [squad].into_iter().chain(self.agent.context_from.iter().map(String::as_str)) {
                    let folders = [String::new(), "shared/".to_owned(), [squad, "-lead/"].concat()];
                    for folder in folders {
                        patterns.extend(
                            ["learnings.md", "learnings-*.md"]
                                .map(|file| ["memory/", squad, "/", &folder, file].concat()),
                        );
                    }
                }
                for path in &self.squad.memory_load {
                    let stem = path.trim_end_matches(".md").trim_end_matches('/');
                    patterns.extend([format!("memory/{stem}.md"), format!("memory/{stem}/*.md")]);
                }
                patterns
            }
            Kind::Briefing => fixed(&["memory/daily-briefing.md"]),
            Kind::Org => self
                .store
                .definitions()
                .squad_ids_with(self.deps)?
                .iter()
                .map(|id| format!("memory/{id}/result.md"))
                .collect(),
            _ => Vec::new(),
        })
    }

    /// Adds what `pattern` matches under `folder`. It follows only listed names, so `..` leads nowhere.
    fn find(&mut self, folder: &Path, pattern: &str, found: &mut Vec<PathBuf>) -> Result<()> {
        let names = self.listing(folder)?;
        if let Some((part, rest)) = pattern.split_once('/') {
            let inner = names
                .iter()
                .find(|name| *name == part)
                .or_else(|| names.iter().find(|name| name.eq_ignore_ascii_case(part)));
            return inner.map_or(Ok(()), |inner| self.find(&folder.join(inner), rest, found));
        }
        // Backwards, so that of names that hold dates the newest comes first.
        for name in names.iter().rev().filter(|name| matches(pattern, name)) {
            let path = folder.join(name);
            if !found.iter().any(|other| other.as_os_str() == path.as_os_str()) {
                found.push(path);
            }
        }
        Ok(())
    }

    fn listing(&mut self, folder: &Path) -> Result<Arc<[String]>> {
        if let Some((_, names)) = self.listings.iter().rfind(|(seen, _)| seen.as_os_str() == folder.as_os_str()) {
            return Ok(Arc::clone(names));
        }
        let names = self.store.listing(self.deps, folder)?;
        self.listings.push((folder.to_owned(), Arc::clone(&names)));
        Ok(names)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return name.eq_ignore_ascii_case(pattern) };
    let is = |part: Option<&str>, wanted: &str| part.is_some_and(|part| part.eq_ignore_ascii_case(wanted));
    is(name.get(..start.len()), start)
        && is(name.get(name.len().saturating_sub(end.len())..), end)
        && is_plain_name(name)
}
