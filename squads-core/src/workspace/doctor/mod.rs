//! Finds what would stop a run or quietly change it, and says how to mend each thing.
//!
//! It calls no model and writes nothing. It runs only git and `ssh -G`, to read their settings, and the sandbox, to try it.

mod files;
mod git;
mod mcp;
mod memory;
mod providers;

use std::collections::HashSet;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ops::{Operation, Scope};
use crate::store::FileDeps;

/// Checks the files, memory, skills, MCP servers, providers, keys and git, and gives the fix for each finding.
///
/// It also lists each command that the workspace would run, and each address that it would call.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Doctor {}

/// What the checks found.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Checkup {
    /// Whether no finding is an error.
    pub ok: bool,
    /// Grouped by area.
    pub findings: Vec<Finding>,
}

/// One thing that a check found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// `files`, `memory`, `skills`, `mcp`, `providers`, `keys`, `sandbox`, `reach` or `git`.
    pub area: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What was found.
    pub message: String,
    /// The file at fault.
    pub path: Option<PathBuf>,
    /// The line at fault, from 1.
    pub line: Option<usize>,
    /// What to do about it.
    pub fix: Option<String>,
}

/// How much a finding matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Nothing to do.
    Ok,
    /// Runs work, but perhaps not as meant.
    Warning,
    /// Something cannot run, or a key could leak.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Operation for Doctor {
    const NAME: &'static str = "doctor";
    type Output = Checkup;

    fn apply(self, scope: &Scope<'_>) -> Result<Checkup> {
        let (store, deps) = (scope.store, &mut FileDeps::default());
        let (teams, problems) = store.definitions().teams_with(deps)?;
        let repository = git::Repository::ask(store);
        let mut findings = [
            Area::check("files", |area| files::check(area, store, deps, &teams, &problems)),
            Area::check("memory", |area| memory::check(area, scope, &teams)),
            Area::check("skills", |area| files::check_skills(area, store, deps, &teams)),
            Area::check("mcp", |area| mcp::check(area, store, &teams)),
            Area::check("providers", |area| providers::check(area, store, &teams)),
            Area::check("keys", |area| providers::check_keys(area, store, repository.as_ref().ok())),
            Area::check("sandbox", |area| providers::check_sandbox(area, store)),
            Area::check("reach", |area| providers::check_reach(area, store, &teams)),
            Area::check("git", |area| git::check(area, store, &teams, repository)),
        ]
        .concat();
        for finding in &mut findings {
            finding.message = store.secrets.redact(&finding.message).into_owned();
            finding.path = finding.path.as_deref().map(|path| store.shown(path).into());
        }
        Ok(Checkup { ok: findings.iter().all(|finding| finding.severity != Severity::Error), findings })
    }
}

/// The findings of one area, each said once.
struct Area {
    name: &'static str,
    findings: Vec<Finding>,
}

impl Area {
    /// A check that cannot finish is a finding too, and the other areas go on.
    fn check(name: &'static str, check: impl FnOnce(&mut Self) -> Result<()>) -> Vec<Finding> {
        let mut area = Self { name, findings: Vec::new() };
        if let Err(error) = check(&mut area) {
            area.error(error);
        }
        let mut seen = HashSet::new();
        area.findings.retain(|it| seen.insert((it.message.clone(), it.path.clone(), it.line)));
        area.findings
    }

    fn ok(&mut self, message: impl Into<String>) {
        self.add(Severity::Ok, &Error::usage(message));
    }

    fn warn(&mut self, problem: Error) {
        self.add(Severity::Warning, &problem);
    }

    fn error(&mut self, problem: Error) {
        self.add(Severity::Error, &problem);
    }

    fn add(&mut self, severity: Severity, problem: &Error) {
        self.findings.push(Finding {
            area: self.name,
            severity,
            message: problem.message().to_owned(),
            path: problem.path().map(PathBuf::from),
            line: problem.line(),
            fix: problem.hint().map(str::to_owned),
        });
    }
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}
