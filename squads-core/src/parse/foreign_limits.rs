//! The keys by which Claude Code, opencode, Copilot, Cursor and Gemini files restrict an agent.
//!
//! Each becomes a limit of ours that is at least as tight. One that has no such limit refuses the file.

use serde_json::Value;

use super::fields::{Field, Fields, scalar};
use super::keys;
use crate::error::{Error, Result};
use crate::model::Agent;
use crate::policy::PathPatterns;

/// Our tools that an opencode action covers, by each name of the action.
const ACTIONS: [(&[&str], &[&str]); 8] = [
    (&["edit", "write", "patch"], &["edit"]),
    (&["bash", "shell"], &["bash"]),
    (&["read"], &["read", "grep"]),
    (&["grep"], &["grep"]),
    (&["glob", "list"], &["glob"]),
    (&["webfetch"], &["webfetch"]),
    (&["websearch"], &["websearch"]),
    (&["squads"], &["squads"]),
];
/// Hooks that can stop a call of a tool.
const GUARDING_HOOKS: [&str; 3] = ["PreToolUse", "PermissionRequest", "BeforeTool"];
const OPEN_MODES: [&str; 6] = ["default", "manual", "acceptEdits", "auto", "delegate", "bypassPermissions"];

/// One of opencode's rules. Of those that match a call, the last decides.
struct Rule {
    action: String,
    resource: String,
    /// `ask` counts as `deny`, since nobody sits by a run.
    allows: bool,
}

pub fn apply(fields: &mut Fields, agent: &mut Agent) -> Result<()> {
    agent.read_only = fields.flag("readonly")? == Some(true);
    if let Some(field) = fields.take("permission_mode") {
        agent.read_only |= match scalar(&field.value).unwrap_or_default() {
            mode if keys::same(&mode, "plan") => true,
            // It refuses every call that was not allowed by name.
            mode if keys::same(&mode, "dontAsk") => agent.tools.is_none(),
            mode if OPEN_MODES.iter().any(|open| keys::same(&mode, open)) => false,
            _ => return Err(field.must_be("one of Claude Code's modes", "plan")),
        };
    }
    agent.read_only |= fields.text("sandbox_mode")?.is_some_and(|mode| keys::same(&mode, "read-only"));
    for field in ["permission", "permissions"].into_iter().filter_map(|key| fields.take(key)).collect::<Vec<_>>() {
        let unreadable = || field.must_be("allow, ask or deny for each tool", "{ edit: deny }");
        restrict(agent, &rules(&field.value).ok_or_else(unreadable)?);
    }
    for key in ["steps", "max_steps"] {
        // Other files list the steps of a job under this key.
        let steps = fields.take_if(key, |value| scalar(value)?.parse::<usize>().ok().filter(|steps| *steps > 0));
        agent.max_turns = agent.max_turns.into_iter().chain(steps).min();
    }
    let minutes = fields.number("timeout_mins")?.filter(|minutes| *minutes > 0.0);
    agent.timeout_seconds = agent.timeout_seconds.into_iter().chain(minutes.map(|it| (it * 60.0).ceil() as u64)).min();
    fields.refuse_misspelt(&keys::RESTRICTING)?;
    fields.iter().find_map(|field| beyond_us(field, agent)).map_or(Ok(()), Err)
}

fn beyond_us(Field { key, value, line }: &Field, agent: &Agent) -> Option<Error> {
    let (problem, hint) = match keys::folded(key).as_str() {
        "disable" | "disabled" if super::fields::flag(value) == Some(true) => {
            ("this agent is switched off", "remove that line to use it")
        }
        "hooks" if has_guarding_hook(value) => (
            "squads runs no hook before a call of a tool, so this limit would not hold",
            "say it with `tools`, `disallowed_tools` or `writes`, and remove the hook",
        ),
        "isolation" if !agent.read_only && !value.is_null() => (
            "squads would not keep this agent out of your checkout",
            "remove that line, and run it with `squads loop --branch`",
        ),
        _ => return None,
    };
    Some(Error::file(problem).at_line(*line).with_hint(hint))
}

