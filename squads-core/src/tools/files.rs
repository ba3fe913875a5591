//! The tools that read, list, search, write and edit files.
//!
//! No text is replaced that the model has not seen. So a file that holds a key, which is never shown, can be
//! edited around it and not written anew. A file keeps its encoding, line ends and mode.

use std::io::{self, Read, Write};
use std::path::Path;

use cap_std::fs::OpenOptions;
use schemars::JsonSchema;
use serde::Deserialize;

use super::allowed::{AllowedFolders, AllowedPath, Use};
use super::edit;
use super::seen::{Knowledge, SeenLines};
use super::walk::{ListArgs, MOST_LINES, walk};
use crate::error::{AtPath, Error, Result};
use crate::model::{Attachment, REDACTED};
use crate::store::files;
use crate::threads::run_blocking;
use crate::tool::{Access, Tool, ToolContext, ToolError};

/// The name of a file until it is whole.
pub const HALF_WRITTEN: &str = ".squads-*.tmp";
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 300;
/// A longer line may not fit in one result.
const LONGEST_SHOWN_LINE: usize = 12_000;

type Called = Result<String, ToolError>;

/// Read an image, a PDF, or text from the line `offset`.
#[derive(Deserialize, JsonSchema)]
pub struct ReadArgs {
    path: String,
    offset: Option<usize>,
}

/// Find the lines that match a regular expression.
#[derive(Deserialize, JsonSchema)]
pub struct GrepArgs {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

/// Create a file, or replace one that you have read whole.
#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    path: String,
    content: String,
}

/// Replace the one place where `old` stands in a file.
#[derive(Deserialize, JsonSchema)]
pub struct EditArgs {
    path: String,
    old: String,
    new: String,
}

/// Defines a tool whose calls are one method of [`Files`], off the run's thread.
macro_rules! file_tool {
    ($tool:ident, $name:literal, $args:ty, $access:ident, $method:ident) => {
        pub struct $tool;

        impl Tool for $tool {
            type Args = $args;
            type Output = String;

            fn name(&self) -> &str {
                $name
            }

            fn access(&self) -> Access {
                Access::$access
            }

            async fn call(&self, args: $args, context: &ToolContext) -> Called {
                let context = context.clone();
                run_blocking(move || Files { allowed: AllowedFolders::of(&context)?, context }.$method(args)).await?
            }
        }
    };
}

file_tool!(FileRead, "file_read", ReadArgs, Reads, read);
file_tool!(FileList, "file_list", ListArgs, Reads, list);
file_tool!(FileGrep, "file_grep", GrepArgs, Reads, grep);
file_tool!(FileWrite, "file_write", WriteArgs, Writes, write);
file_tool!(FileEdit, "file_edit", EditArgs, Writes, edit);

/// The files that one call may touch.
struct Files {
    context: ToolContext,
    allowed: AllowedFolders,
}

impl Files {
    fn read(&self, ReadArgs { path, offset }: ReadArgs) -> Called {
        let (file, bytes) = saved(&self.allowed, &path)?;
        if let Some(attachment) = Attachment::of_file(Path::new(&path), &bytes)? {
            self.context.attach(attachment);
            return Ok(format!("{path} is attached."));
        }
        let ((whole, text), secrets) = (text_of(&file, &bytes, &path)?, &self.context.store.secrets);
        // A key may have several lines, and its placeholder has one.
        let (masked, text) = (secrets.masked_in(&text), secrets.mask(text));
        let (first, all_lines) = (offset.unwrap_or(1).max(1) - 1, text.lines().count());
        self.context.notes().seen_lines = Some(SeenLines { lines: first..all_lines, all_lines, ..whole });
        self.context.notes().masked = masked;
        Ok(self.context.from_line(&text, offset))
    }

    fn list(&self, within: ListArgs) -> Called {
        walk(&self.allowed, within, true, |name, lines| lines.push(name.to_owned()))
    }

