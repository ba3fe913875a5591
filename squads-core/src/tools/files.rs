//! The file tools, and the one way in which they change files.
//!
//! No text is replaced or deleted that the model has not seen. So a file that holds a key, which is never shown, can be
//! edited around it and not written anew. A file keeps its encoding, line ends and mode.

use std::io::{self, Read, Write};

use cap_std::fs::{OpenOptions, Permissions};
use schemars::JsonSchema;
use serde::Deserialize;

use super::allowed::{AllowedFolders, AllowedPath, Use};
use super::grep::GrepArgs;
use super::list::ListArgs;
use super::read::ReadArgs;
use super::seen::{Knowledge, SeenLines};
use super::text::SavedText;
use super::{edit, numbered};
use crate::error::{AtPath, Error, Result};
use crate::model::REDACTED;
use crate::store::files;
use crate::store::limits::LARGEST_WORK_FILE;
use crate::threads::run_blocking;
use crate::tool::{Access, Tool, ToolContext, ToolError};

/// The name of a file until it is whole.
pub const HALF_WRITTEN: &str = ".squads-*.tmp";
/// A longer line may not fit in one result.
const LONGEST_SHOWN_LINE: usize = 12_000;

pub type Called = Result<String, ToolError>;

/// Create a file, or replace one that you have read whole.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct WriteArgs {
    path: String,
    content: String,
}

/// Replace the one place where `old` stands in a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct EditArgs {
    path: String,
    old: String,
    new: String,
    replace_all: Option<bool>,
}

/// Move a file to a new path.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct MoveArgs {
    path: String,
    to: String,
}

/// Delete a file that you have read whole.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct DeleteArgs {
    path: String,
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
file_tool!(FileMove, "file_move", MoveArgs, Writes, move_to);
file_tool!(FileDelete, "file_delete", DeleteArgs, Writes, delete);

/// The files that one call may touch.
pub struct Files {
    pub context: ToolContext,
    pub allowed: AllowedFolders,
}

/// A file before a change.
struct Saved<'a> {
    /// As the model wrote it.
    path: &'a str,
    file: AllowedPath,
    /// Nothing if there is no such file.
    bytes: Option<Vec<u8>>,
}

impl Saved<'_> {
    fn text(&self) -> Result<SavedText<'_>> {
        SavedText::of(self.bytes.as_deref().unwrap_or_default(), self.path)
    }

    /// The bytes of a file that is to lose its name. With a link, it would be another file that did.
    fn to_remove(&self) -> Result<&[u8]> {
        if self.file.is_link {
            return Err(Error::usage("this is a link, which cannot be moved or deleted").in_file(self.path));
        }
        self.bytes.as_deref().ok_or_else(|| no_such_file(self.path))
    }
}

impl Files {
    fn write(&self, WriteArgs { path, content }: WriteArgs) -> Called {
        let is_new = self.change([&path], |[saved]| {
            let before = saved.text()?;
            let written = edit::replacing(&before.text, &content);
            if written != before.text {
                self.check_known(saved, &before, &written)?;
                self.check_addition(saved, &before, &content, &written)?;
            }
            let after = before.encode(&written);
            self.context.notes().seen_lines = Some(SeenLines::of(&saved.file.real, &after, &written));
            Ok([Some(after)])
        })?;
        Ok(if is_new { format!("saved {path}") } else { format!("saved {path}, which held this text already") })
    }

    fn edit(&self, EditArgs { path, old, new, replace_all }: EditArgs) -> Called {
        let (secrets, mut places) = (&self.context.store.secrets, 0);
        self.change([&path], |[saved]| {
            saved.bytes.as_ref().ok_or_else(|| no_such_file(&path))?;
            let before = saved.text()?;
            // For the nearest text, which an error may show.
            self.context.notes().masked = secrets.masked_in(&edit::shown(&before.text));
            let (edited, count) = edit::edited(&before.text, secrets, &old, &new, replace_all == Some(true))
                .map_err(|it| it.in_file(&path))?;
            self.check_addition(saved, &before, &new, &edited)?;
            let after = before.encode(&edited);
            places = count;
            self.context.notes().seen_lines =
                self.knows(saved).then(|| SeenLines::of(&saved.file.real, &after, &edited));
            Ok([Some(after)])
        })?;
        Ok(if places == 1 { format!("saved {path}") } else { format!("saved {path}, changed in {places} places") })
    }

