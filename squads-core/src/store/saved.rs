//! The small JSON files in which an autopilot keeps what it knows between cycles.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Store, files, records};
use crate::error::{Error, Result};

/// A value with a file of its own. A missing file is the default value.
pub trait Saved: Serialize + DeserializeOwned + Default {
    /// Its name in `.squads/state/autopilot`.
    const FILE: &'static str;
    /// The version of its format. A file of a later one is refused.
    const VERSION: u64 = 1;

    /// Where it is.
    fn path(store: &Store) -> PathBuf {
        store.state("autopilot").join(Self::FILE)
    }

    /// The value as it is now.
    fn read(store: &Store) -> Result<Self> {
        let path = Self::path(store);
        let Some(bytes) = files::read(&path)? else { return Ok(Self::default()) };
        let damaged = |error: serde_json::Error| {
            let hint = "delete it, and the autopilot starts afresh";
            Error::file(format!("the file is damaged: {error}")).in_file(&path).with_hint(hint)
        };
        let file: Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        records::refuse_newer(file["version"].as_u64(), Self::VERSION, &path)?;
        Self::deserialize(&file["value"]).map_err(damaged)
    }

    /// Changes it, one process at a time. A change that changes nothing writes nothing.
    fn change<T>(store: &Store, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let _lock = files::lock(&store.writable_state("saved.lock")?)?;
        let mut value = Self::read(store)?;
        let spelled = |value: &Self| format!("{:#}\n", json!({ "version": Self::VERSION, "value": value }));
        let before = spelled(&value);
        let result = change(&mut value);
        let after = spelled(&value);
        if after != before {
            files::write(&Self::path(store), after)?;
        }
        Ok(result)
    }
}
