//! Reading a request, in which any field may be missing or of the wrong type.

use serde_json::Value;

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

/// Whether `word` is one of `words`, which are set apart by white space.
pub fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// The first key of an object that is not among `known`.
pub fn unknown_key<'a>(value: &'a Value, known: &str) -> Option<&'a str> {
    entries(value).map(|(key, _)| key).find(|key| !is_among(key, known))
}

/// A field of Google's, which takes `snake_case` as well as `camelCase`.
pub fn field<'a>(value: &'a Value, name: &str) -> &'a Value {
    entries(value).find(|(key, _)| camel_case(key) == name).map_or(&Value::Null, |(_, value)| value)
}

pub fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().chars();
    let capital = |(index, letter): (usize, char)| if index == 0 { letter.to_ascii_uppercase() } else { letter };
    first.chain(words.flat_map(|word| word.char_indices().map(capital))).collect()
}
