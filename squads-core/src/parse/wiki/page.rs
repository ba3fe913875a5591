//! Reads a page, and adds to it. No change made here takes a character away.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::parse::entries::one_line;
use crate::parse::markdown::{Line, lines};
use crate::parse::words::{slug, terms};
use crate::parse::{fences, front_matter};

/// `[source: call.md]`, and likewise for a run, a task or a commit.
pub static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r" ?\[((?i-u:source|run|task|commit))[:：] *([^\[\]\n]+)\]").expect("the pattern is valid")
});

/// The page's first heading, if that is of the top level.
pub fn title(text: &str) -> Option<String> {
    let body = front_matter::body(text);
    let head = lines(&body[..body.floor_char_boundary(2_000)], 1);
    head.iter().find_map(Line::heading).filter(|(level, _)| *level == 1).map(|(_, title)| title.to_owned())
}

/// What `text` cites, each spelled as `source: call.md`.
pub fn citations(text: &str) -> impl Iterator<Item = String> {
    CITATION.captures_iter(text).map(|found| format!("{}: {}", found[1].to_lowercase(), found[2].trim()))
}

/// `text` without front matter if it has at most `bytes`, and else the run of lines that has most of `wanted`.
pub fn excerpt(text: &str, wanted: &BTreeSet<String>, bytes: usize) -> String {
    let body = front_matter::body(text);
    if body.len() <= bytes {
        return body.trim().to_owned();
    }
    let pieces: Vec<&str> = body.split_inclusive('\n').flat_map(|line| pieces(line, bytes)).collect();
    let worth: Vec<usize> = pieces.iter().map(|piece| terms(piece).intersection(wanted).count().pow(2)).collect();
    // From the end, so that the run starts at a match and goes on to what follows it.
    let (mut best, mut end, mut size, mut sum) = ((0, 0..0), pieces.len(), 0, 0);
    for start in (0..pieces.len()).rev() {
        (size, sum) = (size + pieces[start].len(), sum + worth[start]);
        while size > bytes {
            end -= 1;
            (size, sum) = (size - pieces[end].len(), sum - worth[end]);
        }
        if sum >= best.0 && (worth[start] > 0 || start == 0) {
            best = (sum, start..end);
        }
    }
    let (before, after) = (best.1.start > 0, best.1.end < pieces.len());
    let kept = pieces[best.1].concat();
    let closer = fences::missing_closer(&kept).map(|closer| format!("\n{closer}\n")).unwrap_or_default();
    [if before { "…\n" } else { "" }, kept.trim(), &closer, if after { " …" } else { "" }].concat()
}

/// `text` in pieces of at most `bytes`, cut after a line or else a word where that leaves half of them.
pub fn pieces(mut text: &str, bytes: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = &text[..text.floor_char_boundary(bytes.max(4))];
        let after = |c: char| most.rfind(c).map(|at| at + c.len_utf8()).filter(|end| *end > bytes / 2);
        let end = (most.len() < text.len()).then(|| ['\n', '。', ' '].into_iter().find_map(after)).flatten();
        let piece;
        (piece, text) = text.split_at(end.unwrap_or(most.len()));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// Adds `claim` to the page. If the page makes it already, that line gains the citations instead.
pub fn add_claim(page: &mut String, claim: &str, cited: &[String]) {
    let wanted = plain(claim);
    let says_it = |line: &Line<'_>| {
        let said = line.item().map(|item| item.text).or(line.prose());
        // A claim that was marked is compared without its mark, so that making it again adds no twin.
        said.is_some_and(|said| plain(unmarked(said)) == wanted)
    };
    let all = lines(page, 1);
    if let Some(line) = all.iter().find(|line| says_it(line)) {
        let new: Vec<String> =
            cited.iter().filter(|cite| citations(line.text).all(|known| known != **cite)).cloned().collect();
        let claim = unmarked(line.text).trim_end();
        return page.insert_str(line.span_in(page).start + claim.len(), &spelled(&new));
    }
    add_item(page, &format!("{claim}{}", spelled(cited)));
}

