//! What a verifier decided. Only a plain yes is an approval, so a doubt gives no verdict.

use super::{Labelled, after_any, bare, is_any_marker, own_words};
use crate::parse::markdown::{Line, lines};

const NAMES: &str =
    "verdict|final verdict|overall verdict|my verdict|decision|结论|判定|裁定|审核结论|审核结果|评审结论|最终结论";
const YES: &str = "approved|approve|accepted|passed|pass|lgtm|审核通过|已通过|通过|批准";
const NO: &str = "rejected|reject|not approved|unapproved|disapproved|not accepted|denied|declined|failed|fail|\
    request changes|requesting changes|changes requested|changes required|needs|审核不通过|不通过|未通过|不予通过|不批准|拒绝|驳回";
/// After a yes, each of these takes it back or makes it depend on something.
const DOUBTS: &str = "if|once|unless|until|after|when|pending|provided|only|subject|conditional|conditionally|except|but|\
    not|or|rejected|reject|partially|但|如果|若|前提|不|未|后|或";

/// What a verifier decided.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Approved,
    Rejected,
}

/// The verdict of a reply: that of its last `VERDICT` marker, or else the one on which all other spellings agree.
pub fn verdict(reply: &str) -> Option<Verdict> {
    let lines = lines(reply, 1);
    let labelled = (0..lines.len()).filter_map(|at| Labelled::at(&lines, at));
    let labelled: Vec<_> = labelled.filter(|it| after_any(it.name, NAMES) == Some("")).collect();
    let after_marker = labelled.iter().rposition(|it| it.name == "VERDICT").unwrap_or(0);
    let mut said: Vec<Option<Verdict>> = labelled[after_marker..].iter().map(|it| read(it.value)).collect();
    if labelled.get(after_marker).is_some_and(|it| it.name == "VERDICT") {
        // What follows the marker, such as a note in its memory, can only take an approval back.
        let is_taken_back = said[0] == Some(Verdict::Approved) && said.contains(&Some(Verdict::Rejected));
        return said[0].filter(|_| !is_taken_back);
    }
    said.extend(unlabelled(&lines).map(Some));
    said.dedup();
    if let [only] = said[..] { only } else { None }
}

/// The first and the last line of the answer itself, where they are nothing but a verdict.
fn unlabelled(lines: &[Line<'_>]) -> impl Iterator<Item = Verdict> {
    let answer = lines.iter().take_while(|line| !is_any_marker(line)).filter(|line| !line.text.trim().is_empty());
    let ends = [answer.clone().next(), answer.last()].into_iter().flatten().filter(|line| line.item().is_none());
    let alone = |text: &str| {
        let word = bare(text).trim_end_matches(['.', '!']).trim_end_matches('*');
        read(word).filter(|_| [YES, NO].iter().any(|words| after_any(word, words) == Some("")))
    };
    ends.filter_map(own_words).filter(|text| !text.starts_with('>')).filter_map(alone)
}

fn read(value: &str) -> Option<Verdict> {
    let is_doubtful = |rest: &str| {
        let starts_a_word = |at: usize| !rest[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        rest.trim_start_matches(['*', ' ']).starts_with(['?', '？'])
            || rest.char_indices().any(|(at, _)| starts_a_word(at) && after_any(&rest[at..], DOUBTS).is_some())
    };
    let is_menu =
        |rest: &str| after_any(rest.trim_start_matches([' ', ',', '|', '/']).trim_start_matches("or "), YES).is_some();
    match (after_any(value, NO), after_any(value, YES)) {
        (Some(rest), _) => (!is_menu(rest)).then_some(Verdict::Rejected),
        (_, Some(rest)) => (!is_doubtful(rest)).then_some(Verdict::Approved),
        _ => None,
    }
}
