//! What a verifier decided. Only a plain yes is an approval, so a doubt gives no verdict.

use super::{Labelled, after_any, bare, is_any_marker, own_words};
use crate::parse::markdown::{Line, lines};

const NAMES: &str =
    "verdict|final verdict|overall verdict|my verdict|结论|判定|裁定|审核结论|审核结果|评审结论|最终结论";
const YES: &str = "approved|approve|accepted|passed|pass|lgtm|审核通过|已通过|通过|批准";
const NO: &str = "rejected|reject|not approved|unapproved|disapproved|not accepted|denied|declined|failed|fail|\
    request changes|requesting changes|changes requested|changes required|needs|审核不通过|不通过|未通过|不予通过|不批准|拒绝|驳回";
/// With no label, `PASS` and `LGTM` are too often said of one part.
const BARE_YES: &str = "approved|审核通过|通过|批准";
/// Anywhere after a yes, each of these takes it back or makes it depend on something.
const CONDITIONS: &str = "if|once|unless|until|pending|provided|assuming|as long as|subject to|conditional|conditionally|\
    except|but|however|must|required|partially|但|如果|若|前提|需要|必须";
/// These do so only straight after it. Further on they belong to its reasons.
const RETRACTIONS: &str = "after|when|only|not|or|false|rejected|reject|不";
/// The only words that may follow a yes with no mark between.
const TRIFLES: &str = "with minor|with small|with nits|with notes|with comments|with suggestions";

/// What a verifier decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Plainly yes.
    Approved,
    /// Plainly no.
    Rejected,
}

/// The verdict of a reply: the one on which its `VERDICT` markers agree, or else all other spellings.
pub fn verdict(reply: &str) -> Option<Verdict> {
    let lines = lines(reply, 1);
    let labelled = (0..lines.len()).filter_map(|at| Labelled::at(&lines, at));
    let labelled: Vec<_> = labelled.filter(|it| after_any(it.name, NAMES) == Some("")).collect();
    let marker = labelled.iter().find(|it| it.name == "VERDICT");
    let counted = labelled.iter().filter(|it| marker.is_none() || it.name == "VERDICT");
    let mut said: Vec<Option<Verdict>> = counted.map(|it| read(it.value, lines[it.span.end - 1].text)).collect();
    match marker {
        // What follows the marker, such as a note in its memory, can only take an approval back.
        Some(marker) => {
            let is_no = |it: &&Labelled<'_>| it.span.start > marker.span.start && after_any(it.value, NO).is_some();
            let shouts_no = |line: &Line<'_>| line.prose().is_some_and(|text| text.contains("NOT APPROVED"));
            if labelled.iter().any(|it| is_no(&it)) || lines[marker.span.end..].iter().any(shouts_no) {
                said.push(Some(Verdict::Rejected));
            }
        }
        None => said.extend(unlabelled(&lines).map(Some)),
    }
    said.dedup();
    if let [only] = said[..] { only } else { None }
}

/// The first and the last line of the answer itself, where they are nothing but a verdict.
fn unlabelled(lines: &[Line<'_>]) -> impl Iterator<Item = Verdict> {
    let answer = lines.iter().take_while(|line| !is_any_marker(line)).filter(|line| !line.text.trim().is_empty());
    let answer: Vec<&Line<'_>> = answer.collect();
    let ends_a_part =
        matches!(answer[..], [.., above, _] if above.heading().is_some() || above.text.ends_with([':', '：']));
    let ends = [answer.first().copied(), answer.last().copied().filter(|_| !ends_a_part)];
    let yes = if answer.len() == 1 { YES } else { BARE_YES };
    let alone = move |text: &str| {
        let word = bare(text).trim_end_matches(['.', '!']).trim_end_matches('*');
        read(word, text).filter(|_| [yes, NO].iter().any(|words| after_any(word, words) == Some("")))
    };
    let ends = ends.into_iter().flatten().filter(|line| line.item().is_none());
    ends.filter_map(own_words).filter(|text| !text.starts_with('>')).filter_map(alone)
}

/// `value` is without the emoji that its `line` may have.
fn read(value: &str, line: &str) -> Option<Verdict> {
    let is_menu =
        |rest: &str| after_any(rest.trim_start_matches([' ', ',', '|', '/']).trim_start_matches("or "), YES).is_some();
    match (after_any(value, NO), after_any(value, YES)) {
        (Some(rest), _) => (!is_menu(rest)).then_some(Verdict::Rejected),
        (_, Some(rest)) => (!is_doubtful(rest) && !line.contains(['❌', '⛔', '🚫'])).then_some(Verdict::Approved),
        _ => None,
    }
}

/// Whether what follows a yes makes it less than one, as in "Pass rate is 40%" and "Approved, if you fix the sum".
fn is_doubtful(rest: &str) -> bool {
    let (next, words) = (rest.trim_start_matches(['*', ' ']), bare(rest));
    let starts_a_word = |at: usize| !rest[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
    next.starts_with(['?', '？'])
        || next.starts_with(char::is_alphanumeric) && after_any(next, TRIFLES).is_none()
        || after_any(words, RETRACTIONS).is_some()
        || after_any(words, "no") == Some("")
        || rest.char_indices().any(|(at, _)| starts_a_word(at) && after_any(&rest[at..], CONDITIONS).is_some())
}
