//! Brings persona files that were written for other tools into a squad.
//!
//! A file is copied as it is, so its tool limits cannot change on the way. One whose limits cannot be
//! read is left out, and no file of the squad is replaced.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Operation, Scope};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::model::Squad;
use crate::parse::words::slug_keeping;
use crate::parse::{self, Document};
use crate::store::{DISPATCHER, FileDeps, agent_stem, files, is_plain_name, markdown_stem};

/// What a collection holds beside its personas, some of it with the same front matter.
const OTHER_FOLDERS: [&str; 5] = ["node_modules", "skills", "commands", "ISSUE_TEMPLATE", "hooks"];
const OTHER_ENDINGS: [&str; 4] = ["readme", "skill", ".prompt", ".instructions"];

/// Copies a persona file, or all those in a folder and below it, into a squad. The squad is made if it is new.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    /// A Markdown file or a folder. A relative path starts at the workspace's root.
    pub path: PathBuf,
    /// The squad's id.
    pub into: String,
}

/// What an import did.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Imported {
    /// The personas that the squad now has.
    pub agents: Vec<ImportedAgent>,
    /// The Markdown files that are not personas.
    pub skipped: Vec<PathBuf>,
    /// What is wrong with the personas that were left out.
    pub problems: Vec<Error>,
}

/// One persona in its squad.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ImportedAgent {
    /// Its id there.
    pub id: String,
    /// The file that it came from.
    pub source: PathBuf,
    /// The only tools that it may use. Absent if it declares none.
    pub tools: Option<Vec<String>>,
    /// Whether its own name was taken.
    pub renamed: bool,
    /// Whether the squad had the same text already.
    pub unchanged: bool,
}

impl Operation for Import {
    const NAME: &'static str = "import_personas";
    type Output = Imported;

    fn apply(self, scope: &Scope<'_>) -> Result<Imported> {
        let store = scope.store;
        if !is_plain_name(&self.into)
            || self.into.starts_with('_')
            || store.definitions().guest_named(&self.into).is_some()
        {
            return Err(Error::usage(format!("nothing can be imported into `{}`", self.into))
                .with_hint("name a squad under .agents/squads, or a new one such as `helpers`"));
        }
        let (source, folder) = (store.root().join(&self.path), store.definitions().squad_folder(&self.into));
        let is_collection = fs::metadata(&source).at(&source).map_err(|it| it.with_kind(ErrorKind::Usage))?.is_dir();
        let paths = if is_collection { markdown_files(&source)? } else { vec![source.clone()] };

        let _lock = store.lock_edits()?;
        let (mut taken, mut done) = (Taken::in_folder(&folder)?, Imported::default());
        for path in paths {
            match store
                .definitions()
                .definition_text(&mut FileDeps::default(), &path)
                .and_then(|text| persona(text.unwrap_or_default(), &path, is_collection))
            {
                Ok(Some((text, tools))) => {
                    let text = store.secrets.redact(text);
                    let (id, renamed, unchanged) = taken.place(&path, &text);
                    if !unchanged {
                        files::write(&folder.join(format!("{id}.md")), &*text)?;
                    }
                    done.agents.push(ImportedAgent { id, source: path, tools, renamed, unchanged });
                }
                Ok(None) => done.skipped.push(path),
                Err(problem) => done.problems.push(store.located(problem.in_file(path))),
            }
        }
        if done.agents.is_empty() {
            let hint = "a persona is a Markdown file with `name` or `description` in its front matter";
            let none = || Error::usage("there are no personas here").in_file(source).with_hint(hint);
            return Err(done.problems.into_iter().next().unwrap_or_else(none));
        }
        if !store.definitions().squad_ids()?.contains(&self.into) {
            files::write(&folder.join("SQUAD.md"), format!("# Squad: {}\n", self.into))?;
        }
        Ok(done)
    }
}

/// Links are not followed, so a collection cannot bring in a file from elsewhere.
fn markdown_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for name in FileDeps::default().list(folder)? {
        let path = folder.join(&name);
        let kind = path.symlink_metadata().at(&path)?.file_type();
        if kind.is_dir() && name != ".git" && !OTHER_FOLDERS.contains(&name.as_str()) {
            found.extend(markdown_files(&path)?);
        } else if kind.is_file() && markdown_stem(&name).is_some() {
            found.push(path);
        }
    }
    Ok(found)
}

/// The text and the tools of a persona. In a collection, only a file that describes itself is one.
fn persona(text: String, path: &Path, is_among_others: bool) -> Result<Option<(String, Option<Vec<String>>)>> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_other = OTHER_ENDINGS.iter().any(|it| stem == *it || it.starts_with('.') && stem.ends_with(it));
    let mut fields = if is_among_others && is_other { Default::default() } else { Document::parse(&text)?.fields };
    let is_described = ["name", "description", "role"].iter().any(|key| fields.take(key).is_some());
    if text.trim().is_empty() || (is_among_others && !is_described && !stem.ends_with(".agent")) {
        return Ok(None);
    }
    let tools = parse::agent(&text, &stem, path.to_owned(), &Squad::default())?.tools;
    Ok(Some((text, tools)))
}

/// The ids in a squad, in lower case, each with the hash of its text.
struct Taken(HashMap<String, blake3::Hash>);

impl Taken {
    fn in_folder(folder: &Path) -> Result<Self> {
        let mut taken = HashMap::new();
        for name in FileDeps::default().list(folder)? {
            let text = files::read_text(&folder.join(&name)).ok().flatten().unwrap_or_default();
            taken.extend(markdown_stem(&name).map(|stem| (id_for(stem), blake3::hash(text.as_bytes()))));
        }
        Ok(Self(taken))
    }

    /// The first free id among the file's stem, that with its folder's name, and that with a number.
    /// With it, whether that is not the stem, and whether the text is there already.
    fn place(&mut self, path: &Path, text: &str) -> (String, bool, bool) {
        let (own, hash) =
            (id_for(&path.file_stem().unwrap_or_default().to_string_lossy()), blake3::hash(text.as_bytes()));
        let group = path.ancestors().skip(1).filter_map(Path::file_name).find(|name| *name != "agents");
        let in_group = format!("{}-{own}", id_for(&group.unwrap_or_default().to_string_lossy()));
        let is_free = |id: &String| {
            let is_reserved = agent_stem(&format!("{id}.md")).is_none() || id == DISPATCHER;
            !is_reserved && self.0.get(id).is_none_or(|other| *other == hash)
        };
        let mut choices = [own.clone(), in_group].into_iter().chain((2u64..).map(|number| format!("{own}-{number}")));
        let id = choices.find(is_free).unwrap_or_default();
        let unchanged = self.0.insert(id.clone(), hash).is_some();
        let renamed = id != own;
        (id, renamed, unchanged)
    }
}

fn id_for(stem: &str) -> String {
    match slug_keeping(stem.to_lowercase().trim_end_matches(".agent"), &['_', '.']).trim_matches('.') {
        "" => "agent".to_owned(),
        slug => slug.to_owned(),
    }
}
