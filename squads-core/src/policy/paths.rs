//! The files that no agent may read, and the ones that none may write.
//!
//! These are rules about names. The caller resolves symlinks first, and gives the path relative to
//! the working folder or the workspace's root. Letter case never matters, as on macOS and Windows.

use std::path::{MAIN_SEPARATOR, Path};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{PathPatterns, Policy};

/// Files and folders that hold keys, at any depth. These have no wildcard but `*`, which every vendor's command knows.
pub const SECRET: &[&str] = &[
    "*.env",
    ".env.*",
    ".env-*",
    ".env_*",
    ".envrc",
    ".dev.vars",
    ".dev.vars.*",
    ".secrets",
    "secrets.yml",
    "secrets.yaml",
    "secrets.json",
    "secrets.toml",
    "terraform.tfvars",
    "terraform.tfvars.json",
    "*.auto.tfvars",
    "*.tfstate",
    "*.tfstate.*",
    ".squads",
    ".git/config",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".gem/credentials",
    ".cargo/credentials*",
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
    ".github/instructions",
    ".github/skills",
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

/// After `.env.`, these name a file that shows which variables there are, and holds no values.
pub(super) const TEMPLATES: [&str; 3] = ["example", "sample", "template"];

static SECRET_PATTERNS: LazyLock<PathPatterns> = LazyLock::new(|| PathPatterns::at_any_depth(SECRET));
static PROTECTED_PATTERNS: LazyLock<PathPatterns> = LazyLock::new(|| PathPatterns::at_any_depth(PROTECTED));

/// Whether `path` may hold keys, so that no agent may read it.
pub fn is_secret(path: &Path) -> bool {
    let is_template = |name: &str| {
        let ending = [".env.", ".env-", ".env_", ".dev.vars."].iter().find_map(|start| name.strip_prefix(start));
        ending.is_some_and(|ending| TEMPLATES.contains(&ending))
    };
    readings(path).any(|mut names| {
        names.pop_if(|name| is_template(name));
        SECRET_PATTERNS.matches(&names.join("/"))
    })
}

/// Whether no agent may write `path`. Every secret path is protected too.
pub fn is_protected(path: &Path) -> bool {
    let names = names(path);
    let defines_the_team =
        |(at, name): (usize, &String)| name == ".agents" && names.get(at + 1).is_none_or(|next| next != "memory");
    names.iter().enumerate().any(defines_the_team) || covers(&PROTECTED_PATTERNS, path) || is_secret(path)
}

/// The part of a [`Policy`] that says which files are secret, for storing.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SecretPaths {
    own: PathPatterns,
    base: String,
}

impl SecretPaths {
    /// As [`Policy::hides`].
    pub fn hides(&self, path: &Path) -> bool {
        is_secret(path) || covers_from(&self.base, &self.own, path)
    }
}

impl Policy {
    pub(crate) fn secret_paths(&self) -> SecretPaths {
        SecretPaths { own: self.secret.clone(), base: self.base.clone() }
    }

    /// These rights for work in `folder`, given from the workspace's root, where its own patterns also start.
    #[must_use]
    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        Self { base: folder.to_string_lossy().replace('\\', "/"), ..self }
    }

    /// These rights where rules import or link to `files`, which are named from the working folder and need not exist yet.
    #[must_use]
    pub(crate) fn with_rule_files<'a>(self, files: impl IntoIterator<Item = &'a Path>) -> Self {
        let open = files.into_iter().filter(|file| !self.protects(file));
        let patterns = open.map(|file| format!("/{}", file.to_string_lossy().replace(MAIN_SEPARATOR, "/")));
        Self { rule_files: PathPatterns::as_in_git(patterns), ..self }
    }

    /// Whether a file at `path` is protected only since rules import it. A folder there is not: `@internal` may be a mere word.
    pub(crate) fn is_rule_file(&self, path: &Path) -> bool {
        !self.rule_files.is_empty() && readings(path).any(|names| self.rule_files.matches_file(&names.join("/")))
    }

    /// Those files as [`secret_names`](Self::secret_names) are given.
    pub(crate) fn rule_names(&self) -> impl Iterator<Item = String> {
        self.rule_files.widened()
    }

    /// [`is_secret`], with this workspace's own names.
    pub fn hides(&self, path: &Path) -> bool {
        is_secret(path) || self.is_among(&self.secret, path)
    }

    /// [`is_protected`], with this workspace's own names.
    pub fn protects(&self, path: &Path) -> bool {
        let is_own = [&self.protected, &self.secret].iter().any(|own| self.is_among(own, path));
        is_protected(path) || is_own || self.is_rule_file(path)
    }

    fn is_among(&self, own: &PathPatterns, path: &Path) -> bool {
        covers_from(&self.base, own, path)
    }

    /// All names that may not be read, at any depth, with no wildcards but `*` and `**`.
    pub(crate) fn secret_names(&self) -> Vec<String> {
        self.widened(SECRET, &self.secret)
    }

    /// The other names that may not be written.
    pub(crate) fn protected_names(&self) -> Vec<String> {
        // A name with no extension could close a folder at any depth.
        let files = self.rule_names().filter(|name| Path::new(name).extension().is_some());
        self.widened(PROTECTED, &self.protected).into_iter().chain(files).collect()
    }

    /// A name may start above the working folder, so with one, what follows that folder's own names counts too.
    fn widened(&self, built_in: &[&str], own: &PathPatterns) -> Vec<String> {
        let base = names(Path::new(&self.base));
        let with_rests = |name: String| {
            let starts = (0..base.len()).map(|first| base[first..].join("/") + "/");
            let rests = Vec::from_iter(starts.filter_map(|start| {
                name.split_at_checked(start.len())
                    .filter(|(own, _)| super::fold(own) == start)
                    .map(|it| it.1.to_owned())
            }));
            rests.into_iter().chain([name])
        };
        built_in.iter().map(|name| (*name).to_owned()).chain(own.widened().flat_map(with_rests)).collect()
    }

    /// The only folders that the agent may change besides its own in memory, if its file lists some.
    pub fn folders(&self) -> Option<&[String]> {
        self.folders.as_deref()
    }
}

/// Patterns start both at the working folder and at the root, from which that is `base`.
fn covers_from(base: &str, patterns: &PathPatterns, path: &Path) -> bool {
    covers(patterns, path) || !base.is_empty() && covers(patterns, &Path::new(base).join(path))
}

fn covers(patterns: &PathPatterns, path: &Path) -> bool {
    !patterns.is_empty() && readings(path).any(|names| patterns.matches(&names.join("/")))
}

/// The names along a path as Windows reads them and, if that differs, as other systems do.
fn readings(path: &Path) -> impl Iterator<Item = Vec<String>> {
    let (on_windows, elsewhere) = (names(path), names_by(path, |name| if name == "." { "" } else { name }));
    (on_windows != elsewhere).then_some(elsewhere).into_iter().chain([on_windows])
}

/// The names along a path, without what Windows ignores: final dots and spaces, and a `:stream`.
pub(super) fn names(path: &Path) -> Vec<String> {
    names_by(path, |name| name.split(':').next().unwrap_or(name).trim_end_matches(['.', ' ']))
}

fn names_by(path: &Path, read: impl Fn(&str) -> &str) -> Vec<String> {
    let mut names = Vec::new();
    for name in super::fold(&path.to_string_lossy()).split(['/', '\\']) {
        match read(name) {
            _ if name == ".." => drop(names.pop()),
            "" => {}
            name => names.push(name.to_owned()),
        }
    }
    names
}
