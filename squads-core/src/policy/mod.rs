//! What an agent may do.
//!
//! One policy is made from the settings, the squad and the agent. Our own tools ask it before each
//! call, and each vendor command gets it as flags. Whatever is not understood narrows it.

mod arguments;
mod git_view;
pub(crate) mod lines;
pub(crate) mod mcp;
mod memory;
mod narrow;
mod paths;
mod patterns;
mod programs;
mod read_only;
mod tools;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use arguments::has_flag;
pub(crate) use memory::{LOGS, MEMORY};
pub use narrow::ToolUse;
pub(crate) use paths::{SECRET, SecretPaths};
pub use paths::{is_protected, is_secret};
pub(crate) use patterns::{PathPatterns, fold};
pub(crate) use programs::Pattern;
pub use programs::Verdict;
pub use tools::Capability;
use tools::Meaning;

use crate::model::{Agent, Extra, Role, Settings, Squad};

/// The rights of one agent. The default allows nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    allowed: BTreeSet<Capability>,
    declared: BTreeSet<Capability>,
    /// The names of the program's own tools that it may use.
    own_tools: BTreeSet<String>,
    limited: bool,
    verifier: bool,
    #[serde(default)]
    is_confined: bool,
    has_gh_skill: bool,
    granted: Vec<Pattern>,
    /// Set when the agent lists its shell only as `Bash(…)`, which makes those calls its only ones.
    only_granted: bool,
    refused: Vec<Pattern>,
    /// What this workspace adds to the protected and the secret names.
    protected: PathPatterns,
    secret: PathPatterns,
    /// What the project's rules import or link to.
    #[serde(default)]
    rule_files: PathPatterns,
    /// The working folder, from the workspace's root.
    base: String,
    /// If given, the only folders of its working folder that it may change.
    folders: Option<Vec<String>>,
    notices: Vec<String>,
    /// The agent's file, for the line that would allow a call.
    file: String,
    /// The agent, as `squad/agent`.
    address: String,
}

impl Policy {
    /// The rights of `agent`.
    pub fn of(settings: &Settings, squad: &Squad, agent: &Agent) -> Self {
        Self::with_own_tools(settings, squad, agent, Vec::new())
    }

    /// The same in a run to which a program has given the tools `own`. In the agent's lists, their names mean them.
    pub(crate) fn with_own_tools(settings: &Settings, squad: &Squad, agent: &Agent, own: Vec<String>) -> Self {
        let closed =
            |lists: &[&Vec<String>]| PathPatterns::any_of(lists.iter().copied().map(PathPatterns::at_any_depth));
        let memory = Vec::from_iter((!agent.memory).then(|| MEMORY.to_owned()));
        let own_limits = [&agent.disallowed_tools, &agent.secret_paths, &agent.protected_paths];
        let mut policy = Self {
            limited: agent.writes.is_some()
                || own_limits.iter().any(|limit| !limit.is_empty())
                || agent.read_only
                || agent.role == Role::Verifier,
            verifier: agent.role == Role::Verifier,
            has_gh_skill: agent.skills.iter().chain(&squad.skills).any(|skill| skill.eq_ignore_ascii_case("gh")),
            file: agent.path.to_string_lossy().replace('\\', "/"),
            address: agent.address(),
            protected: closed(&[&agent.protected_paths, &squad.protected_paths, &settings.protected_paths]),
            secret: closed(&[&agent.secret_paths, &squad.secret_paths, &settings.secret_paths, &memory]),
            folders: agent.writes.clone(),
            own_tools: own.into_iter().collect(),
            ..Self::default()
        };
        match &agent.tools {
            Some(names) if !names.iter().any(|name| name.trim() == "*") => policy.allow_only(names, agent),
            _ => policy.allowed.extend(Capability::ALL),
        }
        policy.grant(&agent.extra);
        if !policy.only_granted {
            policy.grant(&squad.extra);
            policy.granted.extend(settings.programs.iter().filter_map(|line| Pattern::prefix(line)));
        }
        agent.disallowed_tools.iter().for_each(|name| policy.disallow(name));
        if policy.verifier {
            policy.allowed.retain(|capability| !matches!(capability, Capability::Write | Capability::Edit));
        }
        if agent.read_only { policy.narrowed(ToolUse::ReadOnly) } else { policy }
    }

