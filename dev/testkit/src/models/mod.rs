//! What each model takes, going by its name. A name newer than the sources behaves as the newest they have.

mod claude;
mod gpt;

pub use claude::Claude;
pub use gpt::Gpt;

pub type Version = (u32, u32);

pub fn gemini_version(model: &str) -> Option<Version> {
    dotted_version(model.split_once("gemini-")?.1)
}

/// Reads `5.6-sol` and `4o`.
fn dotted_version(name: &str) -> Option<Version> {
    let digits = name.split(|letter: char| !letter.is_ascii_digit() && letter != '.').next()?;
    let (major, minor) = digits.split_once('.').unwrap_or((digits, "0"));
    major.parse().ok().zip(minor.parse().ok())
}
