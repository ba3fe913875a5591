//! The page that `wiki explain` writes.
//!
//! It is one file that loads and runs nothing. HTML in anyone's text is shown as text, images as
//! their descriptions, and the only links are our own, within the page.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Tag, TagEnd, html};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::parse::prose;
use crate::parse::wiki::page::CITATION;

/// Tells our pages, which may be replaced, from a person's.
pub const SIGNATURE: &str = r#"<meta name="generator" content="squads wiki explain">"#;

/// `[2]`, `[1, 3]`, or a page's citation.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"{}| ?\[(?<numbers>[0-9]+(?:, ?[0-9]+)*)\]", CITATION.as_str())).expect("the pattern is valid")
});

/// What an explanation rests on.
#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub pages: Vec<Quote>,
    pub sources: Vec<Quote>,
}

#[derive(Serialize, Deserialize)]
pub struct Quote {
    pub title: String,
    pub path: String,
    pub text: String,
}

/// The page, and the numbers of the wiki's pages that `explanation` cites.
pub fn render(topic: &str, explanation: &str, model: &str, evidence: &Evidence) -> (String, BTreeSet<usize>) {
    let (mut cited, Evidence { pages, sources }) = (BTreeSet::new(), evidence);
    let explained = markdown(explanation, pages.len(), sources, &mut cited);
    let warning = match cited.is_empty() {
        true => "<p class=\"warning\">This explanation cites no page. Check it against the pages below.</p>\n",
        false => "",
    };
    let mut body = format!(
        "<h1>{}</h1>\n<p class=\"note\">Written by {} from the pages below.</p>\n{warning}{explained}<h2>Pages</h2>\n",
        escaped(topic),
        escaped(model)
    );
    let mut card = |before: &str, id: String, label: &str, quote: &Quote, text: String| {
        let (title, path) = (escaped(&quote.title), escaped(&quote.path));
        let heading = format!("<h3>{label}{title}</h3>\n<p class=\"note\">{path}</p>");
        writeln!(body, "{before}<section id=\"{id}\">\n{heading}\n{text}</section>").ok();
    };
    for (page, number) in pages.iter().zip(1..) {
        let text = page.text.strip_prefix(&format!("# {}", page.title)).unwrap_or(&page.text);
        card(
            "",
            format!("page-{number}"),
            &format!("[{number}] "),
            page,
            markdown(text, 0, sources, &mut BTreeSet::new()),
        );
    }
    for (at, source) in sources.iter().enumerate() {
        let before = if at == 0 { "<h2>Sources</h2>\n" } else { "" };
        card(before, format!("source-{at}"), "", source, format!("<pre>{}</pre>\n", escaped(&source.text)));
    }
    let page = format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n{SIGNATURE}\n\
        <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
        <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
        <title>{}</title>\n<style>\n{}</style>\n<main>\n{body}</main>\n",
        escaped(topic),
        include_str!("explain.css")
    );
    (page, cited)
}

/// Numbers up to `pages` become links, and are added to `cited`.
fn markdown(text: &str, pages: usize, sources: &[Quote], cited: &mut BTreeSet<usize>) -> String {
    let (mut events, mut in_code, mut targets) = (Vec::new(), false, Vec::new());
    for event in prose::events(text) {
        in_code = matches!(event, Event::Start(Tag::CodeBlock(_))) || in_code && !matches!(event, Event::End(_));
        events.push(match event {
            Event::Text(text) if !in_code => Event::InlineHtml(linked(&text, pages, sources, cited).into()),
            Event::Start(Tag::Heading { .. }) => Event::Html("<h4>".into()),
            Event::End(TagEnd::Heading(_)) => Event::End(TagEnd::Heading(HeadingLevel::H4)),
            Event::Start(Tag::Link { dest_url, .. }) => {
                targets.push(dest_url);
                continue;
            }
            Event::End(TagEnd::Link) => match targets.pop().filter(|target| target.contains("://")) {
                Some(target) => Event::Text(format!(" ({target})").into()),
                None => continue,
            },
            other => other,
        });
    }
    let mut rendered = String::new();
    html::push_html(&mut rendered, events.into_iter());
    rendered
}

/// `text` as HTML, in which each reference to something on this page is a link.
fn linked(text: &str, pages: usize, sources: &[Quote], cited: &mut BTreeSet<usize>) -> String {
    let (mut html, mut done) = (String::new(), 0);
    for found in REFERENCE.captures_iter(text) {
        let whole = found.get_match();
        html += &escaped(&text[done..whole.start()]);
        done = whole.end();
        let Some(numbers) = found.name("numbers") else {
            match sources.iter().position(|source| source.title == found[2].trim()) {
                Some(at) => write!(html, " <a class=\"note\" href=\"#source-{at}\">[{}]</a>", escaped(&found[2])),
                None => write!(html, "<span class=\"note\">{}</span>", escaped(whole.as_str())),
            }
            .ok();
            continue;
        };
        let is_page = |number: &usize| (1..=pages).contains(number);
        let numbers = numbers.as_str().split(',').map(|number| number.trim().parse().ok().filter(is_page));
        match numbers.collect::<Option<Vec<usize>>>() {
            Some(numbers) => {
                html.extend(
                    numbers.iter().map(|number| format!("<sup><a href=\"#page-{number}\">[{number}]</a></sup>")),
                );
                cited.extend(numbers);
            }
            None => html += whole.as_str(),
        }
    }
    html + &escaped(&text[done..])
}

/// For the text of an element, and not for an attribute.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    html::push_html(&mut escaped, [Event::Text(text.into())].into_iter());
    escaped
}
