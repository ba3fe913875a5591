//! Puts what checks and agents said into a summary.

const LONGEST_HEADLINE: usize = 200;

/// The first line that says something.
pub fn headline(text: &str) -> String {
    let line = text.lines().map(|line| line.trim_matches(['#', '*', ' '])).find(|line| !line.is_empty());
    let line = line.unwrap_or("It said nothing.");
    line[..line.floor_char_boundary(LONGEST_HEADLINE)].to_owned()
}

/// The first few.
pub fn listed(items: Vec<String>) -> String {
    match items.len() {
        ..=10 => items.join("; "),
        count => format!("{}; and {} more", items[..10].join("; "), count - 10),
    }
}
