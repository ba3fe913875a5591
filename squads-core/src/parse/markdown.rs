//! The sections, lists, tables and fences of a Markdown file, each with its line.
//!
//! This works on lines rather than a syntax tree, because goals are edited in place by line, and
//! because a table or a list with a stray blank line in it still means what it did.

use std::ops::Range;

use memchr::memchr_iter;

use super::fences::fences;
use super::keys;

/// What the box of an item can start with.
pub(super) const BOX_OPENS: [char; 3] = ['[', '［', '【'];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Prose,
    Fence,
    Code,
}

/// One line of a file.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Without its line break.
    pub text: &'a str,
    /// Counted from 1.
    pub number: usize,
    kind: Kind,
    /// These two are worked out once, since each section that is looked for walks all lines.
    trimmed: &'a str,
    /// Zero unless it is a heading.
    level: usize,
}

/// The lines of a text that starts on line `first` of its file.
pub fn lines<'a>(text: &'a str, first: usize) -> Vec<Line<'a>> {
    let mut fences = fences(text).peekable();
    let mut start = 0;
    let line = |(end, number): (usize, usize)| {
        let start = std::mem::replace(&mut start, end);
        let whole = &text[start..end];
        fences.next_if(|fence| fence.range.end <= start);
        let kind = match fences.peek().filter(|fence| fence.range.start <= start) {
            Some(fence) if fence.range.start == start || (fence.is_closed && fence.range.end == end) => Kind::Fence,
            Some(_) => Kind::Code,
            None => Kind::Prose,
        };
        let line_end = whole.bytes().rev().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        Line::new(&whole[..whole.len() - line_end], number, kind)
    };
    let line_ends = || memchr_iter(b'\n', text.as_bytes());
    let unended = (!text.is_empty() && !text.ends_with('\n')).then_some(text.len());
    let mut lines = Vec::with_capacity(line_ends().count() + 1);
    lines.extend(line_ends().map(|at| at + 1).chain(unended).zip(first..).map(line));
    lines
}

/// An entry of a list.
pub struct Item<'a> {
    /// What follows the bullet, the number and the box.
    pub text: &'a str,
    /// Whether its box is ticked, if it has one.
    pub checked: Option<bool>,
}

impl<'a> Item<'a> {
    fn boxed(text: &'a str) -> Option<Self> {
        let inside = text.strip_prefix(BOX_OPENS)?.trim_start();
        let ticked = inside.strip_prefix(['x', 'X', 'ｘ', 'Ｘ', '✓', '✔', '√']);
        let text = ticked.unwrap_or(inside).trim_start().strip_prefix([']', '］', '】'])?.trim_start();
        Some(Self { text, checked: Some(ticked.is_some()) })
    }
}

impl<'a> Line<'a> {
    fn new(text: &'a str, number: usize, kind: Kind) -> Self {
        let trimmed = text.trim();
        let marks = trimmed.bytes().take_while(|byte| *byte == b'#').count();
        let is_heading = marks > 0 && kind == Kind::Prose && trimmed[marks..].starts_with(char::is_whitespace);
        Self { text, number, kind, trimmed, level: if is_heading { marks } else { 0 } }
    }

    /// The trimmed text, unless the line is blank or code.
    pub(crate) fn prose(&self) -> Option<&'a str> {
        Some(self.trimmed).filter(|text| self.kind == Kind::Prose && !text.is_empty())
    }

    /// The same line with only `text`, which is a part of it.
    pub(crate) fn with_text(self, text: &'a str) -> Self {
        Self::new(text, self.number, self.kind)
    }

    /// Its bytes in the text that it is a line of, with the line end.
    pub fn span_in(&self, whole: &str) -> Range<usize> {
        let start = self.text.as_ptr().addr() - whole.as_ptr().addr();
        start..whole[start..].find('\n').map_or(whole.len(), |end| start + end + 1)
    }

    /// The level and the title.
    #[inline]
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        (self.level > 0).then(|| (self.level, self.trimmed[self.level..].trim_start()))
    }

    pub(crate) fn item(&self) -> Option<Item<'a>> {
        let text = self.prose()?;
        let unnumbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let marks: &[char] = if unnumbered == text { &['-', '*', '+', '•'] } else { &['.', ')'] };
        let text = unnumbered.strip_prefix(marks)?.strip_prefix(char::is_whitespace)?.trim_start();
        Some(Item::boxed(text).unwrap_or(Item { text, checked: None }))
    }

    /// An item of a list is no row, even with a `|` in it and a table above it.
    fn cells(&self) -> Option<Vec<String>> {
        let row = self.prose().filter(|text| text.contains('|') && self.item().is_none())?.replace("\\|", "\0");
        let row = row.strip_prefix('|').unwrap_or(&row);
        Some(row.strip_suffix('|').unwrap_or(row).split('|').map(|cell| plain(&cell.replace('\0', "|"))).collect())
    }
}