    fn move_to(&self, MoveArgs { path, to }: MoveArgs) -> Called {
        // The new name comes first, so a crash between the two leaves both.
        self.change([&to, &path], |[target, source]| {
            let bytes = source.to_remove()?;
            if target.bytes.is_some() {
                return Err(Error::usage("this file exists already; nothing was moved").in_file(&to));
            }
            let known = source.text().ok().filter(|_| self.knows(source));
            self.context.notes().seen_lines = known.map(|it| SeenLines::of(&target.file.real, bytes, &it.text));
            Ok([Some(bytes.to_vec()), None])
        })?;
        Ok(format!("moved {path} to {to}"))
    }

    fn delete(&self, DeleteArgs { path }: DeleteArgs) -> Called {
        self.change([&path], |[saved]| {
            saved.to_remove()?;
            let unreadable = |_| Error::usage("only a file whose text you have read can be deleted").in_file(&path);
            self.check_known(saved, &saved.text().map_err(unreadable)?, "").map(|()| [None])
        })?;
        Ok(format!("deleted {path}"))
    }

    fn knows(&self, saved: &Saved<'_>) -> bool {
        matches!(self.knowledge(saved), Knowledge::Whole)
    }

    fn knowledge(&self, saved: &Saved<'_>) -> Knowledge {
        self.context.seen.of(&saved.file.real, saved.bytes.as_deref().unwrap_or_default())
    }

    /// Refuses to leave only `after` of a file, unless the model has seen all that was there.
    fn check_known(&self, saved: &Saved<'_>, before: &SavedText<'_>, after: &str) -> Result<()> {
        let (text, secrets_in) = (&before.text, |text: &str| self.context.store.secrets.masked_in(&edit::shown(text)));
        let (by_edit, later) = ("change it with file_edit", "then call this in a later turn, or use file_edit");
        let (problem, hint) = match self.knowledge(saved) {
            _ if text.trim().is_empty() => return Ok(()),
            _ if before.has_strays() => ("the file has bytes that are not UTF-8", by_edit.to_owned()),
            _ if !secrets_in(text).is_subset(&secrets_in(after)) => {
                ("the file holds a secret that you cannot see", "change the other parts with file_edit".to_owned())
            }
            Knowledge::Whole => return Ok(()),
            Knowledge::Nothing => {
                ("the file holds text that you have not read", format!("read it with file_read, {later}"))
            }
            Knowledge::EarlierVersion => ("the file has changed since you read it", format!("read it again, {later}")),
            Knowledge::UpTo(line) if text.lines().nth(line - 1).is_some_and(|it| it.len() > LONGEST_SHOWN_LINE) => {
                ("the file has a line that is too long to show", by_edit.to_owned())
            }
            Knowledge::UpTo(line) => {
                ("you have read only a part of the file", format!("read on with offset {line}, {later}"))
            }
        };
        let error = Error::usage(format!("{problem}, which this would destroy; nothing was changed"));
        Err(error.in_file(saved.path).with_hint(hint))
    }

    /// Refuses the model's `new` text, which would make the file `after`, if it has marks that were only for showing.
    fn check_addition(&self, saved: &Saved<'_>, before: &SavedText<'_>, new: &str, after: &str) -> Result<()> {
        let (path, placeholders) = (saved.path, |text: &str| text.matches(REDACTED).count());
        // A report may quote the placeholder, but a copy of a file of settings would be broken by it.
        let is_a_copy = self.context.seen.has_met_a_placeholder && !path.ends_with(".md");
        if placeholders(after) > placeholders(&before.text)
            && (is_a_copy || !self.context.store.secrets.masked_in(&before.text).is_empty())
        {
            let error = Error::usage(format!("this would put `{REDACTED}` in place of a value that you cannot see"));
            return Err(error.in_file(path).with_hint("name its variable instead, or edit around it with file_edit"));
        }
        before
            .check_addition(new)
            .and_then(|()| numbered::refuse_copies(new, &before.text))
            .map_err(|it| it.in_file(path))
    }