    /// Whether the agent has this capability.
    pub fn allows(&self, capability: Capability) -> bool {
        self.allowed.contains(&capability)
    }

    /// Whether the agent may use the program's own tool `name`.
    pub fn allows_tool(&self, name: &str) -> bool {
        self.own_tools.contains(name)
    }

    /// Lets it use these tools of MCP servers, which were chosen for it.
    pub(crate) fn allow_tools(&mut self, names: impl IntoIterator<Item = String>) {
        self.own_tools.extend(names);
    }

    /// Whether the agent has it because its file asks for it by name, and so counts on it.
    pub fn declares(&self, capability: Capability) -> bool {
        self.allows(capability) && self.declared.contains(&capability)
    }

    /// Whether it may change files at all.
    pub fn writes(&self) -> bool {
        self.allows(Capability::Write) || self.allows(Capability::Edit)
    }

    /// Whether it is a verifier, or lists or disallows tools. A provider that cannot hold it to that must refuse it.
    pub fn is_limited(&self) -> bool {
        self.limited
    }

    /// What its file asks for and cannot get, such as a tool that squads does not have.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    fn allow_only(&mut self, names: &[String], agent: &Agent) {
        self.limited = true;
        let mut unmapped = Vec::new();
        let all_own = if agent.takes_run_tools { self.own_tools.clone() } else { std::mem::take(&mut self.own_tools) };
        for name in names {
            match tools::meaning(name) {
                _ if all_own.contains(name) => drop(self.own_tools.insert(name.clone())),
                Meaning::Whole(capabilities) => self.declared.extend(capabilities),
                Meaning::Calls(patterns) => self.granted.extend(patterns),
                Meaning::Like(_) if !name.contains('(') => drop(self.declared.insert(Capability::Write)),
                Meaning::Unknown if mcp::server_of(name, agent, &[]).is_some() || mcp::is_loose(name, agent) => {}
                Meaning::Like(_) | Meaning::Part(_) | Meaning::Unknown => unmapped.push(format!("`{name}`")),
            }
        }
        self.only_granted = !self.granted.is_empty() && self.declared.insert(Capability::Run);
        self.allowed.clone_from(&self.declared);
        if !unmapped.is_empty() {
            self.notices.push(format!("{} lists tools that squads cannot give it: {}", self.file, unmapped.join(", ")));
        }
    }

    fn disallow(&mut self, name: &str) {
        // A tool of the program's cannot be turned off in part.
        let whole = name.split('(').next().unwrap_or(name);
        self.own_tools.retain(|own| !PathPatterns::as_in_git([whole]).matches(own));
        let lost = match tools::meaning(name) {
            Meaning::Whole(capabilities) => capabilities,
            Meaning::Part(capabilities) => {
                self.notices.push(format!("{} disallows `{name}`, which turns that whole tool off", self.file));
                capabilities
            }
            Meaning::Calls(patterns) => return self.refused.extend(patterns),
            Meaning::Like(program) => return self.refused.extend(Pattern::prefix(program)),
            Meaning::Unknown => return,
        };
        self.allowed.retain(|capability| !lost.contains(capability));
    }

    fn grant(&mut self, front_matter: &Extra) {
        let lines: Vec<&str> = match front_matter.get("programs") {
            None | Some(Value::Null) => return,
            Some(Value::String(lines)) => lines.split(',').collect(),
            Some(Value::Array(lines)) if lines.iter().all(Value::is_string) => {
                lines.iter().filter_map(Value::as_str).collect()
            }
            Some(other) => {
                return self
                    .notices
                    .push(format!("`programs: {other}` grants nothing; write `programs: [cargo test]`"));
            }
        };
        self.granted.extend(lines.into_iter().filter_map(Pattern::prefix));
    }
}
