//! The files that a new workspace starts with. Writing them replaces nothing.
//!
//! In `templates/`, a name that starts with `dot-` stands for one that starts with a dot, which
//! Cargo would leave out of the package and git might obey.

mod engineering;
mod test_command;

use std::fs;
use std::path::Path;

use include_dir::{Dir, include_dir};
use schemars::JsonSchema;
use serde::Serialize;

use super::files;
use super::open::CONFIG;
use crate::error::{Error, Result};

/// What every workspace has.
static BASE: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/base");
/// The starter squads.
static COMPANY: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/company");
/// A pipeline that researches, writes, checks and formats a post.
static BLOG: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/blog");
/// A manager, a designer, a developer and a tester who talk by mail.
static TEAM: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/team");
/// A triager, a fixer and a reviewer who turn labelled issues into pull requests.
static ENGINEERING: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/engineering");

const IGNORED: [&str; 2] = [".env", ".squads/state/"];

/// What the business brief says until someone fills it in.
pub const BLANK_BRIEF: &str = "This brief is not filled in yet.";

/// What starting a workspace did. Paths are relative to its root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Initialised {
    /// The files that were written.
    pub created: Vec<String>,
    /// The files that were not, because the folder has its own.
    pub skipped: Vec<String>,
    /// The lines that were added to `.gitignore`.
    pub ignored: Vec<String>,
    /// What was found in the project, and what that leaves for a person to do.
    pub notes: Vec<String>,
}

/// Writes the files that `root` lacks. `provider` goes into the config file, if that is one of them.
pub fn write(root: &Path, template: Option<&str>, provider: Option<&str>) -> Result<Initialised> {
    let name = template.unwrap_or("company");
    let mut template = named(name)?;
    let notes = if name == "engineering" { engineering::fit(root, &mut template) } else { Vec::new() };
    let mut done = Initialised { ignored: ignore(root)?, notes, ..Initialised::default() };
    let taken = taken_places(root, &template);
    for (path, text) in template {
        let target = root.join(&path);
        if fs::symlink_metadata(&target).is_ok() || taken.iter().any(|place| path.starts_with(place)) {
            done.skipped.push(path);
            continue;
        }
        match provider.filter(|_| path == CONFIG) {
            Some(provider) => files::write(&target, format!("{text}\nprovider: {provider}\n"))?,
            None => files::write(&target, text)?,
        }
        done.created.push(path);
    }
    Ok(done)
}

fn named(name: &str) -> Result<Vec<(String, String)>> {
    let mut base = contents(&BASE);
    let own = match name {
        "company" => &COMPANY,
        "team" => &TEAM,
        "blog" => &BLOG,
        "engineering" => &ENGINEERING,
        _ => return Err(Error::unknown("template", name, ["company", "engineering", "blog", "team"])),
    };
    // The rules and the brief are for agents who run a business, and would get in the way of the others.
    base.retain(|(path, _)| matches!(name, "company" | "team") || !path.starts_with(".agents/"));
    Ok([base, contents(own)].concat())
}

fn contents(folder: &'static Dir) -> Vec<(String, String)> {
    let own = folder.files().filter_map(|file| {
        let parts = file.path().iter().map(|part| {
            let part = part.to_string_lossy();
            part.strip_prefix("dot-").map_or(part.to_string(), |name| format!(".{name}"))
        });
        Some((parts.collect::<Vec<_>>().join("/"), file.contents_utf8()?.to_owned()))
    });
    own.chain(folder.dirs().flat_map(contents)).collect()
}

/// Where a new file would change what people have, though it replaces none: a starter agent in a
/// squad of their own, or a second set of rules.
fn taken_places(root: &Path, template: &[(String, String)]) -> Vec<String> {
    let mut places = Vec::new();
    for (path, text) in template {
        let Some(squad) = path.strip_prefix(".agents/squads/").and_then(|path| path.strip_suffix("SQUAD.md")) else {
            continue;
        };
        if files::read_text(&root.join(path)).map_or(true, |theirs| theirs.is_some_and(|theirs| theirs != *text)) {
            places.extend([format!(".agents/squads/{squad}"), format!(".agents/memory/{squad}")]);
        }
    }
    if root.join(".agents/SYSTEM.md").exists() {
        places.push(".agents/config/SYSTEM.md".to_owned());
    }
    places
}

fn ignore(root: &Path) -> Result<Vec<String>> {
    files::edit(&root.join(".gitignore"), |text| {
        let has = |entry: &str| text.lines().any(|line| line.trim_end().trim_matches('/') == entry.trim_matches('/'));
        let missing: Vec<String> = IGNORED.into_iter().filter(|entry| !has(entry)).map(str::to_owned).collect();
        for entry in &missing {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            text.extend([gap, entry, "\n"]);
        }
        Ok(missing)
    })
}
