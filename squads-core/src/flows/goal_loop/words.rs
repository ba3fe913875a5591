//! Puts what checks and agents said into a summary.

const LONGEST_HEADLINE: usize = 200;

/// The first line that says something.
pub fn headline(text: &str) -> String {
    let line = text.lines().map(|line| line.trim_matches(['#', '*', ' '])).find(|line| !line.is_empty());
    let line = line.unwrap_or("It said nothing.");
    line[..line.floor_char_boundary(LONGEST_HEADLINE)].to_owned()
}

/// In a fence that nothing in `text` can close.
pub fn fenced(text: &str) -> String {
    let marks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{marks}text\n{text}\n{marks}")
}

/// The first few.
pub fn listed(items: Vec<String>) -> String {
    match items.len() {
        ..=10 => items.join("; "),
        count => format!("{}; and {} more", items[..10].join("; "), count - 10),
    }
}
