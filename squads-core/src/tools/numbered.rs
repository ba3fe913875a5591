//! The line numbers in what a model is shown of a file, and how to tell when it has copied them.
//!
//! An arrow follows the number. A tab would run into the line's own indent, and look like a row of a table.

use crate::error::{Error, Result};

const ARROW: char = '→';

/// One line as it is shown.
pub fn line(number: usize, text: &str) -> String {
    format!("{number}{ARROW}{text}")
}

/// The number and the text of a line that looks like one that was shown.
pub fn split(line: &str) -> Option<(usize, &str)> {
    let (number, text) = line.trim_start().split_once(ARROW)?;
    Some((number.parse().ok()?, text))
}

/// Refuses a model's `new` text for the file that holds `saved`, if line numbers were copied into it.
pub fn refuse_copies(new: &str, saved: &str) -> Result<()> {
    let saved: Vec<&str> = saved.lines().collect();
    // Where a file has such lines of its own, only a line under its true number is known to be a copy.
    let has_own = saved.iter().any(|line| split(line).is_some());
    let is_copy = |(number, text): &(usize, &str)| !has_own || saved.get(number.wrapping_sub(1)) == Some(text);
    match new.lines().filter_map(split).find(is_copy) {
        Some((number, _)) => {
            Err(Error::usage(format!("`{number}{ARROW}` is a line number from file_read; nothing was written"))
                .with_hint("leave the numbers out; if you mean this text, put a space before the arrow"))
        }
        None => Ok(()),
    }
}
