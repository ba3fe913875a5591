//! Takes an agent's or a squad's file apart, unless a limit in it could be lost on the way.

use std::borrow::Cow;

use super::fields::Fields;
use super::markdown::{Line, lines};
use super::{front_matter, refuse_conflict, stray, yaml};
use crate::error::Result;

/// A file that defines something, taken apart.
pub struct Document<'a> {
    /// The keys of its front matter.
    pub fields: Fields,
    /// The file without its front matter.
    pub body: Cow<'a, str>,
    /// The lines of `body`, numbered as in the file.
    pub lines: Vec<Line<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        refuse_conflict(text)?;
        let document = Self::split(text)?;
        stray::refuse_limit_outside(&document.lines)?;
        Ok(document)
    }

    fn split(text: &'a str) -> Result<Self> {
        let Some(front) = front_matter::of_definition(text)? else {
            return Ok(Self { fields: Fields::default(), body: text.into(), lines: lines(text, 1) });
        };
        let mut around = lines(&text[..front.span.start], 1);
        around.extend(lines(&text[front.span.end..], front.line + front.yaml.lines().count() + 1));
        let fields = yaml::fields(front.yaml, front.line)?;
        Ok(Self { fields, body: front_matter::without(text, &front.span), lines: around })
    }
}
