//! Searches the web through the service that the settings name: a SearXNG server, or Brave.

use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::fetch::{TIME_LIMIT, failed, not_an_address, text_of};
use crate::error::Error;
use crate::providers::web_client;
use crate::store::Store;
use crate::tool::{Access, Tool, ToolContext, ToolError};

const BRAVE: &str = "https://api.search.brave.com";
const MOST_RESULTS: usize = 8;

/// Search the web.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct SearchArgs {
    query: String,
}

pub struct WebSearch;

impl Tool for WebSearch {
    type Args = SearchArgs;
    type Output = String;

    fn name(&self) -> &str {
        "web_search"
    }

    fn access(&self) -> Access {
        Access::Reads
    }

    async fn call(&self, args: SearchArgs, context: &ToolContext) -> Result<String, ToolError> {
        search(context.store(), &args.query).await
    }
}

async fn search(store: &Store, query: &str) -> Result<String, ToolError> {
    let service = store.settings.web_search.as_deref().ok_or_else(|| Error::usage("no search is set up"))?;
    let get = |base: &str, path: &str| {
        let base = base.trim().trim_end_matches('/').trim_end_matches("/search");
        let mut url = Url::parse(&[base, path].concat()).map_err(|problem| not_an_address(base, &problem))?;
        url.query_pairs_mut().append_pair("q", query);
        Ok::<_, Error>(web_client(&store.env, base)?.get(url).header("accept", "application/json"))
    };
    let (request, results, summary) = if service.eq_ignore_ascii_case("brave") {
        let key = store.env.key_for("BRAVE_BASE_URL", "BRAVE_API_KEY").ok_or_else(|| {
            Error::usage("BRAVE_API_KEY is not set")
                .with_hint("an address in the workspace's .env gets only a key from there")
        })?;
        let request = get(store.env.get("BRAVE_BASE_URL").unwrap_or(BRAVE), "/res/v1/web/search")?;
        (request.header("x-subscription-token", key.trim()), "/web/results", "description")
    } else {
        (get(service, "/search?format=json")?, "/results", "content")
    };
    let (_, body) = text_of(request.timeout(TIME_LIMIT).send().await.map_err(failed)?).await?;
    let body: Value = serde_json::from_str(&body).map_err(|_| Error::failed("the search service sent no JSON"))?;
    let results = body.pointer(results).and_then(Value::as_array).into_iter().flatten().take(MOST_RESULTS);
    let shown =
        |result: &Value| ["title", "url", summary].map(|key| result[key].as_str().unwrap_or_default()).join("\n");
    Ok(results.map(shown).collect::<Vec<_>>().join("\n\n"))
}