/// Text without backticks and bold.
pub(crate) fn plain(text: &str) -> String {
    text.replace("**", "").replace('`', "").trim().to_owned()
}

/// The lines under each heading below the title that `wanted` accepts, up to the next of its level.
///
/// `wanted` sees the heading in lower case, without the emoji, numbers and marks around it.
pub(crate) fn sections<'l, 'a>(
    lines: &'l [Line<'a>],
    wanted: impl Fn(&str) -> bool,
) -> impl Iterator<Item = &'l [Line<'a>]> {
    let (mut rest, mut lower) = (lines, String::new());
    std::iter::from_fn(move || {
        let (start, level) = rest.iter().enumerate().find_map(|(at, line)| {
            let (level, title) = line.heading()?;
            (level > 1 && wanted(label_into(&mut lower, title))).then_some((at + 1, level))
        })?;
        let end = rest[start..].iter().position(|line| line.heading().is_some_and(|(next, _)| next <= level));
        let section;
        (section, rest) = rest[start..].split_at(end.unwrap_or(rest.len() - start));
        Some(section)
    })
}

/// The first section with this title, given in lower case.
pub fn section<'l, 'a>(lines: &'l [Line<'a>], title: &str) -> &'l [Line<'a>] {
    sections(lines, |heading| heading == title).next().unwrap_or_default()
}

/// A heading as `sections` compares it.
pub fn label(title: &str) -> String {
    words_of(title).to_lowercase()
}

/// The names that are looked for are ASCII, and one buffer serves all the headings of a file.
fn label_into<'b>(buffer: &'b mut String, title: &str) -> &'b str {
    words_of(title).clone_into(buffer);
    buffer.make_ascii_lowercase();
    buffer
}

fn words_of(title: &str) -> &str {
    title.trim_matches(|c: char| !c.is_alphabetic())
}

/// The entries of a list, without the ones nested in them.
pub(crate) fn outer_items<'a>(lines: &[Line<'a>]) -> Vec<(Line<'a>, Item<'a>)> {
    let mut items: Vec<_> = lines.iter().filter_map(|line| Some((*line, line.item()?))).collect();
    let margin = items.iter().map(|(line, _)| keys::indent(line.text)).min().unwrap_or(0);
    items.retain(|(line, _)| keys::indent(line.text) <= margin + 1);
    items
}

/// A row of a table.
pub struct Row {
    /// Where it is, from 1.
    pub line: usize,
    cells: Vec<(std::rc::Rc<str>, String)>,
}

impl Row {
    /// How many columns come before this one, named in lower case.
    pub(crate) fn position(&self, column: &str) -> Option<usize> {
        self.cells.iter().position(|(header, _)| &**header == column)
    }

    /// The cell in a column, named in lower case, unless it is empty.
    pub(crate) fn get(&self, column: &str) -> Option<&str> {
        let (_, cell) = self.cells.iter().find(|(header, _)| &**header == column)?;
        Some(cell.as_str()).filter(|cell| !matches!(*cell, "" | "-" | "—"))
    }
}

/// The rows of all tables in `lines`.
pub(crate) fn rows(lines: &[Line]) -> Vec<Row> {
    let is_divider =
        |cells: &[String]| cells.iter().all(|cell| cell.contains('-') && cell.trim_matches([':', '-']).is_empty());
    let mut lines =
        lines.iter().filter(|line| !line.text.trim().is_empty()).map(|line| (line.number, line.cells())).peekable();
    let (mut header, mut rows) = (Vec::new(), Vec::new());
    while let Some((line, cells)) = lines.next() {
        match cells {
            None => header.clear(),
            Some(cells) if lines.next_if(|(_, next)| next.as_deref().is_some_and(is_divider)).is_some() => {
                header = cells.iter().map(|cell| label(cell).into()).collect();
            }
            Some(_) if header.is_empty() => {}
            Some(cells) => rows.push(Row { line, cells: header.iter().cloned().zip(cells).collect() }),
        }
    }
    rows
}

/// The text in the first `yaml` fence, and the line it starts on.
pub fn yaml_fence(lines: &[Line]) -> Option<(String, usize)> {
    let is_yaml = |line: &&Line| line.kind == Kind::Fence && matches!(label(line.text).as_str(), "yaml" | "yml");
    let mut lines = lines.iter().skip_while(|line| !is_yaml(line));
    let first = lines.next()?.number + 1;
    Some((lines.take_while(|line| line.kind == Kind::Code).flat_map(|line| [line.text, "\n"]).collect(), first))
}