/// A model's line as Markdown that opens no fence, and holds no HTML and no image.
pub fn inert(line: &str) -> String {
    let is_live = |event| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. } | Tag::CodeBlock(_)))
    };
    if !Parser::new(line).any(is_live) {
        return line.to_owned();
    }
    line.chars().flat_map(|c| "\\<[`~".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Adds a list item at the end.
pub fn add_item(page: &mut String, item: &str) {
    if !page.is_empty() && !page.ends_with('\n') {
        page.push('\n');
    }
    if let Some(closer) = fences::missing_closer(page) {
        *page += &format!("{closer}\n");
    }
    if page.lines().next_back().is_some_and(|last| !last.is_empty() && !last.starts_with("- ")) {
        page.push('\n');
    }
    *page += &format!("- {item}\n");
}

/// How a mark starts.
const MARK: &str = " **(";
/// How the line starts that holds a mark for which no claim was found.
const DOUBT: &str = "Something on this page is in doubt: ";

/// Marks the one line that `quote` means as `stale` or `contradicted`. Says whether there is such a line.
///
/// If there is none, the mark goes on a line of its own, so that the page does not pass for settled.
pub fn mark(page: &mut String, quote: &str, word: &str, cited: &[String]) -> bool {
    let (all, mark) = (lines(page, 1), format!("{MARK}{word}: see{})**", spelled(cited)));
    let is_claim = |line: &&Line<'_>| line.prose().is_some() && line.heading().is_none() && !line.text.contains(DOUBT);
    let Some(line) = meant(&all.iter().filter(is_claim).collect::<Vec<_>>(), quote, cited) else {
        let doubt = format!("{DOUBT}{}{mark}", inert(quote));
        if !page.contains(&doubt) {
            add_item(page, &doubt);
        }
        return false;
    };
    if mark_of(line.text).is_none() {
        let end = line.span_in(page).start + line.text.trim_end().trim_end_matches('|').trim_end().len();
        page.insert_str(end, &mark);
    }
    true
}

/// The claim that is `quote`, else the only one that holds it, else the one that clearly shares most of its words.
fn meant<'l, 'a>(claims: &[&'l Line<'a>], quote: &str, cited: &[String]) -> Option<&'l Line<'a>> {
    let wanted = plain(quote);
    let exact = claims.iter().find(|line| plain(unmarked(line.text)) == wanted);
    let mut holding = claims.iter().filter(|line| !wanted.is_empty() && plain(line.text).contains(&wanted));
    let closest = || {
        let quoted = terms(quote);
        // What the same input has just added is not what it contradicts.
        let older = claims.iter().filter(|line| citations(unmarked(line.text)).all(|known| !cited.contains(&known)));
        let mut shared: Vec<_> =
            older.map(|line| (terms(&plain(unmarked(line.text))).intersection(&quoted).count(), line)).collect();
        shared.sort_by_key(|(count, _)| *count);
        let (most, line) = shared.pop()?;
        (most >= 2 && 2 * most >= quoted.len() && shared.last().is_none_or(|(next, _)| *next < most)).then_some(line)
    };
    exact.or_else(|| holding.next().filter(|_| holding.next().is_none())).or_else(closest).copied()
}

fn unmarked(line: &str) -> &str {
    line.split(MARK).next().unwrap_or(line)
}

/// The word of the mark on `line`.
pub(crate) fn mark_of(line: &str) -> Option<&'static str> {
    let marks = line.split(MARK).skip(1).map(str::to_lowercase);
    marks.filter_map(|mark| ["stale", "contradicted"].into_iter().find(|word| mark.starts_with(word))).next()
}

fn spelled(cited: &[String]) -> String {
    cited.iter().flat_map(|cite| [" [", cite, "]"]).collect()
}

/// What a claim says, whatever its citations, letter case, emphasis and final stop.
fn plain(claim: &str) -> String {
    let said = CITATION.replace_all(claim, "").replace(['*', '`', '"', '\\'], "").to_lowercase();
    one_line(&said).trim_start_matches("- ").trim_end_matches(['.', '。']).to_owned()
}

/// The stem of the file for a new page called `name`. It is one plain name on every system, or nothing.
pub fn stem_for(name: &str) -> Option<String> {
    let stem = slug(name);
    let device = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_taken = stem == "index" || ["con", "prn", "aux", "nul", "com", "lpt"].contains(&device);
    Some(if is_taken { stem + "-page" } else { stem }).filter(|stem| !stem.is_empty())
}
