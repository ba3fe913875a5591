//! An agent and the skills it draws on.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnswerChecks, Caps, Extra, Role};

/// One member of a squad, as its Markdown file or a program defines it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default = "Agent::bare", deny_unknown_fields)]
pub struct Agent {
    /// The file's stem, unique within its squad.
    pub id: String,
    /// The id of its squad.
    pub squad: String,
    /// A label for people.
    pub name: String,
    /// What it is for, in a sentence or two.
    pub description: Option<String>,
    /// Decides what it sees.
    pub role: Role,
    /// A model id or a tier, as written.
    pub model: Option<String>,
    /// A provider's name, as written.
    pub provider: Option<String>,
    /// How hard the model should think: `low`, `medium` or `high`.
    pub effort: Option<String>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The only tools it may use, as written. Absent if it declares none; empty means no tools at all.
    pub tools: Option<Vec<String>>,
    /// Whether it gets the tools that a program gives to a run even if `tools` does not name them.
    pub takes_run_tools: bool,
    /// Tools it may never use, as written.
    pub disallowed_tools: Vec<String>,
    /// The MCP servers whose tools it gets. If `tools` names some of a server's, it gets only those.
    pub mcp_servers: Vec<String>,
    /// The only folders that it may change, besides memory. Absent if it lists none.
    pub writes: Option<Vec<String>>,
    /// Whether it may change nothing, as a verifier may not.
    pub read_only: bool,
    /// Patterns for paths that it may not write, besides those of its squad and the settings.
    pub protected_paths: Vec<String>,
    /// The same for paths that it may not read or write.
    pub secret_paths: Vec<String>,
    /// The names of the skills it lists.
    pub skills: Vec<String>,
    /// Whether it reads and writes memory, mail and tasks, where its run does not say.
    pub memory: bool,
    /// Whether it is shown the rules and skills of the project that it works in, such as `AGENTS.md`.
    pub project_rules: bool,
    /// Whether it is asked for a `## STATUS` when it runs alone. In a squad's run every agent is.
    pub reports_status: bool,
    /// Other squads whose learnings it sees.
    pub context_from: Vec<String>,
    /// What its answer must satisfy.
    pub acceptance_criteria: Option<String>,
    /// What squads itself checks in its answer, and runs around its turn.
    pub checks: AnswerChecks,
    /// How many times its model may be called in one step.
    pub max_turns: Option<usize>,
    /// The provider that takes over in an outage.
    pub fallback: Option<String>,
    /// How often a call that failed for a passing reason is tried again. Without it, for about two minutes.
    pub max_retries: Option<u32>,
    /// How long to wait before such a try. Without it the wait doubles from a second.
    pub retry_delay_seconds: Option<u64>,
    /// The limit for its whole prompt, in tokens.
    pub max_context_tokens: Option<usize>,
    /// How long one call may take.
    pub timeout_seconds: Option<u64>,
    /// The least time between two of its unattended runs.
    pub cooldown_seconds: Option<u64>,
    /// A five-field cron line, in local time.
    pub schedule: Option<String>,
    /// What it may spend.
    pub budget: Caps,
    /// Its file, relative to the workspace's root.
    pub path: PathBuf,
    /// Its instructions: the file without its front matter.
    pub body: String,
    /// The other keys of its front matter.
    pub extra: Extra,
}

impl Agent {
    /// The agent at `squad/agent`, for [`OpenOptions::agents`](crate::OpenOptions::agents).
    ///
    /// It has the tools of its run and nothing else: no built-in tool, no memory and no rules of a project.
    pub fn new(address: &str, instructions: impl Into<String>) -> Self {
        let (squad, id) = address.split_once('/').unwrap_or(("", address));
        Self { id: id.to_owned(), squad: squad.to_owned(), body: instructions.into(), ..Self::bare() }
    }

    fn bare() -> Self {
        Self { tools: Some(Vec::new()), takes_run_tools: true, ..Self::default() }
    }

    /// Whether its whole answer is the JSON of its `check.schema`. A plan, a verdict or a heading would need more.
    pub fn answers_in_json(&self) -> bool {
        let AnswerChecks { schema, headings, pattern, .. } = &self.checks;
        matches!(self.role, Role::Worker | Role::Scanner)
            && schema.is_some()
            && headings.is_empty()
            && pattern.is_none()
    }

    /// `squad/agent`, the name that is unique in the workspace.
    pub fn address(&self) -> String {
        format!("{}/{}", self.squad, self.id)
    }

    /// Whether `name`, as a person or a model wrote it, means this agent of its squad.
    pub fn answers_to(&self, name: &str) -> bool {
        is_name_of(&self.id, name)
    }
}

/// Whether `name` is `id` but for letter case, a space for a hyphen, or a file's ending.
pub fn is_name_of(id: &str, name: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let stem = name.trim_end_matches(".md").trim_end_matches(".agent");
        stem.chars().map(|c| if c == ' ' { '-' } else { c.to_ascii_lowercase() })
    }
    letters(id).eq(letters(name))
}

/// Know-how that several agents can share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Skill {
    /// The name that agents list it by.
    pub name: String,
    /// Its file, relative to the workspace's root if it is inside it. Absent if no such skill exists.
    pub path: Option<PathBuf>,
}
