//! A `.env` file into variables.
//!
//! Values are taken literally: `$` and `\` mean themselves, as they must in a key or a Windows path.
//! An error never quotes its line, which may hold a key.

use super::typography::in_curly_quotes;
use crate::error::{Error, Result};
use crate::model::Env;

/// Of two lines that set a name, the later wins.
pub fn dotenv(text: &str) -> Result<Env> {
    let mut env = Env::default();
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim();
        let line = line.strip_prefix("export").filter(|rest| rest.starts_with(char::is_whitespace)).unwrap_or(line);
        let line = line.trim_start();
        // A bare name asks Docker to pass a variable through, and sets nothing.
        if line.starts_with('#') || line.chars().all(is_name_part) {
            continue;
        }
        let refuse = |what: &str, hint: &str| Error::file(what).at_line(number).with_hint(hint);
        let (name, value) = line
            .split_once(['=', ':', '＝'])
            .map(|(name, value)| (name.trim_end(), value))
            .filter(|(name, _)| !name.is_empty() && name.chars().all(is_name_part))
            .ok_or_else(|| refuse("this line does not set a variable", "write NAME=value, or start it with `#`"))?;
        let value = match value.trim_start().chars().next() {
            Some(quote @ ('"' | '\'')) => quoted(&value.trim_start()[1..], quote, lines.by_ref().map(|(line, _)| line))
                .ok_or_else(|| {
                    refuse("the quote around this value is not closed", "end the value with the same quote")
                })?,
            Some('“' | '‘' | '”' | '„') => in_curly_quotes(without_remark(value))
                .ok_or_else(|| refuse("this value starts with a curly quote", "use straight quotes, or none"))?
                .to_owned(),
            _ => without_remark(value).to_owned(),
        };
        env.set(name, value);
    }
    Ok(env)
}

fn without_remark(value: &str) -> &str {
    let remark = value.match_indices('#').find(|(at, _)| value[..*at].ends_with(char::is_whitespace));
    value[..remark.map_or(value.len(), |(at, _)| at)].trim()
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-')
}

/// The text up to a quote that only a comment follows, which may be on a later line.
fn quoted<'a>(first: &'a str, quote: char, more: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut value = String::new();
    for line in std::iter::once(first).chain(more) {
        let ends = |(at, _): &(usize, &str)| line[at + 1..].trim_start().chars().next().is_none_or(|next| next == '#');
        match line.match_indices(quote).find(ends) {
            // The quote that opens the next variable's value does not close this one.
            Some((at, _)) if !value.is_empty() && line[..at].contains(&format!("={quote}")) => return None,
            Some((end, _)) => return Some(value + &line[..end]),
            None => value.extend([line, "\n"]),
        }
    }
    None
}
