//! Issues and pull requests on GitHub, through the person's `gh`.
//!
//! All text goes to `gh` as JSON on its standard input, so none is ever part of a command line.

mod issues;
mod people;
mod project;
mod pulls;
mod records;
pub mod text;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use self::issues::Issue;
pub(crate) use self::people::AgentsCall;
pub use self::project::Project;
pub use self::pulls::{Objection, PullRequest, PullState};
pub use self::records::{FollowUp, IssueJob, OpenedPull, Records, Standing, TakenIssue, Unfinished};
use crate::error::{Error, ErrorKind, Result};
use crate::process::{Exit, which};
use crate::sandbox::program_outside;
use crate::store::Store;

const QUERIES: &str = include_str!("queries.graphql");
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MOST_OUTPUT: usize = 64 << 20;
/// What `gh` exits with when it has no login.
const NO_LOGIN: Exit = Exit::Code(4);
/// What GitHub says when a login may not do or see something.
const REFUSALS: [&str; 5] = ["HTTP 401", "HTTP 403", "not accessible by", "not permitted to", "Could not resolve to a"];

/// One repository on GitHub.
pub struct GitHub<'a> {
    store: &'a Store,
    project: Project,
    /// Whether each login that has been asked about has write access.
    writers: RefCell<HashMap<String, bool>>,
}

/// A list in an answer.
#[derive(Deserialize)]
struct Nodes<T> {
    nodes: Vec<T>,
}

impl<'a> GitHub<'a> {
    /// The repository `project`.
    pub fn new(store: &'a Store, project: Project) -> Self {
        Self { store, project, writers: RefCell::default() }
    }

    /// The one that is the remote `origin` of the checkout around `folder`.
    pub async fn of_origin(store: &'a Store, folder: &Path) -> Result<Self> {
        if which(&store.env, "gh").is_none() {
            return Err(Error::usage("issues and pull requests need `gh`, which is not on PATH")
                .with_hint("install GitHub's command from https://cli.github.com, and run `gh auth login`"));
        }
        Ok(Self::new(store, Project::of_origin(&store.env, folder).await?))
    }

    /// Which repository it is.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The branch that pull requests go to, unless they name another.
    pub async fn default_branch(&self) -> Result<String> {
        self.read("Repository", json!({}), "/defaultBranchRef/name").await
    }

    /// What the query `name` gives at `pointer`, which starts at the repository.
    async fn read<T: DeserializeOwned>(&self, name: &str, mut variables: Value, pointer: &str) -> Result<T> {
        (variables["owner"], variables["name"]) = (json!(self.project.owner), json!(self.project.name));
        self.ask(name, variables, &format!("/repository{pointer}")).await
    }

    async fn ask<T: DeserializeOwned>(&self, name: &str, variables: Value, pointer: &str) -> Result<T> {
        let request = json!({ "query": QUERIES, "operationName": name, "variables": variables });
        let answer = self.api(&["graphql", "--input", "-"], request.to_string()).await?;
        let strange = |why| self.outage(&format!("its answer to the query {name} makes no sense: {why}"));
        let answer: Value = serde_json::from_str(&answer).map_err(strange)?;
        T::deserialize(answer["data"].pointer(pointer).unwrap_or(&Value::Null)).map_err(strange)
    }

    /// No error is of the kind `Failed`, so none is journaled and a resumed run asks again.
    async fn api(&self, arguments: &[&str], input: String) -> Result<String> {
        let gh = program_outside(&self.store.env, "gh", self.store.root());
        let gh = gh.args(["api", "--hostname", &self.project.host]).args(arguments).var("GH_NO_UPDATE_NOTIFIER", "1");
        let output = gh.stdin(input).timeout(TIME_LIMIT).capture(MOST_OUTPUT).run().await?;
        if output.succeeded() {
            return Ok(output.stdout);
        }
        let said = self.store.secrets.mask(output.stderr.trim());
        let error = self.outage(&format!("`gh` {}: {said}", output.exit));
        let is_refused = REFUSALS.iter().any(|words| said.contains(words)) && !said.contains("rate limit");
        Err(match is_refused || output.exit == NO_LOGIN {
            true => error.with_kind(ErrorKind::Auth).with_hint("run `gh auth login` as someone who can push to it"),
            false => error,
        })
    }

    fn outage(&self, why: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("{}: {why}", self.project))
    }
}
