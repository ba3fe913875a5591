//! A caller's own labels for a run.

use std::collections::BTreeMap;

use crate::error::{Error, Result};

/// A caller's own labels for a run, such as the id of a request. No model sees them.
pub type Metadata = BTreeMap<String, String>;

const MOST_ENTRIES: usize = 32;
/// In bytes.
const LONGEST_KEY: usize = 64;
const LONGEST_VALUE: usize = 1_024;

/// Refuses what is too large to go with every span and every row of a list.
pub fn check_metadata(metadata: &Metadata) -> Result<()> {
    let fault = match metadata.iter().find(|(_, value)| value.len() > LONGEST_VALUE) {
        _ if metadata.len() > MOST_ENTRIES => format!("`metadata` can have at most {MOST_ENTRIES} entries"),
        _ if metadata.keys().any(|key| key.trim().is_empty() || key.len() > LONGEST_KEY) => {
            format!("a key of `metadata` must have from 1 to {LONGEST_KEY} bytes")
        }
        Some((key, _)) => format!("the value of `{key}` in `metadata` has more than {LONGEST_VALUE} bytes"),
        None => return Ok(()),
    };
    Err(Error::usage(fault).with_hint("give ids and short labels, and keep the rest in your own store"))
}