    /// Searches the text without its secrets, so that no pattern can spell one out.
    fn grep(&self, GrepArgs { pattern, path, glob }: GrepArgs) -> Called {
        let pattern = regex::Regex::new(&pattern).map_err(|problem| Error::usage(problem.to_string()))?;
        walk(&self.allowed, ListArgs { path, glob }, false, |name, lines| {
            let saved = read(&self.allowed, name).map(|(_, text)| text).unwrap_or_default();
            let (text, first) = (self.context.store.secrets.mask(&saved), lines.len());
            let found = text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)).take(MOST_LINES);
            lines.extend(
                found.map(|(line, n)| format!("{name}:{n}: {}", &line[..line.floor_char_boundary(LONGEST_LINE)])),
            );
            if lines[first..].iter().any(|line| line.contains(REDACTED)) {
                self.context.notes().masked.extend(self.context.store.secrets.masked_in(&saved));
            }
        })
    }

    fn write(&self, WriteArgs { path, content }: WriteArgs) -> Called {
        self.change(&path, |saved, known| {
            let written = edit::replacing(saved, &content);
            let (problem, hint) = match known {
                _ if written == saved || saved.trim().is_empty() => return Ok((written, true)),
                _ if !self
                    .context
                    .store
                    .secrets
                    .masked_in(saved)
                    .is_subset(&self.context.store.secrets.masked_in(&written)) =>
                {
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

    fn edit(&self, EditArgs { path, old, new }: EditArgs) -> Called {
        self.change(&path, |saved, known| {
            Ok((
                edit::edited(saved, &self.context.store.secrets.blanked(saved), &old, &new)?,
                matches!(known, Knowledge::Whole),
            ))
        })
    }

    /// `change` makes the new text from the saved one, and says whether the model then knows all of it.
    fn change(&self, path: &str, change: impl FnOnce(&str, Knowledge) -> Result<(String, bool)>) -> Called {
        let (file, edit_lock) = (self.allowed.find(path, Use::Write)?, self.context.store.edit_lock()?);
        let _lock = files::lock(&edit_lock)?;
        let before = bytes(&file, path)?;
        let saved_bytes = before.as_deref().unwrap_or_default();
        let saved = files::decode(saved_bytes, Path::new(path))?;
        let (text, is_known) =
            change(&saved, self.context.seen.of(&file.real, saved_bytes)).map_err(|it| it.in_file(path))?;
        let placeholders = |text: &str| text.matches(REDACTED).count();
        // A report may quote the placeholder, but a copy of a file of settings would be broken by it.
        let is_a_copy = self.context.seen.has_met_a_placeholder && !path.ends_with(".md");
        if placeholders(&text) > placeholders(&saved)
            && (is_a_copy || !self.context.store.secrets.masked_in(&saved).is_empty())
        {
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
            let writer = blake3::hash(edit_lock.as_os_str().as_encoded_bytes());
            let temporary = HALF_WRITTEN.replace('*', &writer.to_hex()[..8]);
            // A person's editor takes no lock, and a sync takes long enough for it to save.
            let is_untouched = || bytes(&file, path).is_ok_and(|now| now == before);
            replace(&file, &temporary, &after, is_untouched).at(path)?;
        }
        let said = if is_new { format!("saved {path}") } else { format!("saved {path}, which held this text already") };
        self.context.notes().seen_lines = is_known.then(|| SeenLines::of(&file.real, &after, &text));
        Ok(said)
    }
}

/// All of a file as a model is shown it, but with its secrets.
fn read(allowed: &AllowedFolders, path: &str) -> Result<(SeenLines, String), ToolError> {
    let (file, bytes) = saved(allowed, path)?;
    text_of(&file, &bytes, path)
}

fn saved(allowed: &AllowedFolders, path: &str) -> Result<(AllowedPath, Vec<u8>), ToolError> {
    let file = allowed.find(path, Use::Read)?;
    let bytes = bytes(&file, path)?.ok_or_else(|| Error::usage("there is no such file").in_file(path))?;
    Ok((file, bytes))
}

fn text_of(file: &AllowedPath, bytes: &[u8], path: &str) -> Result<(SeenLines, String), ToolError> {
    let text = files::decode(bytes, Path::new(path))?;
    if text.contains('\0') {
        return Err(files::not_text(Path::new(path)).into());
    }
    Ok((SeenLines::of(&file.real, bytes, &text), edit::shown(&text).into_owned()))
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
