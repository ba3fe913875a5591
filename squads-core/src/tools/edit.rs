//! Replaces one place in a text, or every place, and no byte beside them.

use std::borrow::Cow;
use std::ops::Range;

use super::nearest::nearest;
use super::numbered;
use crate::error::{Error, Result};
use crate::model::{REDACTED, Secrets};
use crate::store::limits::LARGEST_WORK_FILE;
use crate::store::line_ends::{self, LoneCr};

const MOST_NAMED_LINES: usize = 10;

/// `saved` as a model is shown it: CRLF is a plain line end, and a lone CR stays what it is.
pub fn shown<'a>(saved: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let saved = saved.into();
    if memchr::memchr(b'\r', saved.as_bytes()).is_some() { saved.replace("\r\n", "\n").into() } else { saved }
}

const MOST_PLACES: usize = 10_000;

/// `new` with the line ends of `saved`, unless it spells out its own.
pub fn replacing(saved: &str, new: &str) -> String {
    if new.contains("\r\n") { new.to_owned() } else { line_ends::like(saved, new, LoneCr::IsText) }
}

/// `saved` with `new` where `old` stands, and the number of those places. No place lies within a secret.
pub fn edited(saved: &str, secrets: &Secrets, old: &str, new: &str, replace_all: bool) -> Result<(String, usize)> {
    let searched = secrets.blanked(saved);
    // Whoever writes a CRLF means the very bytes.
    let is_exact = old.contains("\r\n") && searched.contains(old);
    let spells_its_line_ends = new.contains("\r\n") && !old.contains("\r\n");
    let (old, view) = if is_exact { (old.into(), Cow::from(&*searched)) } else { (shown(old), shown(&*searched)) };
    let can_stand = !old.is_empty() && !old.contains('\0');
    let crlfs = searched.match_indices("\r\n").enumerate().filter(|_| !is_exact);
    let crlfs_in_view: Vec<usize> = crlfs.map(|(dropped, (at, _))| at - dropped).collect();
    let in_saved = |at: usize| at + crlfs_in_view.partition_point(|crlf| *crlf < at);
    let found = view.match_indices(&*old).take_while(|_| can_stand);
    let places = Vec::from_iter(found.map(|(at, _)| in_saved(at)..in_saved(at + old.len())));
    if places.is_empty() {
        return Err(absent(&secrets.mask_in_place(shown(saved)), &old));
    }
    if !replace_all && view.find(&*old) != view.rfind(&*old) {
        return Err(ambiguous(saved, &places));
    }
    if places.len() > MOST_PLACES || places.len() * new.len() > LARGEST_WORK_FILE as usize {
        let problem = format!("an edit may change {MOST_PLACES} places and add {} MB at most", LARGEST_WORK_FILE >> 20);
        return Err(Error::usage(problem).with_hint("give more of the text around `old`"));
    }
    let is_as_written = is_exact || spells_its_line_ends;
    let new = &*if is_as_written { new.into() } else { shown(new) };
    let is_verbatim = is_as_written || crlfs_in_view.is_empty() || !(old.contains('\n') || new.contains('\n'));
    let mut edited = saved.to_owned();
    // From the last, so that the places before it stay where they are.
    for place in places.iter().rev().cloned() {
        if is_verbatim { edited.replace_range(place, new) } else { replace_with_line_ends(&mut edited, place, new) }
    }
    if edited == saved {
        return Err(Error::usage("`new` is the same as `old`, so nothing changed"));
    }
    Ok((edited, places.len()))
}

/// Replaces whole lines, so that new ones have a line end to follow. The last line of a file may have none of its own.
fn replace_with_line_ends(text: &mut String, Range { start, end }: Range<usize>, new: &str) {
    let last = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
    let lines_before = if text[start..last].contains('\n') { 0 } else { 1 };
    let first = text[..start].rmatch_indices('\n').nth(lines_before).map_or(0, |(at, _)| at + 1);
    let lines = [&*shown(&text[first..start]), new, &shown(&text[end..last])].concat();
    let lines = line_ends::like(&text[first..last], &lines, LoneCr::IsText);
    text.replace_range(first..last, &lines);
}

/// `masked` has no secrets, so that which lines are nearest tells nothing about one.
fn absent(masked: &str, old: &str) -> Error {
    let advice = match () {
        () if old.is_empty() => "give the text to replace, or make a new file with file_write",
        () if old.lines().any(|line| numbered::split(line).is_some()) => "leave out the line numbers",
        () if old.contains(REDACTED) || old.contains('�') => "edit around each `[redacted]` or `�`",
        () => "copy it exactly, with its spaces and tabs",
    };
    let near = nearest(&masked.replace('\0', "�"), old).map(|lines| format!(". The nearest text is:\n{lines}"));
    Error::usage("`old` is not in the file").with_hint([advice, near.as_deref().unwrap_or_default()].concat())
}

fn ambiguous(saved: &str, places: &[Range<usize>]) -> Error {
    let line_of = |place: &Range<usize>| (saved[..place.start].matches('\n').count() + 1).to_string();
    let mut lines = Vec::from_iter(places.iter().take(MOST_NAMED_LINES).map(line_of));
    lines.dedup();
    lines.extend((places.len() > MOST_NAMED_LINES).then(|| "…".to_owned()));
    Error::usage(format!("`old` stands {} times in the file, at line {}", places.len().max(2), lines.join(", ")))
        .with_hint("give more of the text around one place, or set `replace_all`")
}
