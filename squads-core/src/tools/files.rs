//! The tools that read, list, search, write and edit files.
//!
//! No text is replaced that the model has not seen. So a file that holds a key, which is never shown, can be
//! edited around it and not written anew. A file keeps its encoding, line ends and mode.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::OpenOptions;
use serde::Deserialize;
use serde_json::Value;

use super::allowed::{AllowedFolders, AllowedPath, Use};
use super::seen::{Knowledge, Seen, SeenLines};
use super::walk::{MOST_LINES, Walking, walk};
use super::{Called, ToolOutcome, Toolbox, Trouble, edit, read_arguments};
use crate::error::{AtPath, Error, Result};
use crate::model::{REDACTED, Secrets};
use crate::policy::{Capability, Policy};
use crate::store::files;

/// The name of a file until it is whole.
pub const HALF_WRITTEN: &str = ".squads-*.tmp";
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 300;
/// A longer line may not fit in one result.
const LONGEST_SHOWN_LINE: usize = 12_000;

pub struct Files {
    root: PathBuf,
    workdir: PathBuf,
    remembers: bool,
    policy: Policy,
    secrets: Secrets,
    seen: Seen,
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
            seen: toolbox.seen.clone(),
            edit_lock: store.edit_lock()?,
        })
    }

    pub(super) fn dispatch(&self, capability: Capability, arguments: &Value) -> Called {
        let allowed = &AllowedFolders::new(&self.root, &self.workdir, self.remembers, self.policy.clone())?;
        match capability {
            Capability::Write => self.write(allowed, read_arguments(arguments)?),
            Capability::Edit => self.edit(allowed, read_arguments(arguments)?),
            Capability::Grep => self.grep(allowed, read_arguments(arguments)?),
            Capability::List => {
                walk(allowed, read_arguments(arguments)?, true, |name, lines| lines.push(name.to_owned()))
            }
            _ => {
                let Reading { path, offset } = read_arguments(arguments)?;
                let (seen_lines, text) = read(allowed, &path)?;
                // A key may have several lines, and its placeholder has one.
                let (masked, text) = (self.secrets.masked_in(&text), self.secrets.mask(text));
                let first = offset.unwrap_or(1).max(1) - 1;
                let seen_lines =
                    SeenLines { lines: first..text.lines().count(), all_lines: text.lines().count(), ..seen_lines };
                Ok(ToolOutcome { seen_lines: Some(seen_lines), masked, ..ToolOutcome::from_line(&text, offset) })
            }
        }
    }

    /// Searches the text without its secrets, so that no pattern can spell one out.
    fn grep(&self, allowed: &AllowedFolders, Searching { pattern, within }: Searching) -> Called {
        let pattern = regex::Regex::new(&pattern).map_err(|problem| Error::usage(problem.to_string()))?;
        let mut masked = BTreeSet::new();
        let outcome = walk(allowed, within, false, |name, lines| {
            let saved = read(allowed, name).map(|(_, text)| text).unwrap_or_default();
            let (text, first) = (self.secrets.mask(&saved), lines.len());
            let found = text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)).take(MOST_LINES);
            lines.extend(
                found.map(|(line, n)| format!("{name}:{n}: {}", &line[..line.floor_char_boundary(LONGEST_LINE)])),
            );
            if lines[first..].iter().any(|line| line.contains(REDACTED)) {
                masked.extend(self.secrets.masked_in(&saved));
            }
        })?;
        Ok(ToolOutcome { masked, ..outcome })
    }

    fn write(&self, allowed: &AllowedFolders, Writing { path, content }: Writing) -> Called {
        self.change(allowed, &path, |saved, known| {
            let written = edit::replacing(saved, &content);
            let (problem, hint) = match known {
                _ if written == saved || saved.trim().is_empty() => return Ok((written, true)),
                _ if !self.secrets.masked_in(saved).is_subset(&self.secrets.masked_in(&written)) => {
                    ("the file holds a secret that you cannot see", "change the other parts with file_edit".to_owned())
                }
                Knowledge::Whole => return Ok((written, true)),
                Knowledge::Nothing => {
                    ("the file holds text that you have not read", "read it with file_read".to_owned())
                }
                Knowledge::EarlierVersion => ("the file has changed since you read it", "read it again".to_owned()),
                Knowledge::UpTo(line)
                    if saved.lines().nth(line - 1).is_some_and(|it| it.len() > LONGEST_SHOWN_LINE) =>
                {
                    ("the file has a line that is too long to show", "change it with file_edit".to_owned())
                }
                Knowledge::UpTo(line) => {
                    ("you have read only a part of the file", format!("read on with offset {line}"))
                }
            };
            let way_on =
                if hint.starts_with("read") { ", then write it in a later turn, or use file_edit" } else { "" };
            Err(Error::usage(format!("{problem}, which this would destroy; nothing was written"))
                .with_hint(hint + way_on))
        })
    }

    fn edit(&self, allowed: &AllowedFolders, Editing { path, old, new }: Editing) -> Called {
        self.change(allowed, &path, |saved, known| {
            Ok((edit::edited(saved, &self.secrets.blanked(saved), &old, &new)?, matches!(known, Knowledge::Whole)))
        })
    }

    /// `change` makes the new text from the saved one, and says whether the model then knows all of it.
    fn change(
        &self,
        allowed: &AllowedFolders,
        path: &str,
        change: impl FnOnce(&str, Knowledge) -> Result<(String, bool)>,
    ) -> Called {
        let allowed_path = allowed.find(path, Use::Write)?;
        let _lock = files::lock(&self.edit_lock)?;
        let before = bytes(&allowed_path, path)?;
        let saved_bytes = before.as_deref().unwrap_or_default();
        let saved = files::decode(saved_bytes, Path::new(path))?;
        let (text, is_known) =
            change(&saved, self.seen.of(&allowed_path.real, saved_bytes)).map_err(|it| it.in_file(path))?;
        let placeholders = |text: &str| text.matches(REDACTED).count();
        // A report may quote the placeholder, but a copy of a file of settings would be broken by it.
        let is_a_copy = self.seen.has_met_a_placeholder && !path.ends_with(".md");
        if placeholders(&text) > placeholders(&saved) && (is_a_copy || !self.secrets.masked_in(&saved).is_empty()) {
            let error = Error::usage(format!("this would put `{REDACTED}` in place of a value that you cannot see"));
            return Err(error
                .in_file(path)
                .with_hint("name its variable instead, or edit around it with file_edit")
                .into());
        }
        let after = files::encode_like(saved_bytes, &text);
        let is_new = before.as_ref() != Some(&after);
        if is_new {
            // One name for all that this lock covers, so the next write in a folder takes away what a kill left.
            let writer = blake3::hash(self.edit_lock.as_os_str().as_encoded_bytes());
            let temporary = HALF_WRITTEN.replace('*', &writer.to_hex()[..8]);
            // A person's editor takes no lock, and a sync takes long enough for it to save.
            let is_untouched = || bytes(&allowed_path, path).is_ok_and(|now| now == before);
            replace(&allowed_path, &temporary, &after, is_untouched).at(path)?;
        }
        let said = if is_new { format!("saved {path}") } else { format!("saved {path}, which held this text already") };
        Ok(ToolOutcome {
            seen_lines: is_known.then(|| SeenLines::of(&allowed_path.real, &after, &text)),
            ..ToolOutcome::text(said)
        })
    }
}

/// All of a file as a model is shown it, but with its secrets.
fn read(allowed: &AllowedFolders, path: &str) -> Result<(SeenLines, String), Trouble> {
    let allowed_path = allowed.find(path, Use::Read)?;
    let bytes = bytes(&allowed_path, path)?.ok_or_else(|| Error::usage("there is no such file").in_file(path))?;
    let text = files::decode(&bytes, Path::new(path))?;
    if text.contains('\0') {
        return Err(files::not_text(Path::new(path)).into());
    }
    Ok((SeenLines::of(&allowed_path.real, &bytes, &text), edit::shown(&text).into_owned()))
}

fn bytes(AllowedPath { folder, inner, .. }: &AllowedPath, path: &str) -> Result<Option<Vec<u8>>> {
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
fn replace(
    AllowedPath { folder, inner, .. }: &AllowedPath,
    temporary: &str,
    bytes: &[u8],
    is_untouched: impl Fn() -> bool,
) -> io::Result<()> {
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
        .and_then(|()| if is_untouched() { Ok(()) } else { Err(io::Error::other("someone else has just changed it")) })
        .and_then(|()| folder.rename(&temporary, folder, inner));
    saved.inspect_err(|_| drop(folder.remove_file(&temporary)))
}
