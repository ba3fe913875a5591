//! Which repository on GitHub a checkout belongs to.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Env;
use crate::process::{Command, git, without_project_programs};

/// `https://host/owner/name`, `ssh://git@host:22/owner/name` or `git@host:owner/name`, perhaps with `.git`.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(?:(?<web>https?://)|[a-z+]+://)?(?:[^/]*@)?(?<host>\w[\w.-]*)(?::\d+/|:/?|/)";
    Regex::new(&format!(r"^{host}(?<owner>\w[\w-]*)/(?<name>[\w.-]+?)(?:\.git)?/?$")).expect("it is valid")
});

/// The name of a repository on GitHub.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    pub(super) host: String,
    pub(super) owner: String,
    pub(super) name: String,
}

impl Project {
    /// No error shows the address, which may hold a token.
    pub(super) async fn of_origin(env: &Env, folder: &Path) -> Result<Self> {
        // As it is written, and then as `insteadOf` rewrites it. Either may be the one that names GitHub.
        for question in [["config", "--get", "remote.origin.url"], ["remote", "get-url", "origin"]] {
            let address = git(env, folder, &question).await.unwrap_or_default();
            let Some(parts) = ADDRESS.captures(&address).filter(|_| address.contains(':')) else { continue };
            let host = match parts.name("web") {
                Some(_) => parts["host"].to_lowercase(),
                None => behind_alias(env, folder, &parts["host"]).await,
            };
            if host.contains('.') {
                let host = if host.ends_with(".github.com") { "github.com".to_owned() } else { host };
                return Ok(Self { host, owner: parts["owner"].to_owned(), name: parts["name"].to_owned() });
            }
        }
        Err(Error::usage("issues and pull requests need a repository whose remote `origin` is on GitHub")
            .in_file(folder)
            .with_hint("add it with `git remote add origin https://github.com/OWNER/NAME`"))
    }
}

/// People with two accounts give GitHub another name in `~/.ssh/config`.
async fn behind_alias(env: &Env, folder: &Path, alias: &str) -> String {
    let ssh = Command::new(&without_project_programs(env, folder), "ssh").args(["-G", alias]);
    let settings = ssh.timeout(Duration::from_secs(10)).run().await.map(|output| output.stdout).unwrap_or_default();
    settings.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap_or(alias).to_lowercase()
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.owner, self.name)
    }
}
