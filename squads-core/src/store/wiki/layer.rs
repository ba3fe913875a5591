//! The `wiki` layer: the few pages that bear on what an agent is about to do.

use crate::context::table::Row;
use crate::context::{Content, LayerStatus, Part};
use crate::error::{Error, Result};
use crate::store::source::Passage;
use crate::store::{FileDeps, Store};

const MOST_PAGES: usize = 3;
const PAGE_BYTES: usize = 6_000;
/// A page that scores less than this share of the best one has only a stray word in common with the query.
const LEAST_SHARE: f64 = 0.4;

/// What an agent's logs and the wiki are searched for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Recall {
    /// The whole task.
    #[default]
    Task,
    /// These words, since the task also holds a reply format.
    About(String),
    /// The work that is open, such as the squad's priorities, since nobody gave a task.
    Priorities,
}

impl Recall {
    /// For the task that a person gave, if they gave one.
    pub fn of(task: Option<&str>) -> Self {
        task.filter(|task| !task.trim().is_empty()).map_or(Self::Priorities, |task| Self::About(task.to_owned()))
    }
}

impl Store {
    /// The pages for what `query` gives, which is asked only if there is a wiki.
    pub(in crate::store) fn recall(
        &self,
        deps: &mut FileDeps,
        row: &'static Row,
        query: impl FnOnce() -> String,
    ) -> Result<Vec<Part<'_>>> {
        if !self.has_folder(deps, "wiki")? {
            return Ok(Vec::new());
        }
        // A wiki that cannot be read is said on the receipt, and stops no agent.
        let (mut pages, problems) = self
            .wiki()
            .search_with(deps, &query(), MOST_PAGES, PAGE_BYTES)
            .unwrap_or_else(|problem| (Vec::new(), vec![problem]));
        let least = pages.first().map_or(0.0, |best| best.score * LEAST_SHARE);
        pages.retain(|page| page.score >= least);

        let absent = |path, reason: String| row.part(path, None, Content::Absent(LayerStatus::Missing, reason.into()));
        let mut parts: Vec<Part<'_>> = pages
            .into_iter()
            .map(|page| {
                row.part(
                    Some(page.path.clone()),
                    Some(&page.path),
                    Content::Present(Box::new(Passage(self.secrets.mask(page.text)))),
                )
            })
            .collect();
        if parts.is_empty() {
            parts.push(absent(None, "no page matches".to_owned()));
        }
        let unread =
            |problem: &Error| absent(problem.path().map(|path| self.shown(path)), problem.message().to_owned());
        parts.extend(problems.iter().take(MOST_PAGES).map(unread));
        Ok(parts)
    }
}
