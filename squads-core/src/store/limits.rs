//! How much of each kind of file is read whole. A file past a limit is refused before it is parsed.
//!
//! A size alone would not bound memory: a line or a JSON value of one byte takes fifty or more once it is parsed.

use std::path::Path;

use crate::error::{Error, Result};

/// The most that is read whole. Memory layers are read in part, and may be any size.
pub const LARGEST_FILE: u64 = 256 << 20;
/// A file in a working folder that the file tools read, or that is copied before a program runs.
pub const LARGEST_WORK_FILE: u64 = 16 << 20;
/// An agent's or a squad's file. It is more than the largest window of a model holds.
pub const LARGEST_DEFINITION: u64 = 4 << 20;
/// Its values are not counted, since one line may hold all the rows of a batch.
pub const LARGEST_JOURNAL: u64 = 2 << 30;
const LARGEST_JSON: u64 = 64 << 20;
const LARGEST_YAML: u64 = 16 << 20;
const LARGEST_ENV: u64 = 1 << 20;
const MOST_LINES: usize = 4_000_000;
const MOST_JSON_VALUES: usize = 1_000_000;

/// Refuses a file of `size` bytes that is too large for its kind.
pub fn check_size(path: &Path, size: u64) -> Result<()> {
    let largest = match ending(path).as_str() {
        "json" => LARGEST_JSON,
        "yaml" | "yml" => LARGEST_YAML,
        "env" => LARGEST_ENV,
        _ => LARGEST_FILE,
    };
    refuse_larger(path, size, largest)
}

pub fn refuse_larger(path: &Path, size: u64, largest: u64) -> Result<()> {
    if size > largest { Err(too_much(path, format!("is larger than {} MB", largest >> 20))) } else { Ok(()) }
}

/// Refuses `bytes` that hold too many lines or values.
pub fn check_content(path: &Path, bytes: &[u8]) -> Result<()> {
    let has_too_many = |line_end| memchr::memchr_iter(line_end, bytes).count() > MOST_LINES;
    // Our binary caches have no ending.
    let is_text = path.extension().is_some();
    if bytes.len() > MOST_LINES && is_text && (has_too_many(b'\n') || has_too_many(b'\r')) {
        return Err(too_much(path, format!("has more than {MOST_LINES} lines")));
    }
    if bytes.len() > MOST_JSON_VALUES && ending(path) == "json" && json_values(bytes) > MOST_JSON_VALUES {
        return Err(too_much(path, format!("holds more than {MOST_JSON_VALUES} values")));
    }
    Ok(())
}

/// Each value but the outermost follows an opening bracket or a comma.
fn json_values(bytes: &[u8]) -> usize {
    let (mut values, mut in_string, mut bytes) = (0, false, bytes.iter().filter(|byte| **byte != 0));
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => drop(bytes.next()),
            b'[' | b'{' | b',' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

fn ending(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase()
}

fn too_much(path: &Path, what: String) -> Error {
    Error::file(format!("the file {what}")).in_file(path).with_hint("split it, or move what is old to another file")
}
