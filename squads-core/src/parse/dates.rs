//! The dates that head a log's entries, in the spellings people use.

use std::borrow::Cow;
use std::cmp::Ordering;

use unicode_normalization::UnicodeNormalization;

/// In English, German, French, Spanish, Portuguese, Italian and Dutch. Three letters or more of a name will do.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// A date further into a line than this is something the entry mentions, not its own.
const LOOK_AHEAD: usize = 96;

/// One end of a text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    Head,
    Tail,
}

/// When an entry was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EntryDate {
    /// Year, month and day if `01/02/2027` is 1 February, where that reading is possible.
    pub day_first: Option<[u16; 3]>,
    /// The same if it is 2 January. Any other spelling has one reading, held by both.
    pub month_first: Option<[u16; 3]>,
    /// Minutes after midnight.
    pub time: Option<u16>,
}

impl EntryDate {
    /// Its day as people say it, such as `may 8`, in each way that it can be read.
    pub fn spoken(self) -> impl Iterator<Item = String> {
        let other = self.month_first.filter(|_| self.month_first != self.day_first);
        self.day_first
            .into_iter()
            .chain(other)
            .filter_map(|[_, month, day]| Some(format!("{} {day}", month_name(month)?)))
    }
}

/// The end of a log that holds its newest entries, judged by its first and its last stretch.
///
/// Without dates, or with dates that can be read either way, it is the tail, where writers append.
pub fn newest_end(head: &str, tail: &str) -> End {
    let ends = [heading_date, item_date].into_iter().find_map(|date_of| {
        let (mut first, mut last) = (head.lines().filter_map(date_of), tail.lines().rev().filter_map(date_of));
        let top = first.next()?;
        // A long last entry can fill the tail, and a lone dated title says nothing about order.
        let bottom = last.next().or_else(|| first.next_back())?;
        (top != bottom).then_some((top, bottom))
    });
    let Some((top, bottom)) = ends else { return End::Tail };
    let readings = [top.day_first.zip(bottom.day_first), top.month_first.zip(bottom.month_first)];
    let by_time = top.time.zip(bottom.time).map_or(Ordering::Equal, |(top, bottom)| top.cmp(&bottom));
    let mut orders = readings.into_iter().flatten().map(|(top, bottom)| top.cmp(&bottom).then(by_time)).peekable();
    if orders.peek().is_some() && orders.all(Ordering::is_gt) { End::Head } else { End::Tail }
}

/// The English name of a month, from 1, in lower case.
pub fn month_name(month: u16) -> Option<&'static str> {
    MONTHS.get(usize::from(month).checked_sub(1)?)?.split(' ').next()
}

/// The date in a heading, such as `## Run of 3 March 2027`.
pub fn heading_date(line: &str) -> Option<EntryDate> {
    dates_in(&start_of(line.strip_prefix('#')?)).next()
}

/// Each date with a year that `line` holds.
pub fn dates_in(line: &str) -> impl Iterator<Item = EntryDate> {
    let line = if has_year(line) { line } else { "" };
    let starts = line.char_indices().zip(line.chars().skip(1)).filter_map(|((at, before), next)| {
        (!before.is_ascii_alphanumeric() && next.is_ascii_alphanumeric()).then_some(at + before.len_utf8())
    });
    (!line.is_empty()).then_some(0).into_iter().chain(starts).filter_map(|start| date_at(&line[start..]))
}

/// The date that opens a list item or a paragraph, such as `- **2027-03-03**: …` or `Date: 2027-03-03`.
pub fn item_date(line: &str) -> Option<EntryDate> {
    let markup = ['-', '*', '+', '•', '_', '[', '(', '【', '|', '`', ':', ',', ' '];
    // An indented line belongs to the entry above it.
    let line = line.strip_prefix(' ').is_none().then(|| start_of(line)).filter(|line| has_year(line))?;
    let text = line.trim_start_matches(markup);
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_alphabetic()).unwrap_or(0));
    let is_label = word.eq_ignore_ascii_case("date") || word == "日期" || starts_one_of(WEEKDAYS, word);
    date_at(if is_label { rest.trim_start_matches(markup) } else { text })
}

/// As much of `line` as may hold its date, with plain digits, spaces and marks for wide and unbreakable ones.
fn start_of(line: &str) -> Cow<'_, str> {
    let start = &line[..line.floor_char_boundary(LOOK_AHEAD)];
    let is_dated = !start.is_ascii() && start.chars().filter(|c| c.is_numeric()).nth(3).is_some();
    if is_dated { start.nfkc().collect::<String>().into() } else { start.into() }
}

fn starts_one_of(names: &str, word: &str) -> bool {
    let starts = |name: &[u8]| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()));
    word.len() >= 3 && names.as_bytes().split(|byte| *byte == b' ').any(starts)
}

fn has_year(text: &str) -> bool {
    text.as_bytes().windows(4).any(|digits| digits.iter().all(u8::is_ascii_digit))
}

enum Part {
    Year(u16),
    Month(u16),
    Number(u16),
}

fn date_at(mut text: &str) -> Option<EntryDate> {
    use Part::{Month, Number, Year};
    let valid = |year, month, day| ((1..=12).contains(&month) && (1..=31).contains(&day)).then_some([year, month, day]);
    let (day_first, month_first) = match (part(&mut text)?, part(&mut text)?, part(&mut text)?) {
        (Year(year), Number(month) | Month(month), Number(day))
        | (Number(day), Month(month), Year(year))
        | (Month(month), Number(day), Year(year)) => (valid(year, month, day), valid(year, month, day)),
        (Number(first), Number(second), Year(year)) => (valid(year, second, first), valid(year, first, second)),
        _ => return None,
    };
    day_first.or(month_first).map(|_| EntryDate { day_first, month_first, time: time_at(text) })
}

/// Takes a number or a month's name, and the punctuation after it, from the start of `text`.
fn part(text: &mut &str) -> Option<Part> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let letters = text.find(|c: char| !c.is_alphabetic() || c > 'ÿ').unwrap_or(text.len());
    let (word, rest) = text.split_at(digits.max(letters));
    let rest = ["st", "nd", "rd", "th", "er"].iter().find_map(|ordinal| rest.strip_prefix(ordinal)).unwrap_or(rest);
    let rest = rest.trim_start_matches(['-', '‐', '–', '/', '.', ',', ' ', '年', '月', '日', '년', '월', '일']);
    *text = ["of ", "de "].iter().find_map(|link| rest.strip_prefix(link)).unwrap_or(rest);
    match digits {
        1 | 2 => word.parse().ok().map(Part::Number),
        4 => word.parse().ok().map(Part::Year),
        0 => {
            MONTHS.iter().zip(1..).find_map(|(names, number)| starts_one_of(names, word).then_some(Part::Month(number)))
        }
        _ => None,
    }
}

fn time_at(text: &str) -> Option<u16> {
    let (hour, rest) = text.trim_start_matches('T').split_once(':')?;
    let (hour, minute) = (hour.parse::<u8>().ok()?, rest.get(..2)?.parse::<u8>().ok()?);
    let half = rest[2..].trim_start_matches(|c: char| c.is_ascii_digit() || c == ':' || c == ' ').get(..2);
    let hour = match half.map(str::to_ascii_lowercase).as_deref() {
        Some("am") => hour % 12,
        Some("pm") => hour % 12 + 12,
        _ => hour,
    };
    Some(u16::from(hour) * 60 + u16::from(minute))
}
