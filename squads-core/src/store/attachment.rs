//! Reads a file that a caller attaches.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{AtPath, Error, Result};
use crate::model::Attachment;

/// In Base64 this is about the most that services take in one request.
const LARGEST: u64 = 20 << 20;

impl Attachment {
    /// The image or the PDF at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let unfit = |problem: String| Error::usage(problem).in_file(path);
        let file = path.metadata().map_err(|problem| unfit(problem.to_string()).with_hint("check its path"))?;
        if !file.is_file() || file.len() > LARGEST {
            return Err(unfit(format!("this is not a file of at most {} MB", LARGEST >> 20)));
        }
        File::open(path).and_then(|file| file.take(LARGEST).read_to_end(&mut bytes)).at(path)?;
        Self::of_file(path, &bytes)?.ok_or_else(|| {
            unfit("this is no PNG, JPEG, GIF, WebP or PDF".into()).with_hint("convert it, or put its text in the task")
        })
    }
}
