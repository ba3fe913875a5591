//! Shows a skill that is not in the prompt, or one of a skill's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::WalkDir;

use super::files::{Called, no_such_file};
use crate::error::{Error, Result};
use crate::parse::front_matter;
use crate::store::{Guide, files, paths};
use crate::tool::{Access, Tool, ToolContext, ToolError};

const MOST_LISTED: usize = 100;

/// What one agent may read this way.
#[derive(Clone, Default)]
pub struct ReadSkill(pub Arc<[Guide]>);

/// Shows a skill and lists its files, or shows one `file` of those.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReadSkillArgs {
    name: String,
    file: Option<String>,
    /// The line to start at.
    offset: Option<usize>,
}

impl ReadSkill {
    pub const NAME: &str = "read_skill";
}

impl Tool for ReadSkill {
    type Args = ReadSkillArgs;
    type Output = String;

    fn name(&self) -> &str {
        Self::NAME
    }

    fn access(&self) -> Access {
        Access::Reads
    }

    async fn call(&self, ReadSkillArgs { name, file, offset }: ReadSkillArgs, context: &ToolContext) -> Called {
        let unknown = || Error::unknown("skill", &name, self.0.iter().map(|guide| &guide.name));
        let guide = self.0.iter().find(|guide| guide.name == name).ok_or_else(unknown)?;
        let text = match (file.filter(|file| !file.trim().is_empty()), guide.folder()) {
            (Some(file), Some(folder)) => {
                let denied =
                    || ToolError::denied(format!("reading {file}: it is outside the skill's folder, or may hold keys"));
                // The prompt and the list name the folder from where the agent works.
                let from_workdir = paths::without_dots(&context.workdir.join(&file));
                let path = if from_workdir.starts_with(folder) { &from_workdir } else { Path::new(&file) };
                read(&open_path(folder, path, context).ok_or_else(denied)?, &file)?
            }
            (None, Some(folder)) => {
                front_matter::body(&read(&guide.path, &name)?).into_owned() + &list(guide, folder, context)
            }
            (_, None) => front_matter::body(&read(&guide.path, &name)?).into_owned(),
        };
        // A key that spans lines must be whole to be known.
        let secrets = &context.store.secrets;
        context.notes().masked = secrets.masked_in(&text);
        Ok(context.from_line(&secrets.mask(text), offset))
    }
}

fn read(path: &Path, name: &str) -> Result<String> {
    files::read_text(path)?.ok_or_else(|| no_such_file(name))
}

/// Where `file` really is, if that is in `folder` and is secret by none of its names.
fn open_path(folder: &Path, file: &Path, context: &ToolContext) -> Option<PathBuf> {
    let written = paths::without_dots(&folder.join(file));
    let inner = written.starts_with(folder).then(|| paths::within(folder, &written))??;
    let is_secret = |path: &Path| {
        let bases = [folder, &context.workdir, context.store.root()];
        let mut names = bases.into_iter().filter_map(|base| path.strip_prefix(base).ok());
        names.any(|name| !name.starts_with(".squads") && context.policy.hides(name))
    };
    let real = folder.join(inner);
    (!is_secret(&written) && !is_secret(&real)).then_some(real)
}

fn list(guide: &Guide, folder: &Path, context: &ToolContext) -> String {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    let entries =
        entries.filter_entry(|it| it.depth() == 0 || !it.file_name().to_string_lossy().starts_with('.')).flatten();
    let others = entries.map(|entry| entry.into_path()).filter(|path| path.is_file() && *path != guide.path);
    let open = others.filter(|path| open_path(folder, path, context).is_some()).take(MOST_LISTED);
    match open.map(|path| format!("\n- {}", paths::from(folder, &path))).collect::<String>() {
        lines if lines.is_empty() => lines,
        lines => format!("\n\nIts files, in {}:{lines}", paths::from(&context.workdir, folder)),
    }
}
