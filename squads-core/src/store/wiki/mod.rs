//! The wiki's files: its pages, the sources that they cite, and the rules that they follow.
//!
//! Links are never followed, so no page or source is a way to a file outside its folder.

mod index;
mod layer;
mod record;
mod search;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::time::SystemTime;

pub use layer::Recall;
pub use record::WikiRecord;
pub use search::Recalled;

use super::deps::fingerprint;
use super::{FileDeps, Store, files, markdown_stem};
use crate::error::{AtPath, Error, Result};
use crate::threads::locked;

/// The three folders, from the root.
pub const PAGES: &str = ".agents/wiki";
/// The folder of what people have added, from the root.
pub const SOURCES: &str = ".agents/raw/sources";
/// The folder of the wiki's rules and test cases, from the root.
pub const GOVERNANCE: &str = ".agents/governance";
/// The page that lists the others, and is not searched.
pub const INDEX: &str = "index.md";

const LARGEST_TEXT: u64 = 16 << 20;
const DEEPEST: usize = 16;
/// A prompt that rests on more files is not remembered: searching again costs no more than checking them.
const MOST_WATCHED: usize = 128;

/// A page or a source.
pub struct WikiFile {
    /// Its path within its folder, with `/` between the parts.
    pub name: String,
    size: u64,
    /// Changes when its name or its text does. Absent while it is too young for that to be sure.
    fingerprint: Option<u64>,
}

impl WikiFile {
    /// What a page is called: its name without `.md`.
    pub fn stem(&self) -> &str {
        self.name.rsplit_once('.').map_or(&self.name, |(stem, _)| stem)
    }
}

/// The team's wiki.
#[derive(Clone, Copy)]
pub struct Wiki<'a> {
    store: &'a Store,
}

impl Store {
    /// The team's wiki.
    pub fn wiki(&self) -> Wiki<'_> {
        Wiki { store: self }
    }
}

impl Wiki<'_> {
    /// Every page but the index, in no order.
    pub fn pages(&self) -> Result<Vec<WikiFile>> {
        self.pages_with(&mut FileDeps::default())
    }

    pub(crate) fn pages_with(&self, deps: &mut FileDeps) -> Result<Vec<WikiFile>> {
        let mut pages = Vec::new();
        walk(deps, &self.store.wiki_folder(PAGES), "", |name| markdown_stem(name).is_some(), &mut pages)?;
        pages.retain(|page| !page.name.eq_ignore_ascii_case(INDEX));
        Ok(pages)
    }

    /// Every file in one of the three folders, sorted.
    pub fn files(&self, folder: &str) -> Result<Vec<WikiFile>> {
        let mut found = Vec::new();
        walk(&mut FileDeps::default(), &self.store.wiki_folder(folder), "", |_| true, &mut found)?;
        found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    /// The text of the file `name` in one of the three folders, without secrets.
    pub fn text(&self, folder: &str, name: &str) -> Result<String> {
        self.text_at(&self.store.wiki_folder(folder).join(name)).map_err(|error| self.store.located(error))
    }

    /// The text of any file that the wiki could hold, without secrets.
    pub(crate) fn text_at(&self, path: &Path) -> Result<String> {
        if fs::metadata(path).at(path)?.len() > LARGEST_TEXT {
            let message = format!("the file is larger than {} MB", LARGEST_TEXT >> 20);
            return Err(Error::file(message).in_file(path).with_hint("split it"));
        }
        match files::read_text(path)?.unwrap_or_default() {
            text if text.contains('\0') => Err(files::not_text(path)),
            text => Ok(self.store.secrets.redact(text).into_owned()),
        }
    }

    /// The files of the pages that agents have found with their search tool.
    pub fn pages_served(&self) -> MutexGuard<'_, BTreeSet<String>> {
        locked(&self.store.pages_served)
    }

    /// Where to write the file `name` in one of the three folders.
    pub fn path_to_write(&self, folder: &str, name: &str) -> Result<PathBuf> {
        self.store.own_wiki()?;
        let path = self.store.root().join(folder).join(name);
        if path.is_symlink() {
            return Err(Error::file("this is a link, and the wiki writes through none")
                .in_file(path)
                .with_hint("replace it with the file itself"));
        }
        Ok(path)
    }
}

fn walk(
    deps: &mut FileDeps,
    folder: &Path,
    prefix: &str,
    wanted: fn(&str) -> bool,
    found: &mut Vec<WikiFile>,
) -> Result<()> {
    if !deps.stat(folder)?.is_some_and(|stamp| stamp.is_folder) {
        return Ok(());
    }
    if prefix.matches('/').count() > DEEPEST {
        return Err(Error::file(format!("folders nest more than {DEEPEST} deep"))
            .in_file(folder)
            .with_hint("flatten them"));
    }
    let now = SystemTime::now();
    for entry in fs::read_dir(folder).at(folder)? {
        let entry = entry.at(folder)?;
        let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else { continue };
        if name.starts_with('.') {
            continue;
        } else if kind.is_dir() {
            walk(deps, &entry.path(), &format!("{prefix}{name}/"), wanted, found)?;
        } else if kind.is_file() && wanted(&name) {
            match found.len() {
                ..MOST_WATCHED => drop(deps.stat(&entry.path())?),
                _ => deps.never_reuse(),
            }
            // It may have been deleted since it was listed.
            let Ok(metadata) = entry.metadata() else { continue };
            let name = if prefix.is_empty() { name } else { [prefix, &name].concat() };
            found.push(WikiFile { size: metadata.len(), fingerprint: fingerprint(&name, &metadata, now), name });
        }
    }
    Ok(())
}
