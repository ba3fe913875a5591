//! Shows a file with its line numbers: all of it, some lines, or a stretch of one long line.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::allowed::Use;
use super::files::{Called, Files, bytes, no_such_file};
use super::seen::SeenLines;
use super::{numbered, text};
use crate::error::Error;
use crate::model::Attachment;
use crate::store::files;
use crate::tool::Page;

/// How many characters of a line are shown from a column.
const STRETCH: usize = 4_000;

/// Read an image, a PDF, or `limit` lines from line `offset`. `N→` is not in the file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct ReadArgs {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
    column: Option<usize>,
}

impl Files {
    pub fn read(&self, ReadArgs { path, offset, limit, column }: ReadArgs) -> Called {
        let file = self.allowed.find(&path, Use::Read)?;
        let bytes = bytes(&file, &path)?.ok_or_else(|| no_such_file(&path))?;
        if let Some(attachment) = Attachment::of_file(Path::new(&path), &bytes)? {
            self.context.attach(attachment);
            return Ok(format!("{path} is attached."));
        }
        let saved = text::shown(&bytes).ok_or_else(|| Error::usage("the file is binary").in_file(&path))?;
        let (secrets, whole) = (&self.context.store.secrets, SeenLines::of(&file.real, &bytes, &saved));
        let (masked, text) = (secrets.masked_in(&saved), secrets.mask_in_place(saved));
        // Some models fill in every argument, with 0 or 1 for those that they do not mean.
        let (first, column, all_lines) = (offset.unwrap_or(1).max(1), column.unwrap_or(1).max(1), whole.all_lines);
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let lines: Vec<&str> = text.lines().skip(first - 1).take(limit).collect();
        let end = first - 1 + lines.len();
        let mut shown = match lines.first() {
            None if all_lines == 0 => vec!["(the file is empty)".to_owned()],
            None => return Err(Error::usage(format!("the file ends at line {all_lines}")).in_file(&path).into()),
            Some(line) if column > 1 => stretch(line, first, column).map_err(|it| it.in_file(&path))?,
            Some(_) => {
                let numbered = lines.iter().zip(first..).map(|(line, number)| numbered::line(number, line));
                numbered.chain((end < all_lines).then(|| Page::go_on(Some(all_lines), end + 1, None))).collect()
            }
        };
        let is_exact = files::decode(&bytes, Path::new(&path)).is_ok();
        shown.extend((!is_exact).then(|| "[The file is not UTF-8: � stands for bytes that are not shown.]".to_owned()));
        let mut notes = self.context.notes();
        notes.seen_lines = (is_exact && column == 1).then(|| SeenLines { lines: first - 1..end, ..whole });
        notes.page = Some(Page { line: first, column: Some(column), all_lines: Some(all_lines) });
        notes.masked = masked;
        Ok(shown.join("\n"))
    }
}

/// A part of the line `number`, and the way to what follows in that line.
fn stretch(line: &str, number: usize, column: usize) -> Result<Vec<String>, Error> {
    let length = line.chars().count();
    if column > length {
        return Err(Error::usage(format!("line {number} ends at column {length}")));
    }
    let (part, next) = (String::from_iter(line.chars().skip(column - 1).take(STRETCH)), column + STRETCH);
    let way_on = (next <= length).then(|| Page::go_on(None, number, Some(next)));
    Ok([numbered::line(number, &part)].into_iter().chain(way_on).collect())
}