/// The event of a hook is a key, or in a list the value of `event`.
fn has_guarding_hook(hooks: &Value) -> bool {
    let is_guarding = |event: &str| GUARDING_HOOKS.iter().any(|hook| keys::same(event, hook));
    match hooks {
        Value::Object(events) => events.keys().map(String::as_str).chain(hooks["event"].as_str()).any(is_guarding),
        Value::Array(listed) => listed.iter().any(has_guarding_hook),
        other => GUARDING_HOOKS.iter().any(|hook| keys::folded(&other.to_string()).contains(&keys::folded(hook))),
    }
}

/// From one effect for all, a table of actions, or a list of rules.
fn rules(value: &Value) -> Option<Vec<Rule>> {
    let rule = |action: &str, resource: &str, effect: &Value| {
        let allows = match scalar(effect)?.to_lowercase().as_str() {
            "allow" | "true" => true,
            "deny" | "ask" | "false" => false,
            _ => return None,
        };
        Some(Rule { action: action.to_lowercase(), resource: resource.trim().to_owned(), allows })
    };
    match value {
        Value::Array(listed) => listed
            .iter()
            .map(|it| rule(it["action"].as_str()?, it["resource"].as_str().unwrap_or("*"), &it["effect"]))
            .collect(),
        Value::Object(actions) => actions
            .iter()
            .flat_map(|(action, effects)| match effects.as_object() {
                Some(effects) => effects.iter().map(|(resource, effect)| rule(action, resource, effect)).collect(),
                None => vec![rule(action, "*", effects)],
            })
            .collect(),
        effect => Some(vec![rule("*", "*", effect)?]),
    }
}

fn restrict(agent: &mut Agent, rules: &[Rule]) {
    // Any other action may be a tool of a program's own. `?*` is each of those, and none of the built-in ones.
    let is_built_in = |rule: &Rule| ACTIONS.iter().any(|(names, _)| names.contains(&&*rule.action));
    let others = rules.iter().filter(|rule| !rule.allows && !is_built_in(rule));
    agent
        .disallowed_tools
        .extend(others.map(|rule| if rule.action == "*" { "?*".into() } else { rule.action.clone() }));
    for (names, tools) in ACTIONS {
        let is_for_it = |rule: &&Rule| names.iter().any(|name| PathPatterns::as_in_git([&rule.action]).matches(name));
        let rules: Vec<&Rule> = rules.iter().filter(is_for_it).collect();
        let general = rules.iter().rposition(|rule| matches!(&*rule.resource, "*" | "**" | "**/*"));
        let special = &rules[general.map_or(0, |at| at + 1)..];
        if general.is_some_and(|at| !rules[at].allows) {
            // The policy turns off a tool of which it is to keep only a part, and says so.
            let kept = special.iter().find(|rule| rule.allows).map(|rule| format!("(* but {})", rule.resource));
            agent.disallowed_tools.extend(tools.iter().map(|tool| format!("{tool}{}", kept.as_deref().unwrap_or(""))));
            let showing_files = ["diff", "log", "show"].into_iter().filter(|_| names == ["read"]);
            agent.disallowed_tools.extend(showing_files.map(|command| format!("bash(git {command}:*)")));
            continue;
        }
        for resource in special.iter().filter(|rule| !rule.allows).map(|rule| &rule.resource) {
            // There a `*` also crosses folders.
            let crossing = (!resource.contains("**")).then(|| resource.replace('*', "*/**/*"));
            let paths = [resource.clone()].into_iter().chain(crossing);
            match names[0] {
                "read" if PathPatterns::check(resource).is_ok() => agent.secret_paths.extend(paths),
                "edit" if PathPatterns::check(resource).is_ok() => agent.protected_paths.extend(paths),
                _ => agent.disallowed_tools.extend(tools.iter().map(|tool| format!("{tool}({resource})"))),
            }
        }
    }
}
