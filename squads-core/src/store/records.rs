//! Small JSON files of our own, each with a version.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::files;
use crate::error::{Error, Result};

const VERSION: u64 = 1;

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    record: &'a T,
}

/// The record in a file, or nothing if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<u64>,
    }
    let Some(text) = files::read_text(path)? else { return Ok(None) };
    refuse_newer(parse::<Header>(&text, path)?.version, VERSION, path)?;
    parse(&text, path)
}

/// Any JSON file, or nothing if there is no such file.
pub(crate) fn read_json(path: &Path) -> Result<Option<Value>> {
    files::read_text(path)?.map(|text| parse(&text, path)).transpose()
}

fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    serde_json::from_str(text).map_err(|error| damaged(path, &error).at_line(error.line()))
}

/// Replaces the file as a whole, and stamps it with its version.
pub fn write(path: &Path, record: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(&Versioned { version: VERSION, record });
    files::write(path, json.map_err(|error| Error::failed(error.to_string()))? + "\n")
}

/// Refuses a file whose format is past the `known` version.
pub(crate) fn refuse_newer(version: Option<u64>, known: impl Into<u64>, path: &Path) -> Result<()> {
    if version > Some(known.into()) {
        return Err(Error::file("a newer squads wrote this file").in_file(path).with_hint("upgrade squads"));
    }
    Ok(())
}

pub(crate) fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::file(format!("the file is damaged: {why}"))
        .in_file(path)
        .with_hint("mend or remove it; it was left as it is")
}
