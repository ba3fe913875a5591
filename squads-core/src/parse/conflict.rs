//! Finds a merge that git left unfinished.

use super::markdown;
use crate::error::{Error, Result};

const OPENING: &str = "<<<<<<< ";
const CLOSING: &str = ">>>>>>> ";

/// Refuses a text that holds both sides of a conflict. One that opens in a code fence is a sample.
pub fn refuse_conflict(text: &str) -> Result<()> {
    if !text.contains(OPENING) {
        return Ok(());
    }
    let mut lines = markdown::lines(text, 1).into_iter();
    match lines.find(|line| line.prose().is_some() && line.text.starts_with(OPENING)) {
        Some(opening) if lines.any(|line| line.text.starts_with(CLOSING)) => {
            Err(Error::file("a merge conflict starts here")
                .at_line(opening.number)
                .with_hint("keep the lines you want, and delete those of `<<<<<<<`, `=======` and `>>>>>>>`"))
        }
        _ => Ok(()),
    }
}
