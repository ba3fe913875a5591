//! Where code fences open and close, found without parsing the Markdown around them.

use std::ops::Range;

/// One fenced block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fence<'a> {
    /// From the start of its opening line to the end of its closing line, or of the text.
    pub range: Range<usize>,
    /// Its opening line, without the line end.
    pub opener: &'a str,
    /// The indent and the marks that close it.
    pub closer: String,
    /// Whether it has its closing line.
    pub is_closed: bool,
}

/// A line that starts with three or more backticks or tildes, after its indent or list marker.
struct Rule<'a> {
    range: Range<usize>,
    line: &'a str,
    indent: usize,
    marks: &'a str,
}

impl Rule<'_> {
    fn info(&self) -> &str {
        self.line[self.indent + self.marks.len()..].trim()
    }

    /// Fences in list items are indented, so any indent opens one.
    fn can_open(&self) -> bool {
        !(self.marks.starts_with('`') && self.info().contains('`'))
    }

    fn closes(&self, opener: &Self) -> bool {
        self.marks.starts_with(opener.marks) && self.line.trim_start() == self.marks && self.indent <= opener.indent + 3
    }
}

fn is_margin(c: char) -> bool {
    matches!(c, ' ' | '\t' | '-' | '*' | '+' | '.' | '0'..='9')
}

fn rules(text: &str) -> impl Iterator<Item = Rule<'_>> {
    let bytes = text.as_bytes();
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let at = from + memchr::memchr2(b'`', b'~', &bytes[from..])?;
            let length = bytes[at..].iter().take_while(|byte| **byte == bytes[at]).count();
            from = at + length;
            if length < 3 {
                continue;
            }
            let indent = at - text[..at].trim_end_matches(is_margin).len();
            let start = at - indent;
            if (start == 0 || bytes[start - 1] == b'\n') && (indent == 0 || bytes[at - 1].is_ascii_whitespace()) {
                from = memchr::memchr(b'\n', &bytes[at..]).map_or(text.len(), |end| at + end + 1);
                let line = text[start..from].trim_end();
                return Some(Rule { range: start..from, line, indent, marks: &text[at..at + length] });
            }
        }
    })
}

/// The fenced blocks of `text`, in order. Only the last can be unclosed.
pub(crate) fn fences(text: &str) -> impl Iterator<Item = Fence<'_>> {
    let mut rules = rules(text);
    std::iter::from_fn(move || {
        let opener = rules.find(Rule::can_open)?;
        let end = rules.find(|rule| rule.closes(&opener)).map(|closer| closer.range.end);
        Some(Fence {
            range: opener.range.start..end.unwrap_or(text.len()),
            opener: opener.line,
            closer: " ".repeat(opener.indent) + opener.marks,
            is_closed: end.is_some(),
        })
    })
}

/// The line that would close the fence that `text` leaves open.
pub(crate) fn missing_closer(text: &str) -> Option<String> {
    fences(text).last().filter(|fence| !fence.is_closed).map(|fence| fence.closer)
}

/// The fenced blocks of the last part of a text, which may begin inside one.
pub(crate) fn fences_of_tail(text: &str) -> Vec<Fence<'_>> {
    let closes_earlier_fence = |first: &Rule<'_>| {
        // Read the wrong way round, the fences swallow each other's openers or the last stays open.
        let is_suspect = |fence: &Fence<'_>| {
            let swallows = |rule: Rule<'_>| !rule.info().is_empty() && fence.closer.trim_start() == rule.marks;
            !fence.is_closed || rules(&text[fence.range.clone()]).skip(1).any(swallows)
        };
        first.info().is_empty() && fences(text).any(|fence| is_suspect(&fence))
    };
    let Some(first) = rules(text).next().filter(closes_earlier_fence) else { return fences(text).collect() };
    let shift = first.range.end;
    let later = fences(&text[shift..])
        .map(|fence| Fence { range: fence.range.start + shift..fence.range.end + shift, ..fence });
    [Fence { range: 0..shift, opener: first.line, closer: first.line.to_owned(), is_closed: true }]
        .into_iter()
        .chain(later)
        .collect()
}

/// `reply` without the fence that models like to put round a whole file.
pub fn unwrapped(reply: &str) -> &str {
    let reply = reply.trim();
    let Some(outer) = fences(reply).next().filter(|fence| fence.range.start == 0) else { return reply };
    let Some((_, rest)) = reply.split_once('\n') else { return reply };
    let (inside, last) = rest.rsplit_once('\n').unwrap_or(("", rest));
    // Models nest fences of one length. An inner one that names its language cannot be the outer one's end.
    let is_nested = |inner: Fence<'_>| inner.is_closed && inner.opener.trim() != inner.closer.trim();
    let is_whole = outer.is_closed && outer.range.end == reply.len();
    if is_whole || last.trim() == outer.closer && fences(inside).all(is_nested) { inside.trim_end() } else { reply }
}

/// The same for a Markdown file, whose fence may also stand between a greeting and a farewell.
pub fn unwrapped_markdown(reply: &str) -> &str {
    const MOST_LINES_OF_CHATTER: usize = 2;
    let is_chatter = |text: &str| {
        let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty());
        lines().count() <= MOST_LINES_OF_CHATTER && !lines().any(|line| line.starts_with('#'))
    };
    let is_markdown = |fence: &Fence<'_>| matches!(fence.opener.trim_start_matches(['`', '~']), "markdown" | "md");
    let fenced = fences(reply).next().filter(is_markdown).zip(rules(reply).last()).and_then(|(first, last)| {
        let (before, after) = (&reply[..first.range.start], &reply[last.range.end..]);
        let block = reply[first.range.start..last.range.end].trim();
        let is_the_file = is_chatter(before) && is_chatter(after) && block.len() > before.len() + after.len();
        Some(unwrapped(block)).filter(|inside| is_the_file && inside.len() < block.len())
    });
    fenced.unwrap_or_else(|| unwrapped(reply))
}
