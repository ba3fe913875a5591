//! Finds a merge that git left unfinished. One that opens in a code fence is a sample.

use memchr::memmem;

use super::fences::{Fence, fences, fences_of_tail};
use crate::error::{Error, Result};

const OPENING: &str = "<<<<<<< ";
const CLOSING: &str = ">>>>>>> ";

/// Each of these makes sense alone, since a cut may leave out the others.
const FIRST: &str = "[An unresolved merge conflict starts. Its versions disagree, so take none as settled. One says:]";
const COMMON: &str = "[Before this merge conflict, the text said:]";
const SECOND: &str = "[The other version in this merge conflict says:]";
const END: &str = "[End of an unresolved merge conflict. The versions above disagree, so take none as settled.]";

/// Refuses a text that holds both sides of a conflict.
pub fn refuse_conflict(text: &str) -> Result<()> {
    let Some(opening) = first_opening(text) else { return Ok(()) };
    Err(Error::file("a merge conflict starts here")
        .at_line(text[..opening].matches('\n').count() + 1)
        .with_hint("keep the lines you want, and delete those of `<<<<<<<`, `=======` and `>>>>>>>`"))
}

/// `text` with words in place of git's markers, if it holds a conflict. Every other line stays.
///
/// An excerpt that is not the whole may start or end inside one.
pub fn conflict_in_words(text: &str, is_whole: bool) -> Option<String> {
    let is_marked = |marker| memmem::find(text.as_bytes(), marker).is_some();
    if !(is_marked(OPENING.as_bytes()) || is_marked(CLOSING.as_bytes())) || is_whole && first_opening(text).is_none() {
        return None;
    }
    let fences = if is_whole { fences(text).collect() } else { fences_of_tail(text) };
    let markers = || lines(text).filter(|(at, line)| is_marker(line) && !is_fenced(&fences, *at));
    let (mut is_open, mut has_any) = (!is_whole && markers().next()?.1.starts_with(CLOSING), false);
    let mut worded = String::with_capacity(text.len());
    for (at, line) in lines(text) {
        let words = match line.trim_end() {
            _ if line.starts_with(OPENING) && (is_open || !is_fenced(&fences, at)) => FIRST,
            // Where a merge was committed unfinished and merged again, conflicts nest.
            _ if line.starts_with(CLOSING) && (is_open || has_any && !is_fenced(&fences, at)) => END,
            "=======" if is_open => SECOND,
            marker if is_open && (marker == "|||||||" || marker.starts_with("||||||| ")) => COMMON,
            _ => {
                worded += line;
                continue;
            }
        };
        (is_open, has_any) = (words != END, true);
        worded.extend([words, "\n"]);
    }
    has_any.then_some(worded)
}

/// Whether `text` has the words that end a conflict.
pub fn has_worded_conflict(text: &str) -> bool {
    memmem::find(text.as_bytes(), END.as_bytes()).is_some()
}

/// Where the first conflict starts that also ends.
fn first_opening(text: &str) -> Option<usize> {
    memmem::find(text.as_bytes(), OPENING.as_bytes())?;
    let (fences, mut lines) = (fences(text).collect::<Vec<_>>(), lines(text));
    let (opening, _) = lines.find(|(at, line)| line.starts_with(OPENING) && !is_fenced(&fences, *at))?;
    lines.any(|(_, line)| line.starts_with(CLOSING)).then_some(opening)
}

fn is_marker(line: &str) -> bool {
    line.starts_with(OPENING) || line.starts_with(CLOSING)
}

fn is_fenced(fences: &[Fence<'_>], at: usize) -> bool {
    fences.get(fences.partition_point(|fence| fence.range.end <= at)).is_some_and(|fence| fence.range.start <= at)
}

/// Each line with its end, and where it starts.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').map(move |line| (line.as_ptr().addr() - text.as_ptr().addr(), line))
}
