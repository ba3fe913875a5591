//! A file's bytes as text: to show, and to change.
//!
//! No encoding is guessed. A byte that is not UTF-8 is a stray: it is shown as `�`, and an edit leaves it as it is.

use std::borrow::Cow;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use super::edit;
use crate::error::{Error, Result};
use crate::store::files;

/// What a model is shown of a file, but with its secrets. Nothing if it is binary.
pub fn shown(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, ..) = UTF_8.decode(bytes);
    memchr::memchr(0, text.as_bytes()).is_none().then(|| edit::shown(text))
}

/// A file's text with its own line ends, and a NUL in the place of each stray byte.
pub struct SavedText<'a> {
    pub text: String,
    bytes: &'a [u8],
    strays: Vec<u8>,
}

impl<'a> SavedText<'a> {
    pub fn of(bytes: &'a [u8], path: &str) -> Result<Self> {
        match files::decode(bytes, Path::new(path)) {
            Err(_) if !bytes.contains(&0) && Encoding::for_bom(bytes).is_none() => {
                let (mut text, mut strays) = (String::new(), Vec::new());
                for chunk in bytes.utf8_chunks() {
                    text.push_str(chunk.valid());
                    text.extend(chunk.invalid().iter().map(|_| '\0'));
                    strays.extend(chunk.invalid());
                }
                Ok(Self { text, bytes, strays })
            }
            text => Ok(Self { text: text?, bytes, strays: Vec::new() }),
        }
    }

    pub fn has_strays(&self) -> bool {
        !self.strays.is_empty()
    }

    /// Refuses `new` text that would have to be saved in an encoding that is not known.
    pub fn check_addition(&self, new: &str) -> Result<()> {
        if self.has_strays() && (!new.is_ascii() || new.contains('\0')) {
            return Err(Error::usage("the file is not UTF-8, so only ASCII can be added to it"));
        }
        Ok(())
    }

    /// The bytes of the `changed` text, which has kept the places of the strays.
    pub fn encode(&self, changed: &str) -> Vec<u8> {
        let mut bytes = files::encode_like(self.bytes, changed);
        bytes.iter_mut().filter(|byte| **byte == 0).zip(&self.strays).for_each(|(place, stray)| *place = *stray);
        bytes
    }
}
