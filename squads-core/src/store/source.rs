//! A file as the text of a layer: read from one end, and only as far as is asked.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};

use super::{Stamp, Store, files};
use crate::context::{Excerpt, Source};
use crate::error::{AtPath, Result};
use crate::parse::dates::End;
use crate::parse::{conflict_in_words, entries, facts, front_matter};
use crate::rank::Indexed;

/// Read beyond what was asked for and then thrown away, so that an excerpt's edge splits no secret.
const MARGIN: usize = 4 << 10;

/// What a file holds, which decides what a prompt makes of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// Its age matters, and is told by its own words. A clone or a copy gives every file a new time stamp.
    Memory,
    Facts,
}

pub struct FileSource<'a> {
    pub path: PathBuf,
    pub stamp: Stamp,
    pub form: Form,
    pub store: &'a Store,
}

impl Source for FileSource<'_> {
    fn size(&self) -> u64 {
        self.stamp.size
    }

    fn read(&self, end: End, bytes: usize) -> Result<Excerpt<'_>> {
        let is_whole = self.size() <= bytes.saturating_add(2 * MARGIN) as u64;
        let text = if is_whole { files::read_text(&self.path)? } else { read_end(&self.path, end, bytes + MARGIN)? };
        let mut text = self.store.secrets.mask(text.unwrap_or_default()).into_owned();
        if is_whole || end == End::Head {
            let body = if self.form == Form::Memory { front_matter::dated_body } else { front_matter::body };
            text = match body(&text) {
                Cow::Borrowed(body) if body.len() == text.len() => text,
                body => body.into_owned(),
            };
        }
        text = match self.form {
            Form::Plain => text,
            Form::Memory => entries::without_key_marks(text),
            Form::Facts => facts::labelled(&text),
        };
        let margin = MARGIN.min(text.len() / 2);
        let from = match end {
            End::Tail if !is_whole => text.ceil_char_boundary(margin),
            _ => text[..text.len() - text.trim_start().len()].rfind('\n').map_or(0, |blank| blank + 1),
        };
        let to = match end {
            End::Head if !is_whole => text.floor_char_boundary(text.len() - margin),
            _ => text.trim_end().len(),
        };
        text.truncate(to.max(from));
        text.drain(..from);
        Ok(with_conflict_in_words(Excerpt { text: text.into(), is_whole, has_conflict: false }, is_whole))
    }

    fn indexed(&self, afresh: bool) -> Result<Box<dyn Indexed + '_>> {
        Ok(Box::new(self.store.indexed_as(&self.path, self.stamp, afresh)?))
    }
}

/// Some of a file that has been read already, such as the part of a wiki page that was recalled.
pub struct Passage(pub Cow<'static, str>);

impl Source for Passage {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, end: End, bytes: usize) -> Result<Excerpt<'_>> {
        self.0.read(end, bytes).map(|excerpt| with_conflict_in_words(excerpt, false))
    }

    fn indexed(&self, afresh: bool) -> Result<Box<dyn Indexed + '_>> {
        self.0.indexed(afresh)
    }
}

/// A model would take both sides of a conflict for fact, and leaving one out would lose it.
fn with_conflict_in_words(excerpt: Excerpt<'_>, is_whole_file: bool) -> Excerpt<'_> {
    match conflict_in_words(&excerpt.text, is_whole_file) {
        Some(text) => Excerpt { text: text.into(), has_conflict: true, ..excerpt },
        None => excerpt,
    }
}

fn read_end(path: &Path, end: End, bytes: usize) -> Result<Option<String>> {
    let Some((mut file, size)) = files::open(path)? else { return Ok(None) };
    let head = read_at(&mut file, 0, 3).at(path)?;
    files::refuse_unmarked_utf16(&head, path)?;
    let (encoding, bom) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
    // An even length keeps the units of UTF-16 whole.
    let bytes = bytes.next_multiple_of(2) as u64;
    let start = if end == End::Head { 0 } else { size.saturating_sub(bytes) }.max(bom as u64);
    let stretch = read_at(&mut file, start, bytes).at(path)?;
    // The inner edge may fall inside a character.
    let text = (0..stretch.len().min(4)).find_map(|split| {
        let whole = if end == End::Head { &stretch[..stretch.len() - split] } else { &stretch[split..] };
        encoding.decode_without_bom_handling_and_without_replacement(whole)
    });
    match text {
        Some(text) => Ok(Some(files::unix_lines(text.into_owned()))),
        // This fails too, and names the line.
        None => files::read_text(path),
    }
}

fn read_at(file: &mut File, start: u64, bytes: u64) -> io::Result<Vec<u8>> {
    let mut stretch = Vec::with_capacity(bytes as usize);
    file.seek(SeekFrom::Start(start))?;
    file.take(bytes).read_to_end(&mut stretch)?;
    Ok(stretch)
}
