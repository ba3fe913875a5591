//! The files that no agent may read, and the ones that none may write.
//!
//! These are rules about names. The caller resolves symlinks first, and gives the path relative to
//! the working folder or the workspace's root. Letter case never matters, as on macOS and Windows.

use std::path::Path;

use super::Policy;

/// Files and folders that hold keys, at any depth. A `*` stands for any text within one name.
pub const SECRET: &[&str] = &[
    "*.env",
    ".env.*",
    ".envrc",
    ".squads",
    ".git/config",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".docker/config.json",
    ".config/gh",
    ".codex/auth.json",
    ".gemini/oauth_creds.json",
    ".claude.json",
    "*credentials.json",
    "id_rsa",
    "id_ecdsa",
    "id_ed25519",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
];

/// Files and folders that decide what agents and tools do, at any depth. So does all of `.agents` but its `memory`.
const PROTECTED: &[&str] = &[
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    ".squads",
    ".agents/squads",
    ".agents/skills",
    ".agents/config",
    ".agents/wiki",
    ".agents/raw",
    ".agents/governance",
    ".agents/mail",
    ".agents/tasks",
    ".claude",
    ".codex",
    ".gemini",
    ".opencode",
    ".cursor",
    ".vscode",
    ".idea",
    ".github/agents",
    ".github/copilot-instructions.md",
    ".mcp.json",
    "opencode.json",
    "opencode.jsonc",
    "AGENTS.md",
    "agency.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
];

const TEMPLATES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];

/// Whether `path` may hold keys, so that no agent may read it.
pub fn is_secret(path: &Path) -> bool {
    let mut names = names(path);
    names.pop_if(|name| TEMPLATES.contains(&name.as_str()));
    SECRET.iter().any(|pattern| holds(&names, pattern))
}

/// Whether no agent may write `path`. Every secret path is protected too.
pub fn is_protected(path: &Path) -> bool {
    let names = names(path);
    let defines_the_team =
        |(at, name): (usize, &String)| name == ".agents" && names.get(at + 1).is_none_or(|next| next != "memory");
    names.iter().enumerate().any(defines_the_team)
        || PROTECTED.iter().any(|pattern| holds(&names, pattern))
        || is_secret(path)
}

impl Policy {
    /// [`is_secret`], with this workspace's own names.
    pub fn hides(&self, path: &Path) -> bool {
        is_secret(path) || self.secret.iter().any(|pattern| holds(&names(path), pattern))
    }

    /// [`is_protected`], with this workspace's own names.
    pub fn protects(&self, path: &Path) -> bool {
        is_protected(path) || self.protected.iter().chain(&self.secret).any(|pattern| holds(&names(path), pattern))
    }

    /// All names that may not be read.
    pub(crate) fn secret_names(&self) -> impl Iterator<Item = &str> {
        SECRET.iter().copied().chain(self.secret.iter().map(String::as_str))
    }

    /// The other names that may not be written.
    pub(crate) fn protected_names(&self) -> impl Iterator<Item = &str> {
        PROTECTED.iter().copied().chain(self.protected.iter().map(String::as_str))
    }

    /// The only folders that the agent may change besides its own in memory, if its file lists some.
    pub fn folders(&self) -> Option<&[String]> {
        self.folders.as_deref()
    }
}

/// The names along a path, without what Windows ignores: final dots and spaces, and a `:stream`.
pub(super) fn names(path: &Path) -> Vec<String> {
    let path = path.to_string_lossy().to_lowercase();
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']) {
            _ if name == ".." => drop(names.pop()),
            "" => {}
            name => names.push(name.to_owned()),
        }
    }
    names
}

pub(super) fn holds(names: &[String], pattern: &str) -> bool {
    let fits = |(name, part): (&String, &str)| match part.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name.eq_ignore_ascii_case(part),
    };
    names.windows(pattern.split('/').count()).any(|run| run.iter().zip(pattern.split('/')).all(fits))
}
