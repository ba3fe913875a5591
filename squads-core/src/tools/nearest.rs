//! Finds the lines of a file that are most like a text that is not in it.

use strsim::sorensen_dice;

use super::numbered;

const LEAST_LIKENESS: f64 = 0.4;
const MOST_CANDIDATES: usize = 50;
const MOST_LINES: usize = 40;
const LONGEST_LINE: usize = 300;

/// The lines of `text` that are most like `wanted`, with their numbers, unless none comes near.
pub fn nearest(text: &str, wanted: &str) -> Option<String> {
    let (lines, wanted) = (starts(text), starts(wanted));
    let wanted = &wanted[..wanted.len().min(MOST_LINES)];
    // The longest line tells the most, so only the places where it fits best are compared in full.
    let (above, anchor) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let mut places: Vec<(f64, usize)> = lines.iter().map(|line| sorensen_dice(line, anchor)).zip(0..).collect();
    places.sort_by(|a, b| b.0.total_cmp(&a.0));
    let from = |first: usize| &lines[first..lines.len().min(first + wanted.len())];
    let firsts = places.iter().take(MOST_CANDIDATES).map(|(_, at)| at.saturating_sub(above));
    let compared = firsts.map(|first| (sorensen_dice(&from(first).concat(), &wanted.concat()), first));
    let (_, first) = compared.filter(|it| it.0 >= LEAST_LIKENESS).min_by(|a, b| b.0.total_cmp(&a.0))?;
    // A line more at each end, since `wanted` may have left one out.
    let around = lines.iter().zip(1..).take(first + wanted.len() + 1).skip(first.saturating_sub(1));
    Some(Vec::from_iter(around.map(|(line, number)| numbered::line(number, line))).join("\n"))
}

fn starts(text: &str) -> Vec<&str> {
    text.lines().map(|line| &line[..line.floor_char_boundary(LONGEST_LINE)]).collect()
}
