//! An agent's file, or a persona written for another tool, into an [`Agent`].

use std::path::PathBuf;

use serde_json::Value;

use super::fields::Fields;
use super::markdown::{self, Line};
use super::{Document, checks, foreign_limits, keys, roles, tool_limits};
use crate::error::Result;
use crate::model::{Agent, Squad};

/// Front matter beats the sections of the body.
pub fn agent(text: &str, id: &str, path: PathBuf, squad: &Squad) -> Result<Agent> {
    let Document { mut fields, body, lines } = Document::parse(text)?;
    let limits = tool_limits::read(&mut fields, &lines)?;
    let role = fields.text("role")?.or_else(|| role_line(&lines));
    let member = squad.member(id);
    let effort = fields.text("effort")?.or_else(|| member?.effort.clone());
    let mut agent = Agent {
        id: id.to_owned(),
        squad: squad.id.clone(),
        name: fields.text("name")?.unwrap_or_else(|| id.to_owned()),
        description: fields.text("description")?.or_else(|| {
            let sentence = [&role, &member.and_then(|member| member.role.clone())]
                .into_iter()
                .flatten()
                .find(|role| role.contains(' '))
                .cloned();
            member.and_then(|member| member.purpose.clone()).or(sentence)
        }),
        model: fields.model("model")?.or_else(|| word_under(&lines, "model")),
        provider: fields.text("provider")?.or_else(|| word_under(&lines, "provider")),
        effort: effort.map(|effort| effort.to_lowercase()),
        temperature: fields.number("temperature")?,
        tools: limits.allowed,
        disallowed_tools: limits.forbidden,
        mcp_servers: mcp_servers(&mut fields)?,
        writes: tool_limits::folders(&mut fields)?,
        protected_paths: fields.path_patterns("protected_paths")?,
        secret_paths: fields.path_patterns("secret_paths")?,
        skills: fields.names("skills")?.unwrap_or_default(),
        // Claude Code names a kind of memory under this key.
        memory: fields.take_if("memory", super::fields::flag).unwrap_or(true),
        project_rules: fields.flag("project_rules")?.unwrap_or(true),
        reports_status: fields.flag("reports_status")?.unwrap_or(true),
        context_from: fields.names("context_from")?.unwrap_or_default(),
        acceptance_criteria: fields.text("acceptance_criteria")?,
        checks: checks::checks(&mut fields)?,
        max_turns: fields.whole_number("max_turns")?.filter(|turns| *turns > 0),
        fallback: fields.text("fallback")?,
        max_retries: fields.whole_number("max_retries")?,
        retry_delay_seconds: fields.seconds("retry_delay")?,
        max_context_tokens: fields.whole_number("max_context_tokens")?,
        timeout_seconds: fields.seconds("timeout")?.filter(|seconds| *seconds > 0),
        cooldown_seconds: fields.seconds("cooldown")?,
        schedule: fields.text("schedule")?,
        budget: fields.budget()?,
        path,
        body: body.into_owned(),
        ..Agent::default()
    };
    foreign_limits::apply(&mut fields, &mut agent)?;
    fields.refuse_misspelt(&["budget"])?;
    agent.extra = fields.rest();
    agent.role = roles::decide(&agent, role.as_deref(), squad);
    Ok(agent)
}

/// A key that defines servers is left among the others, so that the file opens and only its steps are refused.
fn mcp_servers(fields: &mut Fields) -> Result<Vec<String>> {
    const KEY: &str = "mcp_servers";
    fields.refuse_misspelt(&[KEY])?;
    let defines = |value: &Value| value.as_object().is_some_and(|servers| !servers.is_empty());
    let mut values = fields.iter().filter(|field| keys::same(&field.key, KEY)).map(|field| &field.value);
    if values.any(|value| defines(value) || value.as_array().is_some_and(|items| items.iter().any(defines))) {
        return Ok(Vec::new());
    }
    drop(values);
    fields.take_if(KEY, |value| value.is_object().then_some(()));
    Ok(fields.names(KEY)?.unwrap_or_default())
}

/// `**Role:** …`, or the first line under `## Role`.
fn role_line(lines: &[Line]) -> Option<String> {
    let labelled = lines.iter().filter_map(Line::prose).find_map(|text| {
        let (label, role) = text.strip_prefix("**")?.split_once([':', '：'])?;
        label.trim_end_matches('*').eq_ignore_ascii_case("role").then_some(role)
    });
    labelled.or_else(|| markdown::section(lines, "role").iter().find_map(Line::prose)).map(markdown::plain)
}

/// The one word under a heading, with any remark in brackets left off. A sentence there is prose.
fn word_under(lines: &[Line], heading: &str) -> Option<String> {
    let line = markdown::section(lines, heading).iter().find(|line| line.prose().is_some())?;
    let text = markdown::plain(line.item().map_or(line.text, |item| item.text));
    let word = text.split(" (").next()?;
    let is_name =
        word.starts_with(|c: char| c.is_ascii_alphabetic()) && word.bytes().all(|byte| byte.is_ascii_graphic());
    is_name.then(|| word.to_owned())
}
