//! The tools that read, list, search, write and edit files.
//!
//! A model sees a file without its secrets, so it must not write back what it saw: a file that holds
//! one can be edited around it, and never replaced. A file keeps its encoding, line ends and mode.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::OpenOptions;
use serde::Deserialize;
use serde_json::Value;

use super::places::{Place, Places, Use};
use super::walk::{MOST_LINES, Walking, walk};
use super::{Called, Outcome, Toolbox, Trouble, read_arguments};
use crate::error::{AtPath, Error, Result};
use crate::model::Secrets;
use crate::policy::{Capability, Policy};
use crate::store::files;

/// The name of a file until it is whole.
pub const HALF_WRITTEN: &str = ".squads-*.tmp";
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 300;

pub struct Files {
    root: PathBuf,
    workdir: PathBuf,
    remembers: bool,
    policy: Policy,
    secrets: Secrets,
    edit_lock: PathBuf,
}

#[derive(Deserialize)]
struct Reading {
    path: String,
    offset: Option<usize>,
}

#[derive(Deserialize)]
struct Writing {
    path: String,
    content: String,
}

#[derive(Deserialize)]
struct Editing {
    path: String,
    old: String,
    new: String,
}

#[derive(Deserialize)]
struct Searching {
    pattern: String,
    #[serde(flatten)]
    within: Walking,
}

impl Files {
    pub fn of(toolbox: &Toolbox<'_>) -> Result<Self> {
        let Toolbox { store, workdir, remembers, .. } = *toolbox;
        let (root, secrets) = (store.root().into(), store.secrets.clone());
        Ok(Self {
            root,
            workdir: workdir.into(),
            remembers,
            policy: toolbox.policy.clone(),
            secrets,
            edit_lock: store.edit_lock()?,
        })
    }

    pub(super) fn dispatch(&self, capability: Capability, arguments: &Value) -> Called {
        let places = &Places::new(&self.root, &self.workdir, self.remembers, self.policy.clone())?;
        match capability {
            Capability::Write => self.write(places, read_arguments(arguments)?),
            Capability::Edit => self.edit(places, read_arguments(arguments)?),
            Capability::Grep => self.grep(places, read_arguments(arguments)?),
            Capability::List => walk(places, read_arguments(arguments)?, |name, lines| lines.push(name.to_owned())),
            _ => {
                let Reading { path, offset } = read_arguments(arguments)?;
                Ok(Outcome::from_line(&self.read(places, &path)?, offset))
            }
        }
    }

    fn read(&self, places: &Places, path: &str) -> Result<String, Trouble> {
        let bytes = bytes(&places.find(path, Use::Read)?, path)?;
        let bytes = bytes.ok_or_else(|| Error::usage("there is no such file").in_file(path))?;
        let text = files::text(&bytes, Path::new(path))?;
        if text.contains('\0') {
            return Err(files::not_text(Path::new(path)).into());
        }
        Ok(self.secrets.redact(text).into_owned())
    }

    /// Searches the text without its secrets, so that no pattern can spell one out.
    fn grep(&self, places: &Places, Searching { pattern, within }: Searching) -> Called {
        let pattern = regex::Regex::new(&pattern).map_err(|problem| Error::usage(problem.to_string()))?;
        walk(places, within, |name, lines| {
            let text = self.read(places, name).unwrap_or_default();
            let found = text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)).take(MOST_LINES);
            lines.extend(
                found.map(|(line, n)| format!("{name}:{n}: {}", &line[..line.floor_char_boundary(LONGEST_LINE)])),
            );
        })
    }

    fn write(&self, places: &Places, Writing { path, content }: Writing) -> Called {
        self.change(places, &path, |text| {
            if self.secrets.masked(text) != *text {
                return Err(Error::usage("the file holds a secret that you cannot see, which this would destroy")
                    .with_hint("change the other parts with file_edit"));
            }
            *text = content;
            Ok(())
        })
    }

    fn edit(&self, places: &Places, Editing { path, old, new }: Editing) -> Called {
        self.change(places, &path, |text| {
            let (old, masked) = (files::unix_lines(old), self.secrets.masked(text));
            let is_findable = !old.is_empty() && !old.contains('\0');
            let found: Vec<usize> = masked.match_indices(&old).map(|(at, _)| at).filter(|_| is_findable).collect();
            let hint = match found[..] {
                [at] => {
                    text.replace_range(at..at + old.len(), &files::unix_lines(new));
                    return Ok(());
                }
                [] => "copy it exactly from the file, and leave out any `[redacted]`",
                _ => "give more of the text around it",
            };
            Err(Error::usage(format!("`old` stands {} times in the file, not once", found.len())).with_hint(hint))
        })
    }

    fn change(&self, places: &Places, path: &str, change: impl FnOnce(&mut String) -> Result<()>) -> Called {
        let place = places.find(path, Use::Write)?;
        let _lock = files::lock(&self.edit_lock)?;
        let before = bytes(&place, path)?;
        let ((), after) = files::rewritten(before.as_deref().unwrap_or_default(), Path::new(path), change)?;
        if after.is_some() || before.is_none() {
            // One name for all that this lock covers, so the next write in a folder takes away what a kill left.
            let writer = blake3::hash(self.edit_lock.as_os_str().as_encoded_bytes());
            let temporary = HALF_WRITTEN.replace('*', &writer.to_hex()[..8]);
            replace(&place, &temporary, &after.unwrap_or_default()).at(path)?;
        }
        Ok(Outcome::text(format!("saved {path}")))
    }
}

fn bytes(Place { folder, inner, .. }: &Place, path: &str) -> Result<Option<Vec<u8>>> {
    let file = match folder.metadata(inner) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.at(path)?,
    };
    if !file.is_file() || file.len() > LARGEST_FILE {
        return Err(Error::usage(format!("this is not a file of at most {} MB", LARGEST_FILE >> 20)).in_file(path));
    }
    let mut bytes = Vec::new();
    folder.open(inner).and_then(|file| file.take(LARGEST_FILE).read_to_end(&mut bytes)).at(path)?;
    Ok(Some(bytes))
}

/// Temp file, sync and rename, all through the folder's handle.
fn replace(Place { folder, inner, .. }: &Place, temporary: &str, bytes: &[u8]) -> io::Result<()> {
    let mode = folder.metadata(inner).ok().map(|file| file.permissions());
    if mode.as_ref().is_some_and(|mode| mode.readonly()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    inner.parent().map_or(Ok(()), |parent| folder.create_dir_all(parent))?;
    let temporary = inner.with_file_name(temporary);
    folder.remove_file(&temporary).ok();
    let mut file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
    let saved = (mode.map_or(Ok(()), |mode| file.set_permissions(mode)))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all())
        .and_then(|()| folder.rename(&temporary, folder, inner));
    saved.inspect_err(|_| drop(folder.remove_file(&temporary)))
}
