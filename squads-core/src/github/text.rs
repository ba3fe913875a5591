//! Keeps text from doing more on GitHub, or coming from there, than a reader can see.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)<!--.*?(?:-->|\z)"));
/// Unicode's tag characters spell out any ASCII text, and show nothing.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\x{E0000}-\x{E01EF}]"));
/// What would close an issue, notify someone or skip the checks, if it stood in a title or a commit's message.
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:#|\bgh-|/issues/|/pull/)(?<number>\d+)|\B@(?<name>\w)|\[(?<skip>skip \w+|\w+ skip|no ci)\]")
});

/// `markdown` without what GitHub's page leaves out, which the person who vouched for it has not read.
pub fn visible(markdown: &str) -> String {
    let parser = Parser::new(markdown);
    let mut hidden = Vec::from_iter(parser.reference_definitions().iter().map(|(_, link)| link.span.clone()));
    let mut used = Vec::new();
    for (event, span) in parser.into_offset_iter() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = COMMENT.find_iter(&markdown[span.clone()]);
                hidden.extend(comments.map(|it| span.start + it.start()..span.start + it.end()));
            }
            Event::Start(Tag::Link { id, dest_url, .. }) if !id.is_empty() => {
                used.push(format!("\n[{id}]: {dest_url}"))
            }
            _ => {}
        }
    }
    hidden.sort_by_key(|span| span.start);
    let (mut text, mut at) = (String::new(), 0);
    for span in hidden {
        text += &markdown[at..span.start.max(at)];
        at = span.end.max(at);
    }
    text += &markdown[at..];
    text.extend(used);
    UNSEEN.replace_all(text.trim(), "").replace("\r\n", "\n")
}

/// `title` with nothing in it that GitHub would act on.
pub fn inert(title: &str) -> String {
    let defused = |found: &regex::Captures<'_>| match found.name("number") {
        Some(number) => format!(" number {}", number.as_str()),
        None => found.name("name").or(found.name("skip")).map_or("", |it| it.as_str()).to_owned(),
    };
    Vec::from_iter(ACTIVE.replace_all(title, defused).split_whitespace()).join(" ")
}

/// In a fence that nothing in `text` can close. There GitHub follows no link, notifies nobody and closes no issue.
pub fn fenced(text: &str) -> String {
    let marks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{marks}text\n{text}\n{marks}")
}

/// The same within a line.
pub fn code(text: &str) -> String {
    let marks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let gap = if text.contains('`') { " " } else { "" };
    format!("{marks}{gap}{}{gap}{marks}", text.replace(char::is_control, " "))
}
