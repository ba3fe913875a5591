//! Finds pages, for people and for agents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ops::{Access, Operation, Scope};
use crate::store::wiki::Recalled;

const USUAL_LIMIT: usize = 5;
const AGENTS_LIMIT: usize = 10;
const EXCERPT_BYTES: usize = 2_000;

/// Searches the team's wiki, in English or Chinese, and gives the best pages with their text.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WikiSearch {
    /// Words or a question.
    pub query: String,
    /// The most pages to give. The default is 5, and an agent gets at most 10.
    pub limit: Option<usize>,
}

/// The pages that match a query.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WikiHits {
    /// The best first.
    pub pages: Vec<WikiHit>,
    /// What is wrong with the pages that could not be read.
    pub problems: Vec<Error>,
}

/// A page that matches a query.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WikiHit {
    /// Its name.
    pub page: String,
    /// Its file, from the workspace's root.
    pub path: String,
    /// Its first heading, or else its name.
    pub title: String,
    /// Its BM25 score, which compares only with the others of this search.
    pub score: f64,
    /// Its text, or of a long page the part that matches best.
    pub text: String,
}

impl Operation for WikiSearch {
    const NAME: &'static str = "wiki_search";
    const ACCESS: Access = Access::AgentsRead;
    type Output = WikiHits;

    fn apply(self, scope: &Scope<'_>) -> Result<WikiHits> {
        let query = scope.saveable("a query", &self.query)?;
        let limit = self.limit.unwrap_or(USUAL_LIMIT).min(scope.caller.map_or(usize::MAX, |_| AGENTS_LIMIT));
        let (pages, problems) = scope.store.wiki().search(&query, limit, EXCERPT_BYTES)?;
        if scope.caller.is_some() {
            scope.store.wiki().pages_served().extend(pages.iter().map(|page| page.path.clone()));
        }
        let hit = |Recalled { page, path, title, score, text }| WikiHit { page, path, title, score, text };
        Ok(WikiHits { pages: pages.into_iter().map(hit).collect(), problems })
    }
}
