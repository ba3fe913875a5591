//! What each source said when it came in, and what upkeep has read. It is committed with the wiki,
//! so that no clone pays to read the same things again.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Wiki;
use crate::error::{Error, Result};
use crate::store::{files, records};

const FILE: &str = ".agents/raw/record.json";
const VERSION: u32 = 1;

/// How far the wiki has read.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WikiRecord {
    version: u32,
    /// The digest of each source, by name.
    pub sources: BTreeMap<String, String>,
    /// The labels of what has been read, such as `commit: 4f2a9c1b07de`.
    pub read: BTreeSet<String>,
    /// How many bytes have been read of what was too long for one update.
    pub begun: BTreeMap<String, usize>,
}

impl Wiki<'_> {
    /// How far it has read.
    pub fn record(&self) -> Result<WikiRecord> {
        let path = self.store.root().join(FILE);
        let Some(text) = files::read_text(&path)? else { return Ok(WikiRecord::default()) };
        let damaged = |error: serde_json::Error| {
            Error::file(format!("the record of sources is damaged: {error}"))
                .in_file(&path)
                .with_hint("restore it from git; after a merge, keep the entries of both sides")
        };
        let value: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
        records::refuse_newer(value["version"].as_u64(), VERSION, &path)?;
        serde_json::from_value(value).map_err(damaged)
    }

    /// Changes the record, one process at a time.
    pub fn change_record<T>(&self, change: impl FnOnce(&mut WikiRecord) -> Result<T>) -> Result<T> {
        let _lock = self.store.lock_edits()?;
        let mut record = WikiRecord { version: VERSION, ..self.record()? };
        let result = change(&mut record)?;
        let text = serde_json::to_string_pretty(&record).map_err(|error| Error::failed(error.to_string()))?;
        files::write(&self.store.root().join(FILE), text + "\n")?;
        Ok(result)
    }

    /// The digest of the source `name`. Other line ends, as git makes them on Windows, leave it the same.
    pub fn source_digest(&self, name: &str) -> Result<String> {
        Ok(WikiRecord::digest(
            &files::read_text(&self.store.wiki_folder(super::SOURCES).join(name))?.unwrap_or_default(),
        ))
    }
}

impl WikiRecord {
    pub(crate) fn digest(text: &str) -> String {
        blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
    }
}
