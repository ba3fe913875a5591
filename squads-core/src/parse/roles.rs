//! Decides an agent's role from what its file, its squad and its name say.
//!
//! What is stated beats what is guessed. A guess goes by whole words, and never takes away a tool
//! that the agent declares.

use super::tool_limits;
use crate::model::{Agent, Role, Squad};

/// The role of `agent`, whose own file describes it as `written`.
pub fn decide(agent: &Agent, written: Option<&str>, squad: &Squad) -> Role {
    let in_roster = squad.member(&agent.id).and_then(|member| member.role.as_deref());
    let is_named_lead = squad.lead.as_deref().is_some_and(|lead| agent.answers_to(lead));
    let stated = written.and_then(named).or(is_named_lead.then_some(Role::Lead)).or(in_roster.and_then(named));
    stated.unwrap_or_else(|| {
        let sentences = written.into_iter().chain(in_roster).filter_map(|text| of_sentence(text, squad));
        let is_other_word = written.is_some_and(|text| !text.contains(char::is_whitespace));
        let may_be = |role: &Role| match role {
            Role::Lead => squad.lead.is_none() && (!is_other_word || is_leads_name(&agent.id)),
            _ if is_other_word => false,
            Role::Verifier => agent.tools.as_deref().is_none_or(tool_limits::only_read),
            _ => true,
        };
        of_name(&agent.id).into_iter().chain(sentences).find(may_be).unwrap_or_default()
    })
}

fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The role that a text names outright, with or without a remark after it.
fn named(text: &str) -> Option<Role> {
    let label = text.split(['(', ',', ':', '—', '–', '（', '，', '：']).next()?.split(" - ").next()?;
    match words(label).join(" ").as_str() {
        "lead" | "squad lead" | "team lead" => Some(Role::Lead),
        "scanner" => Some(Role::Scanner),
        "worker" | "doer" => Some(Role::Worker),
        "verifier" | "critic" => Some(Role::Verifier),
        "evaluator" | "coo" | "company lead" => Some(Role::Evaluator),
        _ => None,
    }
}

/// The last word says what something is: a `research-lead` leads, a `lead-generation-writer` writes.
fn of_name(name: &str) -> Option<Role> {
    named(name).or_else(|| match words(name).last()?.as_str() {
        "lead" | "orchestrator" => Some(Role::Lead),
        "scanner" | "scout" | "monitor" => Some(Role::Scanner),
        "verifier" | "critic" | "reviewer" => Some(Role::Verifier),
        "worker" | "solver" | "builder" => Some(Role::Worker),
        _ => None,
    })
}

fn is_leads_name(name: &str) -> bool {
    of_name(name) == Some(Role::Lead)
}

/// A sentence goes by its opening verb, and a title of two words by its last.
fn of_sentence(text: &str, squad: &Squad) -> Option<Role> {
    let words = words(text);
    let role = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["orchestrate" | "orchestrates" | "coordinate" | "coordinates", ..] | ["lead" | "leads", "the", ..] => {
            Role::Lead
        }
        ["scan" | "scans" | "monitor" | "monitors" | "detect" | "detects", ..] => Role::Scanner,
        ["verify" | "verifies" | "critique" | "critiques", ..] => Role::Verifier,
        [_] | [_, _] => of_name(text)?,
        _ => return None,
    };
    // Someone who coordinates releases is not the lead of a squad that has one.
    let has_lead = || {
        squad
            .roster
            .iter()
            .any(|member| is_leads_name(&member.agent) || member.role.as_deref().and_then(named) == Some(Role::Lead))
    };
    (role != Role::Lead || !has_lead()).then_some(role)
}
