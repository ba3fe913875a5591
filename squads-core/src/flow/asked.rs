//! Whether work that is on record was asked for in the same words. If not, its result would answer another question.

use std::collections::BTreeMap;

use serde_json::Value;

/// A hash of each parameter, by its name.
pub type Digests = BTreeMap<String, String>;

/// Those that are not given, and those that are `passed_over`, have none.
pub fn digests(parameters: &Value, passed_over: &[&str]) -> Digests {
    let digest = |value: &Value| blake3::hash(essence(value).to_string().as_bytes()).to_hex()[..16].to_owned();
    match parameters.as_object() {
        Some(named) => named
            .iter()
            .filter(|(name, it)| !it.is_null() && !passed_over.contains(&name.as_str()))
            .map(|(name, it)| (name.clone(), digest(it)))
            .collect(),
        None => Digests::from([("parameters".to_owned(), digest(parameters))]),
    }
}

/// The name of a parameter that differs.
pub fn difference(first: &Digests, second: &Digests) -> Option<String> {
    first.keys().chain(second.keys()).find(|name| first.get(*name) != second.get(*name)).cloned()
}

/// `value` with its keys in order, since a database may give a history back with them in any.
fn essence(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}
