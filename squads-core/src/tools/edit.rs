//! Replaces one place in a text, and no byte beside it.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::store::line_ends::{self, LoneCr};

/// `saved` as a model is shown it: CRLF is a plain line end, and a lone CR stays what it is.
pub fn shown(saved: &str) -> Cow<'_, str> {
    if saved.contains("\r\n") { saved.replace("\r\n", "\n").into() } else { saved.into() }
}

/// `new` with the line ends of `saved`, unless it spells out its own.
pub fn replacing(saved: &str, new: &str) -> String {
    if new.contains("\r\n") { new.to_owned() } else { line_ends::like(saved, new, LoneCr::IsText) }
}

/// `saved` with `new` in the one place where `old` stands. It is looked for in `searched`, which is as long as `saved`.
pub fn edited(saved: &str, searched: &str, old: &str, new: &str) -> Result<String> {
    // Whoever writes a CRLF means the very bytes.
    let is_exact = old.contains("\r\n") && searched.contains(old);
    let spells_its_line_ends = new.contains("\r\n") && !old.contains("\r\n");
    let (old, view) = if is_exact { (old.into(), searched.into()) } else { (shown(old), shown(searched)) };
    let first = view.find(&*old).filter(|_| !old.is_empty() && !old.contains('\0')).ok_or_else(|| {
        Error::usage("`old` stands 0 times in the file, not once")
            .with_hint("copy it exactly from the file as it is now, and leave out any `[redacted]`")
    })?;
    if view.rfind(&*old) != Some(first) {
        return Err(Error::usage(format!(
            "`old` stands {} times in the file, not once",
            view.matches(&*old).count().max(2)
        ))
        .with_hint("give more of the text around it"));
    }
    let in_saved = |at: usize| {
        let earlier = saved.match_indices("\r\n").enumerate().take_while(|(dropped, (crlf, _))| crlf - dropped < at);
        at + if is_exact { 0 } else { earlier.count() }
    };
    let (start, end) = (in_saved(first), in_saved(first + old.len()));
    let edited = if is_exact || spells_its_line_ends {
        [&saved[..start], new, &saved[end..]].concat()
    } else {
        // Whole lines, so that new ones have a line end to follow. The last line of a file may have none of its own.
        let last = saved[end..].find('\n').map_or(saved.len(), |at| end + at + 1);
        let lines_before = if saved[start..last].contains('\n') { 0 } else { 1 };
        let first = saved[..start].rmatch_indices('\n').nth(lines_before).map_or(0, |(at, _)| at + 1);
        let lines = [&*shown(&saved[first..start]), &shown(new), &shown(&saved[end..last])].concat();
        [&saved[..first], &line_ends::like(&saved[first..last], &lines, LoneCr::IsText), &saved[last..]].concat()
    };
    if edited == saved { Err(Error::usage("`new` is the same as `old`, so nothing changed")) } else { Ok(edited) }
}
