//! Keeps text from doing more on GitHub, or coming from there, than a reader can see.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is valid")
}

/// A comment, an instruction or a tag, to its end or to that of the text.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?s)<!--.*?(?:-->|\z)|<\?.*?(?:\?>|\z)|<!\[.*?(?:\]\]>|\z)|<[A-Za-z/!](?:"[^"]*"|'[^']*'|[^>])*(?:>|\z)"#,
    )
});
/// Unicode's tag characters spell out any ASCII text, and show nothing.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\x{E0000}-\x{E01EF}]"));
/// What would close an issue, notify someone or skip the checks, if it stood in a title or a commit's message.
static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:#|\bgh-|/issues/|/pull/)(?<number>\d+)|\B@(?<name>\w)|\[(?<skip>skip \w+|\w+ skip|no ci)\]")
});

/// The words that GitHub's page shows of `markdown`. The person who vouched for it has read no others.
pub fn visible(markdown: &str) -> String {
    let (mut text, mut at, mut unshown_depth) = (String::new(), 0, 0);
    let parser = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES);
    for (event, mut span) in parser.into_offset_iter() {
        unshown_depth += usize::from(matches!(event, Event::Start(Tag::Image { .. } | Tag::FootnoteDefinition(_))));
        unshown_depth -= usize::from(matches!(event, Event::End(TagEnd::Image | TagEnd::FootnoteDefinition)));
        let shown = match event {
            _ if unshown_depth > 0 || span.start < at => continue,
            Event::Text(_) | Event::Code(_) => markdown[span.clone()].into(),
            // GitHub heads such a block "Suggested change". Any other name of a language is not shown.
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) if &*name == "suggestion" => {
                span.end = markdown[span.clone()].find('\n').map_or(span.end, |length| span.start + length);
                markdown[span.clone()].into()
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => MARKUP.replace_all(&markdown[span.clone()], ""),
            _ => continue,
        };
        text.extend(marks(&markdown[at..span.start]).chain(shown.chars()));
        at = span.end;
    }
    text.extend(marks(&markdown[at..]));
    plainly_visible(&text)
}

/// The same of plain text, such as a title.
pub fn plainly_visible(text: &str) -> String {
    UNSEEN.replace_all(text.trim(), "").replace("\r\n", "\n")
}

/// What is kept of the syntax between two shown texts: bullets and fences, but no address or other word.
fn marks(syntax: &str) -> impl Iterator<Item = char> {
    let has_words = syntax.contains(char::is_alphabetic);
    syntax.chars().filter(move |c| c.is_whitespace() || *c == '`' || !has_words && c.is_ascii() && !"[]".contains(*c))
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
