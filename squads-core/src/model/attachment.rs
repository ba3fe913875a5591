//! Images and PDFs, as models are given them.

use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hayro_syntax::object::{Array, Stream};
use hayro_syntax::page::Page;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const PDF: &str = "application/pdf";
const TYPES: [&str; 5] = ["image/png", "image/jpeg", "image/gif", "image/webp", PDF];

/// A file for a model, such as an image or a PDF.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attachment {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file's name.
    pub name: Option<String>,
    /// Its bytes.
    pub base64: Arc<str>,
    /// How many pages a PDF has, by which its cost is reckoned.
    #[serde(default)]
    pub pages: Option<usize>,
    /// The size of what is written and drawn on those pages, without images and fonts.
    #[serde(default)]
    pub content_bytes: usize,
}

impl Attachment {
    /// A page of a PDF is read as its text and as an image. This is usual, and a dense one takes twice as much again.
    pub(crate) const PAGE_TOKENS: usize = 2_500;

    /// At high detail, services scale an image down to at most about 5,000 tokens. `gpt-4o-mini` counts 2,833, and 5,667
    /// for each of 8 tiles.
    pub(crate) fn image_tokens(model: &str) -> usize {
        if model.contains("gpt-4o-mini") { 48_200 } else { 6_000 }
    }

    /// `bytes` of the type `media_type`.
    pub fn new(media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        let document = (media_type == PDF).then(|| hayro_syntax::Pdf::new(bytes.as_ref().to_vec()).ok()).flatten();
        let pages = document.as_ref().map(|document| document.pages().len());
        let content_bytes = document.iter().flat_map(|document| document.pages().iter()).map(stored_size).sum();
        Self {
            media_type: media_type.to_owned(),
            name: None,
            base64: BASE64_STANDARD.encode(bytes).into(),
            pages,
            content_bytes,
        }
    }

    /// Nothing if `bytes` are neither an image nor a PDF.
    pub(crate) fn of_file(path: &Path, bytes: &[u8]) -> Result<Option<Self>> {
        let Some(kind) = infer::get(bytes).map(|it| it.mime_type()).filter(|it| TYPES.contains(it)) else {
            return Ok(None);
        };
        // Text can start with the letters that these formats start with.
        if str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0') && !text.starts_with("%PDF-")) {
            return Ok(None);
        }
        let file =
            Self { name: path.file_name().map(|name| name.to_string_lossy().into_owned()), ..Self::new(kind, bytes) };
        if kind == PDF && file.pages.unwrap_or(0) == 0 {
            return Err(Error::usage("this PDF is damaged, or needs a password")
                .in_file(path)
                .with_hint("save it anew"));
        }
        Ok(Some(file))
    }

    /// Whether it is an image.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    pub(crate) fn shown(&self) -> &str {
        self.name.as_deref().unwrap_or("the attachment")
    }

    pub(crate) fn refused_by(&self, model: &str) -> Error {
        Error::usage(format!("{model} cannot be given {}, since it takes no {}", self.shown(), self.media_type))
            .with_hint("use a model that reads such files, through its API, as with --provider anthropic-api")
    }
}

/// Nothing is unpacked, since a small file can unpack without end.
fn stored_size(page: &Page<'_>) -> usize {
    let several = page.raw().get::<Array<'_>>(b"Contents");
    let streams = several.iter().flat_map(|streams| streams.filter_iter::<Stream<'_>>());
    streams.chain(page.raw().get(b"Contents")).map(|stream| stream.raw_data().len()).sum()
}
