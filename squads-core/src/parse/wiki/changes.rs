//! The marked form in which a model asks for changes to pages.

use std::sync::LazyLock;

use regex::Regex;

use super::page::{CITATION, citations};
use crate::parse::entries::one_line;
use crate::parse::fences::{fences, unwrapped};
use crate::parse::markdown::lines;
use crate::parse::markers::marker;

/// Spelled so that a model which copies it out has set no marker.
pub const FORMAT: &str = "For each page to add to, write a line `## PAGE: ` and its name, and under it one fact a \
    line. Start each with `- ` and end it with the label of the input that it comes from, in its square brackets. \
    To mark a line of a page as out of date or as disputed, write `## STALE: ` or `## CONTRADICTED: ` and the page's \
    name, and under it `- `, that line's words and the label of the input that shows it. \
    If nothing is worth keeping, write only `## PAGE: ` and NONE.";

/// One line that a model wants added or marked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// As the model spelled it.
    pub page: String,
    /// The word to mark the line with. Without one, the line is a claim to add.
    pub mark: Option<&'static str>,
    /// On one line, and without its citations.
    pub text: String,
    /// The labels of what it rests on.
    pub cited: Vec<String>,
}

/// The changes in `reply`, or nothing if it neither asks for one nor says that there are none.
pub fn changes(reply: &str) -> Option<Vec<Change>> {
    static ROUND: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[(（]((?i-u:source)[:：][^()（）\[\]\n]+)[)）]").expect("the pattern is valid"));
    let reply = ROUND.replace_all(reply, "[$1]");
    // Models like to put their whole reply in a fence, with or without a remark beside it.
    let only_fence = || fences(&reply).next().filter(|_| fences(&reply).nth(1).is_none());
    marked(unwrapped(&reply)).or_else(|| marked(unwrapped(&reply[only_fence()?.range])))
}

fn marked(reply: &str) -> Option<Vec<Change>> {
    let (mut changes, mut under, mut has_none, mut is_open) = (Vec::<Change>::new(), None, false, false);
    let mut has_list = false;
    for line in lines(reply, 1) {
        let markers = [("PAGE", None), ("STALE", Some("stale")), ("CONTRADICTED", Some("contradicted"))];
        let continues = std::mem::take(&mut is_open) && line.text.starts_with(' ') && line.item().is_none();
        if let Some((page, mark)) = markers.iter().find_map(|(name, mark)| Some((marker(&line, name)?, *mark))) {
            let page = page.trim_matches(['`', '*', '"', ' ', '.', '[', ']']);
            has_list = false;
            has_none |= page.eq_ignore_ascii_case("none");
            under = Some((page.to_owned(), mark)).filter(|_| !page.eq_ignore_ascii_case("none"));
        } else if let (Some((page, mark)), Some(prose), None) = (&under, line.prose(), line.heading()) {
            let said = line.item().map_or(prose, |item| item.text);
            let (text, cited) = (one_line(&CITATION.replace_all(said, "")), citations(said));
            let cited: Vec<String> = cited.collect();
            has_list |= line.item().is_some();
            // Words that lead up to a list or follow one are remarks, unless they cite something.
            let is_remark = line.item().is_none() && cited.is_empty() && (has_list || text.ends_with([':', '：']));
            match changes.last_mut().filter(|_| continues) {
                Some(last) => {
                    last.text.extend([if last.text.is_empty() || text.is_empty() { "" } else { " " }, &text]);
                    last.cited.extend(cited);
                }
                None if is_remark => continue,
                None => changes.push(Change { page: page.clone(), mark: *mark, text, cited }),
            }
            is_open = true;
        }
    }
    changes.retain(|change| !change.text.is_empty());
    (has_none || !changes.is_empty()).then_some(changes)
}
