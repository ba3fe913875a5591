//! Carries the line ends of a file over to its changed text, so that a change touches only the bytes meant.

use std::collections::HashMap;

/// What a carriage return with no line feed after it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoneCr {
    EndsLine,
    IsText,
}

/// `text`, whose lines end with `\n`, with the line ends of `saved`.
///
/// A line that was there keeps its own. A new one takes that of the line it replaces, or else follows.
pub fn like(saved: &str, text: &str, lone_cr: LoneCr) -> String {
    if !saved.contains('\r') {
        return text.to_owned();
    }
    let old = lines(saved, lone_cr);
    let new: Vec<Line<'_>> =
        text.split_inclusive('\n').map(|line| line.split_at(line.trim_end_matches('\n').len())).collect();
    let is_same = |(old, new): &(&Line<'_>, &Line<'_>)| old.0 == new.0 && old.1.is_empty() == new.1.is_empty();
    let head = old.iter().zip(&new).take_while(is_same).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(is_same).count();
    let (replaced, written) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);

    let neighbours = replaced.iter().chain(old[..head].iter().rev()).chain(&old);
    // A stray one in the middle of a line is nothing to go by.
    let is_usual = |end: &&str| !end.is_empty() && (*end != "\r" || !saved.contains('\n'));
    let usual = neighbours.map(|(_, end)| *end).find(is_usual).unwrap_or("\n");
    let known: HashMap<&str, &str> =
        replaced.iter().copied().filter(|(line, end)| !line.is_empty() && !end.is_empty()).collect();
    let written = written
        .iter()
        .map(|&(line, end)| (line, if end.is_empty() { end } else { known.get(line).copied().unwrap_or(usual) }));
    let all = old[..head].iter().copied().chain(written).chain(old[old.len() - tail..].iter().copied());
    all.flat_map(|(line, end)| [line, end]).collect()
}

/// A line, and what ends it.
type Line<'a> = (&'a str, &'a str);

fn lines(mut text: &str, lone_cr: LoneCr) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    while !text.is_empty() {
        let ends =
            |(at, end): &(usize, &str)| *end == "\n" || lone_cr == LoneCr::EndsLine || text[*at..].starts_with("\r\n");
        let at = text.match_indices(['\r', '\n']).find(ends).map_or(text.len(), |(at, _)| at);
        let next = text.len().min(at + if text[at..].starts_with("\r\n") { 2 } else { 1 });
        lines.push((&text[..at], &text[at..next]));
        text = &text[next..];
    }
    lines
}