    /// Makes every write, move and delete, and says whether any file is now different.
    ///
    /// `change` is given the files at `paths` as they are, and gives the new bytes of each, or nothing to remove it.
    fn change<const N: usize>(
        &self,
        paths: [&str; N],
        change: impl FnOnce([&Saved<'_>; N]) -> Result<[Option<Vec<u8>>; N]>,
    ) -> Result<bool, ToolError> {
        if let Some(path) = paths.iter().find(|path| path.ends_with(std::path::is_separator)) {
            return Err(is_a_folder(path).into());
        }
        let found = paths.iter().map(|path| self.allowed.find(path, Use::Write)).collect::<Result<Vec<_>, _>>()?;
        let edit_lock = self.context.store.edit_lock()?;
        let _lock = files::lock(&edit_lock)?;
        let read = |(file, path)| bytes(&file, path).map(|bytes| Saved { path, file, bytes });
        let saved = found.into_iter().zip(paths).map(read).collect::<Result<Vec<_>>>()?;
        let after = change(std::array::from_fn(|index| &saved[index]))?;
        let changed = Vec::from_iter(saved.iter().zip(after).filter(|(saved, after)| saved.bytes != *after));
        // A file that is moved takes its mode along.
        let mode = changed
            .iter()
            .find_map(|(it, _)| Some((it.path, it.file.folder.metadata(&it.file.inner).ok()?.permissions())));
        if let Some((path, _)) = mode.as_ref().filter(|(_, mode)| mode.readonly()) {
            return Err(Error::io(path, io::ErrorKind::PermissionDenied.into()).into());
        }
        // One name for all that this lock covers, so the next write in a folder takes away what a kill left.
        let writer = blake3::hash(edit_lock.as_os_str().as_encoded_bytes());
        let temporary = HALF_WRITTEN.replace('*', &writer.to_hex()[..8]);
        let apply = |(Saved { path, file, bytes: before }, after): &(&Saved<'_>, Option<Vec<u8>>)| {
            // A person's editor takes no lock, and a sync takes long enough for it to save.
            let still_untouched = || match bytes(file, path) {
                Ok(now) if now == *before => Ok(()),
                _ => Err(io::Error::other("someone else has just changed it")),
            };
            match after {
                Some(after) => replace(file, &temporary, after, mode.clone().map(|it| it.1), still_untouched),
                None => still_untouched().and_then(|()| file.folder.remove_file(&file.inner)),
            }
            .at(path)
        };
        if !changed.is_empty() {
            let paths = Vec::from_iter(changed.iter().map(|(saved, _)| saved.file.real.as_path()));
            self.context.recording(&paths, || changed.iter().try_for_each(apply))?;
        }
        Ok(!changed.is_empty())
    }
}

fn is_a_folder(path: &str) -> Error {
    Error::usage("this is a folder").in_file(path).with_hint("give the path of one file, with its name")
}

pub fn no_such_file(path: &str) -> Error {
    Error::usage("there is no such file").in_file(path)
}

pub fn bytes(AllowedPath { folder, inner, .. }: &AllowedPath, path: &str) -> Result<Option<Vec<u8>>> {
    let file = match folder.metadata(inner) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other.at(path)?,
    };
    if file.is_dir() {
        return Err(is_a_folder(path));
    }
    if !file.is_file() || file.len() > LARGEST_WORK_FILE {
        return Err(Error::usage(format!("this is not a file of at most {} MB", LARGEST_WORK_FILE >> 20)).in_file(path));
    }
    let mut bytes = Vec::new();
    folder.open(inner).and_then(|file| file.take(LARGEST_WORK_FILE).read_to_end(&mut bytes)).at(path)?;
    Ok(Some(bytes))
}

/// Temp file, sync and rename, all through the folder's handle.
fn replace(
    AllowedPath { folder, inner, .. }: &AllowedPath,
    temporary: &str,
    bytes: &[u8],
    mode: Option<Permissions>,
    still_untouched: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    inner.parent().map_or(Ok(()), |parent| folder.create_dir_all(parent))?;
    let temporary = inner.with_file_name(temporary);
    folder.remove_file(&temporary).ok();
    let mut file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
    let saved = (mode.map_or(Ok(()), |mode| file.set_permissions(mode)))
        .and_then(|()| file.write_all(bytes))
        .and_then(|()| file.sync_all())
        .and_then(|()| still_untouched())
        .and_then(|()| folder.rename(&temporary, folder, inner));
    saved.inspect_err(|_| drop(folder.remove_file(&temporary)))
}
