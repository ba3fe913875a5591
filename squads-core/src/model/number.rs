//! Numbers as people type them: with a decimal comma, with groups of thousands, or in full-width digits.

use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

/// Marks that only ever stand between groups of three digits.
const GAPS: [char; 4] = [' ', '_', '\'', '’'];

/// The one value of `T` that `text` can mean. So `8,000` is a whole number, but could be two fractions.
pub fn read<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| {
        let mut values = readings(text).into_iter().filter_map(|reading| reading.parse().ok());
        values.next().filter(|_| values.next().is_none())
    })
}

/// What `text` can mean, each in digits and perhaps a point. `1,500` has two readings, and `1,50` one.
pub fn readings(text: &str) -> Vec<String> {
    let text: String = text.trim().nfkc().collect();
    let with_point = reading(&text, '.', ',');
    // A lone point is a decimal point, as it is to YAML.
    let with_comma = reading(&text, ',', '.').filter(|_| text.contains(',') || with_point.is_none());
    with_comma.into_iter().chain(with_point).collect()
}

/// Says so if `text` has two readings.
pub fn doubt(text: &str) -> Option<String> {
    let [fraction, whole] = &readings(text.trim_matches(|c: char| !c.is_numeric()))[..] else { return None };
    Some(format!("with its comma it could be {fraction} or {whole}"))
}

fn reading(text: &str, point: char, separator: char) -> Option<String> {
    let (whole, fraction) = text.split_once(point).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<&str> = whole.split(|c| c == separator || GAPS.contains(&c)).collect();
    let (first, rest) = groups.split_first()?;
    let is_grouped = (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.iter().all(|it| it.len() == 3);
    let is_digits = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    ((rest.is_empty() || is_grouped) && groups.iter().chain(&fraction).all(is_digits))
        .then(|| groups.concat() + &fraction.map(|digits| format!(".{digits}")).unwrap_or_default())
}
