//! Fits the template `engineering` to a project, and says what is left for a person to do.

use std::path::Path;

use serde_json::json;

use super::test_command::TestCommand;
use crate::error::Result;
use crate::model::{Settings, Squad};
use crate::parse;
use crate::policy::{Capability, Policy};
use crate::store::{FileDeps, files, markdown_stem};

const SQUAD_FILE: &str = ".agents/squads/engineering/SQUAD.md";
const CLAUDE_AGENTS: &str = ".claude/agents";

/// Fills in the project's test command among the `files` of the template, and gives notes for the person.
pub fn fit(root: &Path, files: &mut [(String, String)]) -> Vec<String> {
    let found = TestCommand::of(root);
    let mut notes = vec![match &found {
        Some(TestCommand { line, .. }) => format!("The project's tests run with `{line}`. {SQUAD_FILE} has that line."),
        None => format!("No test command was found. Put yours under `programs` and `verify` in {SQUAD_FILE}."),
    }];
    let TestCommand { line, setup } = found.unwrap_or_default();
    // JSON is YAML too, whatever the lines hold.
    let tests = json!(Vec::from_iter(Some(line).filter(|line| !line.is_empty()))).to_string();
    for (_, text) in files.iter_mut().filter(|(path, _)| path == SQUAD_FILE) {
        *text = text.replace("TESTS", &tests).replace("SETUP", &json!(setup).to_string().replace("\",\"", "\", \""));
    }
    notes.extend(offer(root));
    notes
}

/// The agents that the project has for Claude Code, each with what it would lack here.
fn offer(root: &Path) -> Option<String> {
    let names = FileDeps::default().list(&root.join(CLAUDE_AGENTS)).ok()?;
    let line = |name: &String| {
        let (id, path) = (markdown_stem(name)?, format!("{CLAUDE_AGENTS}/{name}"));
        Some(match needs(root, id, &path) {
            Ok(needs) if needs.is_empty() => format!("\n- {id}: needs no grant"),
            Ok(needs) => format!("\n- {id}: {}", needs.join("; ")),
            Err(problem) => format!("\n- {id}: cannot be brought in: {}", problem.message()),
        })
    };
    let lines = String::from_iter(names.iter().filter_map(line));
    (!lines.is_empty()).then(|| format!("`squads import {CLAUDE_AGENTS} --into helpers` brings in your agents:{lines}"))
}

fn needs(root: &Path, id: &str, path: &str) -> Result<Vec<String>> {
    let (text, squad) = (files::read_text(&root.join(path))?.unwrap_or_default(), Squad::default());
    let agent = parse::agent(&text, id, path.into(), &squad)?;
    let policy = Policy::of(&Settings::default(), &squad, &agent);
    let uses_servers = !agent.mcp_servers.is_empty() || agent.tools.iter().flatten().any(|it| it.starts_with("mcp__"));
    let needs = [
        (policy.has_free_shell(), "its shell only reads, until `programs` grants it a build or a test"),
        (policy.declares(Capability::WebSearch), "searching the web needs `web_search` in the settings"),
        (uses_servers, "its MCP servers must be in .mcp.json"),
    ];
    let needs = needs.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, need)| need.to_owned());
    Ok(needs.chain(policy.notices().iter().map(|notice| notice.replacen(path, "it", 1))).collect())
}
