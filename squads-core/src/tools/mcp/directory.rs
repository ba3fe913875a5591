//! Two tools in place of many: one finds a server's tool, and one calls it.
//!
//! What is found arrives as a result, so the list of tools never changes and providers' caches keep hitting.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::McpTool;
use crate::error::{Error, Result};
use crate::provider::{ToolCall, ToolSpec};
use crate::rank::bm25::Bm25;
use crate::rank::{Query, terms};
use crate::tool::{Access, Tool, ToolContext, ToolError, read_arguments};

pub const SEARCH: &str = "mcp_search";
pub const CALL: &str = "mcp_call";
const SHOWN_IN_FULL: usize = 5;
const SHOWN_BY_NAME: usize = 30;
/// Of the names that the search tool's description lists, in bytes.
const LONGEST_LIST: usize = 1_200;
/// A word of a tool's name counts as so many of its description.
const NAME_WEIGHT: usize = 3;

pub struct Search(pub Arc<[McpTool]>);

pub struct Call(pub Arc<[McpTool]>);

/// Finds more tools, and shows their arguments. Call one with `mcp_call`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchArgs {
    /// A few words on what you want to do, or a tool's name.
    query: String,
}

/// Calls a tool that `mcp_search` has shown.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CallArgs {
    tool: String,
    #[serde(default)]
    #[schemars(with = "Map<String, Value>")]
    arguments: Value,
}

/// The server's tool that `call` stands for, if it goes through [`Call`].
pub fn tool_in(call: &ToolCall) -> Option<&str> {
    call.arguments["tool"].as_str().filter(|_| call.name == CALL)
}

impl Tool for Search {
    type Args = SearchArgs;
    type Output = String;

    fn name(&self) -> &str {
        SEARCH
    }

    fn access(&self) -> Access {
        Access::Reads
    }

    fn spec(&self, _: &ToolContext) -> ToolSpec {
        let mut servers = BTreeMap::<&str, Vec<&str>>::new();
        self.0.iter().for_each(|tool| servers.entry(&tool.server).or_default().push(&tool.own_name));
        let mut spec = ToolSpec::of::<SearchArgs>(SEARCH);
        for (server, names) in &servers {
            let all = names.join(", ");
            let start = &all[..all.floor_char_boundary(LONGEST_LIST / servers.len())];
            let more = if start.len() < all.len() { "…" } else { "" };
            spec.description += &format!("\n{server} has {}: {start}{more}", names.len());
        }
        spec
    }

    async fn call(&self, SearchArgs { query }: SearchArgs, _: &ToolContext) -> Result<String, ToolError> {
        let found = self.ranked(&query);
        let in_full = found.iter().take(SHOWN_IN_FULL).map(|McpTool { spec, .. }| {
            json!({ "tool": spec.name, "description": spec.description, "arguments": spec.parameters }).to_string()
        });
        let (start, others) = match found.is_empty() {
            true => ("Nothing matches, so try other words. Some of the tools", Vec::from_iter(self.0.iter())),
            false => ("Also", found.iter().skip(SHOWN_IN_FULL).copied().collect()),
        };
        let names = Vec::from_iter(others.iter().take(SHOWN_BY_NAME).map(|tool| tool.name()));
        let by_name = (!names.is_empty()).then(|| format!("{start}: {}", names.join(", ")));
        Ok(Vec::from_iter(in_full.chain(by_name)).join("\n"))
    }
}

impl Search {
    /// The tools that `query` names, or else those that match it, the best first.
    fn ranked(&self, query: &str) -> Vec<&McpTool> {
        let is_named = |tool: &&McpTool| [tool.name(), &tool.own_name].contains(&query.trim());
        if self.0.iter().any(|tool| is_named(&tool)) {
            return self.0.iter().filter(is_named).collect();
        }
        let words_of = |tool: &McpTool| {
            let (name, mut words) = (spaced(&tool.own_name).repeat(NAME_WEIGHT), Vec::new());
            terms::split(&format!("{} {name} {}", tool.server, tool.spec.description), |term, _| words.push(term));
            words
        };
        let texts = Vec::from_iter(self.0.iter().map(words_of));
        let bm25 = Bm25::new(texts.len(), texts.iter().map(|words| words.len() as u64).sum(), 0.75);
        let mut scored = Vec::from_iter(self.0.iter().map(|tool| (0.0, tool)));
        for term in Query::new(&spaced(query)).words() {
            let rarity = bm25.rarity(texts.iter().filter(|words| words.contains(&term)).count());
            for ((score, _), words) in scored.iter_mut().zip(&texts) {
                let times = words.iter().filter(|word| **word == term).count();
                *score += rarity * bm25.share(times as f32, words.len() as f32);
            }
        }
        scored.retain(|(score, _)| *score > 0.0);
        scored.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        scored.into_iter().map(|(_, tool)| tool).collect()
    }
}

/// `listIssues` and `list_issues` as two words.
fn spaced(name: &str) -> String {
    let mut words = String::new();
    for c in name.chars() {
        words.extend((c.is_uppercase() && words.ends_with(char::is_lowercase)).then_some(' '));
        words.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    words + " "
}

impl Call {
    /// The tool `name`, or the only one that its server calls so.
    fn find(&self, name: &str) -> Result<&McpTool> {
        let by_own_name = Vec::from_iter(self.0.iter().filter(|tool| tool.own_name == name));
        let found = self
            .0
            .iter()
            .find(|tool| tool.name() == name)
            .or(by_own_name.first().copied().filter(|_| by_own_name.len() == 1));
        found.ok_or_else(|| Error::unknown("tool", name, self.0.iter().map(Tool::name)))
    }
}

impl Tool for Call {
    type Args = CallArgs;
    type Output = String;

    fn name(&self) -> &str {
        CALL
    }

    fn access(&self) -> Access {
        self.0.iter().map(Tool::access).min().unwrap_or(Access::Reads)
    }

    fn access_of(&self, CallArgs { tool, .. }: &CallArgs, _: &ToolContext) -> Access {
        self.find(tool).map_or(Access::Reads, Tool::access)
    }

    async fn call(&self, CallArgs { tool, arguments }: CallArgs, context: &ToolContext) -> Result<String, ToolError> {
        self.find(&tool)?.call(read_arguments(&arguments)?, context).await
    }
}
