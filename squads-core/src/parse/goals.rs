//! Goals, as boxes to tick, a list or a table.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Line};
use crate::model::Goal;

const DONE: [&str; 4] = ["done", "achieved", "complete", "completed"];
const NOT_PURSUED: [&str; 2] = ["abandoned", "proposed"];

/// The goals in a `goals.md`, numbered from 1.
pub fn goals(text: &str, path: &Path) -> Vec<Goal> {
    let body = super::front_matter::body(text);
    let skipped = text.lines().count().saturating_sub(body.lines().count());
    in_lines(&markdown::lines(&body, skipped + 1), path)
}

/// Where there are boxes only they count, so that a list of remarks does not shift the numbers.
pub(super) fn in_lines(lines: &[Line], path: &Path) -> Vec<Goal> {
    let has_boxes = lines.iter().filter_map(Line::item).any(|item| item.checked.is_some());
    let mut goals = Vec::new();
    for part in lines.chunk_by(|_, next| next.heading().is_none()) {
        let heading = part.first().and_then(Line::heading).map(|(_, title)| markdown::label(title)).unwrap_or_default();
        let state = heading.split(' ').next().unwrap_or_default();
        if NOT_PURSUED.contains(&state) {
            continue;
        }
        let items = markdown::outer_items(part).into_iter().filter(|(_, item)| item.checked.is_some() == has_boxes);
        let listed = items.map(|(line, item)| {
            let goal = of_item(item.text);
            Goal { done: item.checked.unwrap_or(goal.done), line: line.number, ..goal }
        });
        let tabled = markdown::rows(part).into_iter().filter_map(|row| {
            let progress = row.get("progress").map(str::to_owned);
            let done = [row.get("status"), row.get("progress")].into_iter().flatten().any(says_done);
            Some(Goal { text: row.get("goal")?.to_owned(), done, progress, line: row.line, ..Goal::default() })
        });
        let found = listed.chain(tabled).filter(|goal| !goal.text.is_empty());
        goals.extend(found.map(|goal| Goal { done: goal.done || DONE.contains(&state), ..goal }));
    }
    goals.sort_by_key(|goal| goal.line);
    goals.into_iter().zip(1..).map(|(goal, number)| Goal { number, path: path.to_owned(), ..goal }).collect()
}

fn says_done(state: &str) -> bool {
    state == "100%" || DONE.contains(&markdown::label(state).as_str())
}

/// `Ship v2 (progress: half)`, or `**Fewer refunds** — metric: refunds | status: done`.
fn of_item(item: &str) -> Goal {
    let (item, progress) = split_progress(item);
    let bold = item
        .strip_prefix("**")
        .and_then(|rest| rest.split_once("**"))
        .filter(|(_, rest)| rest.contains('|') || rest.contains("status:") || rest.contains("status："));
    let (text, details) = bold.unwrap_or((item, ""));
    let mut details = details.split('|').filter_map(|detail| detail.split_once([':', '：']));
    let done = details.any(|(name, value)| markdown::label(name) == "status" && says_done(value));
    Goal { text: text.replace("**", "").trim().to_owned(), done, progress, ..Goal::default() }
}

/// An item's words, and the progress that is noted after them.
pub(super) fn split_progress(item: &str) -> (&str, Option<String>) {
    static PROGRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[(（](?i-u:progress)[:：](.*)[)）]$").expect("a valid pattern"));
    // Most goals are spared the pattern, which takes a while to build.
    match item.ends_with([')', '）']).then(|| PROGRESS.captures(item)).flatten() {
        Some(found) => (&item[..found.get_match().start()], Some(found[1].trim().to_owned())),
        None => (item, None),
    }
}
