//! Finds limits that were meant to hold, but stand where or are spelled as nothing reads them.
//!
//! Passing one over as prose or as an unknown key would lift it without a word.

use super::front_matter::is_rule;
use super::keys::{self, Key};
use super::markdown::{self, Line};
use crate::error::{Error, Result};

/// How far into the body a key still looks as if it was meant for the front matter.
const TOP_LINES: usize = 60;
const PERIODS: [&str; 9] =
    ["daily", "weekly", "monthly", "perday", "perweek", "permonth", "perrun", "perexecution", "percycle"];
/// Words that make a key a cap.
const CAPS: [&str; 2] = ["budget", "ceiling"];
/// Words that people add to a cap's name, which change nothing.
const FILLERS: [&str; 7] = ["max", "limit", "cap", "cost", "spend", "usd", "dollars"];

/// Refuses `what` just outside the front matter, as when a `---` is missing or a note stands above it.
///
/// `is_limit` is also told whether the key's paragraph touches a rule.
pub fn refuse_outside(body: &[Line], what: &str, is_limit: impl Fn(Key, bool) -> bool) -> Result<()> {
    let top = &body[..body.len().min(TOP_LINES)];
    let is_text = |line: &Line| line.heading().is_none() && line.prose().is_some_and(|text| !is_rule(text));
    let top = &top[top.iter().position(is_text).unwrap_or(0).saturating_sub(1)..];
    let first_section = top.iter().skip(1).position(|line| line.heading().is_some_and(|(level, _)| level > 1));
    let top = &top[..first_section.map_or(top.len(), |at| at + 1)];
    for paragraph in top.split(|line| line.prose().is_none()) {
        let is_block = paragraph.iter().any(|line| is_rule(line.text));
        let is_stray = |line: &&Line| Key::of_line(line.text.trim()).is_some_and(|key| is_limit(key, is_block));
        if let Some(stray) = paragraph.iter().find(is_stray) {
            return Err(Error::file(format!("this {what} is outside the front matter, where it would not hold"))
                .at_line(stray.number)
                .with_hint(
                    "put it between two `---` lines at the top of the file, or in a code fence if it is a sample",
                ));
        }
    }
    Ok(())
}

/// The same for a budget, a pause and the other keys that hold an agent back.
pub fn refuse_limit_outside(body: &[Line]) -> Result<()> {
    refuse_outside(body, "limit", |key, is_block| match key.name {
        "budget" | "writes" | "max_tier" | "secret_paths" | "protected_paths" => is_block,
        "role" => is_block && matches!(markdown::label(key.value).as_str(), "verifier" | "critic"),
        "status" => is_block && markdown::label(key.value) == "paused",
        name => is_block && key.is_lower_case() && keys::RESTRICTING.iter().any(|limit| keys::same(name, limit)),
    })
}

/// Whether `key` is `meant` with one slip of the hand, or two in a long name. Short names are too easily other words.
pub fn is_slip_for(key: &str, meant: &str) -> bool {
    let slips = match keys::folded(meant).len() {
        ..7 => return false,
        7..11 => 1,
        _ => 2,
    };
    keys::is_within(slips, key, meant)
}

/// Whether a key reads as a cap on money, as `daily_budget`, `max_usd_per_day` and `per_run` do.
pub fn names_a_cap(key: &str) -> bool {
    let key = keys::folded(key);
    let rest = CAPS.iter().chain(&FILLERS).fold(key.clone(), |rest, word| rest.replace(word, ""));
    let is_period = |word: &str| PERIODS.contains(&word);
    let says_cap = CAPS.iter().any(|word| key.contains(word));
    is_period(&rest) || (says_cap && (rest.is_empty() || is_period(&format!("per{rest}"))))
}
