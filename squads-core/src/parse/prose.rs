//! Markdown that anyone may have written, made safe to show on a page.
//!
//! HTML in it stays text, and an image becomes a link, so nothing runs and nothing is loaded.

use pulldown_cmark::{Alignment, Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde::Serialize;

/// Deeper elements give their content to the one above, so that no text can exhaust a reader's stack.
const DEEPEST: usize = 24;

/// A piece of a page. As JSON it is a string or an object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Node {
    /// Text, which is never to be read as markup.
    Text(String),
    /// An element.
    Element(Element),
}

/// An element of HTML that only gives text its shape.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Element {
    /// Its name, such as `p` or `table`. All headings are `h4`.
    pub tag: &'static str,
    /// Where a link leads. It starts with `https://`, `http://` or `mailto:`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub href: Option<String>,
    /// The first number of a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<u64>,
    /// Whether a table's cell is set to the right.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub right: bool,
    /// What it holds.
    pub children: Vec<Node>,
}

/// The events of `text`, with HTML as text and images as links. Where a link leads has not been looked at.
pub fn events(text: &str) -> impl Iterator<Item = Event<'_>> {
    let parsed = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    TextMergeStream::new(parsed).map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::Paragraph),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::Paragraph),
        Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
            Event::Start(Tag::Link { link_type, dest_url, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    })
}

/// The Markdown `text` as a tree. A line break is kept, since agents write lists without saying so.
pub fn tree(text: &str) -> Vec<Node> {
    let (mut current, mut above, mut too_deep) = (Element::default(), Vec::<Element>::new(), 0);
    let mut columns = Vec::new();
    for event in events(text) {
        let node = match event {
            Event::Start(_) if above.len() == DEEPEST => {
                too_deep += 1;
                continue;
            }
            Event::End(_) if too_deep > 0 => {
                too_deep -= 1;
                continue;
            }
            Event::Start(tag) => {
                if let Tag::Table(alignments) = &tag {
                    columns.clone_from(alignments);
                }
                let right = tag == Tag::TableCell && columns.get(current.children.len()) == Some(&Alignment::Right);
                let inner = Element { right, ..element(tag, &current) };
                above.push(std::mem::replace(&mut current, inner));
                continue;
            }
            Event::End(_) => Node::Element(std::mem::replace(&mut current, above.pop().unwrap_or_default())),
            Event::Text(text) => Node::Text(text.into_string()),
            Event::Code(text) => {
                Node::Element(Element { children: vec![Node::Text(text.into_string())], ..named("code") })
            }
            Event::SoftBreak | Event::HardBreak => Node::Text("\n".to_owned()),
            Event::Rule => Node::Element(named("hr")),
            _ => continue,
        };
        current.children.push(node);
    }
    current.children
}

fn named(tag: &'static str) -> Element {
    Element { tag, ..Element::default() }
}

fn element(tag: Tag<'_>, parent: &Element) -> Element {
    named(match tag {
        Tag::Link { dest_url, .. } if ["https://", "http://", "mailto:"].iter().any(|it| dest_url.starts_with(it)) => {
            return Element { href: Some(dest_url.into_string()), ..named("a") };
        }
        Tag::List(start @ Some(_)) => return Element { start, ..named("ol") },
        Tag::List(None) => "ul",
        Tag::Item => "li",
        Tag::Paragraph => "p",
        Tag::Heading { .. } => "h4",
        Tag::BlockQuote(_) => "blockquote",
        Tag::CodeBlock(_) => "pre",
        Tag::Table(_) => "table",
        Tag::TableHead => "thead",
        Tag::TableRow => "tr",
        Tag::TableCell if parent.tag == "thead" => "th",
        Tag::TableCell => "td",
        Tag::Emphasis => "em",
        Tag::Strong => "strong",
        Tag::Strikethrough => "del",
        _ => "span",
    })
}
